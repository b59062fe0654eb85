//! The compacted topic in which an export keeps its cursor.
//!
//! Each export has its own, since one that was killed in a transaction would hold up all readers of a shared one.

use std::time::{Duration, Instant};

use kafka_import_base::{Error, Result};
use kafka_import_kafka::{Next, OffsetRange, PartitionLog, RangeReader, Source};
use serde::Deserialize;

use super::cursor::{Cursor, VERSION};

/// Makes it if it is missing, and gives its name. `TOPIC_PATTERN` matches no name with two underscores in front.
pub(super) fn prepare(source: &dyn Source, export: &str) -> Result<String> {
    let topic = format!("__kafka-import-{export}");
    if !source.has_topic(&topic)? {
        source.create_topic(&topic, &[("cleanup.policy", "compact")])?;
    }
    Ok(topic)
}

/// The last that was committed. The export's transactional id must be ours by now.
pub(super) fn read(source: &dyn Source, topic: &str, stall_timeout: Duration) -> Result<Option<Cursor>> {
    let log = settled(source, topic, stall_timeout)?;
    let (mut end, mut length) = (log.stable_end, 16);
    while end > log.earliest {
        let (offsets, mut last) = ((end - length).max(log.earliest)..end, None);
        let mut reader = RangeReader::alone(source, vec![OffsetRange::new(topic, 0, offsets.clone())], stall_timeout)?;
        reader.open(topic, 0, offsets.clone())?;
        loop {
            match reader.advance()? {
                Next::Record(record) => last = Some(record.value.map(<[u8]>::to_vec)),
                Next::Waiting => {}
                Next::End => break,
                Next::Gone => return Err(Error::outage(format!("topic \"{topic}\" changed while it was read"))),
            }
        }
        if let Some(value) = last {
            return value.map(|json| parse(&json, topic)).transpose();
        }
        (end, length) = (offsets.start, length * 16);
    }
    match log.earliest {
        0 => Ok(None),
        _ => Err(Error::new(format!("topic \"{topic}\" has lost the export's cursor"))
            .hint("It must have cleanup.policy=compact. Delete it to send every row again.")),
    }
}

/// The marker of the last run's transaction may still be on its way.
fn settled(source: &dyn Source, topic: &str, stall_timeout: Duration) -> Result<PartitionLog> {
    let deadline = Instant::now() + stall_timeout;
    loop {
        match source.describe(topic)?.partitions.first() {
            Some(log) if log.stable_end == log.high_watermark => return Ok(*log),
            _ if Instant::now() > deadline => {
                return Err(Error::outage(format!("a transaction is still open in topic \"{topic}\"")));
            }
            _ => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}

fn parse(json: &[u8], topic: &str) -> Result<Cursor> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let damaged = |error: serde_json::Error| {
        Error::new(format!("the last record of topic \"{topic}\" is not a cursor")).detail(error.to_string())
    };
    match serde_json::from_slice(json).map_err(damaged)? {
        Versioned { version: ..=VERSION } => serde_json::from_slice(json).map_err(damaged),
        Versioned { version } => Err(Error::new(format!(
            "the cursor in topic \"{topic}\" has version {version}, and this release knows only {VERSION}"
        ))
        .hint("Upgrade kafka-import.")),
    }
}
