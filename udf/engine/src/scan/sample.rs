//! Reads a few records from both ends of the ranges, to learn the fields before any row is made.

use std::ops::Range;
use std::sync::Arc;

use kafka_import_base::{Error, PartitionId, Reason, Record, Result, Spool, SpoolWriter};
use kafka_import_codec::{FieldNaming, Format, Payload, Shapes, Side, Survey, Unnest};
use kafka_import_kafka::{Next, OffsetRange};

use super::{Job, Records};
use crate::settings::Settings;

const MOST_PARTITIONS: usize = 16;
/// From the start of all partitions together, and again from their ends.
const RECORDS: usize = 2048;
const BYTES: usize = 16 << 20;

/// What a few records say of their fields.
#[derive(Default)]
pub(crate) struct Sample {
    pub shapes: Shapes,
    /// Those that could be read.
    pub records: Arc<Spool>,
    /// Why the first that could not was bad.
    pub first_fault: Option<Error>,
}

impl Records {
    /// Hands sampled records to `take`, which answers whether it has seen enough for the sample to end.
    pub fn sample(&self, mut take: impl FnMut(&Job, &Record) -> Result<bool>) -> Result<()> {
        let mut jobs: Vec<&Job> = self.jobs.iter().filter(|job| job.width() > 0).collect();
        if jobs.is_empty() {
            return Ok(());
        }
        // Every topic's first partition before any topic's second.
        jobs.sort_by_key(|job| job.id.partition);
        let shares = jobs.len().min(MOST_PARTITIONS);
        let (records, bytes) = (RECORDS / shares, BYTES / shares);
        let is_surely_read = |index: usize, job: &Job| index < MOST_PARTITIONS || job.id.partition == 0;
        let ends = jobs.iter().enumerate().filter(|(index, job)| is_surely_read(*index, job)).flat_map(|(_, job)| {
            let head = job.first(records as u64);
            let tail = (job.offsets.end - records as i64).max(head.offsets.end)..job.offsets.end;
            [head.clone(), OffsetRange { offsets: tail, ..head }]
        });
        let mut reader = self.input.reader(ends.collect())?;
        let mut has_enough = false;
        for (index, job) in jobs.into_iter().enumerate() {
            if has_enough && !is_surely_read(index, job) {
                break;
            }
            let mut read = |offsets: Range<i64>| -> Result<Option<(i64, usize)>> {
                let (mut count, mut size) = (0, 0);
                reader.open(&job.id, offsets)?;
                while !has_enough || (count < records && size < bytes) {
                    match reader.advance()? {
                        Next::Record(record) => {
                            has_enough = take(job, &record)?;
                            count += 1;
                            size += record.value.map_or(0, <[u8]>::len);
                        }
                        Next::Waiting => {}
                        Next::Gone if !has_enough => {
                            let PartitionId { topic, partition, .. } = &job.id;
                            return Err(Error::outage(format!(
                                "topic \"{topic}\", partition {partition} lost records while it was sampled"
                            )));
                        }
                        // The scan itself reports what is lost.
                        Next::End | Next::Gone => return Ok(None),
                    }
                }
                Ok(reader.position().map(|position| (position, count.min(records))))
            };
            if let Some((position, count)) = read(job.offsets.clone())? {
                read((job.offsets.end - count as i64).max(position)..job.offsets.end)?;
            }
        }
        Ok(())
    }

    /// Reads on until each side has had a good record, or more than `bad_allowed` bad ones will fail the import anyway.
    pub(crate) fn survey(
        &self,
        formats: &[(Side, Arc<dyn Format>)],
        settings: &Settings,
        bad_allowed: u64,
    ) -> Result<Sample> {
        let Sample { mut shapes, records, mut first_fault } = Sample::default();
        let sides: Vec<_> = formats.iter().filter(|(_, format)| format.fields() != FieldNaming::None).collect();
        let list = if let Some(Unnest::List(path)) = &settings.unnest { Some(path) } else { None };
        let (mut bad, mut kept) = (0, None::<(PartitionId, SpoolWriter)>);
        let take = |job: &Job, record: &Record| {
            let mut is_telling = false;
            for (side, format) in sides.iter().filter(|_| !self.rejects.skips(&job.id, record.offset)) {
                let Some(bytes) = (if *side == Side::Key { record.key } else { record.value }) else { continue };
                let survey =
                    &mut Survey { conversions: &settings.conversions, history: &mut shapes.of_mut(*side).renames };
                let described = format.content(bytes).and_then(|bytes| {
                    let payload = Payload { side: *side, topic: &job.id.topic, bytes: &bytes, headers: record.headers };
                    match (side, &settings.unnest) {
                        (Side::Value, Some(Unnest::Lines)) => format.describe_lines(payload, survey),
                        _ => format.describe(payload, survey),
                    }
                });
                is_telling |= described.is_ok();
                match described.map_err(|fault| fault.under(side.name())) {
                    Ok(ty) => shapes.add(*side, Some(record.timestamp.unwrap_or(0)), ty, list),
                    Err(fault) if fault.is_bad_record() => {
                        first_fault.get_or_insert_with(|| self.rejects.error(&job.id, record.offset, &fault));
                        bad += 1;
                    }
                    Err(fault) => return Err(fault.error().clone()),
                }
            }
            if is_telling {
                kept.take_if(|(id, _)| *id != job.id).map_or(Ok(()), |(_, mut writer)| writer.flush())?;
                kept.get_or_insert_with(|| (job.id.clone(), records.writer(&job.id)))
                    .1
                    .push(record, Reason::default())?;
            }
            Ok(bad / sides.len() as u64 > bad_allowed || sides.iter().all(|(side, _)| shapes.of(*side).has_record()))
        };
        if !sides.is_empty() {
            self.sample(take)?;
        }
        kept.map_or(Ok(()), |(_, mut writer)| writer.flush())?;
        for (side, format) in formats {
            let own = shapes.of_mut(*side);
            own.sort();
            if let Some(ty) =
                self.jobs.first().and_then(|job| format.describe_latest(&job.id.topic, *side, &mut own.renames))
            {
                shapes.add(*side, None, ty, list);
            }
        }
        Ok(Sample { shapes, records, first_fault })
    }
}
