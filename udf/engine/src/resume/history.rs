//! What earlier imports left behind, and what the rows say now.

use std::collections::BTreeMap;

use kafka_import_base::stored::{convert_variants, v1, v2};
use kafka_import_kafka::{Offsets, TopicLog};

use super::Resets;
use crate::tail::Tail;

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
    /// The records just before `next_offset`, if they are known.
    pub tail: Option<Tail>,
    pub takeover: Option<Takeover>,
}

/// Where a log took the place of another, whose offsets may still stand in the table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Takeover {
    pub first_offset: i64,
    /// An offset up to this one says nothing about the new log.
    pub foreign_offset: Option<i64>,
}

impl Takeover {
    /// At a moment when all of the table's rows are from the old log.
    pub(crate) fn at(first_offset: i64, history: &History, topic: &str, partition: i32) -> Self {
        Self { first_offset, foreign_offset: history.offsets.highest(topic, partition) }
    }

    /// The table's `highest` offset, if it is surely the new log's.
    pub fn own(takeover: Option<Self>, highest: Option<i64>) -> Option<i64> {
        highest.filter(|_| highest > takeover.and_then(|takeover| takeover.foreign_offset))
    }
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
            tail: None,
            takeover: None,
        }
    }

    /// Whether it is of this very log, and not of an earlier topic of the same name.
    pub fn is_in(&self, topic: &TopicLog) -> bool {
        self.is_of(topic) && !differ(&self.topic_id, &topic.topic_id)
    }

    pub fn foreign_offset(&self) -> Option<i64> {
        self.takeover?.foreign_offset
    }

    /// The table's highest offset in this partition, if it is surely this log's.
    pub fn highest_in(&self, offsets: &TableOffsets) -> Option<i64> {
        Takeover::own(self.takeover, offsets.highest(&self.topic, self.partition))
    }

    /// Whether the table is neither behind it nor ahead of it.
    pub fn agrees_with(&self, offsets: &TableOffsets) -> bool {
        let highest = self.highest_in(offsets);
        *offsets == TableOffsets::NoColumns
            || highest == self.table_offset
            || (self.table_offset..self.next_offset).contains(&highest)
    }

    /// Whether the table had a row with an offset in this partition.
    pub(super) fn had_rows(&self) -> bool {
        self.table_offset.or(self.foreign_offset()).is_some()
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
        let (doubt, tail, takeover) = Default::default();
        Self { cluster_id, topic, topic_id, partition, next_offset, leader_epoch, table_offset, doubt, tail, takeover }
    }
}

/// For Spark, whose checkpoints are never in doubt, and never move.
impl From<Checkpoint> for v1::Checkpoint {
    fn from(at: Checkpoint) -> Self {
        let Checkpoint { cluster_id, topic, topic_id, partition, next_offset, leader_epoch, table_offset, .. } = at;
        Self { cluster_id, topic, topic_id, partition, next_offset, leader_epoch, table_offset }
    }
}

impl From<v2::Checkpoint> for Checkpoint {
    fn from(stored: v2::Checkpoint) -> Self {
        let v2::Checkpoint { place, doubt, last_records, first_offset, foreign_offset } = stored;
        Self {
            doubt: doubt.map(Into::into),
            tail: last_records.as_deref().and_then(Tail::parse),
            takeover: first_offset.map(|first_offset| Takeover { first_offset, foreign_offset }),
            ..place.into()
        }
    }
}

impl From<Checkpoint> for v2::Checkpoint {
    fn from(at: Checkpoint) -> Self {
        Self {
            doubt: at.doubt.map(Into::into),
            last_records: at.tail.as_ref().map(Tail::to_string),
            first_offset: at.takeover.map(|takeover| takeover.first_offset),
            foreign_offset: at.foreign_offset(),
            place: at.into(),
        }
    }
}
