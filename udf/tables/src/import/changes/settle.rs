//! Folds the changes that were read, and works out all that `kafka_apply` is to do with them.

use std::sync::Arc;

use kafka_import_base::{Result, Spool};
use kafka_import_changes::{Batch, Origin, Settled, State};
use kafka_import_codec::Fault;
use kafka_import_engine::{Rejects, ResumeFrom};

use super::lookup::Lookup;
use super::read::ReadChanges;
use super::report::report;
use super::row_set::RowSets;
use crate::import::apply::Marked;
use crate::import::results::Results;
use crate::import::{Inspected, out_of_order};
use crate::table::Stored;

/// What `kafka_stage` leaves for `kafka_apply`.
pub(crate) struct SettledChanges {
    pub statements: String,
    pub row_sets: RowSets,
    /// The tables that there will be.
    pub marked: Vec<Marked>,
    pub held: Arc<Spool>,
    pub results: Results,
    state: State,
}

impl Inspected {
    /// Takes the answer to the query of `lookup`.
    pub(super) fn settle(&mut self, mut read: ReadChanges, lookup: Lookup, answer: &str) -> Result<SettledChanges> {
        let applied_before = lookup.take_answer(&mut read.batch, answer)?;
        let settled = read.batch.settle(&applied_before, self.request.into.is_schema())?;
        let (rejects, records) =
            (Rejects::new(&read.settings), read.staged.report().iter().map(|at| at.rows + at.rejected).sum());
        settled
            .rejected
            .iter()
            .try_for_each(|(origin, fault)| admit(&rejects, &read.batch, *origin, fault, records))?;
        let (held, rejected) = read.batch.set_aside(&settled)?;
        let mut row_sets = RowSets::default();
        let statements = self.statements(&mut read, &settled, &mut row_sets)?;

        let ReadChanges { replicas, settings, staged, mut batch, targets } = read;
        let marked = self.choose_marks(&replicas, &batch.state, &targets);
        let commit = staged.applied(&counts(&batch, &settled), rejected);
        let (mut partitions, mut checkpoints) = (commit.report(), commit.checkpoints(false));
        // The state is for all topics together, so a checkpoint in doubt either stands with it or has gone with it.
        checkpoints.retain_mut(|at| at.doubt.take().is_none() || settings.resume_from == ResumeFrom::Checkpoint);
        let topics: Vec<_> =
            commit.plan().topics.iter().map(|topic| (&*topic.log.name, topic.log.partitions.len())).collect();
        batch.advance_state(&settled, &topics, self.started.as_millisecond());
        let tables = Some(report(&batch, &settled, &mut partitions, self.started));
        let stored = Stored { field_map: None, ..self.stored.clone() };
        let results = Results { tables, ..Results::new(stored, partitions, commit.rejected.clone()) };
        let results = self.advanced(commit.plan(), checkpoints, results);
        Ok(SettledChanges { statements, row_sets, marked, held, results, state: batch.state })
    }
}

impl SettledChanges {
    /// Takes what only the tables can say once they have been changed: which have rows, and how many positions there are.
    pub(super) fn take_sizes(self, answer: &str) -> Result<Results> {
        type Sizes = (Vec<String>, Vec<Option<String>>, Vec<(String, u64)>);
        let (asked, with_rows, positions): Sizes = serde_json::from_str(answer).map_err(|_| out_of_order())?;
        let Self { mut state, mut results, .. } = self;
        for (name, table) in &mut state.tables {
            table.had_rows =
                with_rows.iter().flatten().any(|known| known == name) || (table.had_rows && !asked.contains(name));
            if let (Some(kept), Some(&(_, rows))) =
                (&mut table.positions, positions.iter().find(|(known, _)| known == name))
            {
                (kept.rows, kept.distinct_rows) = (rows, rows);
            }
        }
        let stored = &mut results.stored;
        (stored.had_rows, stored.changes) = (state.tables.values().any(|table| table.had_rows), Some(state.to_json()));
        Ok(results)
    }
}

/// For each part, its applied changes and its rejected records.
fn counts(batch: &Batch, settled: &Settled) -> Vec<(u64, u64)> {
    let mut counts = vec![(0, 0); batch.parts.len()];
    settled.applied.iter().for_each(|&index| counts[batch.entries[index as usize].origin.part as usize].0 += 1);
    settled.rejected.keys().for_each(|origin| counts[origin.part as usize].1 += 1);
    counts
}

/// Counts a bad record against the limit, in an import of `records`.
pub(super) fn admit(rejects: &Rejects, batch: &Batch, origin: Origin, fault: &Fault, records: u64) -> Result<()> {
    let id = &batch.parts[origin.part as usize].id;
    if rejects.skips(id, origin.offset) { Ok(()) } else { rejects.admit(id, origin.offset, fault, records) }
}
