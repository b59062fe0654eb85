//! Stored state and broker state in, a start for each partition or an error out. Nothing here does I/O.

mod bound;
mod loss;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use bound::Bound;
use loss::span;
pub use loss::{Loss, OnLoss};
use serde::{Deserialize, Serialize};

use crate::source::{EpochPosition, Offsets, PartitionLog, TopicLog};
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResumeFrom {
    Auto,
    Table,
    Checkpoint,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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
}

impl Checkpoint {
    pub fn is_of(&self, topic: &TopicLog) -> bool {
        self.topic == topic.name && !differ(&self.cluster_id, &topic.cluster_id)
    }
}

/// An id that either side lacks proves nothing.
fn differ(one: &Option<String>, other: &Option<String>) -> bool {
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

/// What is stored for one table, and what its rows say.
#[derive(Debug, Clone, Default)]
pub struct History {
    pub table: String,
    pub checkpoints: Vec<Checkpoint>,
    pub had_rows: bool,
    pub has_rows: bool,
    pub offsets: TableOffsets,
}

impl History {
    pub fn highest(&self, topic: &str) -> Option<&Offsets> {
        match &self.offsets {
            TableOffsets::NoColumns => None,
            TableOffsets::OneSource(offsets) => Some(offsets),
            TableOffsets::ByTopic(topics) => topics.get(topic),
        }
    }

    /// Emptied or replaced since the last import.
    pub fn was_emptied(&self) -> bool {
        let lost_all_offsets = match &self.offsets {
            TableOffsets::NoColumns => false,
            TableOffsets::OneSource(offsets) => offsets.is_empty(),
            TableOffsets::ByTopic(topics) => topics.is_empty(),
        };
        self.had_rows && !self.has_rows
            || lost_all_offsets && self.checkpoints.iter().any(|checkpoint| checkpoint.table_offset.is_some())
    }
}

/// Where one partition's import starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Start {
    pub offset: i64,
    pub notes: Vec<String>,
}

pub struct Resume<'a> {
    pub history: &'a History,
    pub topic: &'a TopicLog,
    pub resume_from: ResumeFrom,
    pub on_loss: OnLoss,
    /// Whether the user said where a first import starts.
    pub start_given: bool,
    /// Where a `kafka_reset` since the last import moved the checkpoint.
    pub reset: Option<&'a Bound>,
}

enum Origin {
    First,
    At(i64),
}

