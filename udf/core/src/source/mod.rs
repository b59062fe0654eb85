//! Where records come from: one trait, and an implementation for each client.

pub mod direct;
mod librdkafka;
pub mod probe;
mod range;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use range::{Next, RangeReader};

use crate::Result;
use crate::properties::BrokerSettings;
use crate::record::Record;

/// A topic as the brokers hold it at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TopicLog {
    pub name: String,
    pub cluster_id: Option<String>,
    pub topic_id: Option<String>,
    pub partitions: Vec<PartitionLog>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartitionLog {
    pub partition: i32,
    pub earliest: i64,
    /// The last stable offset: no open transaction lies before it.
    pub stable_end: i64,
    pub high_watermark: i64,
    pub leader_epoch: Option<i32>,
}

/// An offset, and the leader epoch in which the log reached at least that far.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EpochPosition {
    pub partition: i32,
    pub offset: i64,
    pub leader_epoch: i32,
}

/// An offset for each of some partitions.
pub type Offsets = BTreeMap<i32, i64>;

pub trait Source: Send + Sync {
    /// Each broker's id, and the address it advertises.
    fn brokers(&self) -> Vec<(i32, probe::Address)>;

    fn topic_names(&self) -> Result<Vec<String>>;

    fn describe(&self, topic: &str) -> Result<TopicLog>;

    /// For each partition, the first record written at or after `millis`, or else its end.
    fn offsets_at(&self, topic: &TopicLog, millis: i64) -> Result<Offsets>;

    /// `None` where the broker does not tell, or not this user.
    fn topic_setting(&self, topic: &str, name: &str) -> Result<Option<String>>;

    fn commit_offsets(&self, group: &str, topic: &str, offsets: &Offsets) -> Result<()>;

    /// For each position that the log has since been cut back from, the offset where old and new log part.
    fn find_cuts(&self, topic: &str, positions: &[EpochPosition]) -> Result<Offsets>;

    /// A reader that holds about `memory` bytes of decompressed records ahead of its user.
    fn reader(&self, memory: usize) -> Result<Box<dyn Reader>>;
}

pub trait Reader: Send {
    /// Leaves the partition it was reading, if any, for committed records from `offset` on.
    fn open(&mut self, topic: &str, partition: i32, offset: i64) -> Result<()>;

    /// Nothing from `end` on need be fetched ahead. It may still be delivered.
    fn stop_at(&mut self, _end: i64) {}

    /// Waits a fraction of a second at most.
    fn fetch(&mut self) -> Result<Fetched<'_>>;
}

pub enum Fetched<'a> {
    Record(Record<'a>),
    /// Nothing more lies before this offset. If it is no further than before, `trouble` may say why.
    Reached {
        offset: i64,
        trouble: Option<String>,
    },
    /// The log no longer has the offset to read next.
    Gone,
}

pub fn connect(settings: &BrokerSettings) -> Result<Arc<dyn Source>> {
    Ok(Arc::new(librdkafka::Librdkafka::connect(settings)?))
}
