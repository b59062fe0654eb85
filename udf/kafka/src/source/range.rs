//! Reads a range of offsets to its end: each offset at most once, and never waiting for ever.

use std::ops::Range;
use std::time::{Duration, Instant};

use kafka_import_base::MAX_RECORD_BYTES;
use kafka_import_base::{Error, Record, RecordRun, Result};

use super::{Demand, Fetched, OffsetRange, Reader, Source};

/// What a [`RangeReader`] has got.
pub enum Next<'a> {
    Record(Record<'a>),
    /// Nothing yet; ask again.
    Waiting,
    End,
    /// The log no longer has [`RangeReader::position`].
    Gone,
}

/// Reads ranges of offsets to their ends, and fails if a broker stalls.
pub struct RangeReader {
    reader: Box<dyn Reader>,
    stall_timeout: Duration,
    place: String,
    left: Range<i64>,
    /// Since when, and at which position, nothing has come.
    waiting: Option<(Instant, i64)>,
}

impl RangeReader {
    pub fn new(reader: Box<dyn Reader>, stall_timeout: Duration) -> Self {
        Self { reader, stall_timeout, place: String::new(), left: 0..0, waiting: None }
    }

    /// For one thread that is about to read `ranges`, and perhaps others.
    pub fn alone(source: &dyn Source, ranges: Vec<OffsetRange>, stall_timeout: Duration) -> Result<Self> {
        Ok(Self::new(source.readers(Demand { ranges, readers: 1 })?()?, stall_timeout))
    }

    pub fn open(&mut self, topic: &str, partition: i32, offsets: Range<i64>) -> Result<()> {
        self.place = format!("topic \"{topic}\", partition {partition}");
        self.waiting = None;
        self.left = offsets;
        if self.left.is_empty() {
            Ok(())
        } else {
            self.reader.open(&OffsetRange::new(topic, partition, self.left.clone()))
        }
    }

    /// Every record before this offset has been returned.
    pub fn position(&self) -> i64 {
        self.left.start
    }

    /// Up to `most` of the next records, if they are at hand together. It does not move past them.
    #[inline]
    pub fn peek_run(&mut self, most: usize) -> RecordRun<'_> {
        if self.left.is_empty() { RecordRun::default() } else { self.reader.peek_run(most) }
    }

    /// Moves past the first `count` records of the last run.
    pub fn pass_run(&mut self, count: usize) {
        if count > 0 {
            self.left.start = self.reader.pass_run(count);
        }
    }

    #[inline]
    pub fn advance(&mut self) -> Result<Next<'_>> {
        if self.left.is_empty() {
            return Ok(Next::End);
        }
        let (reached, trouble) = match self.reader.fetch()? {
            Fetched::Record(record) if self.left.contains(&record.offset) => {
                self.left.start = record.offset + 1;
                return Ok(Next::Record(record));
            }
            // One past the end closes the range; one delivered again changes nothing.
            Fetched::Record(record) => (record.offset, None),
            Fetched::Reached { offset, trouble } => (offset, trouble),
            Fetched::Gone => return Ok(Next::Gone),
            Fetched::Undecompressed(offset) if offset >= self.left.end => (offset, None),
            Fetched::Undecompressed(offset) => {
                return Err(Error::outage(format!(
                    "the batch at offset {offset} of {} cannot be decompressed",
                    self.place
                ))
                .detail(format!("It is damaged, or expands to more than {} MiB.", MAX_RECORD_BYTES >> 20))
                .hint("If it stays so, kafka_reset can move the table past it."));
            }
        };
        self.left.start = reached.clamp(self.left.start, self.left.end);
        match self.waiting {
            _ if self.left.is_empty() => return Ok(Next::End),
            Some((since, position)) if position == self.left.start => {
                if since.elapsed() >= self.stall_timeout {
                    return Err(stalled(&self.place, &self.left, self.stall_timeout, trouble));
                }
            }
            _ => self.waiting = Some((Instant::now(), self.left.start)),
        }
        Ok(Next::Waiting)
    }
}

fn stalled(place: &str, left: &Range<i64>, limit: Duration, trouble: Option<String>) -> Error {
    let fact = format!("the broker sent nothing for {} ms from {place}, at offset {}", limit.as_millis(), left.start);
    let error = Error::outage(fact).hint("Check that the partition's leader is up; STALL_TIMEOUT_MS sets the wait.");
    Error { detail: trouble, ..error }
}

#[cfg(test)]
mod tests {
    use super::*;
    use kafka_import_base::OwnedRecord;

    /// Delivers these offsets, then reports that it has reached `end`.
    struct Scripted {
        offsets: std::vec::IntoIter<i64>,
        end: i64,
        record: OwnedRecord,
    }

    impl Reader for Scripted {
        fn open(&mut self, _: &OffsetRange) -> Result<()> {
            Ok(())
        }

        fn fetch(&mut self) -> Result<Fetched<'_>> {
            let Some(offset) = self.offsets.next() else {
                return Ok(Fetched::Reached { offset: self.end, trouble: None });
            };
            self.record.offset = offset;
            Ok(Fetched::Record(self.record.borrow()))
        }
    }

    fn read(delivered: &[i64], log_end: i64, range: Range<i64>) -> Result<(Vec<i64>, i64)> {
        let script =
            Scripted { offsets: Vec::from(delivered).into_iter(), end: log_end, record: OwnedRecord::default() };
        let mut reader = RangeReader::new(Box::new(script), Duration::from_millis(200));
        reader.open("t", 0, range)?;
        let mut offsets = Vec::new();
        loop {
            match reader.advance()? {
                Next::Record(record) => offsets.push(record.offset),
                Next::Waiting => {}
                Next::End | Next::Gone => return Ok((offsets, reader.position())),
            }
        }
    }

    #[test]
    fn an_offset_delivered_again_is_returned_once() {
        assert_eq!(read(&[0, 1, 2, 1, 2, 3], 4, 0..4), Ok((vec![0, 1, 2, 3], 4)));
    }

    #[test]
    fn holes_are_stepped_over_and_the_end_is_fixed() {
        assert_eq!(read(&[3, 7, 12], 13, 0..10), Ok((vec![3, 7], 10)));
        assert_eq!(read(&[3], 13, 0..10), Ok((vec![3], 10)));
    }

    #[test]
    fn a_log_that_stops_short_is_an_outage_rather_than_a_short_result() {
        let error = read(&[0, 1], 2, 0..5).unwrap_err();
        assert!(error.retryable && error.fact.contains("partition 0, at offset 2"), "{error}");
    }
}
