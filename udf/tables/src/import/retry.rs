//! `kafka_retry_rejected`: imports the rejected records that now fit, from their stored bytes.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use kafka_import_base::{Error, OwnedRecord, PartitionId, Reason, Result, Spool};
use kafka_import_codec::Matched;
use kafka_import_engine::{Doubt, Pending, ResumeFrom, Retried, Retry, TableOffsets, Takeover};
use kafka_import_request::{Properties, TableName, Topics, key};
use serde::Deserialize;

use super::enclosed::Enclosed;
use super::request::{Request, RunKind};
use super::results::Results;
use super::{Inspected, out_of_order};
use crate::table::Destination;

/// A row of `records.sql`.
#[derive(Deserialize)]
struct Rejected {
    topic: String,
    topic_id: Option<String>,
    partition: i32,
    offset: i64,
    timestamp: Option<i64>,
    key: Option<String>,
    value: Option<String>,
    headers: Option<Vec<(String, Option<String>)>>,
}

/// Reads a row of `_kafka.rejected` or `_kafka.held`.
pub(super) fn stored_record(row: &str) -> Result<(PartitionId, OwnedRecord)> {
    let row: Rejected = serde_json::from_str(row)
        .map_err(|error| Error::new("a record in schema _kafka is damaged").detail(error.to_string()))?;
    let bytes = |text: String| BASE64_STANDARD.decode(text).map_err(|_| out_of_order());
    let optional = |text: Option<String>| text.map(bytes).transpose();
    let headers = row.headers.into_iter().flatten().map(|(name, value)| Ok((bytes(name)?, optional(value)?)));
    let record = OwnedRecord {
        offset: row.offset,
        timestamp: row.timestamp,
        key: optional(row.key)?,
        value: optional(row.value)?,
        headers: headers.collect::<Result<_>>()?,
    };
    Ok((PartitionId { topic: row.topic, topic_id: row.topic_id, partition: row.partition }, record))
}

impl Inspected {
    pub(super) fn spool_rejected(&self, records: &Arc<Spool>, row: &str) -> Result<()> {
        let (id, record) = stored_record(row)?;
        // An import will get to that record again, and it must not arrive twice.
        let lies_ahead = self.stored.checkpoints.iter().any(|at| {
            (&at.topic, &at.topic_id, at.partition) == (&id.topic, &id.topic_id, id.partition)
                && at.next_offset <= Some(record.offset)
        });
        if lies_ahead || self.is_another_statements(&id.topic)? {
            return Ok(());
        }
        let mut writer = records.writer(&id);
        writer.push(&record.borrow(), Reason::default())?;
        writer.flush()
    }

    /// Whether the topic's records reach the table by another way than the last import's, which a statement may change.
    fn is_another_statements(&self, topic: &str) -> Result<bool> {
        if !self.stored.statement.was_enclosed || self.stored.checkpoints.iter().all(|at| at.topic != topic) {
            return Ok(false);
        }
        Ok(match Topics::new(&Properties::parse(&self.stored.statement.properties)?)? {
            Topics::Named(names) => names.iter().all(|name| name != topic),
            Topics::Pattern(pattern) => !pattern.is_match(topic),
        })
    }

    /// The retry that puts its rows where the last import put its own, through the same statement.
    pub(super) fn retry_request(&self) -> Result<Request> {
        let last = &self.stored.statement;
        let enclosed = last.enclosing.as_deref().map(Enclosed::parse).transpose()?;
        let target = enclosed.as_ref().and_then(|enclosed| enclosed.enclosing.table.as_ref());
        if let Some(name) = target.filter(|name| !self.catalog.find(name).is_some_and(|table| table.is(&self.owner))) {
            return Err(Error::new(format!(
                "the last import's statement writes {name}, which is not {}",
                self.owner.shown()
            ))
            .detail("The table has been renamed since, or another schema is open.")
            .hint("Run the import once, even with nothing new, and then retry."));
        }
        let retention = [key::RETENTION, key::RETENTION_COLUMN].map(|key| last.properties.get_key_value(key.name()));
        let properties = self.request.own_properties()?.over(Properties::parse(retention.into_iter().flatten())?);
        let into = match &self.stored.statement.destination {
            Destination::Staging(name) => {
                let database = Some(self.database.clone()).filter(|_| name.len() < 3);
                TableName { parts: database.into_iter().chain(name.iter().cloned()).collect() }
            }
            Destination::Table | Destination::Unknown => self.request.owner.clone(),
        };
        Ok(Request { kind: RunKind::Retry, into, properties: properties.to_map(), enclosed, ..self.request.clone() })
    }

