//! The report of an import of changes: a row for each table.

use super::Run;
use super::read::Batch;
use super::settle::Settled;
use super::state::scope;
use crate::Result;
use crate::cdc::fold::Counts;
use crate::format::fault::excerpt;
use crate::import::results::Line;
use crate::rows::Rows;

#[derive(Default)]
pub struct TableLine {
    /// `None` in the one row of an import that has met no table yet.
    name: Option<String>,
    counts: Counts,
    rejected: u64,
    notes: Vec<String>,
}

impl Run {
    /// Notes on the import as a whole go to the first row. `lines` get what `_kafka.runs` should say.
    pub(super) fn report(&self, batch: &Batch, settled: &Settled, lines: &mut [Line]) -> Vec<TableLine> {
        let mut report = Vec::new();
        for (name, state) in &batch.state.tables {
            let mut line = TableLine { name: Some(state.name.clone()), ..TableLine::default() };
            if let Ok(place) = batch.tables.binary_search_by_key(name, |table| scope(&table.target.table.name)) {
                let table = &batch.tables[place];
                (line.counts, line.rejected) = (table.fold.counts, settled.rejected_of[place]);
                line.notes.clone_from(&table.target.notes);
                line.notes.extend((line.counts.truncates > 0).then(|| format!("the source truncated {}", state.name)));
            }
            if state.rejected > 0 {
                line.notes.insert(
                    0,
                    format!(
                        "{} has diverged from its source, with {} of its changes rejected",
                        state.name, state.rejected
                    ),
                );
            }
            report.push(line);
        }
        if report.is_empty() {
            report.push(TableLine::default());
        }
        report[0].rejected += settled.unreadable;
        report[0].notes.extend(self.stream_notes(batch, settled));

        let sum = |count: fn(&Counts) -> u64| report.iter().map(|line| count(&line.counts)).sum::<u64>();
        let (inserts, updates) = (sum(|counts| counts.inserts), sum(|counts| counts.updates));
        let (deletes, duplicates) = (sum(|counts| counts.deletes), sum(|counts| counts.duplicates));
        let mut for_runs =
            vec![format!("{inserts} inserts, {updates} updates, {deletes} deletes, {duplicates} duplicates")];
        for_runs.extend(report.iter().flat_map(|line| line.notes.iter().cloned()));
        for note in lines.iter().flat_map(|line| &line.notes) {
            if !report[0].notes.contains(note) {
                report[0].notes.push(note.clone());
            }
        }
        if let Some(first) = lines.first_mut() {
            first.notes.splice(..0, for_runs);
        }
        report
    }

    fn stream_notes(&self, batch: &Batch, settled: &Settled) -> Vec<String> {
        let (state, mut notes) = (&batch.state, Vec::new());
        if state.unreadable > 0 {
            notes.push(format!(
                "any table may have diverged from its source, with {} of the records unreadable",
                state.unreadable
            ));
        }
        if state.has_gap {
            notes.push("any table may have diverged from its source, since changes may have been missed".to_owned());
        }
        if let (false, Some(wait)) = (settled.held.is_empty(), &settled.wait) {
            let age = settled.held_since.map(|since| (self.started.as_second() - since / 1_000_000).max(0));
            let age = age.map(|seconds| format!(", the oldest {seconds} s old")).unwrap_or_default();
            notes.push(format!(
                "held back: {} changes in {} records{age}, since {wait}",
                settled.held_changes,
                settled.held.len()
            ));
        }
        if let (true, Some(id)) = (batch.options.whole_transactions, &state.bookmark) {
            notes.push(format!("complete up to transaction {}", excerpt(id)));
        }
        notes
    }

    pub(in crate::import) fn push_change_report(&self, lines: &[Line], rows: &mut Rows) -> Result<()> {
        let lag: i64 = lines.iter().map(|line| line.lag).sum();
        self.replication()?.report.iter().enumerate().try_for_each(|(place, line)| {
            let Counts { inserts, updates, deletes, duplicates, .. } = line.counts;
            let note = Some(line.notes.join("; ")).filter(|note| !note.is_empty());
            rows.push(&[
                line.name.as_ref().into(),
                inserts.into(),
                updates.into(),
                deletes.into(),
                duplicates.into(),
                (inserts + updates + deletes).into(),
                line.rejected.into(),
                (if place == 0 { lag } else { 0 }).into(),
                note.as_ref().into(),
            ])
        })
    }
}
