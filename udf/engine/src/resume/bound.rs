//! A start or an end in one topic.

use std::collections::BTreeMap;

use kafka_import_base::stored::{convert_fields, convert_variants, v1, v2};
use kafka_import_base::{Error, Result};
use kafka_import_kafka::{Offsets, PartitionLog, TopicLog};

use super::differ;

/// A place in a topic, as `START_AT` and `END_AT` give it.
#[derive(Debug, Clone, PartialEq, Eq)]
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

/// Where a `kafka_reset` moved a topic's checkpoint, until the next import.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reset {
    pub start: Bound,
    pub topic_id: Option<String>,
    pub cluster_id: Option<String>,
}

/// By topic.
pub type Resets = BTreeMap<String, Reset>;

impl Reset {
    /// Refuses a log that the reset was not meant for.
    pub fn check(&self, topic: &TopicLog) -> Result<()> {
        if differ(&self.cluster_id, &topic.cluster_id)
            || self.topic_id != topic.topic_id && self.start != Bound::Earliest
        {
            let name = &topic.name;
            return Err(Error::new(format!("topic \"{name}\" is no longer the one whose offsets kafka_reset chose"))
                .hint("It was deleted and made again, or is in another cluster. Run kafka_reset again."));
        }
        self.start.check_start(topic)
    }
}

convert_variants!(v1::Bound, Bound, { Earliest, Latest, Offsets: (offsets) });
convert_fields!(v2::Reset, Reset, { start, topic_id, cluster_id });
