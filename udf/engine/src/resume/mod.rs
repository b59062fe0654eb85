//! Stored state and broker state in, a start for each partition or an error out. Nothing here does I/O.

mod bound;
mod disagreement;
mod history;
mod loss;
mod source;
#[cfg(test)]
mod tests;

pub use bound::{Bound, Reset, Resets};
use history::differ;
pub use history::{Checkpoint, Doubt, History, Keeper, Lookalike, TableOffsets, Takeover};
use kafka_import_base::{Error, Result};
use kafka_import_kafka::{EpochPosition, Offsets, PartitionLog, TopicLog};
pub use loss::OnLoss;
use loss::span;
pub(crate) use loss::{Loss, way_past};
pub(crate) use source::NewSource;

/// The value of `RESUME_FROM`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResumeFrom {
    Auto,
    Table,
    Checkpoint,
}

/// Where one partition's import starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Start {
    pub offset: i64,
    pub notes: Vec<String>,
}

/// All that decides where an import starts in one topic.
pub(crate) struct Resume<'a> {
    pub history: &'a History,
    pub topic: &'a TopicLog,
    pub resume_from: ResumeFrom,
    pub on_loss: OnLoss,
    /// Whether the user said where a first import starts.
    pub start_given: bool,
    pub new_source: Option<&'a NewSource>,
    /// Where a `kafka_reset` since the last import moved the checkpoint.
    pub reset: Option<&'a Reset>,
}

/// One partition, as its checkpoint and the table's rows have it.
struct Sighting {
    partition: i32,
    earliest: i64,
    next_offset: Option<i64>,
    /// The table's highest offset as the last import left it, and as it is now.
    left_at: Option<i64>,
    highest: Option<i64>,
    doubt: Option<Doubt>,
}

impl Sighting {
    fn is_behind(&self) -> bool {
        self.doubt.is_none() && self.highest < self.left_at
    }

    fn is_ahead(&self) -> bool {
        let is_unread = self.next_offset.is_some_and(|next| self.highest >= Some(next));
        self.doubt.is_none() && self.highest > self.left_at && is_unread
    }
}

enum Origin {
    /// At `START_AT`.
    First,
    /// At `START_AT`, in a new table whose predecessor had read up to this offset.
    Afresh(i64),
    /// At the earliest record, in a table that once had those before this offset.
    Reload(Option<i64>),
    At(i64),
}

