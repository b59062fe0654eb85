//! The executor's side of the Spark source: scans one split.

use std::io::{Write, stderr};
use std::sync::Arc;

use kafka_import_base::{Column, Error, ErrorKind, Result};
use kafka_import_kafka::{PartitionLog, TopicLog};
use serde::Deserialize;

use super::spark::{Source, Split};
use super::{Host, from_json};
use crate::commit::Commit;
use crate::decoding::Decoding;
use crate::plan::{PartitionPlan, Plan, TopicPlan};
use crate::report::Note;
use crate::resume::{Loss, OnLoss};
use crate::scan::{Input, Pending, Records, Rejects, Scan, Share, Work};
use crate::session::Session;
use crate::settings::Settings;

/// What one of Spark's tasks is to read.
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

    pub fn start(self: &Arc<Self>, threads: usize) -> Share {
        let this = self.clone();
        let nothing =
            || Records { input: Input::Spool(Arc::default()), jobs: Vec::new(), rejects: Rejects::unlimited() };
        let scan = Scan::start(threads, move || match &this.split {
            Some(split) => this.scan(split),
            None => Ok(Pending::new(Work::new(nothing())).then(|_| Ok(()))),
        });
        scan.batches()
    }

    /// The engine's error, with a hint that Spark's user can follow.
    pub fn reworded(error: Error) -> Error {
        Host::reworded(error)
    }

    fn scan(&self, split: &Split) -> Result<Pending<()>> {
        let (session, at) = (Session::open(self.source.settings()?)?, &split.planned);
        if at.topic_id.is_some() && session.source().describe(&at.topic)?.topic_id != at.topic_id {
            let error = Loss::Recreated { position: split.offsets.start }.error(&at.topic, at.partition);
            return Err(error
                .of_kind(ErrorKind::Other)
                .hint("These offsets cannot be read again. A stream needs a new checkpointLocation."));
        }
        let map = split.field_map.clone().ok_or_else(|| Error::new("the split does not say which fields to read"))?;
        let layout = Decoding::new(session.settings(), None)?.layout(self.columns(), &map.into(), true);
        let mut pass = session.pass_over(plan_of(split));
        pass.cap = None;
        // What follows the split is another task's, so this one must not jump to the log's end.
        if pass.on_loss == OnLoss::Latest {
            pass.on_loss = OnLoss::Earliest;
        }
        let place = format!("topic \"{}\", partition {}", at.topic, at.partition);
        Ok(pass.scan(layout).then(move |commit| log(&place, &commit, session.settings())))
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
    let (table_offset, tail, takeover, notes) = Default::default();
    let partitions = vec![PartitionPlan { log, offsets: offsets.clone(), table_offset, tail, takeover, notes }];
    Plan {
        topics: vec![TopicPlan { log: topic, partitions, shares_columns_with: Default::default() }],
        other_checkpoints: Vec::new(),
    }
}

/// A task has no report. Spark copies its standard error into the executor's log.
fn log(place: &str, commit: &Commit, settings: &Settings) -> Result<()> {
    let say = |note: &str| drop(writeln!(stderr(), "kafka_import: {place}: {note}"));
    let notes = commit.report().into_iter().flat_map(|partition| partition.notes);
    notes.chain(Note::on_columns(Vec::new(), &commit.new_fields, settings)).for_each(|note| say(&note.text));
    for (id, _) in commit.rejected.partitions() {
        let mut records = commit.rejected.reader(&id);
        while let Some((record, reason)) = records.advance()? {
            let field = if reason.field.is_empty() { String::new() } else { format!("{}: ", reason.field) };
            say(&format!("offset {} was rejected: {field}{}", record.offset, reason.error));
        }
    }
    Ok(())
}
