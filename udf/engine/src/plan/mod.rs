//! Asks the brokers what `resume` needs to know, and fixes the range that each partition is read over.

mod last_records;
mod mirror;
mod planner;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use jiff::Timestamp;
use kafka_import_base::{Cancel, Error, PartitionId, Result};
use kafka_import_kafka::{PartitionLog, Source, TopicLog};
use kafka_import_request::{Topics, is_internal_topic};

pub(crate) use last_records::tails_of;
pub(crate) use mirror::moved;
use planner::Planner;

use crate::resume::{Checkpoint, History, NewSource, Takeover};
use crate::scan::Job;
use crate::settings::{Place, Settings};
use crate::tail::Tail;

/// The offsets that one pass is to read.
#[derive(Debug, Default)]
pub struct Plan {
    pub topics: Vec<TopicPlan>,
    /// The checkpoints that stand after the import, besides those of the partitions it reads.
    pub other_checkpoints: Vec<Checkpoint>,
}

/// One topic's part of a plan.
#[derive(Debug)]
pub struct TopicPlan {
    pub log: TopicLog,
    pub partitions: Vec<PartitionPlan>,
    /// The other sources, as cluster and topic, whose offsets stand in the same columns.
    pub shares_columns_with: BTreeSet<(Option<String>, String)>,
}

/// One partition's part of a plan.
#[derive(Debug)]
pub struct PartitionPlan {
    pub log: PartitionLog,
    pub offsets: Range<i64>,
    pub table_offset: Option<i64>,
    /// The records just before the range, if they are known.
    pub tail: Option<Tail>,
    pub takeover: Option<Takeover>,
    pub notes: Vec<String>,
}

impl Plan {
    pub fn partitions(&self) -> impl Iterator<Item = &PartitionPlan> {
        self.topics.iter().flat_map(|topic| &topic.partitions)
    }

    pub(crate) fn partitions_with_topics(&self) -> impl Iterator<Item = (&TopicPlan, &PartitionPlan)> {
        self.topics.iter().flat_map(|topic| topic.partitions.iter().map(move |at| (topic, at)))
    }

    /// Those that have something to read.
    pub fn topics_read(&self) -> Vec<String> {
        let read = self.topics.iter().filter(|topic| topic.partitions.iter().any(|at| !at.offsets.is_empty()));
        read.map(|topic| topic.log.name.clone()).collect()
    }

    /// One for each of its partitions, in the same order.
    pub fn jobs(&self) -> Vec<Job> {
        let job = |log: &TopicLog, at: &PartitionPlan| Job {
            id: PartitionId { topic: log.name.clone(), topic_id: log.topic_id.clone(), partition: at.log.partition },
            offsets: at.offsets.clone(),
        };
        self.partitions_with_topics().map(|(topic, at)| job(&topic.log, at)).collect()
    }
}

/// The topics that `TOPIC_NAME` or `TOPIC_PATTERN` stand for now.
pub fn topic_names(source: &dyn Source, topics: &Topics) -> Result<Vec<String>> {
    let pattern = match topics {
        Topics::Named(names) => return Ok(names.clone()),
        Topics::Pattern(pattern) => pattern,
    };
    let mut names = source.topic_names()?;
    names.retain(|name| pattern.is_match(name) && !is_internal_topic(name));
    if names.is_empty() {
        return Err(Error::new("no topic matches TOPIC_PATTERN").hint(
            "It is a regular expression for the whole name, as in 'shop\\..*'. kafka_topics() lists the topics.",
        ));
    }
    Ok(names)
}

pub(crate) fn plan(source: &dyn Source, settings: &Settings, history: &History, logs: Vec<TopicLog>) -> Result<Plan> {
    let is_named = |name: &String| logs.iter().any(|log| log.cluster_id.as_ref() == Some(name) || log.name == *name);
    let history = &*match (&settings.start_at, &settings.new_source) {
        (Some(Place::Checkpoint), Some(NewSource::Replaces(name))) if is_named(name) => Cow::Owned(History {
            checkpoints: moved(source, settings, history, &logs, &Cancel::default())?,
            ..history.clone()
        }),
        _ => Cow::Borrowed(history),
    };
    let mut planner =
        Planner { source, settings, history, logs: &logs, now: Timestamp::now(), kept: history.checkpoints.clone() };
    let mut topics = planner.topics()?;
    for &partition in settings.partitions.iter().flatten() {
        let widest = topics.iter().map(|topic| &topic.log).max_by_key(|log| log.partitions.len());
        widest.map(|log| log.partition("PARTITIONS", partition)).transpose()?;
    }
    if let (Topics::Pattern(pattern), Some(first)) =
        (&settings.topics, topics.iter_mut().find_map(|topic| topic.partitions.first_mut()))
    {
        let gone = planner.kept.iter().filter(|at| {
            at.partition == 0
                && at.doubt.is_none()
                && pattern.is_match(&at.topic)
                && logs.iter().all(|log| log.name != at.topic)
        });
        first.notes.extend(gone.map(|at| gone_note(&at.topic)));
    }
    Ok(Plan { topics, other_checkpoints: planner.kept })
}

/// For a topic that `TOPIC_PATTERN` matched in an earlier import.
pub fn gone_note(topic: &str) -> String {
    format!("topic \"{topic}\" no longer exists; whatever it held unread is lost")
}
