//! Offsets belong to one source: which clusters and topics a table takes, and what it takes to add or replace one.

use std::collections::BTreeSet;

use kafka_import_base::{Error, Result};

use super::{Checkpoint, Keeper, Resume, ResumeFrom, TableOffsets, offset_list};

/// What the user said of a source that the table has not read before. Each names it, so that one which is left in
/// a script lets no later source in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NewSource {
    Adds(String),
    Replaces(String),
}

impl Resume<'_> {
    /// The checkpoints of other sources whose offsets stand in the same columns as this topic's.
    pub(crate) fn sharing_columns(&self) -> impl Iterator<Item = &Checkpoint> {
        let shares = |other: &Checkpoint| match self.history.offsets {
            TableOffsets::NoColumns => false,
            TableOffsets::OneSource(_) => true,
            TableOffsets::ByTopic(_) => other.topic == self.topic.name,
        };
        self.history.checkpoints.iter().filter(move |at| !at.is_of(self.topic) && at.had_rows() && shares(at))
    }

    /// A checkpoint beside which this topic is a stranger.
    pub(super) fn rival_source(&self) -> Option<&Checkpoint> {
        self.rival_cluster().or_else(|| {
            let has_rows_here = self.own_checkpoints().any(Checkpoint::had_rows);
            self.sharing_columns().next().filter(|_| !has_rows_here && self.resume_from != ResumeFrom::Checkpoint)
        })
    }

    fn rival_cluster(&self) -> Option<&Checkpoint> {
        if self.trusted_checkpoints().any(|at| at.is_of(self.topic)) {
            return None;
        }
        let elsewhere = || self.trusted_checkpoints().filter(|at| at.is_elsewhere(self.topic));
        let knows_cluster = self.trusted_checkpoints().any(|at| !at.is_elsewhere(self.topic));
        elsewhere().find(|at| at.topic == self.topic.name).or_else(|| elsewhere().next().filter(|_| !knows_cluster))
    }

    /// What `ADD_SOURCE` and `REPLACE_SOURCE` call this source.
    fn source_name(&self, rival: &Checkpoint) -> &str {
        self.topic.cluster_id.as_deref().filter(|_| rival.is_elsewhere(self.topic)).unwrap_or(&self.topic.name)
    }

    pub(super) fn check_source(&self) -> Result<()> {
        let Some(rival) = self.rival_source().filter(|_| !self.reset_names_source()) else { return Ok(()) };
        let reloads = self.resume_from == ResumeFrom::Table && !self.history.has_rows;
        match self.new_source {
            Some(NewSource::Adds(name)) if name == self.source_name(rival) => Ok(()),
            Some(NewSource::Replaces(name)) if name == self.source_name(rival) && (self.start_given || reloads) => {
                Ok(())
            }
            Some(NewSource::Replaces(name)) if name == self.source_name(rival) => {
                Err(Error::new("REPLACE_SOURCE needs START_AT, since the old offsets say nothing about the new source")
                    .hint(self.where_to_start(rival)))
            }
            _ => Err(self.other_source(rival)),
        }
    }

    /// The checkpoints of the source that this topic takes the place of. The import reads `topics` topics.
    pub(crate) fn replaced_checkpoints(&self, topics: usize) -> Result<Vec<Checkpoint>> {
        let is_replacing = self.reset_names_source() || matches!(self.new_source, Some(NewSource::Replaces(_)));
        let Some(rival) = self.rival_source().filter(|_| is_replacing) else { return Ok(Vec::new()) };
        let is_renamed = rival.is_elsewhere(self.topic) && rival.topic != self.topic.name;
        let is_replaced =
            |at: &&Checkpoint| at.cluster_id == rival.cluster_id && (is_renamed || at.topic == rival.topic);
        let replaced: Vec<_> = self.history.checkpoints.iter().filter(is_replaced).cloned().collect();
        let old_topics: BTreeSet<_> = replaced.iter().map(|at| &at.topic).collect();
        if old_topics.len() > topics {
            let (count, name) = (old_topics.len(), &self.topic.name);
            return Err(Error::new(format!("there is no telling which of {count} topics \"{name}\" replaces"))
                .hint("Move all of them at once: name every new topic in TOPIC_NAME."));
        }
        Ok(replaced)
    }

    fn other_source(&self, rival: &Checkpoint) -> Error {
        let source = |topic: &str, cluster: &Option<String>| match cluster {
            Some(cluster) if rival.is_elsewhere(self.topic) => format!("topic \"{topic}\" in cluster {cluster}"),
            _ => format!("topic \"{topic}\""),
        };
        let (theirs, ours) =
            (source(&rival.topic, &rival.cluster_id), source(&self.topic.name, &self.topic.cluster_id));
        let (name, start) = (self.source_name(rival), self.where_to_start(rival));
        let apart = match (self.history.keeper, rival.is_elsewhere(self.topic)) {
            (Keeper::Table, false) => {
                " To keep the offsets of the two apart, use a kafka_topic column or another table."
            }
            (Keeper::Folder, false) => " To keep the two apart, export each to a place of its own.",
            _ => "",
        };
        Error::new(format!("the offsets in {} belong to {theirs}, not to {ours}", self.history.name)).hint(format!(
            "If that is a mistake, mend BOOTSTRAP_SERVERS or TOPIC_NAME. If the new source holds other records, run \
             once with ADD_SOURCE = '{name}': it is read from START_AT, so a copy of the old one would repeat them \
             all. If it takes the old one's place, run once with REPLACE_SOURCE = '{name}' and START_AT. {start}{apart}"
        ))
    }

    fn where_to_start(&self, rival: &Checkpoint) -> String {
        let old =
            self.history.checkpoints.iter().filter(|at| at.cluster_id == rival.cluster_id && at.topic == rival.topic);
        format!(
            "START_AT must be the place after the last imported record: an earlier one repeats records, and a later \
             one skips some.{} In a copy with the very same offsets, that is '{}'.",
            if self.history.keeper == Keeper::Spark { "" } else { " In a mirror, START_AT = 'checkpoint' finds it." },
            offset_list(old, false)
        )
    }
}
