//! The cursor value of each row that an export has sent, in rising order, in its cursor's topic.
//!
//! Nothing smaller can tell a late row from an old one once other rows have been deleted. A record holds a block of
//! values, as a JSON list of the steps between them.

use std::collections::VecDeque;
use std::ops::Range;

use kafka_import_base::Result;
use kafka_import_kafka::Producer;
use serde::{Deserialize, Serialize};

use super::cursor_topic::{self, CursorTopic};

const BLOCK_VALUES: usize = 4096;
/// How many offsets of the topic are read into memory at once.
const PAGE_OFFSETS: i64 = 512;

/// Where the blocks are. It is stored with the cursor.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// Counts the times that it was written afresh.
    generation: u64,
    /// No block lies before this offset.
    starts_at: i64,
    blocks: u64,
    values: u64,
    #[serde(skip)]
    unwritten: Vec<i128>,
}

impl Ledger {
    /// For a topic that ends at `starts_at`.
    pub(super) fn new(starts_at: i64) -> Self {
        Self { starts_at, ..Self::default() }
    }

    /// An empty one to take its place.
    pub(super) fn successor(&self, starts_at: i64) -> Self {
        Self { generation: self.generation + 1, ..Self::new(starts_at) }
    }

    /// Compaction keeps the last record of a key. So a generation replaces the one before last, never the one in use.
    fn key(&self, block: u64) -> String {
        format!("{}/{block}", self.generation % 2)
    }

    /// Whether most of its values are of deleted rows, or most of its blocks nearly empty.
    pub(super) fn is_wasteful(&self, rows: u64) -> bool {
        self.values > 2 * rows + 100_000 || self.blocks > 2 * rows / BLOCK_VALUES as u64 + 1000
    }

    pub(super) fn add(&mut self, value: i128, producer: &mut Producer) -> Result<()> {
        self.unwritten.push(value);
        if self.unwritten.len() < BLOCK_VALUES { Ok(()) } else { self.flush(producer) }
    }

    pub(super) fn flush(&mut self, producer: &mut Producer) -> Result<()> {
        if self.unwritten.is_empty() {
            return Ok(());
        }
        let (key, mut last) = (self.key(self.blocks), 0);
        let step = |value: i128| value.wrapping_sub(std::mem::replace(&mut last, value));
        let steps = Vec::from_iter(self.unwritten.drain(..).map(step));
        (self.blocks, self.values) = (self.blocks + 1, self.values + steps.len() as u64);
        cursor_topic::write(producer, &key, &steps)
    }

    /// For a topic that ends at `end`.
    pub(super) fn reader(&self, end: i64) -> LedgerReader {
        LedgerReader { unread: self.starts_at..end, ..LedgerReader::default() }
    }
}

/// Goes through a ledger's values once.
#[derive(Default)]
pub(super) struct LedgerReader {
    unread: Range<i64>,
    blocks_read: u64,
    page: VecDeque<Vec<u8>>,
    steps: std::vec::IntoIter<i128>,
    last: i128,
}

impl LedgerReader {
    /// Moves past the next entry with this value, and says whether there is one. Values must not fall.
    pub(super) fn tick_off(&mut self, value: i128, ledger: &Ledger, topic: &CursorTopic) -> Result<bool> {
        loop {
            if let Some(step) = self.steps.next() {
                self.last = self.last.wrapping_add(step);
                if self.last >= value {
                    return Ok(self.last == value);
                }
            } else if let Some(block) = self.page.pop_front() {
                let steps: Vec<i128> = serde_json::from_slice(&block).map_err(|_| topic.lost())?;
                (self.steps, self.last) = (steps.into_iter(), 0);
            } else if self.blocks_read == ledger.blocks {
                return Ok(false);
            } else {
                self.read_page(ledger, topic)?;
            }
        }
    }

    fn read_page(&mut self, ledger: &Ledger, topic: &CursorTopic) -> Result<()> {
        if self.unread.is_empty() {
            return Err(topic.lost());
        }
        let offsets = self.unread.start..self.unread.end.min(self.unread.start + PAGE_OFFSETS);
        self.unread.start = offsets.end;
        topic.for_each(offsets, |record| {
            if self.blocks_read < ledger.blocks && record.key == Some(ledger.key(self.blocks_read).as_bytes()) {
                self.page.push_back(record.value.unwrap_or_default().to_vec());
                self.blocks_read += 1;
            }
        })
    }
}