impl Resume<'_> {
    pub fn checkpoint(&self, partition: i32) -> Option<&Checkpoint> {
        self.own_checkpoints().find(|checkpoint| checkpoint.partition == partition)
    }

    pub fn own_checkpoints(&self) -> impl Iterator<Item = &Checkpoint> {
        self.history.checkpoints.iter().filter(|checkpoint| checkpoint.is_of(self.topic))
    }

    pub fn table_offset(&self, partition: i32) -> Option<i64> {
        self.history.highest(&self.topic.name)?.get(&partition).copied()
    }

    pub fn applied_reset(&self) -> Option<&Bound> {
        self.reset.filter(|_| self.resume_from != ResumeFrom::Table)
    }

    /// The stored positions that an election since could have cut the log back from.
    pub fn positions_to_confirm(&self) -> Vec<EpochPosition> {
        let position = |log: &PartitionLog| {
            let checkpoint = self.checkpoint(log.partition).filter(|at| !differ(&at.topic_id, &self.topic.topic_id))?;
            let (offset, leader_epoch) = (checkpoint.next_offset?, checkpoint.leader_epoch?);
            (log.leader_epoch? != leader_epoch && offset > 0 && offset >= log.earliest).then_some(EpochPosition {
                partition: log.partition,
                offset,
                leader_epoch,
            })
        };
        self.topic.partitions.iter().filter_map(position).collect()
    }

    /// Refuses a topic that the table cannot take, and returns notes on the topic as a whole.
    pub fn check_topic(&self) -> Result<Vec<String>> {
        let (table, topic) = (&self.history.table, self.topic);
        let is_reset = self.applied_reset().is_some();
        if let Some(reset) = self.applied_reset() {
            reset.check_start(topic)?;
        } else {
            self.check_source()?;
        }
        if self.resume_from == ResumeFrom::Table && self.history.offsets == TableOffsets::NoColumns {
            return Err(Error::new(format!("RESUME_FROM = 'table' needs offset columns, and {table} has none"))
                .hint("Add kafka_partition and kafka_offset columns, or leave RESUME_FROM out."));
        }
        let rows_say_nothing =
            self.history.offsets == TableOffsets::NoColumns || self.resume_from == ResumeFrom::Checkpoint;
        let has_no_checkpoint = self.history.checkpoints.is_empty();
        if self.history.has_rows && rows_say_nothing && has_no_checkpoint && !self.start_given && !is_reset {
            return Err(Error::new(format!(
                "{table} has rows but no checkpoint, so there is no telling where to resume"
            ))
            .hint("Say where to start with START_AT, or resume from kafka_partition and kafka_offset columns."));
        }
        let mut notes = Vec::new();
        let exists = |partition: i32| topic.partitions.iter().any(|log| log.partition == partition);
        for (&partition, _) in self.history.highest(&topic.name).into_iter().flatten() {
            if !exists(partition) && self.own_checkpoints().next().is_none() {
                notes.push(format!("the table has rows of partition {partition}, which the topic does not have"));
            }
        }
        if let Some(checkpoint) = self.own_checkpoints().find(|at| !exists(at.partition) && at.next_offset > Some(0)) {
            let loss = Loss::Recreated { position: checkpoint.next_offset.unwrap_or(0) };
            if self.on_loss == OnLoss::Stop && !is_reset {
                return Err(loss.error(&topic.name, checkpoint.partition));
            }
            notes.push(format!("partition {} no longer exists", checkpoint.partition));
        }
        if self.reset.is_some() && !is_reset {
            notes.push("RESUME_FROM = 'table' set the kafka_reset aside".to_owned());
        }
        notes.extend(unchecked_note(topic));
        Ok(notes)
    }

    fn check_source(&self) -> Result<()> {
        let shares_offsets = |other: &&Checkpoint| match self.history.offsets {
            TableOffsets::NoColumns => false,
            TableOffsets::OneSource(_) => true,
            TableOffsets::ByTopic(_) => other.topic == self.topic.name,
        };
        let others = self.history.checkpoints.iter().filter(|other| !other.is_of(self.topic));
        let Some(other) = others.filter(shares_offsets).find(|other| other.table_offset.is_some()) else {
            return Ok(());
        };
        if self.resume_from == ResumeFrom::Checkpoint {
            return Ok(());
        }
        let source = |topic: &str, cluster: &Option<String>| match cluster {
            Some(cluster) if differ(&other.cluster_id, &self.topic.cluster_id) => {
                format!("topic \"{topic}\" in cluster {cluster}")
            }
            _ => format!("topic \"{topic}\""),
        };
        let (theirs, ours) =
            (source(&other.topic, &other.cluster_id), source(&self.topic.name, &self.topic.cluster_id));
        Err(Error::new(format!("the offsets in {} belong to {theirs}, not to {ours}", self.history.table)).hint(
            "Add a kafka_topic column, use another table, or RESUME_FROM = 'checkpoint'. To move this table to the new source, run \
             PRAGMA kafka_reset with its TOPIC_NAME and BOOTSTRAP_SERVERS.",
        ))
    }

    /// `first_start` is asked only if the partition has no place to resume from.
    pub fn start(
        &self,
        log: &PartitionLog,
        cuts: &Offsets,
        first_start: &mut dyn FnMut() -> Result<Bound>,
    ) -> Result<Start> {
        if let Some(offset) = self.applied_reset().and_then(|reset| reset.offset_in(log)) {
            return Ok(Start { offset, notes: self.reset_note(log, cuts, offset).into_iter().collect() });
        }
        let position = match self.origin(log)? {
            Origin::At(position) => position,
            Origin::First => {
                let start = first_start()?;
                start.check_start(self.topic)?;
                return Ok(Start { offset: start.offset_in(log).unwrap_or(log.earliest), notes: Vec::new() });
            }
        };
        let Some(loss) = self.loss(position, log, cuts) else {
            return Ok(Start { offset: position, notes: Vec::new() });
        };
        let (offset, note) = loss.go_on(self.on_loss, &self.topic.name, log)?;
        Ok(Start { offset, notes: vec![note] })
    }

    fn origin(&self, log: &PartitionLog) -> Result<Origin> {
        let checkpoint = self.checkpoint(log.partition);
        let (stored, left_at) = checkpoint.map_or((None, None), |at| (at.next_offset, at.table_offset));
        let highest = self.table_offset(log.partition);
        let after_table = highest.map(|offset| offset.saturating_add(1));
        let is_added = checkpoint.is_none() && self.own_checkpoints().next().is_some();
        let position = match self.resume_from {
            ResumeFrom::Checkpoint => stored,
            // What lay between the last row and the checkpoint made no row, so its expiry loses nothing.
            ResumeFrom::Table if highest == left_at => {
                after_table.map(|after| after.max(log.earliest.min(stored.unwrap_or(after)))).or(stored)
            }
            ResumeFrom::Table => after_table,
            ResumeFrom::Auto if self.history.offsets == TableOffsets::NoColumns => stored,
            ResumeFrom::Auto if highest < left_at => return Err(self.behind(log.partition, highest, left_at)),
            ResumeFrom::Auto if highest == left_at => stored.or(after_table),
            ResumeFrom::Auto => after_table.max(stored),
        };
        Ok(position.or(is_added.then_some(0)).map_or(Origin::First, Origin::At))
    }

    fn loss(&self, position: i64, log: &PartitionLog, cuts: &Offsets) -> Option<Loss> {
        let checkpoint = self.checkpoint(log.partition);
        if checkpoint.is_some_and(|checkpoint| differ(&checkpoint.topic_id, &self.topic.topic_id)) {
            return Some(Loss::Recreated { position });
        }
        Loss::at(position, log, cuts.get(&log.partition).copied())
    }

    fn behind(&self, partition: i32, highest: Option<i64>, left_at: Option<i64>) -> Error {
        let now = highest.map_or("it has no rows of that partition now".to_owned(), |at| format!("now it is {at}"));
        let (table, topic) = (&self.history.table, &self.topic.name);
        Error::new(format!("the newest rows of topic \"{topic}\", partition {partition} were deleted from {table}"))
            .detail(format!("The last import left its highest offset at {}; {now}.", left_at.unwrap_or(0)))
            .hint("Run once with RESUME_FROM = 'table' to import them again, or RESUME_FROM = 'checkpoint' to leave them out.")
    }

    fn reset_note(&self, log: &PartitionLog, cuts: &Offsets, offset: i64) -> Option<String> {
        let after_table = || self.table_offset(log.partition).map(|highest| highest.saturating_add(1));
        let before = self.checkpoint(log.partition).and_then(|checkpoint| checkpoint.next_offset).or_else(after_table);
        let moved = format!("kafka_reset moved the start to offset {offset}");
        let Some(before) = before else { return Some(moved) };
        Some(match self.loss(before, log, cuts) {
            Some(loss) => format!("{}; {moved}", loss.fact()),
            None if before < offset => format!("{moved}, leaving out {}", span(before..offset)),
            None if offset < before => format!("{moved}, to read {} again", span(offset..before)),
            None => return None,
        })
    }
}

fn unchecked_note(topic: &TopicLog) -> Option<String> {
    let checks = [
        (topic.cluster_id.is_none(), "cluster id"),
        (topic.topic_id.is_none(), "topic id"),
        (topic.partitions.iter().any(|log| log.leader_epoch.is_none()), "leader epoch"),
    ];
    let missing: Vec<_> = checks.iter().filter(|(is_missing, _)| *is_missing).map(|(_, name)| *name).collect();
    (!missing.is_empty())
        .then(|| format!("the broker gives no {}, so a replaced log may go unnoticed", missing.join(" or ")))
}
