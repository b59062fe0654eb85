//! What an import leads to: the state to store, and the report.

use std::ops::Range;
use std::sync::Arc;

use super::Run;
use crate::Result;
use crate::format::NewFields;
use crate::format::fault::excerpt;
use crate::matching::Matched;
use crate::plan::Plan;
use crate::resume::{Checkpoint, ResumeFrom};
use crate::run::{PartitionId, Spool};
use crate::scan::{Outcome, Tally};
use crate::table::{Destination, Statement, Stored};

pub const CAPPED_NOTE: &str =
    "MAX_RECORDS_PER_RUN was reached; run the import again, or set CONSUME_ALL_OFFSETS = 'true', to catch up";

pub struct Results {
    pub stored: Stored,
    pub lines: Vec<Line>,
    pub rejected: Arc<Spool>,
}

/// One partition's row of the report.
pub struct Line {
    pub id: PartitionId,
    pub rows: u64,
    pub rejected: u64,
    /// From the first offset to the next.
    pub offsets: Range<i64>,
    pub lag: i64,
    /// No record that is left is known to be older than this, in milliseconds.
    pub left_since: Option<i64>,
    pub notes: Vec<String>,
}

impl Run {
    pub(super) fn keep_results(
        &mut self,
        plan: &Plan,
        outcome: Outcome,
        matched: Matched,
        rejected: Arc<Spool>,
    ) -> Result<()> {
        let (mut lines, checkpoints) = reached(plan, outcome.tallies, self.probe.counts(&self.into));
        let stored = self.state_after(&mut lines, matched, &outcome.new_fields)?;
        self.keep_state(plan, Results { stored: Stored { checkpoints, ..stored }, lines, rejected });
        Ok(())
    }

    pub(super) fn keep_state(&mut self, plan: &Plan, mut results: Results) {
        results.stored.resets.retain(|name, _| plan.topics.iter().all(|topic| topic.log.name != *name));
        results.stored.statement = Statement {
            properties: self.request.properties.clone(),
            column_list: self.request.column_list.clone(),
            destination: self.destination(),
            cluster_id: plan.topics.first().and_then(|topic| topic.log.cluster_id.clone()),
        };
        self.results = Some(results);
    }

    pub(super) fn destination(&self) -> Destination {
        let database = self.into.is_temporary.then(|| self.into.database.clone());
        let name = database.into_iter().chain([self.into.schema.clone(), self.into.name.clone()]).collect();
        if self.into.is(&self.owner) { Destination::Table } else { Destination::Staging(name) }
    }

    /// The stored state once `lines` are in the table. Notes on the import as a whole go to the first line.
    pub(super) fn state_after(&self, lines: &mut [Line], matched: Matched, new_fields: &NewFields) -> Result<Stored> {
        let has_rows = self.probe.has_rows || lines.iter().any(|line| line.rows > 0);
        if let Some(first) = lines.first_mut() {
            first.notes.extend(matched.notes.into_iter().chain(new_fields_note(new_fields)));
        }
        let follows_checkpoint = self.settings()?.resume_from == ResumeFrom::Checkpoint;
        let keeps_map = self.probe.has_rows || follows_checkpoint;
        let earlier = self.stored.field_map.clone().filter(|_| keeps_map);
        let field_map = if matched.is_settled { Some(matched.map) } else { earlier };
        let changes = self.stored.changes.clone().filter(|_| self.doubt.is_none() || follows_checkpoint);
        let row_count = self.stored.row_count.filter(|_| self.keeps_fingerprint());
        Ok(Stored { had_rows: has_rows, field_map, changes, row_count, ..self.stored.clone() })
    }
}

/// The report and the checkpoints after a scan. With `rows_count`, its rows raise the table's highest offsets.
pub(crate) fn reached(plan: &Plan, tallies: Vec<Tally>, rows_count: bool) -> (Vec<Line>, Vec<Checkpoint>) {
    let (mut lines, mut checkpoints) = (Vec::new(), plan.other_checkpoints.clone());
    let partitions =
        plan.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |partition| (topic, partition)));
    for (((topic, partition), job), tally) in partitions.zip(super::scanning::jobs(plan)).zip(tallies) {
        let table_offset = partition.table_offset.max(tally.highest_row.filter(|_| rows_count));
        // Otherwise the table would seem to be ahead of those checkpoints.
        for other in checkpoints[..plan.other_checkpoints.len()].iter_mut().filter(|other| {
            (other.partition, other.table_offset) == (job.id.partition, partition.table_offset)
                && topic.shares_columns_with.contains(&(other.cluster_id.clone(), other.topic.clone()))
        }) {
            other.table_offset = table_offset;
        }
        checkpoints.push(topic.log.checkpoint(job.id.partition, Some(tally.next_offset), table_offset));
        lines.push(Line {
            id: job.id,
            rows: tally.rows,
            rejected: tally.rejected,
            offsets: partition.offsets.start..tally.next_offset,
            lag: (partition.log.high_watermark - tally.next_offset).max(0),
            left_since: tally.last_time,
            notes: partition
                .notes
                .iter()
                .cloned()
                .chain(tally.notes)
                .chain(tally.was_capped.then(|| CAPPED_NOTE.to_owned()))
                .collect(),
        });
    }
    (lines, checkpoints)
}

pub(crate) fn new_fields_note(new_fields: &NewFields) -> Option<String> {
    const SHOWN: usize = 10;
    let mut paths: Vec<_> = new_fields.0.keys().take(SHOWN).map(|path| excerpt(path)).collect();
    paths.extend((new_fields.0.len() > SHOWN).then(|| "and more".to_owned()));
    (!paths.is_empty())
        .then(|| format!("new fields without a column were left out: {} (see ON_NEW_FIELD)", paths.join(", ")))
}