    pub(super) fn check_retry_destination(&self) -> Result<()> {
        let table = self.owner.shown();
        let in_two_steps = |way: &str, afterwards: &str| {
            let arguments = self.request.own_properties()?.as_arguments().join(", ");
            Err(Error::new(format!("the rows of {table} go through {way}, so a retry takes two statements")).hint(
                format!(
                    "Run these{afterwards}:\nPRAGMA kafka_prepare_retry({arguments});\n\
                 PRAGMA kafka_apply(RUN = getvariable('kafka_run'));"
                ),
            ))
        };
        match &self.stored.statement.destination {
            _ if self.stored.statement.enclosing.is_some() && self.request.enclosed.is_none() => {
                in_two_steps("an INSERT or a MERGE", "")
            }
            stored if *stored == self.destination() => Ok(()),
            Destination::Staging(parts) => in_two_steps(
                &TableName { parts: parts.clone() }.to_string(),
                ", and then move the rows on as after an import",
            ),
            _ => Err(Error::new(format!("there is no telling whether the rows of {table} go through a staging table"))
                .detail("Its last import was by a release that did not keep that.")
                .hint("Run the import once, even with nothing new, and then retry.")),
        }
    }

    /// New rows would cover up what the next import has to stop at.
    fn check_table_agrees(&self, resume_from: ResumeFrom) -> Result<()> {
        let offsets = self.probe.offsets();
        let mut checkpoints = self.stored.checkpoints.iter().filter(|at| at.doubt.is_none());
        let agrees = self.doubt.is_none() && checkpoints.all(|at| at.agrees_with(&offsets));
        let is_told =
            self.request.own_properties()?.given(key::RESUME_FROM).is_some() || self.doubt != Some(Doubt::Replaced);
        if agrees || resume_from == ResumeFrom::Checkpoint && is_told {
            return Ok(());
        }
        Err(Error::new(format!("{} was emptied, replaced or changed since its last import", self.owner.shown()))
            .hint("Run the import first: it says how to go on. Then retry."))
    }

    pub(super) fn retry(self, records: Arc<Spool>) -> Result<Pending<Results>> {
        let table = self.owner.shown();
        if self.stored.statement.properties.is_empty() {
            return Err(Error::new(format!("nothing has been imported into {table}, so nothing was rejected")));
        }
        let settings = self.settings()?;
        self.check_table_agrees(settings.resume_from)?;
        let (decoding, retry) = (self.decoding(&settings)?, Retry::new(records, &settings));
        let matched = self.fit(&decoding, &settings, &retry.records)?;
        let layout = decoding.layout(&self.columns, &matched.map, true);
        Ok(retry.scan(layout).then(move |retried| self.retry_results(retried, matched)))
    }

    fn retry_results(
        &self,
        Retried { partitions, new_fields, rejected }: Retried,
        matched: Matched,
    ) -> Result<Results> {
        let (mut partitions, highest_rows): (Vec<_>, Vec<_>) = partitions.into_iter().unzip();
        let mut stored = self.state_after(&mut partitions, matched, &new_fields)?;
        let shares_columns = matches!(self.probe.offsets(), TableOffsets::OneSource(_));
        for (id, highest) in partitions.iter().map(|partition| &partition.id).zip(highest_rows) {
            let highest = highest.filter(|_| self.probe.counts(&self.into));
            // Otherwise the table would seem to be ahead of its checkpoint.
            for at in stored.checkpoints.iter_mut().filter(|at| at.partition == id.partition) {
                let (has_name, is_own) = (at.topic == id.topic, at.topic == id.topic && at.topic_id == id.topic_id);
                match &mut at.takeover {
                    Some(takeover) if !is_own && (has_name || shares_columns) => {
                        takeover.foreign_offset = takeover.foreign_offset.max(highest);
                    }
                    _ if has_name => at.table_offset = at.table_offset.max(highest),
                    _ => {}
                }
                at.table_offset = Takeover::own(at.takeover, at.table_offset);
            }
        }
        Ok(Results::new(stored, partitions, rejected))
    }
}
