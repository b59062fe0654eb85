//! One import's changes, from its records to what they come to for each table.
//!
//! `read` decodes each partition into entries (`decode`), and the host answers the questions that this raises. Then
//! `settle` finds how many of each partition's entries are due (`due`, `transactions`), merges those into the source's
//! order (`merge`), where each meets its table's state (`admit`), and folds them.

mod admit;
mod decode;
mod due;
mod merge;
mod read;
mod settle;
mod transactions;

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use kafka_import_base::{Cancel, PartitionId, Record, Result, Scratch, Shelf, Spool, side_by_side};
use kafka_import_codec::Fault;
pub use read::{Router, Routes};
pub use settle::Settled;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::convert::Questions;
use crate::entry::{KeyHash, Origin};
use crate::fold::{Answer, Window};
use crate::layout::{Formats, Layout};
use crate::options::Options;
use crate::packed::shelve;
use crate::row_set::RowSet;
use crate::stamp::Stamp;
use crate::state::{Progress, State, TableState};

/// One partition's records: those that an earlier import held, then those in the spool.
pub struct Part {
    pub id: PartitionId,
    pub held: Arc<Spool>,
    pub spool: Arc<Spool>,
    /// The offsets that `SKIP_OFFSETS` lists.
    pub skipped: Vec<RangeInclusive<i64>>,
    pub facts: PartFacts,
}

/// What is known of a partition beyond its records.
#[derive(Debug, Clone)]
pub struct PartFacts {
    /// The topic has no other partition.
    pub is_alone: bool,
    /// What this import has read of it. `None` for one that only held records are from.
    pub read: Option<Range<i64>>,
    pub has_lag: bool,
    /// Whether `MAX_RECORDS_PER_RUN` has ended the reading.
    pub is_capped: bool,
}

impl Part {
    /// Calls `take` with each record, and whether it is to be skipped, for as long as it answers `true`.
    fn each_record(&self, mut take: impl FnMut(&Record, bool) -> Result<bool>) -> Result<()> {
        // After a reset, some that were held are read again.
        for (spool, end) in [(&self.held, self.first_new_offset()), (&self.spool, i64::MAX)] {
            let mut reader = spool.reader(&self.id);
            while let Some((record, _)) = reader.advance()?.filter(|(record, _)| record.offset < end) {
                if !take(&record, self.skipped.iter().any(|range| range.contains(&record.offset)))? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn first_new_offset(&self) -> i64 {
        self.facts.read.as_ref().map_or(i64::MAX, |read| read.start)
    }

    /// Stands for its topic and number, in what is stored.
    fn tag(&self) -> u32 {
        xxh3_64_with_seed(self.id.topic.as_bytes(), self.id.partition as u64) as u32
    }
}

/// What the work may use.
#[derive(Clone)]
pub struct Limits {
    pub threads: usize,
    pub cancel: Cancel,
    /// About how many bytes of entries are folded together.
    pub window_bytes: u64,
}

impl Limits {
    pub fn new(threads: usize, cancel: Cancel) -> Self {
        Self { threads, cancel, window_bytes: 2 << 20 }
    }

    /// Calls `work` with each number below `count`, on several threads.
    fn each<T: Send>(&self, count: usize, work: impl Fn(usize) -> Result<T> + Sync) -> Result<Vec<T>> {
        self.each_with(count, || (), |(), place| work(place))
    }

    /// Each thread has a worker from `start`.
    fn each_with<W, T: Send>(
        &self,
        count: usize,
        start: impl Fn() -> W + Sync,
        work: impl Fn(&mut W, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let taken = AtomicUsize::new(0);
        let shares = side_by_side(&vec![(); self.threads.min(count)], |()| {
            let mut worker = start();
            let places =
                std::iter::repeat_with(|| taken.fetch_add(1, Ordering::Relaxed)).take_while(|&place| place < count);
            let mut results = Vec::new();
            for place in places {
                let result = work(&mut worker, place);
                if result.is_err() {
                    taken.store(count, Ordering::Relaxed);
                }
                results.push((place, result));
            }
            results
        });
        let mut results: Vec<_> = shares.into_iter().flatten().collect();
        results.sort_by_key(|(place, _)| *place);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

/// An import's changes, decoded.
pub struct Batch {
    pub options: Options,
    /// Without the state of `tables`, until the changes are settled.
    pub state: State,
    pub parts: Vec<Part>,
    /// Sorted by their scopes.
    pub tables: Vec<Changed>,
    /// The `id` of each transaction that may have been applied.
    pub transactions: RowSet,
    /// The records of DDL that `SKIP_OFFSETS` lists.
    skipped_ddl: Vec<Origin>,
    is_schema: bool,
    decoded: Vec<Decoded>,
    windows: Windows,
    /// Hashes of the ids of those transactions that were.
    applied: HashSet<u64>,
    /// Each stage reuses the space of the one before.
    scratch: Arc<Scratch>,
}

/// A table that changes go to.
pub struct Changed {
    pub layout: Layout,
    pub state: TableState,
    pub questions: Questions,
    /// One row, with a column `c0`, `c1` and so on for each of the layout's backfills.
    pub defaults: RowSet,
    formats: Formats,
}

/// One partition's entries.
struct Decoded {
    entries: Shelf,
    /// Each is an offset and a commit.
    commits: Shelf,
    progress: Progress,
    /// Of its last DDL.
    last_ddl: Option<Stamp>,
    has_changes: bool,
    last_before_image: Option<i64>,
}

/// Shares the keys out.
struct Windows {
    /// The last has the keys that are linked, and no other.
    all: Vec<Window>,
    linked: HashSet<KeyHash>,
}

impl Windows {
    fn of(&mut self, key: KeyHash) -> &mut Window {
        let last = self.all.len() - 1;
        let is_linked = !self.linked.is_empty() && self.linked.contains(&key);
        &mut self.all[if is_linked { last } else { (key.0 as u64 % last as u64) as usize }]
    }
}

impl Batch {
    /// Takes a line that answers one of the [`Questions`]. Says whether it is one.
    pub fn take_answer(&mut self, line: &str) -> Result<bool> {
        let Some((key, answer)) = Answer::parse(line) else { return Ok(false) };
        shelve(&mut self.windows.of(key).answers, &answer).map(|()| true)
    }

    /// How many changes fit their tables, and why the others do not.
    pub fn faults(&self) -> Result<(u64, Vec<(Origin, Fault)>)> {
        let (mut good, mut bad) = (0, Vec::new());
        for part in 0..self.parts.len() {
            let mut cursor = self.cursor(part, u64::MAX)?;
            while let Some(head) = &cursor.head {
                match cursor.body().details.and_then(|details| details.fault()) {
                    Some(fault) => bad.push((Origin { part: part as u32, offset: head.offset }, fault)),
                    None => good += 1,
                }
                cursor.advance()?;
            }
        }
        Ok((good, bad))
    }

    pub fn know_transaction(&mut self, id: &str) {
        self.applied.insert(xxh3_64(id.as_bytes()));
    }
}
