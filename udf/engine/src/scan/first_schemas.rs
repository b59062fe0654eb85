//! Fetches the first schema of many topics at once. A scan would ask for one after another, as it came to them.

use std::collections::BTreeMap;

use kafka_import_base::Result;
use kafka_import_codec::{Payload, SchemaId, Side, subject, unframe};
use kafka_import_kafka::Next;

use super::{Job, Records};
use crate::settings::Settings;

/// For those `sides` whose schemas are in the registry that `settings` name.
pub fn fetch_first_schemas(all: &[&Records], settings: &Settings, sides: &[Side]) -> Result<()> {
    let firsts: Vec<_> = all.iter().map(|records| first_jobs(records)).collect();
    let is_worthwhile = !sides.is_empty() && firsts.iter().map(Vec::len).sum::<usize>() > 1;
    let Some(registry) =
        settings.clients.registry(&settings.properties, settings.broker.stall_timeout)?.filter(|_| is_worthwhile)
    else {
        return Ok(());
    };
    let mut wanted = Vec::new();
    for (records, jobs) in all.iter().zip(firsts) {
        add_schemas(records, &jobs, sides, &mut wanted)?;
    }
    registry.fetch_ahead(&wanted)
}

/// One for each topic that has records.
fn first_jobs(records: &Records) -> Vec<&Job> {
    let jobs = records.jobs.iter().rev().filter(|job| job.width() > 0);
    BTreeMap::from_iter(jobs.map(|job| (&job.id.topic, job))).into_values().collect()
}

fn add_schemas(records: &Records, jobs: &[&Job], sides: &[Side], wanted: &mut Vec<(SchemaId, String)>) -> Result<()> {
    let mut reader = records.input.reader(jobs.iter().map(|job| job.first(1)).collect())?;
    for Job { id, offsets } in jobs {
        reader.open(id, offsets.clone())?;
        loop {
            let record = match reader.advance()? {
                Next::Record(record) if !records.rejects.skips(id, record.offset) => record,
                Next::Waiting => continue,
                Next::Record(_) | Next::End | Next::Gone => break,
            };
            wanted.extend(sides.iter().filter_map(|&side| {
                let bytes = if side == Side::Key { record.key } else { record.value }?;
                let framed = unframe(Payload { side, topic: &id.topic, bytes, headers: record.headers }).ok()?;
                Some((framed.id, subject(&id.topic, side)))
            }));
            break;
        }
    }
    Ok(())
}
