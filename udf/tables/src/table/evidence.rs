//! What a table's rows say of which table it is, where its mark does not say it.

use std::collections::BTreeSet;

use kafka_import_base::{fill, quote};
use kafka_import_engine::{Checkpoint, Lookalike, TableOffsets};
use serde::Deserialize;

use super::books::{FiledCheckpoint, Heading, Key};
use super::{Filing, Stored, Table, Tie};

/// The answer to [`Evidence::questions`].
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Evidence {
    row_count: Option<u64>,
    /// How many of the stored hashes some row has.
    newest_found: Option<usize>,
    /// Of the entries that have this table's row count.
    same_count: Option<Vec<FiledCheckpoint>>,
}

/// The answer to [`Fingerprint::query`].
#[derive(Deserialize)]
pub(crate) struct Fingerprint {
    pub row_count: u64,
    pub newest_rows: Option<BTreeSet<u64>>,
}

impl Fingerprint {
    /// `tables` are the table and its staging table, if there is one.
    pub(crate) fn query(tables: &[&Table]) -> String {
        let newest = match tables {
            [only] if only.has_row_ids() => {
                fill(include_str!("../sql/newest_rows.sql"), &[("table", &only.sql_name())])
            }
            _ => "[]".to_owned(),
        };
        format!("SELECT json_object('row_count', {}, 'newest_rows', ({newest}))::VARCHAR", row_count(tables))
    }
}

fn row_count(tables: &[&Table]) -> String {
    tables.iter().map(|table| format!("(SELECT count(*) FROM {})", table.sql_name())).collect::<Vec<_>>().join(" + ")
}

impl Evidence {
    /// Each with its name in the answer, for a table with rows that have no offsets. `has_runs` says whether `_kafka.runs` exists.
    pub(crate) fn questions(
        tables: &[&Table],
        filing: &Filing,
        stored: &Stored,
        kafka: &str,
        has_runs: bool,
    ) -> Vec<(&'static str, String)> {
        let (mut questions, count) = (Vec::new(), row_count(tables));
        let newest = &stored.identity.newest_rows;
        if let (Tie::Predecessor, [only], false) = (filing.tie, tables, newest.is_empty()) {
            let hashes = newest.iter().map(|hash| format!("{hash}::UBIGINT")).collect::<Vec<_>>().join(", ");
            let found = format!(
                "(SELECT count(DISTINCT hashed) FROM (SELECT hash(*COLUMNS(*)) AS hashed FROM {}) WHERE hashed IN ({hashes}))",
                only.sql_name()
            );
            questions.extend([("row_count", count.clone()), ("newest_found", found)]);
        }
        // Only an entry of its own can show that a table is no longer what it was.
        let rivals = filing.rivals.iter().filter(|rival| rival.is_orphan || filing.tie != Tie::None);
        let rivals: Vec<_> = rivals.map(|rival| &rival.heading).collect();
        if filing.tie != Tie::Mark && !rivals.is_empty() {
            let row = |heading: &Heading| {
                let summed =
                    || format!("(SELECT sum(rows_imported) FROM {kafka}.runs WHERE {})", heading.key.condition());
                let count = (heading.row_count.map(|count| count.to_string()))
                    .or_else(|| (has_runs && heading.format_version == 1).then(summed));
                let (schema, name) =
                    (quote::literal(&heading.key.table_schema), quote::literal(&heading.key.table_name));
                format!("({schema}, {name}, {})", count.as_deref().unwrap_or("NULL"))
            };
            let rows = rivals.into_iter().chain(filing.heading()).map(row).collect::<Vec<_>>().join(", ");
            let values = [("kafka", kafka), ("entries", &rows), ("row_count", &count)];
            questions.push(("same_count", fill(include_str!("../sql/same_count.sql"), &values)));
        }
        questions
    }

    /// Whether the rows are those that the last import left, in whichever table.
    pub(crate) fn proves_same(&self, stored: &Stored, offsets: &TableOffsets) -> bool {
        if *offsets == TableOffsets::NoColumns {
            return self.row_count == stored.row_count && self.newest_found == Some(stored.identity.newest_rows.len());
        }
        // An offset at or past the checkpoint is a leftover, which any older copy has too.
        let agrees = |at: &Checkpoint| {
            at.highest_in(offsets) == at.table_offset && (at.table_offset.is_none() || at.table_offset < at.next_offset)
        };
        stored.checkpoints.iter().any(|at| at.table_offset.is_some()) && stored.checkpoints.iter().all(agrees)
    }

    /// Another entry that has the table's row count, and would resume it elsewhere.
    pub(crate) fn lookalike(self, filing: &Filing, stored: &Stored) -> Option<Lookalike> {
        let mut entries: Vec<(_, Vec<Checkpoint>)> = Vec::new();
        for FiledCheckpoint { key, checkpoint } in self.same_count? {
            match entries.iter_mut().find(|(known, _)| *known == key) {
                Some((_, checkpoints)) => checkpoints.push(checkpoint.into()),
                None => entries.push((key, vec![checkpoint.into()])),
            }
        }
        let has_own_count = entries.iter().any(|(key, _)| *key == filing.filed);
        let own = &stored.checkpoints;
        let is_elsewhere = |theirs: &Checkpoint| {
            let is_same = |at: &Checkpoint| {
                (&at.topic, at.partition, at.next_offset) == (&theirs.topic, theirs.partition, theirs.next_offset)
            };
            own.is_empty() || own.iter().any(|at| at.topic == theirs.topic) && !own.iter().any(is_same)
        };
        // With the count that it should have, only a table that has gone since could have taken its place.
        let has_just_gone = |key: &Key| {
            let rival = filing.rivals.iter().find(|rival| rival.heading.key == *key && rival.is_orphan);
            rival.is_some_and(|rival| !stored.identity.known_orphans.contains(&rival.heading.last_run))
        };
        let (key, checkpoints) = entries.iter().find(|(key, checkpoints)| {
            (!has_own_count || has_just_gone(key)) && checkpoints.iter().any(is_elsewhere)
        })?;
        Some(Lookalike { name: key.shown(), checkpoints: checkpoints.clone() })
    }
}
