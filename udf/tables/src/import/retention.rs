//! `RETENTION`: deletes a table's old rows in its import's transaction, and keeps the bookkeeping true to what is left.

use kafka_import_base::stored::v2::Expiry;
use kafka_import_base::{Column, ReadType, Result, fill, quote};
use kafka_import_codec::{Feed, FieldMap};
use kafka_import_engine::{Checkpoint, Retention};

use super::Inspected;
use super::results::Results;
use super::step::NOTHING_TO_ASK;
use crate::table::Probe;

/// It runs before the insert too, so that an expired row never keeps out a new one with its key.
pub(super) fn deletion(table: &str, column: &str, cutoff: &str) -> String {
    let values = [("table", table), ("column", &quote::identifier(column)), ("cutoff", cutoff)];
    fill(include_str!("../sql/expire.sql"), &values)
}

/// A finished scan, while the table is asked what `RETENTION` has left of it.
pub(super) struct Pruned {
    results: Results,
    probe: Probe,
}

impl Inspected {
    /// Finds `RETENTION_COLUMN`, and refuses one that is no time before anything is read.
    pub(super) fn take_retention(&mut self, read_type: ReadType) -> Result<()> {
        if let Some(retention) = Retention::of(&self.request.own_properties()?)?.filter(|_| !self.waits) {
            let column = self.owner.filled(Some(std::slice::from_ref(&retention.column)), read_type)?.remove(0);
            self.retention = Some((retention, column));
        }
        self.cutoff().map(drop)
    }

    /// The column, with the type that this import leaves it with, and the oldest value that stays.
    pub(super) fn cutoff(&self) -> Result<Option<(&Column, String)>> {
        let Some((retention, column)) = &self.retention else { return Ok(None) };
        let filled = self.columns.iter().find(|filled| filled.name == column.name && !self.is_behind_statement());
        let column = filled.unwrap_or(column);
        Ok(Some((column, retention.cutoff(column, self.started)?)))
    }

    /// Empty without `RETENTION`.
    pub(super) fn deletion(&self) -> Result<String> {
        let sql = |(column, cutoff): (&Column, String)| {
            deletion(&self.owner.sql_name(), &column.name, &quote::literal(&cutoff))
        };
        Ok(self.cutoff()?.map(sql).unwrap_or_default())
    }

    /// What has expired in all imports up to this one.
    pub(super) fn expiry(&self, map: &FieldMap) -> Result<Option<Expiry>> {
        let earlier = self.stored.statement.expiry.clone().filter(|_| self.doubt.is_none());
        let Some((column, cutoff)) = self.cutoff()? else { return Ok(earlier) };
        let earlier = earlier.filter(|earlier| earlier.column.name == column.name);
        let field = match self.decoding(&self.settings()?)?.feed(column, map) {
            Feed::Nothing => earlier.as_ref().and_then(|earlier| earlier.field.clone()),
            feed => Some(feed.to_string()),
        };
        Ok(Some(Expiry {
            column: Column::new(&column.name, column.ty.clone()),
            cutoff: earlier.map(|earlier| earlier.cutoff).unwrap_or_default().max(cutoff),
            field,
            has_default: self.owner.defaults().any(|(name, _)| name == column.name),
        }))
    }
}

impl Pruned {
    /// With the query for the highest offsets.
    pub(super) fn new(results: Results, run: &Inspected) -> (Self, String) {
        let mut table = run.owner.clone();
        table.exists = !run.waits;
        let probe = Probe::new(&table, None);
        let probe = if run.is_behind_statement() { probe.without_offsets() } else { probe };
        let query = probe.first_query(&results.stored.checkpoints);
        (Self { results, probe }, query)
    }

    /// Gives the query for those that were not found, since they have expired.
    pub(super) fn take_offsets(&mut self, answer: &str) -> Result<String> {
        self.probe.take_answer(answer)?;
        Ok(self.probe.second_query(&self.results.stored.checkpoints).unwrap_or_else(|| NOTHING_TO_ASK.to_owned()))
    }

    pub(super) fn finish(mut self, answer: &str, run: &Inspected) -> Result<Results> {
        if !answer.is_empty() {
            self.probe.take_answer(answer)?;
        }
        let (before, after) = (run.probe.offsets(), self.probe.offsets());
        let Results { stored, partitions, .. } = &mut self.results;
        let was_read = |at: &Checkpoint| {
            partitions.iter().any(|read| read.id.topic == at.topic && read.id.partition == at.partition)
        };
        // A partition that lacked rows before this import must still stop the one that reads it.
        for at in stored.checkpoints.iter_mut().filter(|at| was_read(at) || at.highest_in(&before) >= at.table_offset) {
            at.table_offset = at.table_offset.min(at.highest_in(&after));
        }
        stored.had_rows = self.probe.has_rows;
        Ok(self.results)
    }
}
