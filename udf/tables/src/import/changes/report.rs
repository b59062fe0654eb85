//! The report of an import of changes: a row for each table.

use jiff::Timestamp;
use kafka_import_base::excerpt;
use kafka_import_changes::{Batch, Counts, Settled, scope};
use kafka_import_engine::{Note, NoteKind, PartitionReport, TableReport};

/// Notes on the import as a whole go to the first row. `partitions` get what `_kafka.runs` should say.
pub(super) fn report(
    batch: &Batch,
    settled: &Settled,
    partitions: &mut [PartitionReport],
    now: Timestamp,
) -> Vec<TableReport> {
    let note = |text: String| Note::new(NoteKind::Changes, text);
    let mut report = Vec::new();
    for (name, state) in &batch.state.tables {
        let mut row = TableReport { name: Some(state.name.clone()), ..TableReport::default() };
        row.notes.extend((state.rejected > 0).then(|| {
            note(format!(
                "{} has diverged from its source, with {} of its changes rejected",
                state.name, state.rejected
            ))
        }));
        if let Ok(place) = batch.tables.binary_search_by_key(name, |table| scope(&table.state.name)) {
            let table = &batch.tables[place];
            let Counts { inserts, updates, deletes, duplicates, truncates } = table.fold.counts;
            row = TableReport { inserts, updates, deletes, duplicates, rejected: settled.rejected_of[place], ..row };
            row.notes.extend(table.notes.iter().cloned().map(note));
            row.notes.extend((truncates > 0).then(|| note(format!("the source truncated {}", state.name))));
        }
        report.push(row);
    }
    if report.is_empty() {
        report.push(TableReport::default());
    }
    report[0].rejected += settled.unreadable;
    report[0].lag = partitions.iter().map(|partition| partition.lag).sum();
    report[0].notes.extend(stream_notes(batch, settled, now).into_iter().map(note));

    let sum = |count: fn(&TableReport) -> u64| report.iter().map(count).sum::<u64>();
    let (inserts, updates) = (sum(|row| row.inserts), sum(|row| row.updates));
    let (deletes, duplicates) = (sum(|row| row.deletes), sum(|row| row.duplicates));
    let mut for_runs =
        vec![note(format!("{inserts} inserts, {updates} updates, {deletes} deletes, {duplicates} duplicates"))];
    for_runs.extend(report.iter().flat_map(|row| row.notes.iter().cloned()));
    for note in partitions.iter().flat_map(|partition| &partition.notes) {
        if !report[0].notes.contains(note) {
            report[0].notes.push(note.clone());
        }
    }
    if let Some(first) = partitions.first_mut() {
        first.notes.splice(..0, for_runs);
    }
    report
}

fn stream_notes(batch: &Batch, settled: &Settled, now: Timestamp) -> Vec<String> {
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
        let age = settled.held_since.map(|since| (now.as_second() - since / 1_000_000).max(0));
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
