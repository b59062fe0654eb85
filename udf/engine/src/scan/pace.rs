//! How many records to decode in one run. Whatever follows a run's first unusual record has been read in vain. Pure.

/// With fewer, a run costs more than it saves.
pub(super) const SHORTEST_RUN: usize = 4;
/// With more, it leaves the processor's nearest cache.
const LONGEST_RUN: usize = 256;
const LONGEST_PAUSE: usize = 1024;

pub(super) struct Pace {
    length: usize,
    /// How many records are left to take one by one, and how many it will be after the next failure.
    pause: usize,
    next_pause: usize,
}

impl Default for Pace {
    fn default() -> Self {
        Self { length: LONGEST_RUN, pause: 0, next_pause: 1 }
    }
}

impl Pace {
    /// For the next record: the length of the run to try, or 0.
    #[inline]
    pub(super) fn next_length(&mut self) -> usize {
        self.pause = self.pause.saturating_sub(1);
        if self.pause == 0 { self.length } else { 0 }
    }

    /// After a run of `tried` records, of which the first `taken` got their rows.
    pub(super) fn note(&mut self, tried: usize, taken: usize) {
        if taken < SHORTEST_RUN {
            (self.pause, self.next_pause) = (self.next_pause, (2 * self.next_pause).min(LONGEST_PAUSE));
        } else {
            self.next_pause = 1;
        }
        let length = if taken == tried { self.length + self.length / 4 } else { taken };
        self.length = length.clamp(4 * SHORTEST_RUN, LONGEST_RUN);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shares of 100,000 records that are decoded in vain and one by one, if one in `every` is unusual.
    fn waste(every: usize) -> (f64, f64) {
        let (mut pace, mut random, mut counts) = (Pace::default(), fastrand::Rng::with_seed(1), [0; 3]);
        while counts[0] < 100_000 {
            let tried = pace.next_length();
            let taken = (0..tried).take_while(|_| random.usize(..every) > 0).count();
            if tried > 0 {
                pace.note(tried, taken);
            }
            let alone = usize::from(tried == 0 || taken < tried);
            counts = [counts[0] + taken + alone, counts[1] + tried - taken, counts[2] + alone];
        }
        (counts[1] as f64 / 1e5, counts[2] as f64 / 1e5)
    }

    #[test]
    fn little_is_decoded_in_vain_however_often_records_are_unusual() {
        assert_eq!(waste(usize::MAX), (0.0, 0.0));
        for (every, most_in_vain, most_alone) in [(1, 0.05, 1.0), (10, 1.5, 0.3), (100, 0.5, 0.02)] {
            let (in_vain, alone) = waste(every);
            assert!(in_vain <= most_in_vain && alone <= most_alone, "{every}: {in_vain}, {alone}");
        }
    }
}
