//! A [`Source`] whose one topic lies in memory.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use kafka_import_base::{Error, OwnedRecord, Result, lock};
use kafka_import_kafka::{
    Address, ByTopic, Demand, EpochPosition, Fetched, OffsetRange, Offsets, OpenReader, PartitionLog, Reader, Source,
    TopicLog,
};

pub(crate) const TOPIC: &str = "orders";

/// Its clones share the topic, so a test can change it under a pass.
#[derive(Clone)]
pub(crate) struct Memory(Arc<Mutex<Topic>>);

pub(crate) struct Topic {
    pub cluster_id: &'static str,
    pub topic_id: &'static str,
    pub partitions: Vec<Partition>,
    /// What the last commit of a consumer group gave.
    pub group_offsets: Offsets,
}

#[derive(Clone, Default)]
pub(crate) struct Partition {
    pub records: Vec<OwnedRecord>,
    pub earliest: i64,
    pub end: i64,
    /// Where the first transaction that is still open begins.
    pub open_from: Option<i64>,
    /// Where the log ended when each leader epoch did.
    epoch_ends: Vec<i64>,
}

impl Partition {
    /// A record's timestamp is its offset in seconds.
    pub(crate) fn produce(&mut self, value: &str) {
        let (offset, value) = (self.end, Some(value.into()));
        self.records.push(OwnedRecord { offset, timestamp: Some(offset * 1000), value, ..OwnedRecord::default() });
        self.end += 1;
    }

    pub(crate) fn expire_before(&mut self, offset: i64) {
        self.records.retain(|record| record.offset >= offset);
        self.earliest = offset;
    }

    /// As when a replica that lacks the newest records becomes the leader.
    pub(crate) fn cut_back_to(&mut self, offset: i64) {
        self.records.retain(|record| record.offset < offset);
        self.epoch_ends.push(offset);
        self.end = offset;
    }
}

impl Memory {
    /// Each partition has that many records, as [`Memory::produce`] writes them.
    pub(crate) fn with(counts: &[i64]) -> Self {
        let partitions = vec![Partition::default(); counts.len()];
        let topic = Topic { cluster_id: "east", topic_id: "first", partitions, group_offsets: Offsets::new() };
        let memory = Self(Arc::new(Mutex::new(topic)));
        counts.iter().enumerate().for_each(|(partition, &count)| memory.produce(partition, count));
        memory
    }

    /// Each record's `id` is its offset, and a thousand more for each partition before its own.
    pub(crate) fn produce(&self, partition: usize, count: i64) {
        let log = &mut self.topic().partitions[partition];
        (0..count).for_each(|_| log.produce(&format!(r#"{{"id": {}}}"#, partition as i64 * 1000 + log.end)));
    }

    pub(crate) fn topic(&self) -> MutexGuard<'_, Topic> {
        lock(&self.0)
    }
}

impl Source for Memory {
    fn brokers(&self) -> Vec<(i32, Address)> {
        Vec::new()
    }

    fn topic_names(&self) -> Result<Vec<String>> {
        Ok(vec![TOPIC.to_owned()])
    }

    fn describe_all(&self, names: &[String]) -> Result<Vec<TopicLog>> {
        names.iter().map(|name| self.describe(name)).collect()
    }

    fn describe(&self, name: &str) -> Result<TopicLog> {
        if name != TOPIC {
            return Err(Error::new(format!("there is no topic {name}")));
        }
        let topic = self.topic();
        let partitions = topic.partitions.iter().zip(0..).map(|(log, partition)| PartitionLog {
            partition,
            earliest: log.earliest,
            stable_end: log.open_from.unwrap_or(log.end),
            high_watermark: log.end,
            leader_epoch: Some(log.epoch_ends.len() as i32),
        });
        let (cluster_id, topic_id) = (Some(topic.cluster_id.to_owned()), Some(topic.topic_id.to_owned()));
        Ok(TopicLog { name: name.to_owned(), cluster_id, topic_id, partitions: partitions.collect() })
    }

    fn offsets_at(&self, _: &[TopicLog], millis: i64) -> Result<ByTopic<Offsets>> {
        let first = |log: &Partition| {
            log.records.iter().find(|record| record.timestamp >= Some(millis)).map_or(log.end, |record| record.offset)
        };
        Ok([(TOPIC.to_owned(), (0..).zip(self.topic().partitions.iter().map(first)).collect())].into())
    }

    fn topic_settings(&self, _: &[String]) -> Result<ByTopic<BTreeMap<String, String>>> {
        Ok(ByTopic::new())
    }

    fn commit_offsets(&self, _: &str, offsets: &ByTopic<Offsets>) -> Result<()> {
        self.topic().group_offsets = offsets[TOPIC].clone();
        Ok(())
    }

    fn find_cuts(&self, positions: &ByTopic<Vec<EpochPosition>>) -> Result<ByTopic<Offsets>> {
        let topic = self.topic();
        let cut = |at: &EpochPosition| {
            let ends = topic.partitions[at.partition as usize].epoch_ends.iter().skip(at.leader_epoch as usize);
            ends.min().filter(|&&end| end < at.offset).map(|&end| (at.partition, end))
        };
        Ok(positions
            .iter()
            .map(|(name, positions)| (name.clone(), positions.iter().filter_map(cut).collect()))
            .collect())
    }

    fn readers(&self, _: Demand) -> Result<OpenReader> {
        let source = self.clone();
        Ok(Arc::new(move || {
            Ok(Box::new(MemoryReader { source: source.clone(), ahead: VecDeque::new(), current: None, end: None }))
        }))
    }
}

struct MemoryReader {
    source: Memory,
    ahead: VecDeque<OwnedRecord>,
    current: Option<OwnedRecord>,
    /// `None` if the log no longer has the offset that was asked for.
    end: Option<i64>,
}

impl Reader for MemoryReader {
    fn open(&mut self, range: &OffsetRange) -> Result<()> {
        let (log, offset) = (&self.source.topic().partitions[range.partition as usize], range.offsets.start);
        self.ahead = log.records.iter().filter(|record| record.offset >= offset).cloned().collect();
        self.end = (log.earliest..=log.end).contains(&offset).then_some(log.end);
        Ok(())
    }

    fn fetch(&mut self) -> Result<Fetched<'_>> {
        let Some(offset) = self.end else { return Ok(Fetched::Gone) };
        self.current = self.ahead.pop_front();
        Ok(self.current.as_ref().map_or(Fetched::Reached { offset, trouble: None }, |at| Fetched::Record(at.borrow())))
    }
}
