//! Reads many small passes over one cluster together, where each by itself would wait for round trips of its own.

use std::sync::Arc;

use kafka_import_base::{Cancel, Reason, Result, Spool};
use kafka_import_kafka::{Next, RangeReader};

use crate::scan::Job;
use crate::session::{HeadStart, Pass};

/// A larger pass spends more time on its records than on waiting.
const MOST_OFFSETS: u64 = 20_000;
const MOST_BYTES: usize = 64 << 20;

/// The passes that now need the brokers no more. The others come back as `None`, to be planned again in their turn.
pub fn give_head_start(mut passes: Vec<Option<Pass>>, cancel: &Cancel) -> Result<Vec<Option<Pass>>> {
    for pass in &mut passes {
        pass.take_if(|pass| pass.records().width() > MOST_OFFSETS);
    }
    let Some(session) = passes.iter().flatten().next().map(|pass| pass.session.clone()) else { return Ok(passes) };
    let (source, stall_timeout) = (session.source(), session.settings().broker.stall_timeout);
    let ranges = passes.iter().flatten().flat_map(|pass| pass.plan.jobs()).map(|job| job.first(u64::MAX)).collect();
    let mut reader = RangeReader::alone(source, ranges, stall_timeout)?;
    let (records, mut room) = (Arc::<Spool>::default(), MOST_BYTES);
    for slot in &mut passes {
        for job in slot.iter().flat_map(|pass| pass.plan.jobs()).filter(|job| job.width() > 0).collect::<Vec<_>>() {
            if room == 0 || !read(&mut reader, &job, &records, &mut room, cancel)? {
                *slot = None;
                break;
            }
        }
    }
    let mut read: Vec<_> = passes.iter_mut().flatten().filter(|pass| !pass.is_idle()).collect();
    let names = read.iter().flat_map(|pass| &pass.plan.topics).map(|topic| topic.log.name.clone());
    let mut logs = source.describe_all(&names.collect::<Vec<_>>())?.into_iter();
    for pass in &mut read {
        let logs = logs.by_ref().take(pass.plan.topics.len()).collect();
        pass.head_start = Some(HeadStart { records: records.clone(), logs });
    }
    Ok(passes)
}

/// Says whether it got to the job's end.
fn read(reader: &mut RangeReader, job: &Job, records: &Arc<Spool>, room: &mut usize, cancel: &Cancel) -> Result<bool> {
    let mut writer = records.writer(&job.id);
    reader.open(&job.id.topic, job.id.partition, job.offsets.clone())?;
    while *room > 0 {
        cancel.check()?;
        match reader.advance()? {
            Next::Record(record) => {
                *room = room.saturating_sub(
                    1 + [record.key, record.value].iter().flatten().map(|part| part.len()).sum::<usize>(),
                );
                writer.push(&record, Reason::default())?;
            }
            Next::Waiting => {}
            Next::End => return writer.flush().map(|()| true),
            Next::Gone => break,
        }
    }
    Ok(false)
}
