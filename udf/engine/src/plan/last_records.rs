//! Finds the last records of a partition by reading it: markers and compaction leave holes in the offsets.

use std::collections::VecDeque;
use std::ops::Range;

use kafka_import_base::{Cancel, Error, Record, Result};
use kafka_import_kafka::{Next, OffsetRange, RangeReader, Source};

use crate::settings::Settings;
use crate::tail::{Digest, TAIL_RECORDS, Tail};

/// The last offsets of `within`, up to so many.
pub(super) fn last_offsets(within: &OffsetRange, most: u64) -> OffsetRange {
    let Range { start, end } = within.offsets;
    OffsetRange { offsets: end.saturating_sub_unsigned(most).max(start)..end, ..within.clone() }
}

/// The last records of each log, from its earliest offset to some end. It ends early at any trouble.
///
/// A tail is `None` if there were records, and all have expired.
pub(crate) fn tails_of(
    source: &dyn Source,
    settings: &Settings,
    logs: &[OffsetRange],
) -> impl Iterator<Item = Option<Tail>> {
    /// Enough where every other offset is a transaction's marker.
    const LIKELY_OFFSETS: u64 = 4 * TAIL_RECORDS as u64;
    let likely: Vec<_> = logs.iter().map(|log| last_offsets(log, LIKELY_OFFSETS)).collect();
    let mut reader = (!logs.is_empty())
        .then(|| RangeReader::alone(source, likely.clone(), settings.broker.stall_timeout).ok())
        .flatten();
    logs.iter().zip(likely).map_while(move |(log, likely)| tail_of(reader.as_mut()?, log, likely.offsets).ok())
}

fn tail_of(reader: &mut RangeReader, log: &OffsetRange, likely: Range<i64>) -> Result<Option<Tail>> {
    let OffsetRange { topic, partition, offsets } = log;
    let read = |reader: &mut RangeReader, start| {
        let mut tail = Tail::default();
        let push = |record: &Record| tail.push(Digest::of(record));
        each_record(reader, topic, *partition, start..offsets.end, &Cancel::default(), push).map(|()| tail)
    };
    let mut tail = read(reader, likely.start)?;
    if !tail.is_whole() && likely.start > offsets.start {
        let start = start_of(reader, topic, *partition, offsets.clone(), TAIL_RECORDS as u64)?;
        tail = read(reader, start)?;
    }
    Ok(Some(tail).filter(|tail| !tail.is_empty() || offsets.start == 0))
}

pub(super) fn each_record(
    reader: &mut RangeReader,
    topic: &str,
    partition: i32,
    offsets: Range<i64>,
    cancel: &Cancel,
    mut take: impl FnMut(&Record),
) -> Result<()> {
    reader.open(topic, partition, offsets)?;
    loop {
        cancel.check()?;
        match reader.advance()? {
            Next::Record(record) => take(&record),
            Next::Waiting => {}
            Next::End => return Ok(()),
            Next::Gone => {
                return Err(Error::outage(format!(
                    "topic \"{topic}\", partition {partition} changed while its last records were looked for"
                )));
            }
        }
    }
}

/// The offset from which `within` holds `wanted` records, or its start if it has fewer.
pub(super) fn start_of(
    reader: &mut RangeReader,
    topic: &str,
    partition: i32,
    within: Range<i64>,
    wanted: u64,
) -> Result<i64> {
    let (mut missing, mut end) = (wanted, within.end);
    let mut width = i64::try_from(wanted).unwrap_or(i64::MAX);
    while missing > 0 && end > within.start && missing < (end - within.start) as u64 {
        let start = end.saturating_sub(width).max(within.start);
        let newest = newest_runs(reader, topic, partition, start..end, missing)?;
        missing -= newest.iter().map(|run| (run.end - run.start) as u64).sum::<u64>();
        end = if missing == 0 { newest[0].start } else { start };
        width = width.saturating_mul(2);
    }
    Ok(if missing == 0 { end } else { within.start })
}

/// The offsets of the last `most` records, as unbroken runs.
fn newest_runs(
    reader: &mut RangeReader,
    topic: &str,
    partition: i32,
    offsets: Range<i64>,
    most: u64,
) -> Result<VecDeque<Range<i64>>> {
    let (mut runs, mut count) = (VecDeque::<Range<i64>>::new(), 0);
    each_record(reader, topic, partition, offsets, &Cancel::default(), |record| {
        match runs.back_mut() {
            Some(run) if run.end == record.offset => run.end += 1,
            _ => runs.push_back(record.offset..record.offset + 1),
        }
        count += 1;
        if count > most {
            runs[0].start += 1;
            if runs[0].is_empty() {
                runs.pop_front();
            }
        }
    })?;
    Ok(runs)
}
