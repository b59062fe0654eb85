//! Gives out the records that were fetched ahead, and hands a range to its fallback at any trouble.

use std::collections::HashMap;
use std::sync::Arc;

use kafka_import_base::{Error, RecordRun, Result};

use super::ahead::{OpenRange, ReadAhead};
use super::batches::Batches;
use super::brokers::Brokers;
use super::fetch::Chunk;
use crate::settings::FetchClient;
use crate::source::probe::Address;
use crate::source::{Fetched, OffsetRange, OpenReader, Reader};

pub(super) struct DirectReader {
    brokers: Arc<Brokers>,
    ahead: Arc<ReadAhead>,
    range: OffsetRange,
    leader: Address,
    /// `None` once the fallback has the range.
    open: Option<OpenRange>,
    batches: Batches,
    open_fallback: Option<OpenReader>,
    fallback: Option<Box<dyn Reader>>,
    /// For each leader, how many of its ranges in a row had to fall back.
    troubles: HashMap<Address, usize>,
}

impl DirectReader {
    pub(super) fn new(brokers: &Arc<Brokers>, ahead: &Arc<ReadAhead>, open_fallback: Option<OpenReader>) -> Self {
        let (range, leader, open, batches, fallback, troubles) = Default::default();
        let (brokers, ahead) = (brokers.clone(), ahead.clone());
        Self { brokers, ahead, range, leader, open, batches, open_fallback, fallback, troubles }
    }

    #[cold]
    fn fall_back(&mut self, trouble: Error) -> Result<()> {
        let (OffsetRange { topic, partition, offsets }, offset) = (&self.range, self.batches.position());
        let Some(open) = &self.open_fallback else {
            let fact = format!("topic \"{topic}\", partition {partition}, offset {offset}: {}", trouble.fact);
            let hint = match self.brokers.settings.fetch_client {
                FetchClient::Direct => "Without FETCH_CLIENT = 'direct', librdkafka would take over.",
                _ => "librdkafka could not decompress a batch there. If it stays so, the broker's copy is damaged.",
            };
            return Err(Error { fact, ..trouble }.hint(hint));
        };
        self.open = None;
        self.batches.clear(offset);
        *self.troubles.entry(self.leader.clone()).or_default() += 1;
        let fallback = self.fallback.take().map_or_else(&**open, Ok)?;
        self.fallback.insert(fallback).open(&OffsetRange::new(topic, *partition, offset..offsets.end))
    }

    /// Waits a moment for the next batches, and moves to their first record.
    #[inline(never)]
    fn advance_to_next_chunk(&mut self) -> Result<bool> {
        let Some(Chunk { offset, bytes, aborted, .. }) = self.open.as_ref().map_or(Ok(None), OpenRange::next_chunk)?
        else {
            return Ok(false);
        };
        self.batches.start(offset, bytes, aborted);
        self.batches.advance()
    }

    #[inline]
    fn advance(&mut self) -> Result<bool> {
        let before = self.batches.position();
        if self.batches.advance()? {
            return Ok(true);
        }
        // The range may end in the markers that were just passed, so say how far they reach before waiting for more.
        Ok(self.batches.position() == before && self.advance_to_next_chunk()?)
    }
}

impl Reader for DirectReader {
    fn open(&mut self, range: &OffsetRange) -> Result<()> {
        /// After so many, the trouble is with the broker rather than with a partition.
        const MOST_TROUBLES: usize = 3;
        if self.open.take().is_some() {
            self.troubles.remove(&self.leader);
        }
        self.range.clone_from(range);
        self.batches.clear(range.offsets.start);
        let leader = self.brokers.leader(&range.topic, range.partition);
        self.leader = leader.clone().unwrap_or_default();
        // Opened even if it is not read, so that whatever was fetched for it is freed.
        self.open = Some(self.ahead.open(range.clone(), self.leader.clone()));
        match leader {
            Err(trouble) => self.fall_back(trouble),
            Ok(leader) if self.troubles.get(&leader) >= Some(&MOST_TROUBLES) => {
                self.fall_back(Error::outage("its leader keeps failing"))
            }
            Ok(_) => {
                // Left open, it would go on fetching a partition that nobody reads.
                self.fallback = None;
                Ok(())
            }
        }
    }

    fn peek_run(&mut self, most: usize) -> RecordRun<'_> {
        self.batches.peek_run(most, self.range.offsets.end)
    }

    fn pass_run(&mut self, count: usize) -> i64 {
        self.batches.pass_run(count);
        self.batches.position()
    }

    #[inline]
    fn fetch(&mut self) -> Result<Fetched<'_>> {
        if self.open.is_some() {
            match self.advance() {
                Ok(true) => return Ok(Fetched::Record(self.batches.record())),
                Ok(false) => {
                    let trouble = self.open.as_ref().and_then(OpenRange::excuse).map(str::to_owned);
                    return Ok(Fetched::Reached { offset: self.batches.position(), trouble });
                }
                Err(trouble) => self.fall_back(trouble)?,
            }
        }
        self.fallback.as_mut().expect("it has fallen back").fetch()
    }
}
