//! Where a scan's records come from: the brokers, or an earlier statement's spool.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use kafka_import_base::{PartitionId, RecordRun, Result, Spool, SpoolReader};
use kafka_import_kafka::{Demand, Fetched, Next, OffsetRange, OpenReader, RangeReader, Reader, Source};

use super::Rejects;
use crate::settings::Settings;

/// One partition's share of a scan.
#[derive(Debug, Clone)]
pub struct Job {
    pub id: PartitionId,
    pub offsets: Range<i64>,
}

impl Job {
    pub fn width(&self) -> u64 {
        self.offsets.end.saturating_sub(self.offsets.start).max(0) as u64
    }

    /// Its first offsets, up to so many.
    pub(crate) fn first(&self, most: u64) -> OffsetRange {
        let Self { id, offsets } = self;
        OffsetRange::new(&id.topic, id.partition, offsets.start..offsets.start + self.width().min(most) as i64)
    }
}

/// The records of a scan, and how many of them may be bad.
pub struct Records {
    pub(crate) input: Input,
    pub jobs: Vec<Job>,
    pub rejects: Rejects,
}

impl Records {
    pub(crate) fn new(input: Input, jobs: Vec<Job>, settings: &Settings) -> Self {
        Self { input, jobs, rejects: Rejects::new(settings) }
    }

    /// Those of a spool, of which any number may be bad.
    pub(crate) fn spooled(spool: Arc<Spool>) -> Self {
        let jobs = spool.partitions().into_iter().map(|(id, offsets)| Job { id, offsets }).collect();
        Self { rejects: Rejects::unlimited(), input: Input::Spool(spool), jobs }
    }

    /// How many there are at most.
    pub fn width(&self) -> u64 {
        self.jobs.iter().map(Job::width).fold(0, u64::saturating_add)
    }

    /// How many bad ones a scan could get past.
    pub fn bad_allowed(&self) -> u64 {
        self.rejects.most(self.width())
    }
}

#[derive(Clone)]
pub(crate) enum Input {
    /// With the records, if all of them have been read ahead.
    Brokers {
        source: Arc<dyn Source>,
        stall_timeout: Duration,
        read_ahead: Option<Arc<Spool>>,
    },
    Spool(Arc<Spool>),
}

pub(crate) enum JobReader {
    Brokers(RangeReader),
    Spool { spool: Arc<Spool>, reader: Option<SpoolReader> },
}

/// Opens one reader of a group.
pub(crate) type OpenJobReader = Box<dyn Fn() -> Result<JobReader> + Send + Sync>;

impl Input {
    /// For `readers` threads that are about to read `ranges` between them, and perhaps others.
    pub(crate) fn readers(&self, ranges: Vec<OffsetRange>, readers: usize) -> Result<OpenJobReader> {
        let (open, stall_timeout): (OpenReader, _) = match self.clone() {
            Self::Brokers { source, stall_timeout, read_ahead: None } => {
                (source.readers(Demand { ranges, readers })?, stall_timeout)
            }
            Self::Brokers { stall_timeout, read_ahead: Some(records), .. } => (
                Arc::new(move || Ok(Box::new(SpoolAsBroker { records: records.clone(), reader: None, end: 0 }))),
                stall_timeout,
            ),
            Self::Spool(spool) => {
                return Ok(Box::new(move || Ok(JobReader::Spool { spool: spool.clone(), reader: None })));
            }
        };
        Ok(Box::new(move || Ok(JobReader::Brokers(RangeReader::new(open()?, stall_timeout)))))
    }

    pub(crate) fn reader(&self, ranges: Vec<OffsetRange>) -> Result<JobReader> {
        self.readers(ranges, 1)?()
    }
}

impl JobReader {
    /// A spool gives all it has of the partition.
    pub(crate) fn open(&mut self, id: &PartitionId, offsets: Range<i64>) -> Result<()> {
        match self {
            Self::Brokers(reader) => return reader.open(&id.topic, id.partition, offsets),
            Self::Spool { spool, reader } => *reader = Some(spool.reader(id)),
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn advance(&mut self) -> Result<Next<'_>> {
        match self {
            Self::Brokers(reader) => reader.advance(),
            Self::Spool { reader: Some(reader), .. } => {
                Ok(reader.advance()?.map_or(Next::End, |(record, _)| Next::Record(record)))
            }
            Self::Spool { reader: None, .. } => Ok(Next::End),
        }
    }

    /// Up to `most` of the next records, if they are at hand together. It does not move past them.
    #[inline]
    pub(crate) fn peek_run(&mut self, most: usize) -> RecordRun<'_> {
        if let Self::Brokers(reader) = self { reader.peek_run(most) } else { RecordRun::default() }
    }

    pub(crate) fn pass_run(&mut self, count: usize) {
        if let Self::Brokers(reader) = self {
            reader.pass_run(count);
        }
    }

    /// `None` for a spool, whose records come in any order.
    pub(crate) fn position(&self) -> Option<i64> {
        if let Self::Brokers(reader) = self { Some(reader.position()) } else { None }
    }
}

/// Gives records that were read ahead as a broker would.
struct SpoolAsBroker {
    records: Arc<Spool>,
    reader: Option<SpoolReader>,
    end: i64,
}

impl Reader for SpoolAsBroker {
    fn open(&mut self, range: &OffsetRange) -> Result<()> {
        let id = self.records.id_of(&range.topic, range.partition);
        (self.reader, self.end) = (id.map(|id| self.records.reader(&id)), range.offsets.end);
        Ok(())
    }

    fn fetch(&mut self) -> Result<Fetched<'_>> {
        let next = self.reader.as_mut().map(SpoolReader::advance).transpose()?.flatten();
        Ok(next.map_or(Fetched::Reached { offset: self.end, trouble: None }, |(record, _)| Fetched::Record(record)))
    }
}
