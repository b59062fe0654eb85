//! A place in each of some partitions, and catching up with one.

use std::collections::BTreeMap;

use kafka_import_base::{Error, Result};
use kafka_import_kafka::Offsets;
use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::resume::Checkpoint;

/// An offset for each of some partitions, by topic.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TopicOffsets(BTreeMap<String, Offsets>);

impl FromIterator<(String, i32, i64)> for TopicOffsets {
    fn from_iter<I: IntoIterator<Item = (String, i32, i64)>>(places: I) -> Self {
        let mut topics = BTreeMap::<_, Offsets>::new();
        for (topic, partition, offset) in places {
            topics.entry(topic).or_default().insert(partition, offset);
        }
        Self(topics)
    }
}

impl TopicOffsets {
    /// Where the plan's ranges end.
    pub fn ends_of(plan: &Plan) -> Self {
        plan.jobs().into_iter().map(|job| (job.id.topic, job.id.partition, job.offsets.end)).collect()
    }

    /// How far the cluster of `plan` has been read, once `checkpoints` are stored.
    pub fn reached(plan: &Plan, checkpoints: &[Checkpoint]) -> Self {
        let is_here =
            |at: &&Checkpoint| at.doubt.is_none() && plan.topics.iter().all(|topic| !at.is_elsewhere(&topic.log));
        checkpoints
            .iter()
            .filter(is_here)
            .filter_map(|at| Some((at.topic.clone(), at.partition, at.next_offset?)))
            .collect()
    }

    /// Adds the topics of `other`.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn of_topic(&self, topic: &str) -> Offsets {
        self.0.get(topic).cloned().unwrap_or_default()
    }

    fn places(&self) -> impl Iterator<Item = (&str, i32, i64)> {
        self.0.iter().flat_map(|(topic, offsets)| offsets.iter().map(move |(&at, &offset)| (&**topic, at, offset)))
    }

    pub(crate) fn get(&self, topic: &str, partition: i32) -> Option<i64> {
        self.0.get(topic)?.get(&partition).copied()
    }

    /// As `START_AT` and `END_AT` take them.
    pub fn to_property(&self) -> String {
        let items = self.places().map(|(topic, partition, offset)| format!("{topic}:{partition}:{offset}"));
        items.collect::<Vec<_>>().join(",")
    }

    /// Ends the plan's ranges here. A partition that has been added since is not read.
    pub fn limit(&self, plan: &mut Plan) {
        for topic in &mut plan.topics {
            for at in &mut topic.partitions {
                let end = self.get(&topic.log.name, at.log.partition).unwrap_or(0);
                at.offsets.end = at.offsets.end.min(end).max(at.offsets.start);
            }
        }
    }
}

/// `--until-caught-up`: commits follow each other up to ends that are fixed once. Each must get further.
pub struct CatchUp {
    pub ends: TopicOffsets,
    /// By the last commit.
    reached: Option<TopicOffsets>,
}

impl CatchUp {
    pub fn new(ends: TopicOffsets) -> Self {
        Self { ends, reached: None }
    }

    pub fn has_committed(&self) -> bool {
        self.reached.is_some()
    }

    /// How many offsets are left, for each partition that has any.
    pub fn left(&self) -> impl Iterator<Item = u64> {
        let reached = |topic, partition| self.reached.as_ref().and_then(|reached| reached.get(topic, partition));
        let left = self.ends.places().map(move |(topic, partition, end)| end - reached(topic, partition).unwrap_or(0));
        left.filter(|&left| left > 0).map(i64::unsigned_abs)
    }

    /// Takes note of a commit, and says how many offsets are left.
    pub fn advance(&mut self, reached: TopicOffsets) -> Result<u64> {
        let before: Option<u64> = self.has_committed().then(|| self.left().sum());
        self.reached = Some(reached);
        let left = self.left().sum();
        if left > 0 && before.is_some_and(|before| before <= left) {
            let fact = format!(
                "the import cannot catch up, since a commit has brought it no further; {left} records are left"
            );
            return Err(Error::new(fact)
                .detail("What was committed is kept.")
                .hint("A statement in its transaction may replace the table or reset it. Move that before BEGIN."));
        }
        Ok(left)
    }
}
