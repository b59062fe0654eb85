//! The compacted topic in which an export keeps its cursor and its ledger.
//!
//! Each export has its own, since one that was killed in a transaction would hold up all readers of a shared one.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_import_base::{Error, Record, Result};
use kafka_import_kafka::{Next, OffsetRange, Outgoing, PartitionLog, Producer, RangeReader, Source};
use serde::{Deserialize, Serialize};

use super::CURSOR;
use super::cursor::{Cursor, VERSION};

pub(super) struct CursorTopic {
    pub name: String,
    /// The export's name, which is the key of its cursor.
    export: String,
    source: Arc<dyn Source>,
    stall_timeout: Duration,
}

/// Where the topic ended when a run began.
#[derive(Clone, Copy, Default)]
pub(super) struct LogEnd {
    pub offset: i64,
    /// Whether a run has written blocks of a ledger after the last cursor.
    pub has_leftovers: bool,
}

impl CursorTopic {
    /// Makes it if it is missing. `TOPIC_PATTERN` matches no name with two underscores in front.
    pub(super) fn prepare(source: Arc<dyn Source>, export: &str, stall_timeout: Duration) -> Result<Self> {
        let name = format!("__kafka-import-{export}");
        if !source.has_topic(&name)? {
            source.create_topic(&name, &[("cleanup.policy", "compact")])?;
        }
        Ok(Self { name, export: export.to_owned(), source, stall_timeout })
    }

    /// The last cursor that was committed. The export's transactional id must be ours by now.
    pub(super) fn read(&self) -> Result<(Option<Cursor>, LogEnd)> {
        let log = self.settled()?;
        let (mut end, mut length, mut has_leftovers) = (log.stable_end, 4, false);
        while end > log.earliest {
            let (start, mut last, mut is_followed) = ((end - length).max(log.earliest), None, false);
            self.for_each(start..end, |record| {
                is_followed = record.key != Some(self.export.as_bytes());
                if !is_followed {
                    last = Some(record.value.map(<[u8]>::to_vec));
                }
            })?;
            has_leftovers |= is_followed;
            if let Some(value) = last {
                let cursor = value.map(|json| parse(&json, &self.name)).transpose()?;
                return Ok((cursor, LogEnd { offset: log.stable_end, has_leftovers }));
            }
            (end, length) = (start, length * 16);
        }
        match log.earliest {
            0 => Ok((None, LogEnd { offset: log.stable_end, has_leftovers })),
            _ => Err(Error::new(format!("topic \"{}\" has lost the export's cursor", self.name))
                .hint("It must have cleanup.policy=compact. Delete it to send every row again.")),
        }
    }

    /// The committed records at these offsets.
    pub(super) fn for_each(&self, offsets: Range<i64>, mut take: impl FnMut(&Record)) -> Result<()> {
        let ranges = vec![OffsetRange::new(&self.name, 0, offsets.clone())];
        let mut reader = RangeReader::alone(&*self.source, ranges, self.stall_timeout)?;
        reader.open(&self.name, 0, offsets)?;
        loop {
            match reader.advance()? {
                Next::Record(record) => take(&record),
                Next::Waiting => {}
                Next::End => return Ok(()),
                Next::Gone => return Err(self.lost()),
            }
        }
    }

    pub(super) fn lost(&self) -> Error {
        Error::new(format!("topic \"{}\" has lost the list of the rows that were sent", self.name)).hint(
            "It must have cleanup.policy=compact. To take the rows up to the cursor as sent, run once with \
             RESUME_FROM = 'checkpoint'.",
        )
    }

    /// The marker of the last run's transaction may still be on its way.
    fn settled(&self) -> Result<PartitionLog> {
        let deadline = Instant::now() + self.stall_timeout;
        loop {
            match self.source.describe(&self.name)?.partitions.first() {
                Some(log) if log.stable_end == log.high_watermark => return Ok(*log),
                _ if Instant::now() > deadline => {
                    return Err(Error::outage(format!("a transaction is still open in topic \"{}\"", self.name)));
                }
                _ => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }
}

/// Adds a record of JSON to the topic.
pub(super) fn write(producer: &mut Producer, key: &str, value: &impl Serialize) -> Result<()> {
    let value = serde_json::to_vec(value).expect("it is plain data");
    let (key, value) = (Some(key.as_bytes()), Some(&*value));
    producer.send(&Outgoing { topic: CURSOR, partition: Some(0), key, value, ..Outgoing::default() })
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
