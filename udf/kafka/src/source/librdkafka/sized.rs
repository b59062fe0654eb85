//! Chooses the size of a fetch from how far the first one expanded: librdkafka decompresses each fetch whole.

use kafka_import_base::Result;

use super::client::Client;
use super::config;
use super::reader::PartitionReader;
use crate::settings::BrokerSettings;
use crate::source::{Fetched, OffsetRange, Reader};

const TRIAL_FETCH_BYTES: u64 = 16 << 10;

pub(super) struct SizedReader {
    reader: PartitionReader,
    /// Until a partition has needed a second fetch. A client's fetch size is fixed, so that takes a new client.
    trial: Option<Trial>,
}

struct Trial {
    settings: BrokerSettings,
    memory: usize,
    range: OffsetRange,
}

fn reader(settings: &BrokerSettings, fetch_bytes: u64, memory: usize) -> Result<PartitionReader> {
    let sized = BrokerSettings { max_fetch_bytes: settings.max_fetch_bytes.min(fetch_bytes), ..settings.clone() };
    Client::new(&config::for_reading(&sized, memory), settings).map(PartitionReader::new)
}

impl SizedReader {
    pub(super) fn new(settings: &BrokerSettings, memory: usize) -> Result<Self> {
        let trial = Trial { settings: settings.clone(), memory, range: OffsetRange::default() };
        // With no memory to fill, it fetches again only once all has been taken.
        Ok(Self { reader: reader(settings, TRIAL_FETCH_BYTES, 0)?, trial: Some(trial) })
    }

    #[cold]
    fn end_trial(&mut self, next_offset: i64, expanded_bytes: u64) -> Result<()> {
        let Some(Trial { settings, memory, range }) = self.trial.take() else { return Ok(()) };
        let fetch_bytes = TRIAL_FETCH_BYTES.saturating_mul(memory as u64) / expanded_bytes.max(1);
        self.reader = reader(&settings, fetch_bytes, memory)?;
        self.reader.open(&OffsetRange { offsets: next_offset..range.offsets.end, ..range })
    }
}

impl Reader for SizedReader {
    fn open(&mut self, range: &OffsetRange) -> Result<()> {
        if let Some(trial) = &mut self.trial {
            trial.range.clone_from(range);
        }
        self.reader.open(range)
    }

    #[inline]
    fn fetch(&mut self) -> Result<Fetched<'_>> {
        if self.trial.is_some()
            && let Some((next_offset, expanded_bytes)) = self.reader.spent_fetch(TRIAL_FETCH_BYTES)
        {
            self.end_trial(next_offset, expanded_bytes)?;
        }
        self.reader.fetch()
    }
}
