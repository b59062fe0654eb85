//! What an import leads to: the state to store, and the report.

use std::sync::Arc;

use kafka_import_base::{Result, Spool};
use kafka_import_codec::{Matched, NewFields};
use kafka_import_engine::{
    Checkpoint, Commit, Note, NoteKind, PartitionReport, Report, ResumeFrom, TableReport, TopicOffsets,
};
use serde::{Deserialize, Serialize};

use super::enclosed::Enclosed;
use super::phase::Phase;
use super::step::NOTHING_TO_ASK;
use super::{Inspected, out_of_order};
use crate::table::{Destination, Fingerprint, Statement, Stored};

/// Counting a table with deleted rows takes time, so an idle import leaves a larger one's count as it is.
const ALWAYS_COUNTED_BELOW: u64 = 1_000_000;

/// All that the epilogue stores and reports.
pub(super) struct Results {
    pub stored: Stored,
    pub partitions: Vec<PartitionReport>,
    /// For a change stream.
    pub tables: Option<Vec<TableReport>>,
    pub rejected: Arc<Spool>,
    /// Empty for a run that moves no checkpoint.
    pub positions: TopicOffsets,
}

/// What a host learns of an import or a retry, from the variable `kafka_summary`. It may yet be rolled back.
#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub run: String,
    pub report: Report,
    pub positions: TopicOffsets,
}

impl Summary {
    /// As JSON, for the runs of one import.
    pub(super) fn of<'a>(runs: impl Iterator<Item = (&'a Inspected, &'a Phase)>) -> Result<String> {
        let mut whole = None::<Self>;
        for (run, phase) in runs {
            let Phase::Done(results) = phase else { return Err(out_of_order()) };
            let Results { partitions, positions, .. } = &**results;
            match &mut whole {
                Some(Self { report: Report::Partitions(lines), positions: reached, .. }) => {
                    lines.extend_from_slice(partitions);
                    reached.extend(positions.clone());
                }
                _ => whole = Some(Self { run: run.id.clone(), report: results.report(), positions: positions.clone() }),
            }
        }
        Ok(serde_json::to_string(&whole).expect("a summary is plain data"))
    }
}

impl Results {
    /// Of a run that moves no checkpoint.
    pub(super) fn new(stored: Stored, partitions: Vec<PartitionReport>, rejected: Arc<Spool>) -> Self {
        Self { stored, partitions, tables: None, rejected, positions: TopicOffsets::default() }
    }

    pub(super) fn report(&self) -> Report {
        self.tables.clone().map_or_else(|| Report::Partitions(self.partitions.clone()), Report::Tables)
    }

    fn has_new_rows(&self) -> bool {
        self.partitions.iter().any(|partition| partition.rows > 0)
    }

    /// For after the insert.
    pub(super) fn fingerprint_query(&self, run: &Inspected) -> String {
        let is_unchanged = !self.has_new_rows() && run.retention.is_none();
        if !run.keeps_fingerprint() || is_unchanged && self.stored.row_count >= Some(ALWAYS_COUNTED_BELOW) {
            return NOTHING_TO_ASK.to_owned();
        }
        let staging = Some(&run.into).filter(|into| !into.is(&run.owner));
        Fingerprint::query(&Vec::from_iter([&run.owner].into_iter().chain(staging)))
    }

    pub(super) fn take_fingerprint(&mut self, answer: &str, run: &Inspected) -> Result<()> {
        if !answer.is_empty() {
            let now: Fingerprint = serde_json::from_str(answer).map_err(|_| out_of_order())?;
            run.check_rows_show(&now)?;
            let Fingerprint { row_count, newest_rows } = now;
            self.stored.row_count = Some(row_count);
            if run.is_behind_statement() {
                self.stored.had_rows = row_count > 0;
            }
            if self.has_new_rows() {
                self.stored.identity.newest_rows = newest_rows.unwrap_or_default();
            }
        }
        Ok(())
    }
}

impl Inspected {
    /// Of an import of rows.
    pub(super) fn results(&self, commit: Commit, mut matched: Matched) -> Result<Results> {
        let mut partitions = commit.report();
        if !self.waits {
            matched.notes.extend(self.settings()?.unused_with(&self.columns)?);
        }
        let of_schema = self.membership.iter().flat_map(|membership| membership.notes.clone());
        let notes =
            of_schema.chain(self.statement_notes(commit.counts().0 > 0)).map(|note| Note::new(NoteKind::Start, note));
        partitions.first_mut().into_iter().for_each(|first| first.notes.extend(notes.clone()));
        let stored = self.state_after(&mut partitions, matched, &commit.new_fields)?;
        let checkpoints = commit.checkpoints(self.probe.counts(&self.into));
        self.advanced(&commit, checkpoints, Results::new(stored, partitions, commit.rejected.clone()))
    }

    /// Makes `results` those of an import that has read up to `checkpoints`.
    pub(super) fn advanced(
        &self,
        commit: &Commit,
        checkpoints: Vec<Checkpoint>,
        mut results: Results,
    ) -> Result<Results> {
        let (plan, (records, bad)) = (commit.plan(), commit.counts());
        results.positions = TopicOffsets::reached(plan, &checkpoints);
        results.stored.checkpoints = checkpoints;
        results.stored.resets.retain(|name, _| plan.topics.iter().all(|topic| topic.log.name != *name));
        results.stored.statement = Statement {
            properties: self.request.properties.clone(),
            column_list: self.request.column_list.clone(),
            destination: self.destination(),
            cluster_id: plan.topics.first().and_then(|topic| topic.log.cluster_id.clone()),
            recent: self.settings()?.reject_limit.remember(self.stored.statement.recent, records, bad),
            enclosing: self.request.enclosed.as_ref().map(Enclosed::text),
            was_enclosed: self.request.enclosed.is_some() || self.stored.statement.was_enclosed && self.doubt.is_none(),
            is_of_schema: self.membership.is_some(),
            expiry: results.stored.statement.expiry.take(),
        };
        Ok(results)
    }

    pub(super) fn destination(&self) -> Destination {
        let database = self.into.is_temporary.then(|| self.into.database.clone());
        let name = database.into_iter().chain([self.into.schema.clone(), self.into.name.clone()]).collect();
        if self.into.is(&self.owner) { Destination::Table } else { Destination::Staging(name) }
    }

    /// The stored state once `partitions` are in the table. Notes on the import as a whole go to the first line.
    pub(super) fn state_after(
        &self,
        partitions: &mut [PartitionReport],
        matched: Matched,
        new_fields: &NewFields,
    ) -> Result<Stored> {
        let has_rows = self.probe.has_rows || partitions.iter().any(|partition| partition.rows > 0);
        if let Some(first) = partitions.first_mut() {
            first.notes.extend(Note::on_columns(matched.notes, new_fields, &self.settings()?));
        }
        let follows_checkpoint = self.settings()?.resume_from == ResumeFrom::Checkpoint;
        let keeps_map = self.keeps_field_map(&self.settings()?);
        let earlier = self.stored.field_map.clone().filter(|_| keeps_map);
        let statement = Statement { expiry: self.expiry(&matched.map)?, ..self.stored.statement.clone() };
        let field_map = if matched.is_settled { Some(matched.map) } else { earlier };
        let changes = self.stored.changes.clone().filter(|_| self.doubt.is_none() || follows_checkpoint);
        let row_count = self.stored.row_count.filter(|_| self.keeps_fingerprint());
        Ok(Stored { had_rows: has_rows, statement, field_map, changes, row_count, ..self.stored.clone() })
    }
}
