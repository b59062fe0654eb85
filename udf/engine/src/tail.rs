//! The last records before a checkpoint, by which its place can be found in a copy of the log. Pure.

use std::collections::VecDeque;
use std::fmt;

use kafka_import_base::Record;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// How many records a tail has at most.
pub(crate) const TAIL_RECORDS: usize = 8;

/// What a mirror keeps of a record. Headers are left out, since some mirrors add their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Digest {
    pub timestamp: Option<i64>,
    hash: u64,
}

impl Digest {
    /// It is stored, so the hash must never change.
    #[inline]
    pub(crate) fn of(record: &Record) -> Self {
        let add = |seed: u64, part: Option<&[u8]>| part.map_or(!seed, |bytes| xxh3_64_with_seed(bytes, seed));
        Self { timestamp: record.timestamp, hash: add(add(0, record.key), record.value) }
    }
}

/// Oldest first. An empty one says that no record lies before the checkpoint.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tail(VecDeque<Digest>);

impl Tail {
    #[inline]
    pub(crate) fn push(&mut self, digest: Digest) {
        if self.0.len() == TAIL_RECORDS {
            self.0.pop_front();
        }
        self.0.push_back(digest);
    }

    pub(crate) fn followed_by(mut self, later: &Self) -> Self {
        later.0.iter().for_each(|digest| self.push(*digest));
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.0.len() == TAIL_RECORDS
    }

    /// The earliest of its timestamps, if all of its records have one.
    pub(crate) fn since(&self) -> Option<i64> {
        self.0.iter().map(|digest| digest.timestamp).min().flatten()
    }

    /// Reads what `Display` wrote.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let digest = |item: &str| {
            let (time, hash) = item.split_once(':')?;
            let timestamp = if time.is_empty() { None } else { Some(time.parse().ok()?) };
            Some(Digest { timestamp, hash: u64::from_str_radix(hash, 16).ok()? })
        };
        text.split_whitespace().map(digest).collect::<Option<_>>().map(Self)
    }

    fn occurs_once(&self, digest: &Digest) -> bool {
        self.0.iter().filter(|own| *own == digest).count() == 1
    }
}

impl fmt::Display for Tail {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let item = |Digest { timestamp, hash }: &Digest| {
            format!("{}:{hash:x}", timestamp.map(|time| time.to_string()).unwrap_or_default())
        };
        out.write_str(&self.0.iter().map(item).collect::<Vec<_>>().join(" "))
    }
}

/// Looks for a tail among the records of another log, which it is given in order.
pub(crate) struct Search<'a> {
    wanted: &'a Tail,
    recent: Tail,
    /// Whether one of the records before the wanted last one has come by.
    has_seen_others: bool,
    /// The first few offsets that have the wanted last record.
    offsets: Vec<i64>,
    /// At how many of all such offsets the whole tail ends.
    whole_matches: usize,
    latest: Option<Sighting>,
}

struct Sighting {
    offset: i64,
    is_whole: bool,
    follows_others: bool,
}

/// Why a search cannot say where to go on.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Unsure {
    NotFound,
    /// With some of the offsets that could be the last imported record's.
    Ambiguous(Vec<i64>),
}

impl<'a> Search<'a> {
    pub(crate) fn new(wanted: &'a Tail) -> Self {
        let (recent, offsets) = Default::default();
        Self { wanted, recent, has_seen_others: false, offsets, whole_matches: 0, latest: None }
    }

    pub(crate) fn take(&mut self, offset: i64, digest: Digest) {
        const OFFSETS_KEPT: usize = 5;
        self.recent.push(digest);
        if self.wanted.0.back() != Some(&digest) {
            self.has_seen_others |= self.wanted.0.contains(&digest);
            return;
        }
        let is_whole = self.recent.0.iter().rev().take(self.wanted.0.len()).eq(self.wanted.0.iter().rev());
        self.whole_matches += usize::from(is_whole);
        self.offsets.extend((self.offsets.len() < OFFSETS_KEPT).then_some(offset));
        self.latest = Some(Sighting { offset, is_whole, follows_others: self.has_seen_others });
    }

