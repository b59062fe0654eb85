//! The batches in a fetch, and which of them a `read_committed` consumer sees.

use std::collections::HashSet;

use bytes::{Buf, Bytes};
use kafka_import_base::{Error, Record, RecordRun, Result};

use super::records::Records;
use crate::source::wire::{Input, malformed};

/// The base offset and the length.
const PREFIX_BYTES: usize = 12;
const HEADER_BYTES: usize = 61;
const MAGIC_AT: usize = 16;
const CHECKED_FROM: usize = 21;

const CODEC: i16 = 0b111;
const APPEND_TIME: i16 = 1 << 3;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;

/// A transaction that was aborted: its producer, and its first offset.
pub(super) type Aborted = (i64, i64);

pub(super) struct Header {
    pub base_offset: i64,
    pub next_offset: i64,
    attributes: i16,
    pub base_time: i64,
    /// The broker's time, where it replaces the records' own.
    pub append_time: Option<i64>,
    producer: i64,
    pub count: i32,
}

impl Header {
    fn parse(batch: &[u8]) -> Result<Self> {
        if batch.get(MAGIC_AT).is_some_and(|&magic| magic != 2) {
            return Err(Error::new("the partition has records in a message format from before Kafka 0.11"));
        }
        let mut input = Input(batch);
        let base_offset = input.i64()?;
        input.take(CHECKED_FROM - 8)?;
        let (attributes, last_delta, base_time, last_time, producer) =
            (input.i16()?, input.i32()?, input.i64()?, input.i64()?, input.i64()?);
        input.take(6)?;
        let count = input.i32()?;
        let next_offset = base_offset
            .checked_add(i64::from(last_delta) + 1)
            .filter(|_| base_offset >= 0 && last_delta >= 0 && count >= 0);
        let append_time = (attributes & APPEND_TIME != 0).then_some(last_time);
        Ok(Self {
            base_offset,
            next_offset: next_offset.ok_or_else(malformed)?,
            attributes,
            base_time,
            append_time,
            producer,
            count,
        })
    }

    pub(super) fn codec(&self) -> i16 {
        self.attributes & CODEC
    }
}

/// The length of the first batch. A broker cuts the last one off wherever the fetch size ends.
fn whole_batch(bytes: &[u8]) -> Option<usize> {
    let length = u32::from_be_bytes(*bytes.get(8..)?.first_chunk()?) as usize + PREFIX_BYTES;
    (length <= bytes.len()).then_some(length)
}

/// What the whole batches of a fetch hold.
pub(super) struct Extent {
    /// Where the next fetch starts.
    pub end: i64,
    pub offsets: usize,
    pub bytes: usize,
    pub largest_batch: usize,
}

impl Extent {
    /// Of a fetch that was asked for at `offset`.
    pub(super) fn of(mut rest: &[u8], offset: i64) -> Result<Self> {
        let mut extent = Self { end: offset, offsets: 0, bytes: 0, largest_batch: 0 };
        while let Some(batch) = whole_batch(rest).and_then(|length| rest.split_off(..length)) {
            let header = Header::parse(batch)?;
            extent.end = extent.end.max(header.next_offset);
            extent.offsets = extent.offsets.saturating_add((header.next_offset - header.base_offset) as usize);
            extent.bytes += batch.len();
            extent.largest_batch = extent.largest_batch.max(batch.len());
        }
        Ok(extent)
    }
}

/// Reads the committed records out of one partition's part of a fetch.
#[derive(Default)]
pub struct Batches {
    bytes: Bytes,
    /// Latest first.
    aborted: Vec<Aborted>,
    /// The producers whose transaction at this point of the log is an aborted one.
    aborting: HashSet<i64>,
    records: Records,
    /// Where the batch being read ends.
    batch_end: i64,
    position: i64,
}

impl Batches {
    /// Starts on a fetch that was asked for at `offset`.
    pub fn start(&mut self, offset: i64, bytes: Bytes, mut aborted: Vec<Aborted>) {
        aborted.sort_unstable_by_key(|&(_, first_offset)| std::cmp::Reverse(first_offset));
        self.clear(offset);
        (self.bytes, self.aborted) = (bytes, aborted);
    }

    pub fn clear(&mut self, offset: i64) {
        self.records.clear();
        self.aborting.clear();
        (self.bytes, self.batch_end, self.position) = (Bytes::new(), offset, offset);
    }

    /// Every committed record before this offset has been given out.
    pub fn position(&self) -> i64 {
        self.position
    }

    /// Moves to the next record, if the fetch has one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            match self.records.advance()? {
                Some(offset) if offset >= self.batch_end => return Err(malformed()),
                // A fetch starts with the whole batch that holds its offset.
                Some(offset) if offset < self.position => {}
                Some(offset) => {
                    self.position = offset + 1;
                    return Ok(true);
                }
                None if self.next_batch()? => {}
                None => return Ok(false),
            }
        }
    }

    /// Up to `most` of the next records, before offset `end`. It does not move past them.
    pub fn peek_run(&mut self, most: usize, end: i64) -> RecordRun<'_> {
        self.records.peek_run(most, self.position..end.min(self.batch_end))
    }

    /// Moves past the first `count` records of the last run, which is at least one.
    pub fn pass_run(&mut self, count: usize) {
        self.position = self.records.pass_run(count) + 1;
    }

    /// The record that `advance` moved to.
    #[inline]
    pub fn record(&self) -> Record<'_> {
        self.records.record()
    }

    #[inline(never)]
    fn next_batch(&mut self) -> Result<bool> {
        // Compaction keeps a batch's last offset, even when it removes that record.
        self.position = self.position.max(self.batch_end);
        let Some(length) = whole_batch(&self.bytes) else { return Ok(false) };
        let mut batch = self.bytes.split_to(length);
        let header = Header::parse(&batch)?;
        if batch[CHECKED_FROM - 4..CHECKED_FROM] != crc32c::crc32c(&batch[CHECKED_FROM..]).to_be_bytes() {
            return Err(Error::outage(format!("the batch at offset {} fails its CRC check", header.base_offset)));
        }
        batch.advance(HEADER_BYTES);
        self.batch_end = header.next_offset;
        while let Some((producer, _)) = self.aborted.pop_if(|(_, first_offset)| *first_offset < header.next_offset) {
            self.aborting.insert(producer);
        }
        if header.attributes & CONTROL != 0 {
            const ABORT: [u8; 2] = [0, 0];
            self.records.start(&header, batch)?;
            // A marker's key is a version and a type.
            if self.records.advance()?.is_some()
                && self.records.record().key.and_then(|key| key.get(2..4)) == Some(&ABORT)
            {
                self.aborting.remove(&header.producer);
            }
            self.records.clear();
        } else if header.attributes & TRANSACTIONAL == 0 || !self.aborting.contains(&header.producer) {
            self.records.start(&header, batch)?;
        }
        Ok(true)
    }
}
