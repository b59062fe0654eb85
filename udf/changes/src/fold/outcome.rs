//! What is to be done to one table.

use std::sync::Arc;

use kafka_import_base::{Result, Scratch};

use super::{Ranks, history_parts};
use crate::layout::Formats;
use crate::options::Mode;
use crate::row_set::{Part, RowSet};
use crate::stamp::Moment;
use crate::state::{Counts, Truncate};

/// What a table's changes come to. In its row sets, `c0` is the layout's first column and `k0` the key's.
pub struct Outcome {
    pub counts: Counts,
    pub rejected: u64,
    /// It takes all rows but those whose last change it spares.
    pub truncate: Option<Truncate>,
    /// Keys whose rows go. In a bag, only so many `copies` do.
    pub removed: RowSet,
    /// Rows to add. A history's have the before image in `b0` and so on, and what is known of the change.
    pub rows: RowSet,
    /// Rows to add that take some values from the stored row of a key: each where `keeps` has a 1.
    pub patched: RowSet,
    /// For the table of positions.
    pub positions: RowSet,
    /// Of the changes that were applied, in `id`.
    pub ids: RowSet,
    pub(crate) has_begun_late: bool,
    /// Whether the last snapshot has brought a key that the one before it had brought too.
    pub(crate) repeats_snapshot: bool,
    /// Among the keys that snapshots have brought twice: the latest first time, and the earliest second time.
    pub(crate) brought_twice: Option<(Moment, Moment)>,
}

impl Outcome {
    pub(crate) fn new(scratch: &Arc<Scratch>, formats: &Formats, is_bag: bool, mode: Mode, ranks: &Arc<Ranks>) -> Self {
        let (row, key) = (Part::Row('c', formats.row.clone()), Part::Row('k', formats.key.clone()));
        let (of, ranks) = (|parts: &[Part]| RowSet::new(scratch, parts), ranks.clone());
        Self {
            counts: Counts::default(),
            rejected: 0,
            truncate: None,
            removed: of(&[key.clone(), Part::Numbers("copies")]),
            rows: match mode {
                Mode::Replica => of(std::slice::from_ref(&row)),
                Mode::History => {
                    let sequence = Part::Mapped("sequence", Arc::new(move |number| ranks.sequence(number)));
                    of(&[&[sequence], &history_parts(formats)[..]].concat())
                }
            },
            patched: of(&[row, key.clone(), Part::Text("keeps")]),
            positions: match mode == Mode::History || is_bag {
                true => of(&[Part::Numbers("identity_high identity_low run instance")]),
                false => of(&[key, Part::Numbers("sent serial partition brought log high low time digest")]),
            },
            ids: of(&[Part::Text("id")]),
            has_begun_late: false,
            repeats_snapshot: false,
            brought_twice: None,
        }
    }

    fn row_sets(&mut self) -> [&mut RowSet; 5] {
        [&mut self.removed, &mut self.rows, &mut self.patched, &mut self.positions, &mut self.ids]
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.row_sets().into_iter().try_for_each(RowSet::flush)
    }

    pub(crate) fn sort(&mut self) {
        self.row_sets().into_iter().for_each(RowSet::sort);
    }

    pub(super) fn note_brought_twice(&mut self, (first, second): (Moment, Moment)) {
        let (latest, earliest) = self.brought_twice.unwrap_or((first, second));
        self.brought_twice = Some((latest.max(first), earliest.min(second)));
    }

    pub(crate) fn add(&mut self, more: Self) -> Result<()> {
        self.counts += more.counts;
        self.rejected += more.rejected;
        self.repeats_snapshot |= more.repeats_snapshot;
        more.brought_twice.into_iter().for_each(|pair| self.note_brought_twice(pair));
        let theirs = [more.removed, more.rows, more.patched, more.positions, more.ids];
        self.row_sets().into_iter().zip(theirs).try_for_each(|(own, more)| own.append(more))
    }
}