    /// The offset after the last imported record. An equal record further on is a doubt, since it may be one that the
    /// mirror sent twice.
    pub(crate) fn finish(self) -> Result<i64, Unsure> {
        let (wanted, Some(latest)) = (self.wanted, self.latest) else { return Err(Unsure::NotFound) };
        let has_no_twin = self.offsets.len() == 1 && wanted.0.back().is_some_and(|last| wanted.occurs_once(last));
        // Compaction may have taken some of the others, and a mirror may have copied aborted records between them.
        let is_the_only_one = has_no_twin && (latest.follows_others || wanted.0.len() == 1);
        // In a longer run of repeats, a mirror that is behind would match too early.
        let is_anchored = wanted.0.len() < TAIL_RECORDS || wanted.0.iter().any(|digest| wanted.occurs_once(digest));
        if is_the_only_one || latest.is_whole && self.whole_matches == 1 && is_anchored {
            Ok(latest.offset + 1)
        } else {
            Err(Unsure::Ambiguous(self.offsets))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a record, and all have one timestamp.
    fn digests(letters: &str) -> impl Iterator<Item = Digest> {
        letters.bytes().map(|letter| Digest { timestamp: Some(7), hash: letter.into() })
    }

    fn found(imported: &str, mirror: &str) -> Result<i64, Unsure> {
        let mut tail = Tail::default();
        digests(imported).for_each(|digest| tail.push(digest));
        assert_eq!(Tail::parse(&tail.to_string()).as_ref(), Some(&tail));
        let mut search = Search::new(&tail);
        digests(mirror).zip(0..).for_each(|(digest, offset)| search.take(offset, digest));
        search.finish()
    }

    #[test]
    fn the_place_is_found_where_only_one_fits() {
        assert_eq!(found("abcdefghijk", "cdefghijklm"), Ok(9));
        assert_eq!(found("abcdef", "adXfg"), Ok(4), "compacted, and with an aborted record");
        assert_eq!(found("abccc", "abcccd"), Ok(5), "equal records");
        assert_eq!(found("abcdef", "abcd_cdefg"), Ok(9), "the mirror repeated earlier records");
    }

    #[test]
    fn a_doubt_is_never_settled_by_a_guess() {
        assert_eq!(found("abcd", "abc"), Err(Unsure::NotFound));
        assert_eq!(found("abcd", "abcde_cde"), Err(Unsure::Ambiguous(vec![3, 7])));
        for (imported, mirror) in [("abcc", "abccc"), ("abcc", "abc"), ("abc", "c"), ("acccccccccc", "acccccccc")] {
            assert!(matches!(found(imported, mirror), Err(Unsure::Ambiguous(_))), "{imported} in {mirror}");
        }
    }

    #[test]
    fn in_a_whole_copy_the_answer_is_right_or_withheld() {
        let (mut random, mut answers) = (fastrand::Rng::with_seed(16), 0);
        for _ in 0..20_000 {
            let last_letter = random.char('a'..='z');
            let log: String = (0..random.usize(1..40)).map(|_| random.char('a'..=last_letter)).collect();
            let (imported, expired) = (random.usize(1..=log.len()), random.usize(..5));
            let start = expired.min(imported.saturating_sub(TAIL_RECORDS));
            if let Ok(offset) = found(&log[..imported], &log[start..]) {
                assert_eq!(offset as usize + start, imported, "{log}");
                answers += 1;
            }
        }
        assert!(answers > 5000, "{answers}");
    }

    #[test]
    fn the_stored_hash_stays_the_same() {
        let digest = |key: Option<&[u8]>, value: Option<&[u8]>| {
            Digest::of(&Record { offset: 0, timestamp: None, key, value, headers: &Vec::new() }).hash
        };
        assert_eq!(digest(Some(b"k"), Some(b"v")), 12_490_352_722_692_287_927);
        assert_ne!(digest(None, Some(b"")), digest(Some(b""), None));
    }
}
