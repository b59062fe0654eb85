//! The executor's side of the Spark source: scans one split.

use std::io::{Write, stderr};
use std::sync::Arc;

use serde::Deserialize;

use super::spark::{Source, Split};
use super::{Host, from_json};
use crate::import::{Reading, confirm, new_fields_note, plain_work};
use crate::plan::{PartitionPlan, Plan, TopicPlan};
use crate::resume::{Loss, OnLoss};
use crate::run::Spool;
use crate::scan::{Input, Outcome, Scan, Work};
use crate::source::{self, PartitionLog, TopicLog};
use crate::types::Column;
use crate::{Error, Result};

#[derive(Deserialize)]
pub struct SparkTask {
    source: Source,
    /// `None` gives the columns, and no rows.
    split: Option<Split>,
}

impl SparkTask {
    pub fn parse(text: &str) -> Result<Self> {
        from_json(text)
    }

    pub fn columns(&self) -> &[Column] {
        &self.source.columns
    }

    pub fn start(self: &Arc<Self>, threads: usize) -> Arc<Scan> {
        let this = self.clone();
        Scan::new(threads, move || match &this.split {
            Some(split) => this.work(split),
            None => Ok(Work::new(Input::Spool(Arc::default()), Vec::new())),
        })
    }

    /// The engine's error, with a hint that Spark's user can follow.
    pub fn reworded(error: Error) -> Error {
        Host::reworded(error)
    }

    fn work(&self, split: &Split) -> Result<Work> {
        let settings = self.source.settings()?;
        let source = source::connect(&settings.broker)?;
        let (plan, at) = (plan_of(split), &split.planned);
        if at.topic_id.is_some() && source.describe(&at.topic)?.topic_id != at.topic_id {
            let error = Loss::Recreated { position: split.offsets.start }.error(&at.topic, at.partition);
            return Err(error.hint("These offsets cannot be read again. A stream needs a new checkpointLocation."));
        }
        let map = split.field_map.clone().ok_or_else(|| Error::new("the split does not say which fields to read"))?;
        let rejected = Arc::<Spool>::default();
        let work = Work {
            layout: Reading::new(&settings, None)?.layout(self.columns(), &map.into(), true),
            cap: None,
            // What follows the split is another task's, so this one must not jump to the log's end.
            on_loss: if settings.on_loss == OnLoss::Stop { OnLoss::Stop } else { OnLoss::Earliest },
            rejected: Some(rejected.clone()),
            ..plain_work(&settings, &source, &plan, false)
        };
        let place = format!("topic \"{}\", partition {}", at.topic, at.partition);
        Ok(work.finishing(move |outcome| {
            confirm(&*source, &plan, &outcome)?;
            log(&place, &outcome, &rejected)
        }))
    }
}

/// The log as the driver saw it, so that `confirm` notices whatever has replaced it since.
fn plan_of(Split { planned, offsets, .. }: &Split) -> Plan {
    let log = PartitionLog {
        partition: planned.partition,
        earliest: offsets.start,
        stable_end: offsets.end,
        high_watermark: offsets.end,
        leader_epoch: planned.leader_epoch,
    };
    let topic = TopicLog {
        name: planned.topic.clone(),
        cluster_id: planned.cluster_id.clone(),
        topic_id: planned.topic_id.clone(),
        partitions: vec![log],
    };
    let partitions = vec![PartitionPlan { log, offsets: offsets.clone(), table_offset: None, notes: Vec::new() }];
    Plan {
        topics: vec![TopicPlan { log: topic, partitions, shares_columns_with: Default::default() }],
        other_checkpoints: Vec::new(),
    }
}

/// A task has no report. Spark copies its standard error into the executor's log.
fn log(place: &str, outcome: &Outcome, rejected: &Arc<Spool>) -> Result<()> {
    let say = |note: &str| drop(writeln!(stderr(), "kafka_import: {place}: {note}"));
    let notes = outcome.tallies.iter().flat_map(|tally| tally.notes.iter().cloned());
    notes.chain(new_fields_note(&outcome.new_fields)).for_each(|note| say(&note));
    for (id, _) in rejected.partitions() {
        let mut records = rejected.reader(&id);
        while let Some((record, reason)) = records.advance()? {
            let field = if reason.field.is_empty() { String::new() } else { format!("{}: ", reason.field) };
            say(&format!("offset {} was rejected: {field}{}", record.offset, reason.error));
        }
    }
    Ok(())
}
