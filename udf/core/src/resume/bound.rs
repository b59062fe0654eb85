//! A place in a topic, as `START_AT` names it.

use std::fmt;

use crate::format::fault::excerpt;
use crate::source::{Offsets, PartitionLog, TopicLog};
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Bound {
    Earliest,
    Latest,
    Offsets(Offsets),
}

impl Bound {
    pub fn parse(property: &str, text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "earliest" => Ok(Self::Earliest),
            "latest" => Ok(Self::Latest),
            _ => parse_offsets(text).map(Self::Offsets).ok_or_else(|| {
                Error::new(format!("{property} cannot be '{}'", excerpt(text)))
                    .hint("It must be 'earliest', 'latest', or partitions with offsets, as in '0:42,1:17'.")
            }),
        }
    }

    /// `None` for a partition that a list of offsets leaves out.
    pub fn offset_in(&self, log: &PartitionLog) -> Option<i64> {
        match self {
            Self::Earliest => Some(log.earliest),
            Self::Latest => Some(log.stable_end),
            Self::Offsets(offsets) => offsets.get(&log.partition).copied(),
        }
    }

    /// Refuses a start that the topic does not have.
    pub fn check_start(&self, topic: &TopicLog) -> Result<()> {
        let Self::Offsets(offsets) = self else { return Ok(()) };
        for (&partition, &offset) in offsets {
            let log = topic.partition("START_AT", partition)?;
            let (first, last) = (log.earliest, log.high_watermark);
            if !(first..=last).contains(&offset) {
                let name = &topic.name;
                return Err(Error::new(format!(
                    "START_AT offset {offset} is not in topic \"{name}\", partition {partition}"
                ))
                .hint(format!("A start there must be from {first} to {last}.")));
            }
        }
        Ok(())
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Earliest => out.write_str("earliest"),
            Self::Latest => out.write_str("latest"),
            Self::Offsets(offsets) => {
                let pairs: Vec<_> = offsets.iter().map(|(partition, offset)| format!("{partition}:{offset}")).collect();
                out.write_str(&pairs.join(","))
            }
        }
    }
}

impl TopicLog {
    /// The partition that `property` names.
    pub fn partition(&self, property: &str, partition: i32) -> Result<&PartitionLog> {
        self.partitions.iter().find(|log| log.partition == partition).ok_or_else(|| {
            Error::new(format!("{property} names partition {partition}, which topic \"{}\" does not have", self.name))
                .hint(format!("Its partitions are 0 to {}.", self.partitions.len().saturating_sub(1)))
        })
    }
}

/// `0:42,1:17`, each partition at most once.
pub fn parse_offsets(text: &str) -> Option<Offsets> {
    let mut offsets = Offsets::new();
    for pair in text.split(',') {
        let (partition, offset) = pair.split_once(':')?;
        let (partition, offset) = (partition.trim().parse().ok()?, offset.trim().parse().ok()?);
        if partition < 0 || !(0..i64::MAX).contains(&offset) || offsets.insert(partition, offset).is_some() {
            return None;
        }
    }
    Some(offsets)
}
