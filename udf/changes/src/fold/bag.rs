//! Tables without a key: each distinct row has a count, and a delete removes one equal row.

use std::collections::HashMap;

use kafka_import_base::Result;
use kafka_import_codec::{Decoded, Fault};

use super::{ByKey, DUPLICATE, Fold, Folded, Keys, Step, Verdict};
use crate::change::Operation;
use crate::entry::KeyHash;
use crate::row_set::Cell;

#[derive(Default)]
pub(super) struct Bags {
    rows: ByKey<Copies>,
    /// How many truncates each table has had.
    truncates: HashMap<u32, u32>,
}

#[derive(Default)]
struct Copies {
    stored: u64,
    now: u64,
    truncates: u32,
    /// The table, and the number of the first change, once there is one.
    first: Option<(u32, u64)>,
    key: Box<[u8]>,
    row: Box<[u8]>,
}

impl Copies {
    fn catch_up(&mut self, truncates: Option<&u32>) {
        let truncates = truncates.copied().unwrap_or(0);
        if std::mem::replace(&mut self.truncates, truncates) != truncates {
            (self.stored, self.now) = (0, 0);
        }
    }
}

impl Bags {
    pub(super) fn know_copies(&mut self, key: KeyHash, copies: u64) {
        self.rows.insert(key, Copies { stored: copies, now: copies, ..Copies::default() });
    }

    pub(super) fn truncate(&mut self, table: u32) {
        *self.truncates.entry(table).or_default() += 1;
    }

    pub(super) fn apply(&mut self, step: &Step) -> Decoded<Verdict> {
        let ((hash, key), operation, is_own) = (step.key(), step.head.operation, step.turn.keys != Keys::Other);
        let copies = self.rows.entry(hash).or_default();
        copies.catch_up(self.truncates.get(&step.table));
        if copies.first.is_none() {
            (copies.first, copies.key) = (Some((step.table, step.turn.number)), key.into());
        }
        if !is_own || !operation.writes_row() {
            copies.now = copies.now.checked_sub(1).ok_or_else(|| {
                Fault::new("the table has no key, and no row that equals the one that the change removes")
                    .hint("Load the table's rows first, or name a key in KEY_COLUMNS.")
            })?;
        } else if operation != Operation::Update || step.head.other_key.is_some() {
            (copies.now, copies.row) = (copies.now + 1, step.body.row.into());
        }
        Ok(if is_own { [Some(operation), None] } else { DUPLICATE })
    }

    pub(super) fn finish(self, fold: &Fold, folded: &mut Folded) -> Result<()> {
        let mut rows: Vec<_> = self.rows.into_values().filter_map(|copies| Some((copies.first?, copies))).collect();
        rows.sort_by_key(|(first, _)| *first);
        for ((table, rank), mut copies) in rows {
            copies.catch_up(self.truncates.get(&table));
            let outcome = fold.outcome(folded, table);
            if copies.now < copies.stored {
                outcome.removed.push(rank, &[Cell::Row(&copies.key), Cell::Number(copies.stored - copies.now)])?;
            }
            (copies.stored..copies.now).try_for_each(|_| outcome.rows.push(rank, &[Cell::Row(&copies.row)]))?;
        }
        Ok(())
    }
}
