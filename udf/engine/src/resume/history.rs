//! What earlier imports left behind, and what the rows say now.

use std::collections::BTreeMap;

use kafka_import_base::stored::{convert_variants, v1, v2};
use kafka_import_kafka::{Offsets, TopicLog};

use super::Resets;

/// How far the imports have got in one partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    pub cluster_id: Option<String>,
    pub topic: String,
    pub topic_id: Option<String>,
    pub partition: i32,
    /// `None` for a partition that existed but has not been asked for yet.
    pub next_offset: Option<i64>,
    pub leader_epoch: Option<i32>,
    /// The table's highest offset in this partition, as the import left it.
    pub table_offset: Option<i64>,
    /// It stays until an import reads this partition.
    pub doubt: Option<Doubt>,
}

/// Why a checkpoint may no longer say what its table holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// The table is an empty one in the place of the checkpoint's.
    New,
    Emptied,
    /// The table has rows, and is not the checkpoint's.
    Replaced,
}

impl Doubt {
    /// As `_kafka.checkpoints` has it.
    pub fn stored_name(self) -> String {
        serde_json::json!(v2::Doubt::from(self)).as_str().unwrap_or_default().to_owned()
    }
}

impl Checkpoint {
    /// Of a partition of `topic` as it is now.
    pub fn new(topic: &TopicLog, partition: i32, next_offset: Option<i64>, table_offset: Option<i64>) -> Self {
        let log = topic.partitions.iter().find(|log| log.partition == partition);
        Self {
            cluster_id: topic.cluster_id.clone(),
            topic: topic.name.clone(),
            topic_id: topic.topic_id.clone(),
            partition,
            next_offset,
            leader_epoch: log.and_then(|log| log.leader_epoch),
            table_offset,
            doubt: None,
        }
    }

    /// Whether it is of this topic, in this cluster.
    pub fn is_of(&self, topic: &TopicLog) -> bool {
        self.topic == topic.name && !self.is_elsewhere(topic)
    }

    /// Whether it is of another cluster than `topic`.
    pub fn is_elsewhere(&self, topic: &TopicLog) -> bool {
        differ(&self.cluster_id, &topic.cluster_id)
    }

    pub fn cast_doubt(&mut self, doubt: Doubt) {
        self.doubt = Some(doubt);
        self.table_offset = self.table_offset.filter(|_| doubt == Doubt::Replaced);
    }
}

/// An id that either side lacks proves nothing.
pub(super) fn differ(one: &Option<String>, other: &Option<String>) -> bool {
    matches!((one, other), (Some(one), Some(other)) if one != other)
}

/// The highest offsets in a table's rows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum TableOffsets {
    #[default]
    NoColumns,
    OneSource(Offsets),
    ByTopic(BTreeMap<String, Offsets>),
}

impl TableOffsets {
    pub fn of(&self, topic: &str) -> Option<&Offsets> {
        match self {
            Self::NoColumns => None,
            Self::OneSource(offsets) => Some(offsets),
            Self::ByTopic(topics) => topics.get(topic),
        }
    }

    pub fn highest(&self, topic: &str, partition: i32) -> Option<i64> {
        self.of(topic)?.get(&partition).copied()
    }

    /// How many partitions have rows with offsets.
    pub fn partitions(&self) -> usize {
        match self {
            Self::NoColumns => 0,
            Self::OneSource(offsets) => offsets.len(),
            Self::ByTopic(topics) => topics.values().map(Offsets::len).sum(),
        }
    }
}

/// What keeps the rows. Only a table's rows have a say in where to resume.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Keeper {
    #[default]
    Table,
    Folder,
    Spark,
}

/// What is stored for one table, and what its rows say.
#[derive(Debug, Clone, Default)]
pub struct History {
    pub keeper: Keeper,
    /// For messages.
    pub name: String,
    pub checkpoints: Vec<Checkpoint>,
    pub resets: Resets,
    pub has_rows: bool,
    pub offsets: TableOffsets,
    /// What has become of the table since its last import. Its checkpoints have this doubt too.
    pub doubt: Option<Doubt>,
    pub lookalike: Option<Lookalike>,
}

/// Another table's checkpoint, whose row count this table has.
#[derive(Debug, Clone)]
pub struct Lookalike {
    pub name: String,
    pub checkpoints: Vec<Checkpoint>,
}

convert_variants!(v2::Doubt, Doubt, { New, Emptied, Replaced });

impl From<v1::Checkpoint> for Checkpoint {
    fn from(stored: v1::Checkpoint) -> Self {
        let v1::Checkpoint { cluster_id, topic, topic_id, partition, next_offset, leader_epoch, table_offset } = stored;
        Self { cluster_id, topic, topic_id, partition, next_offset, leader_epoch, table_offset, doubt: None }
    }
}

/// For a folder or Spark, whose checkpoints are never in doubt.
impl From<Checkpoint> for v1::Checkpoint {
    fn from(at: Checkpoint) -> Self {
        let Checkpoint { cluster_id, topic, topic_id, partition, next_offset, leader_epoch, table_offset, .. } = at;
        Self { cluster_id, topic, topic_id, partition, next_offset, leader_epoch, table_offset }
    }
}

impl From<v2::Checkpoint> for Checkpoint {
    fn from(stored: v2::Checkpoint) -> Self {
        Self { doubt: stored.doubt.map(Into::into), ..stored.place.into() }
    }
}
