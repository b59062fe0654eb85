//! Records set aside for a later statement.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::error::Result;
use crate::record::{OwnedHeaders, PartitionId, Record};
use crate::shelf::Scratch;
use crate::threads::lock;

const CHUNK_BYTES: usize = 1 << 20;
const ABSENT: u64 = u64::MAX;

/// Why a record was rejected. Empty for one that was not.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reason<'a> {
    pub field: &'a str,
    pub error: &'a str,
}

/// Records that wait, by partition, in the order of their offsets.
#[derive(Default)]
pub struct Spool {
    scratch: Scratch,
    partitions: Mutex<BTreeMap<PartitionId, Chunks>>,
}

#[derive(Default)]
struct Chunks {
    /// Each with its first offset.
    places: Vec<(i64, Range<u64>)>,
    offsets: Option<Range<i64>>,
}

impl Spool {
    /// Each partition that has records here, with a range that covers their offsets.
    pub fn partitions(&self) -> Vec<(PartitionId, Range<i64>)> {
        lock(&self.partitions).iter().filter_map(|(id, chunks)| Some((id.clone(), chunks.offsets.clone()?))).collect()
    }

    /// `None` if it has no records of that partition.
    pub fn id_of(&self, topic: &str, partition: i32) -> Option<PartitionId> {
        lock(&self.partitions).keys().find(|id| id.partition == partition && id.topic == topic).cloned()
    }

    pub fn writer(self: &Arc<Self>, id: &PartitionId) -> SpoolWriter {
        SpoolWriter { spool: self.clone(), id: id.clone(), chunk: Vec::new(), offsets: None }
    }

    pub fn reader(self: &Arc<Self>, id: &PartitionId) -> SpoolReader {
        let mut chunks = lock(&self.partitions).get(id).map(|chunks| chunks.places.clone()).unwrap_or_default();
        chunks.sort_by_key(|(first, _)| *first);
        SpoolReader { spool: self.clone(), chunks: chunks.into_iter(), chunk: Vec::new(), at: 0, headers: Vec::new() }
    }
}

fn covering(known: Option<Range<i64>>, more: Range<i64>) -> Option<Range<i64>> {
    Some(known.map_or(more.clone(), |known| known.start.min(more.start)..known.end.max(more.end)))
}

/// Adds records to one partition of a spool.
pub struct SpoolWriter {
    spool: Arc<Spool>,
    id: PartitionId,
    chunk: Vec<u8>,
    offsets: Option<Range<i64>>,
}

impl SpoolWriter {
    pub fn push(&mut self, record: &Record, reason: Reason) -> Result<()> {
        self.offsets = covering(self.offsets.take(), record.offset..record.offset.saturating_add(1));
        self.chunk.extend(record.offset.to_ne_bytes());
        self.put(record.timestamp.map(i64::to_ne_bytes).as_ref().map(|bytes| &bytes[..]));
        for part in [record.key, record.value, Some(reason.field.as_bytes()), Some(reason.error.as_bytes())] {
            self.put(part);
        }
        for (name, value) in record.headers.iter() {
            self.put(Some(name));
            self.put(value);
        }
        self.put(None);
        if self.chunk.len() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    fn put(&mut self, bytes: Option<&[u8]>) {
        self.chunk.extend(bytes.map_or(ABSENT, |bytes| bytes.len() as u64).to_ne_bytes());
        self.chunk.extend_from_slice(bytes.unwrap_or_default());
    }

    /// Makes what was pushed visible to readers.
    pub fn flush(&mut self) -> Result<()> {
        let Some(offsets) = self.offsets.take() else { return Ok(()) };
        let place = self.spool.scratch.put(&self.chunk)?;
        let mut partitions = lock(&self.spool.partitions);
        let chunks = partitions.entry(self.id.clone()).or_default();
        chunks.places.push((offsets.start, place));
        chunks.offsets = covering(chunks.offsets.take(), offsets);
        self.chunk.clear();
        Ok(())
    }
}

/// Reads one partition of a spool.
pub struct SpoolReader {
    spool: Arc<Spool>,
    chunks: std::vec::IntoIter<(i64, Range<u64>)>,
    chunk: Vec<u8>,
    at: usize,
    headers: OwnedHeaders,
}

impl SpoolReader {
    /// The next record, or `None` at the end.
    pub fn advance(&mut self) -> Result<Option<(Record<'_>, Reason<'_>)>> {
        if self.at == self.chunk.len() {
            let Some((_, place)) = self.chunks.next() else { return Ok(None) };
            self.spool.scratch.get(&place, &mut self.chunk)?;
            self.at = 0;
        }
        let mut rest = &self.chunk[self.at..];
        let offset = number(&mut rest) as i64;
        let timestamp = part(&mut rest).map(|mut bytes| number(&mut bytes) as i64);
        let [key, value, field, error] = [(); 4].map(|()| part(&mut rest));
        self.headers.clear();
        while let Some(name) = part(&mut rest) {
            self.headers.push((name.to_vec(), part(&mut rest).map(<[u8]>::to_vec)));
        }
        self.at = self.chunk.len() - rest.len();
        let [field, error] =
            [field, error].map(|text| text.and_then(|text| str::from_utf8(text).ok()).unwrap_or_default());
        Ok(Some((Record { offset, timestamp, key, value, headers: &self.headers }, Reason { field, error })))
    }
}

fn number(rest: &mut &[u8]) -> u64 {
    let bytes;
    (bytes, *rest) = rest.split_first_chunk().expect("a chunk holds whole records");
    u64::from_ne_bytes(*bytes)
}

fn part<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = Some(number(rest)).filter(|&length| length != ABSENT)?;
    rest.split_off(..length as usize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::OwnedRecord;

    #[test]
    fn records_come_back_unchanged_from_memory_and_from_disk() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut bytes = |most| random.bool().then(|| vec![random.u8(..); random.usize(0..most)]);
        let records: Vec<_> = (0..600)
            .map(|offset| OwnedRecord {
                offset,
                timestamp: (offset % 3 != 0).then_some(-offset),
                key: bytes(3),
                value: bytes(100_000),
                headers: (0..offset % 3).map(|_| (bytes(2).unwrap_or_default(), bytes(3))).collect(),
            })
            .collect();
        let (spool, id) = (Arc::<Spool>::default(), PartitionId { topic: "t".into(), topic_id: None, partition: 1 });
        let mut writer = spool.writer(&id);
        for record in &records {
            writer.push(&record.borrow(), Reason { field: "value", error: "é" }).unwrap();
        }
        writer.flush().unwrap();

        assert!(lock(&spool.partitions)[&id].places.last().unwrap().1.end > 8 << 20);
        assert_eq!(spool.partitions(), [(id.clone(), 0..600)]);
        let mut reader = spool.reader(&id);
        for expected in &records {
            let (record, reason) = reader.advance().unwrap().unwrap();
            assert_eq!((&OwnedRecord::from(&record), reason.field, reason.error), (expected, "value", "é"));
        }
        assert!(reader.advance().unwrap().is_none());
    }
}
