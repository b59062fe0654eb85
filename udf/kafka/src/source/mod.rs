//! Where records come from: one trait, and an implementation for each client.

pub(crate) mod direct;
mod librdkafka;
pub(crate) mod probe;
mod range;
mod wire;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::thread::Thread;

use kafka_import_base::{Error, Record, RecordRun, Result};
pub use librdkafka::producer::{Outgoing, Producer, ProducerSettings};
pub use range::{Next, RangeReader};

use crate::settings::BrokerSettings;

/// A topic as the brokers hold it at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TopicLog {
    pub name: String,
    pub cluster_id: Option<String>,
    pub topic_id: Option<String>,
    pub partitions: Vec<PartitionLog>,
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

/// One partition as its leader holds it at one moment.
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

/// Something for each of some topics, by name.
pub type ByTopic<T> = BTreeMap<String, T>;

/// Some offsets of one partition.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OffsetRange {
    pub topic: String,
    pub partition: i32,
    pub offsets: Range<i64>,
}

impl OffsetRange {
    pub fn new(topic: &str, partition: i32, offsets: Range<i64>) -> Self {
        Self { topic: topic.to_owned(), partition, offsets }
    }
}

/// What a group of readers is about to read.
pub struct Demand {
    /// In about this order. A reader may open others too, and go past the end of one.
    pub ranges: Vec<OffsetRange>,
    pub readers: usize,
}

impl Demand {
    /// About how many bytes the readers hold together ahead of their users.
    pub(crate) const MEMORY: usize = 64 << 20;

    pub(crate) fn memory_each(&self) -> usize {
        Self::MEMORY / self.readers.max(2)
    }
}

/// Opens one reader of a group.
pub type OpenReader = Arc<dyn Fn() -> Result<Box<dyn Reader>> + Send + Sync>;

/// A cluster, as far as an import needs one. A call takes as many round trips for many topics as for one.
pub trait Source: Send + Sync {
    /// Each broker's id, and the address it advertises.
    fn brokers(&self) -> Vec<(i32, probe::Address)>;

    fn topic_names(&self) -> Result<Vec<String>>;

    /// The topics' ids and offsets as they are now, in the same order.
    fn describe_all(&self, topics: &[String]) -> Result<Vec<TopicLog>>;

    fn describe(&self, topic: &str) -> Result<TopicLog> {
        self.describe_all(&[topic.to_owned()]).map(|mut logs| logs.remove(0))
    }

    /// For each partition, the first record written at or after `millis`, or else its end.
    fn offsets_at(&self, topics: &[TopicLog], millis: i64) -> Result<ByTopic<Offsets>>;

    /// It lacks a topic of which the broker does not tell, or not this user.
    fn topic_settings(&self, topics: &[String]) -> Result<ByTopic<BTreeMap<String, String>>>;

    /// Stores a consumer group's offsets.
    fn commit_offsets(&self, group: &str, offsets: &ByTopic<Offsets>) -> Result<()>;

    /// Whether the brokers know the topic at this moment.
    fn has_topic(&self, topic: &str) -> Result<bool> {
        Ok(self.topic_names()?.iter().any(|name| name == topic))
    }

    /// Makes a topic of one partition, unless it is there, and waits for its leader.
    fn create_topic(&self, topic: &str, _settings: &[(&str, &str)]) -> Result<()> {
        Err(Error::new(format!("this source cannot create topic \"{topic}\"")))
    }

    /// For each position that the log has since been cut back from, the offset where old and new log part.
    fn find_cuts(&self, positions: &ByTopic<Vec<EpochPosition>>) -> Result<ByTopic<Offsets>>;

    /// It may start to fetch the demand's ranges at once.
    fn readers(&self, demand: Demand) -> Result<OpenReader>;

    /// For partitions that have been described. `None` where one can only ask again and again.
    fn watch(&self, _partitions: &direct::Places, _waiter: Thread) -> Option<direct::Watch> {
        None
    }
}

/// Fetches one partition at a time, in the order of its offsets.
pub trait Reader: Send {
    /// Leaves the range it was reading, if any, for the committed records of another. It may go past the end.
    fn open(&mut self, range: &OffsetRange) -> Result<()>;

    /// Waits a fraction of a second at most.
    fn fetch(&mut self) -> Result<Fetched<'_>>;

    /// Up to `most` of the records that `fetch` would give next, if they are at hand together and within the range.
    fn peek_run(&mut self, _most: usize) -> RecordRun<'_> {
        RecordRun::default()
    }

    /// Moves past the first `count` records of the last run, which is at least one. Gives the offset after them.
    fn pass_run(&mut self, _count: usize) -> i64 {
        unreachable!("this reader gives no runs")
    }
}

/// What a [`Reader`] has got.
pub enum Fetched<'a> {
    Record(Record<'a>),
    /// Nothing more lies before this offset. If it is no further than before, `trouble` may say why.
    Reached {
        offset: i64,
        trouble: Option<String>,
    },
    /// The log no longer has the offset to read next.
    Gone,
    /// The batch at this offset is damaged, or expands to more than this reader can hold.
    Undecompressed(i64),
}

/// The cluster that the settings name.
pub fn connect(settings: &BrokerSettings) -> Result<Arc<dyn Source>> {
    Ok(Arc::new(librdkafka::Librdkafka::connect(settings)?))
}
