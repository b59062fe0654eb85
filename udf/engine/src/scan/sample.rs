//! Reads a few records from both ends of the ranges, to learn the fields before any row is made.

use std::ops::Range;
use std::sync::Arc;

use kafka_import_base::{Error, PartitionId, Record, Result};
use kafka_import_codec::{FieldNaming, Format, Payload, Shapes, Side};
use kafka_import_kafka::Next;

use super::{Job, Records};

const MOST_PARTITIONS: usize = 16;
/// From the start of all partitions together, and again from their ends.
const RECORDS: usize = 2048;
const BYTES: usize = 16 << 20;
const READER_MEMORY: usize = 2 << 20;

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
        let mut reader = self.input.reader(READER_MEMORY)?;
        let mut has_enough = false;
        for (index, job) in jobs.into_iter().enumerate() {
            if has_enough && index >= MOST_PARTITIONS && job.id.partition > 0 {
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
    pub(crate) fn shapes(&self, sides: &[(Side, Arc<dyn Format>)], bad_allowed: u64) -> Result<Shapes> {
        let mut shapes = Shapes::default();
        let with_fields: Vec<_> = sides.iter().filter(|(_, format)| format.fields() != FieldNaming::None).collect();
        let mut bad = 0;
        let take = |job: &Job, record: &Record| {
            for (side, format) in &with_fields {
                let Some(bytes) = (if *side == Side::Key { record.key } else { record.value }) else { continue };
                let payload = Payload { side: *side, topic: &job.id.topic, bytes, headers: record.headers };
                let shapes = shapes.of_mut(*side);
                match format.describe(payload, &mut shapes.renames) {
                    Ok(ty) => shapes.add(record.timestamp.unwrap_or(0), ty),
                    Err(fault) if fault.is_bad_record() => bad += 1,
                    Err(fault) => return Err(fault.error().clone()),
                }
            }
            Ok(bad / with_fields.len() as u64 > bad_allowed
                || with_fields.iter().all(|(side, _)| shapes.of(*side).has_record()))
        };
        if !with_fields.is_empty() {
            self.sample(take)?;
        }
        for (side, format) in sides {
            let shapes = shapes.of_mut(*side);
            shapes.sort();
            shapes.latest =
                self.jobs.first().and_then(|job| format.describe_latest(&job.id.topic, *side, &mut shapes.renames));
        }
        Ok(shapes)
    }
}
