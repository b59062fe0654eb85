//! How many bytes to ask for. Pure.
//!
//! A partition's next fetch can be sent only once the last has come, so it takes large ones to fill a long link.

use std::time::Duration;

use super::batches::Extent;

/// Larger fetches were no faster over a short link.
const FIRST_FETCH_BYTES: usize = 1 << 20;
const LEAST_PART_BYTES: usize = 64 << 10;
/// A reader holds the chunk that it reads, the next ones, and its share of the ranges ahead.
const FETCHES_FOR_EACH_READER: usize = 5;

pub(super) struct Sizing {
    /// What the link has been found to take.
    pub link_bytes: usize,
    most_link_bytes: usize,
    /// The user's limits.
    most_fetch_bytes: usize,
    most_part_bytes: usize,
    /// A fetch that takes longer is too large: a reader gets nothing until all of it has come.
    slow: Duration,
    /// In the last chunk of any range.
    bytes_per_offset: Option<usize>,
    largest_batch: usize,
}

impl Sizing {
    /// `limits` are those of a fetch and of one partition's part.
    pub(super) fn new(link_bytes: usize, memory_each: usize, limits: [u64; 2], stall_timeout: Duration) -> Self {
        let most_link_bytes = (memory_each / FETCHES_FOR_EACH_READER).max(FIRST_FETCH_BYTES);
        let [most_fetch_bytes, most_part_bytes] = limits.map(|limit| limit.clamp(1, i32::MAX as u64) as usize);
        Self {
            link_bytes: link_bytes.clamp(FIRST_FETCH_BYTES, most_link_bytes),
            most_link_bytes,
            most_fetch_bytes,
            most_part_bytes,
            slow: (stall_timeout / 16).min(Duration::from_secs(1)),
            bytes_per_offset: None,
            largest_batch: 0,
        }
    }

    pub(super) fn fetch_bytes(&self) -> usize {
        self.link_bytes.min(self.most_fetch_bytes)
    }

    /// How many bytes so many offsets are likely to take, and how many to ask for.
    pub(super) fn for_range(
        &self,
        offsets: usize,
        own_bytes_per_offset: Option<usize>,
        least: usize,
    ) -> (usize, usize) {
        // Asking for too much costs nothing where the log ends with the range, and expecting too much costs a request.
        let (few, many) = match own_bytes_per_offset {
            Some(own) => (own, own + own.div_ceil(4)),
            None => {
                (self.bytes_per_offset.unwrap_or(32), self.bytes_per_offset.unwrap_or(0).saturating_mul(2).max(1024))
            }
        };
        // A range starts and ends inside batches, which come whole.
        let asked =
            offsets.saturating_mul(many).saturating_add(2 * self.largest_batch).max(least).max(LEAST_PART_BYTES);
        let asked = asked.min(self.fetch_bytes()).min(self.most_part_bytes);
        (offsets.saturating_mul(few).max(least / 2).min(asked), asked)
    }

    /// What to ask for after `bytes` did not hold a batch.
    pub(super) fn after_too_few(bytes: usize) -> usize {
        bytes.saturating_mul(2).max(FIRST_FETCH_BYTES)
    }

    /// Gives the chunk's bytes for each offset.
    pub(super) fn learn(&mut self, chunk: &Extent) -> usize {
        self.largest_batch = self.largest_batch.max(chunk.largest_batch.min(FIRST_FETCH_BYTES));
        *self.bytes_per_offset.insert(chunk.bytes.div_ceil(chunk.offsets.max(1)))
    }

    /// After a fetch that `asked` for so many bytes. It `was_awaited` if a reader had nothing left meanwhile.
    pub(super) fn adapt(&mut self, asked: usize, received: usize, took: Duration, was_awaited: bool) {
        const NEAR: Duration = Duration::from_millis(15);
        if took > self.slow {
            self.link_bytes = (self.link_bytes / 2).max(FIRST_FETCH_BYTES);
        } else if was_awaited && took > NEAR && asked == self.link_bytes && received > asked / 4 {
            self.link_bytes = (self.link_bytes * 4).min(self.most_link_bytes);
        }
    }

    /// A broker holds a client back for longer after a larger fetch.
    pub(super) fn throttle(&mut self) {
        self.link_bytes = FIRST_FETCH_BYTES;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In MiB, after many fetches over a link with that round trip and rate.
    fn settled(round_trip_ms: u64, mib_per_second: u64) -> usize {
        let mut sizing = Sizing::new(0, 40 << 20, [u64::MAX; 2], Duration::from_secs(30));
        let sizes = (0..20).map(|_| {
            let bytes = sizing.fetch_bytes();
            let took = round_trip_ms + 1000 * (bytes as u64 >> 20) / mib_per_second;
            sizing.adapt(bytes, bytes, Duration::from_millis(took), true);
            bytes >> 20
        });
        sizes.max().unwrap()
    }

    #[test]
    fn fetches_grow_only_on_a_link_that_is_long_and_fast() {
        assert_eq!([settled(1, 500), settled(100, 500), settled(100, 1)], [1, 8, 1]);
    }
}