impl Resume<'_> {
    pub(crate) fn checkpoint(&self, partition: i32) -> Option<&Checkpoint> {
        self.own_checkpoints().find(|checkpoint| checkpoint.partition == partition)
    }

    pub(crate) fn own_checkpoints(&self) -> impl Iterator<Item = &Checkpoint> {
        self.history.checkpoints.iter().filter(|checkpoint| checkpoint.is_of(self.topic))
    }

    /// Those that say what the table has read. A new table has read nothing, unless the user says so.
    pub(crate) fn trusted_checkpoints(&self) -> impl Iterator<Item = &Checkpoint> {
        let takes_all = self.resume_from == ResumeFrom::Checkpoint;
        self.history.checkpoints.iter().filter(move |at| takes_all || at.doubt != Some(Doubt::New))
    }

    pub(crate) fn table_offset(&self, partition: i32) -> Option<i64> {
        let takeover = self.checkpoint(partition).and_then(|at| at.takeover);
        Takeover::own(takeover, self.history.offsets.highest(&self.topic.name, partition))
    }

    /// Whether the table's highest offset may be that of a log which this one has replaced.
    fn has_foreign_offset(&self, partition: i32) -> bool {
        self.table_offset(partition) != self.history.offsets.highest(&self.topic.name, partition)
    }

    /// As it stands once the partition has been read from `start`. With `replaces`, the topic is a new source.
    pub(crate) fn takeover(&self, partition: i32, start: i64, replaces: bool) -> Option<Takeover> {
        let now = Takeover::at(start, self.history, &self.topic.name, partition);
        let takeover = match self.checkpoint(partition) {
            // The old log's rows may have been pruned since.
            Some(at) if at.is_in(self.topic) => at.takeover.map(|before| Takeover {
                first_offset: before.first_offset.min(start),
                foreign_offset: match self.history.offsets {
                    TableOffsets::NoColumns => before.foreign_offset,
                    _ => before.foreign_offset.min(now.foreign_offset),
                },
            }),
            Some(_) => Some(now),
            None => replaces.then_some(now),
        };
        takeover.filter(|_| self.history.keeper == Keeper::Table)
    }

    pub(crate) fn applied_reset(&self) -> Option<&Bound> {
        self.reset.filter(|_| self.resume_from != ResumeFrom::Table).map(|reset| &reset.start)
    }

    /// Whether a reset was made against this very cluster, which moves the table to it.
    fn reset_names_source(&self) -> bool {
        let is_here = |reset: &Reset| reset.cluster_id.is_some() || reset.topic_id == self.topic.topic_id;
        self.applied_reset().is_some() && self.reset.is_some_and(is_here)
    }

    /// The stored positions that an election since could have cut the log back from.
    pub(crate) fn positions_to_confirm(&self) -> Vec<EpochPosition> {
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

    /// Refuses a topic that the table cannot take in the `selected` partitions, and returns notes on it as a whole.
    pub(crate) fn check_topic(&self, selected: &[&PartitionLog]) -> Result<Vec<String>> {
        let (table, topic) = (&self.history.name, self.topic);
        let is_reset = self.applied_reset().is_some();
        self.reset.filter(|_| is_reset).map(|reset| reset.check(topic)).transpose()?;
        self.check_source()?;
        let resumed =
            selected.iter().filter(|log| self.applied_reset().and_then(|reset| reset.offset_in(log)).is_none());
        let seen: Vec<_> = resumed.map(|log| self.sighting(log)).collect();
        match self.resume_from {
            ResumeFrom::Auto => self.disagreement(&seen),
            ResumeFrom::Table => self.unusable_offsets(&seen),
            ResumeFrom::Checkpoint => None,
        }
        .map_or(Ok(()), Err)?;
        let rows_say_nothing = self.history.offsets.partitions() == 0 || self.resume_from == ResumeFrom::Checkpoint;
        let has_no_checkpoint = self.history.checkpoints.is_empty();
        if self.history.has_rows && rows_say_nothing && has_no_checkpoint && !self.start_given && !is_reset {
            return Err(Error::new(format!(
                "{table} has rows but no checkpoint, so there is no telling where to resume"
            ))
            .hint(
                "Give START_AT the place after its last record: an earlier one repeats records, and a later one skips \
                 some. Rows with a kafka_partition and a kafka_offset say it themselves, but only to a plain IMPORT \
                 without RESUME_FROM.",
            ));
        }
        let mut notes = Vec::new();
        let exists = |partition: i32| topic.partitions.iter().any(|log| log.partition == partition);
        for (&partition, _) in self.history.offsets.of(&topic.name).into_iter().flatten() {
            if !exists(partition) && self.own_checkpoints().next().is_none() {
                notes.push(format!("the table has rows of partition {partition}, which the topic does not have"));
            }
        }
        let is_gone = |at: &&Checkpoint| at.is_of(topic) && !exists(at.partition) && at.next_offset > Some(0);
        if let Some(checkpoint) = self.trusted_checkpoints().find(is_gone) {
            let loss = Loss::Recreated { position: checkpoint.next_offset.unwrap_or(0) };
            if self.on_loss == OnLoss::Stop && !is_reset {
                return Err(loss.error(&topic.name, checkpoint.partition));
            }
            notes.push(format!("partition {} no longer exists", checkpoint.partition));
        }
        if self.resume_from == ResumeFrom::Auto && seen.iter().any(|at| at.doubt == Some(Doubt::New)) {
            notes.push("this is a new table, so it starts at START_AT, not where the one before it ended".to_owned());
        }
        if self.reset.is_some() && !is_reset {
            notes.push("RESUME_FROM = 'table' set the kafka_reset aside".to_owned());
        }
        notes.extend(unchecked_note(topic));
        Ok(notes)
    }

    /// `first_start` is asked only if the partition has no place to resume from.
    pub(crate) fn start(
        &self,
        log: &PartitionLog,
        cuts: &Offsets,
        first_start: &mut dyn FnMut() -> Result<Bound>,
    ) -> Result<Start> {
        if let Some(offset) = self.applied_reset().and_then(|reset| reset.offset_in(log)) {
            return Ok(Start { offset, notes: self.reset_note(log, cuts, offset).into_iter().collect() });
        }
        let mut first = || {
            let start = first_start()?;
            start.check_start(self.topic).map(|()| start.offset_in(log).unwrap_or(log.earliest))
        };
        let resumed = |position: i64| match self.loss(position, log, cuts) {
            Some(loss) => loss
                .go_on(self.on_loss, &self.topic.name, log)
                .map(|(offset, note)| Start { offset, notes: vec![note] }),
            None => Ok(Start { offset: position, notes: Vec::new() }),
        };
        let seen = self.sighting(log);
        match self.origin(&seen) {
            Origin::First => Ok(Start { offset: first()?, notes: Vec::new() }),
            Origin::Afresh(old) => match (first()?, self.loss(old, log, cuts)) {
                (offset, Some(Loss::Expired { .. })) if offset == log.earliest => resumed(old),
                (offset, None | Some(Loss::Expired { .. })) if offset > old => {
                    Err(self.would_skip(log.partition, old..offset))
                }
                (offset, _) => Ok(Start { offset, notes: Vec::new() }),
            },
            Origin::Reload(reached) => {
                let loss = reached.and_then(|position| self.loss(position, log, cuts));
                loss.map(|loss| loss.go_on(self.on_loss, &self.topic.name, log)).transpose()?;
                let expired = (log.earliest > 0).then(|| {
                    format!("RESUME_FROM = 'table' started at offset {}, the earliest that the topic has", log.earliest)
                });
                Ok(Start { offset: log.earliest, notes: loss.map(Loss::fact).into_iter().chain(expired).collect() })
            }
            Origin::At(position) => {
                let mut start = resumed(position)?;
                let skipped = seen.next_offset.filter(|&next| next < position).map(|next| span(next..position));
                start.notes.extend(skipped.map(|skipped| format!("RESUME_FROM = 'table' left out {skipped}")));
                Ok(start)
            }
        }
    }

    fn sighting(&self, log: &PartitionLog) -> Sighting {
        let checkpoint = self.checkpoint(log.partition);
        // A partition that was added since the last import starts at 0.
        let sibling = self.own_checkpoints().next().filter(|_| checkpoint.is_none());
        let has_say = self.history.keeper == Keeper::Table
            && self.history.offsets != TableOffsets::NoColumns
            && self.rival_source().is_none();
        Sighting {
            partition: log.partition,
            earliest: log.earliest,
            next_offset: checkpoint.and_then(|at| at.next_offset).or(sibling.map(|_| 0)),
            left_at: checkpoint.and_then(|at| at.table_offset).filter(|_| has_say),
            highest: self.table_offset(log.partition).filter(|_| has_say),
            doubt: checkpoint.or(sibling).and_then(|at| at.doubt).or(self.history.doubt),
        }
    }

    /// A disagreement has been refused by now, unless `RESUME_FROM` settles it.
    fn origin(&self, seen: &Sighting) -> Origin {
        let after_table = seen.highest.map(|offset| offset.saturating_add(1));
        let stored = seen.next_offset;
        let position = match (self.resume_from, seen.doubt) {
            (ResumeFrom::Checkpoint, _) => stored,
            // What lay between the last row and the checkpoint made no row, so its expiry loses nothing.
            (ResumeFrom::Table, None | Some(Doubt::Replaced)) if seen.highest == seen.left_at => {
                after_table.map(|after| after.max(seen.earliest.min(stored.unwrap_or(after)))).or(stored)
            }
            (ResumeFrom::Table, _) => return after_table.map_or(Origin::Reload(stored), Origin::At),
            (ResumeFrom::Auto, Some(Doubt::New)) => return stored.map_or(Origin::First, Origin::Afresh),
            (ResumeFrom::Auto, _) => stored.or(after_table.filter(|_| self.sharing_columns().next().is_none())),
        };
        position.map_or(Origin::First, Origin::At)
    }

    fn loss(&self, position: i64, log: &PartitionLog, cuts: &Offsets) -> Option<Loss> {
        let checkpoint = self.checkpoint(log.partition);
        if checkpoint.is_some_and(|checkpoint| differ(&checkpoint.topic_id, &self.topic.topic_id)) {
            return Some(Loss::Recreated { position });
        }
        Loss::at(position, log, cuts.get(&log.partition).copied())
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

/// Positions as `START_AT` takes them.
pub(crate) fn offset_list<'a>(checkpoints: impl Iterator<Item = &'a Checkpoint>, with_topics: bool) -> String {
    let mut places: Vec<_> = checkpoints.filter_map(|at| Some((&at.topic, at.partition, at.next_offset?))).collect();
    places.sort();
    let item = |(topic, partition, offset)| match with_topics {
        true => format!("{topic}:{partition}:{offset}"),
        false => format!("{partition}:{offset}"),
    };
    places.into_iter().map(item).collect::<Vec<_>>().join(",")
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
