//! What changes come to. They are folded a window at a time: each window has all the changes to some of the keys, in
//! their order, so its memory does not depend on how many changes an import has.

mod answers;
mod bag;
mod history;
mod mixed;
mod outcome;
mod repeats;
mod rows;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub(crate) use answers::Answer;
use bag::Bags;
pub(crate) use history::{Ranks, history_cells, history_parts};
use kafka_import_base::{Cancel, Result, Scratch, Shelf};
use kafka_import_codec::{Decoded, Fault};
pub use outcome::Outcome;
use repeats::Repeats;
pub(crate) use repeats::other_half;
use rows::Rows;
use serde::{Deserialize, Serialize};

use crate::change::Operation;
use crate::entry::{Body, Head, KeyHash, Origin};
use crate::layout::{Formats, Layout};
use crate::options::Mode;
use crate::packed::read;
use crate::row_set::Cell;
use crate::state::{TableState, Truncate};

/// The changes to some of the keys, and what is stored of those.
pub(crate) struct Window {
    pub answers: Shelf,
    /// Each is a [`Turn`] and an entry.
    pub changes: Shelf,
}

/// What putting a change in order has added to it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Turn {
    /// Among the import's changes.
    pub number: u64,
    pub part: u32,
    pub keys: Keys,
    /// It has been applied before, and so have the changes that follow it in its partition.
    pub is_reread: bool,
    /// For a truncate of a replica, which all windows get.
    pub truncate: Option<Truncate>,
}

/// Which of a change's keys are in the window.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Keys {
    Own,
    Other,
    Both,
}

/// One change in its window.
struct Step<'a> {
    turn: Turn,
    head: Head,
    body: Body<'a>,
    table: u32,
}

impl Step<'_> {
    /// The key that is in this window, or the change's own if both are.
    fn key(&self) -> (KeyHash, &[u8]) {
        match (self.turn.keys, self.head.other_key) {
            (Keys::Other, Some(other)) => (other, self.body.other_key),
            _ => (self.head.key, self.body.key),
        }
    }

    fn origin(&self) -> Origin {
        Origin { part: self.turn.part, offset: self.head.offset }
    }
}

/// What became of a change: the operations that it counts as, or none for a duplicate.
type Verdict = [Option<Operation>; 2];
const DUPLICATE: Verdict = [None, None];

/// What is the same for all windows.
pub(crate) struct Fold<'a> {
    pub mode: Mode,
    pub tables: Vec<(&'a Layout, &'a TableState, &'a Formats)>,
    /// The tag of each part.
    pub partitions: Vec<u32>,
    /// The serial number of the import's first change.
    pub serial: u64,
    pub ranks: Arc<Ranks>,
    pub scratch: Arc<Scratch>,
    /// More bad records than this fail the import, so no more need be kept.
    pub most_rejected: u64,
    pub cancel: &'a Cancel,
}

/// What one window came to.
#[derive(Default)]
pub(crate) struct Folded {
    pub outcomes: BTreeMap<u32, Outcome>,
    pub rejected: BTreeMap<Origin, Fault>,
    /// How many changes of each part were applied.
    pub applied: BTreeMap<u32, u64>,
}

impl Fold<'_> {
    pub(crate) fn new_outcome(&self, table: u32) -> Outcome {
        let (layout, _, formats) = self.tables[table as usize];
        Outcome::new(&self.scratch, formats, layout.is_bag, self.mode, &self.ranks)
    }

    fn outcome<'f>(&self, folded: &'f mut Folded, table: u32) -> &'f mut Outcome {
        folded.outcomes.entry(table).or_insert_with(|| self.new_outcome(table))
    }

    pub(crate) fn window(&self, window: &Window) -> Result<Folded> {
        let (mut rows, mut bags, mut repeats, mut folded) = <(Rows, Bags, Repeats, Folded)>::default();
        let mut answers = window.answers.last_reader();
        while let Some(answer) = answers.advance()? {
            match read(answer) {
                Answer::Row(key) => rows.know_row(key),
                Answer::Copies(key, copies) => bags.know_copies(key, copies),
                Answer::Recorded(key, recorded) => rows.know(key, recorded),
                Answer::Sent(occurrence) => drop(repeats.add(occurrence)),
                Answer::Id(key, id) => drop(repeats.add_id(key, id)),
            }
        }
        let mut changes = window.changes.last_reader();
        while let Some(change) = changes.advance()? {
            self.cancel.check()?;
            let (turn, head, body): (Turn, Head, Body) = read(change);
            let step = Step { turn, table: head.table.unwrap_or_default(), head, body };
            if let Some(truncate) = turn.truncate {
                rows.truncate(step.table, truncate);
                bags.truncate(step.table);
                continue;
            }
            let outcome = self.outcome(&mut folded, step.table);
            let is_bag = self.tables[step.table as usize].0.is_bag;
            let verdict = match repeats.is_new(&step, outcome)? {
                Ok(true) if self.mode == Mode::History => Ok(history::append(&step, &self.ranks, outcome)?),
                Ok(true) if is_bag => bags.apply(&step),
                Ok(true) => rows.apply(&step, self, outcome),
                other => other.map(|_| DUPLICATE),
            };
            self.count(&step, verdict, &mut folded)?;
        }
        bags.finish(self, &mut folded)?;
        rows.finish(self, &mut folded)?;
        folded.outcomes.values_mut().try_for_each(Outcome::flush)?;
        Ok(folded)
    }

    fn count(&self, step: &Step, verdict: Decoded<Verdict>, folded: &mut Folded) -> Result<()> {
        let operations = match verdict {
            Ok(operations) => operations,
            Err(fault) => {
                self.reject(step.table, step.origin(), fault, folded);
                return Ok(());
            }
        };
        let (is_own, outcome) = (step.turn.keys != Keys::Other, self.outcome(folded, step.table));
        if operations == DUPLICATE {
            outcome.counts.duplicates += u64::from(is_own);
            return Ok(());
        }
        for operation in operations.into_iter().flatten() {
            *match operation {
                Operation::Update => &mut outcome.counts.updates,
                Operation::Insert | Operation::Snapshot => &mut outcome.counts.inserts,
                Operation::Before | Operation::Delete => &mut outcome.counts.deletes,
                Operation::Truncate => &mut outcome.counts.truncates,
            } += 1;
        }
        if let (true, Some(id)) = (is_own, step.body.details.as_ref().and_then(|details| details.id.as_deref())) {
            outcome.ids.push(0, &[Cell::Text(Some(id))])?;
        }
        *folded.applied.entry(step.turn.part).or_default() += u64::from(is_own);
        Ok(())
    }

    fn reject(&self, table: u32, origin: Origin, fault: Fault, folded: &mut Folded) {
        self.outcome(folded, table).rejected += 1;
        if folded.rejected.len() as u64 <= self.most_rejected {
            folded.rejected.entry(origin).or_insert(fault.under("value"));
        }
    }
}

/// A map whose keys are hashes already.
type ByKey<T> = HashMap<KeyHash, T, std::hash::BuildHasherDefault<HashOfHash>>;

#[derive(Default)]
struct HashOfHash(u64);

impl std::hash::Hasher for HashOfHash {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64(bytes);
    }
}
