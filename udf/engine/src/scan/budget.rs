//! Caps a commit in bytes. DuckDB holds a row group in memory, so only records too large for that count.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use kafka_import_base::{Record, RecordRun, Result};
use kafka_import_kafka::Next;

use super::turns::ROW_GROUP;
use super::{Input, Job};

/// Values are held several times on their way into a table.
const SHARE_OF_MEMORY: u64 = 4;

pub(crate) struct Budget {
    bytes: u64,
    spent: AtomicU64,
}

impl Budget {
    pub(crate) fn of(memory_limit: u64) -> Self {
        Self { bytes: (memory_limit / SHARE_OF_MEMORY).max(1), spent: AtomicU64::new(0) }
    }

    /// Takes the record out of the budget, unless that is spent.
    #[inline]
    pub(super) fn admits(&self, record: &Record) -> bool {
        let size = size(record);
        self.is_free(size) || self.spent.fetch_add(size, Relaxed) < self.bytes
    }

    /// How many of the run's first records are too small to count.
    pub(super) fn free_in(&self, run: RecordRun) -> usize {
        run.places.iter().take_while(|place| self.is_free((place.key.size() + place.value.size()) as u64)).count()
    }

    #[inline]
    fn is_free(&self, size: u64) -> bool {
        size <= self.bytes / ROW_GROUP
    }

    /// Whether the first records of the widest job are large.
    pub(super) fn may_run_out(&self, input: &Input, jobs: &[Job]) -> Result<bool> {
        const RECORDS: u64 = 16;
        let Some(job) = jobs.iter().max_by_key(|job| job.width()) else { return Ok(false) };
        let (mut reader, mut bytes) = (input.reader(Vec::new())?, 0);
        reader.open(&job.id, job.first(RECORDS).offsets)?;
        loop {
            match reader.advance()? {
                Next::Record(record) => bytes += size(&record),
                Next::Waiting => {}
                Next::End | Next::Gone => return Ok(bytes / RECORDS > self.bytes / ROW_GROUP),
            }
        }
    }
}

fn size(record: &Record) -> u64 {
    (record.key.map_or(0, <[u8]>::len) + record.value.map_or(0, <[u8]>::len)) as u64
}
