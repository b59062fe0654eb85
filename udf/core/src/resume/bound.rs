//! A start or an end in one topic.

use serde::{Deserialize, Serialize};

use crate::source::{Offsets, PartitionLog, TopicLog};
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    Earliest,
    Latest,
    Offsets(Offsets),
}

impl Bound {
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

impl TopicLog {
    /// The partition that `property` names.
    pub fn partition(&self, property: &str, partition: i32) -> Result<&PartitionLog> {
        self.partitions.iter().find(|log| log.partition == partition).ok_or_else(|| {
            Error::new(format!("{property} names partition {partition}, which topic \"{}\" does not have", self.name))
                .hint(format!("Its partitions are 0 to {}.", self.partitions.len().saturating_sub(1)))
        })
    }
}
