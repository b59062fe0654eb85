//! Asks leaders where an epoch ended. librdkafka does that only as part of a seek, and answers only in words.

use std::collections::BTreeMap;
use std::time::Instant;

use kafka_import_base::{Error, Result};
use rdkafka::bindings as rd;
use rdkafka::types::RDKafkaRespErr as Code;

use super::client::Client;
use super::config;
use super::ffi::{self, Owned, PartitionList};
use super::reader::Fetch;
use crate::settings::BrokerSettings;
use crate::source::{EpochPosition, Offsets};

pub(super) fn find(settings: &BrokerSettings, topic: &str, positions: &[EpochPosition]) -> Result<Offsets> {
    /// Each partition being checked fetches a batch that nobody reads.
    const AT_ONCE: usize = 32;
    let mut cuts = Offsets::new();
    if !positions.is_empty() {
        let client =
            Client::new(&config::for_reading(&BrokerSettings { max_fetch_bytes: 1, ..settings.clone() }, 0), settings)?;
        for positions in positions.chunks(AT_ONCE) {
            check(&client, topic, positions, Instant::now() + settings.stall_timeout, &mut cuts)?;
        }
    }
    Ok(cuts)
}

fn check(
    client: &Client,
    topic: &str,
    positions: &[EpochPosition],
    deadline: Instant,
    cuts: &mut Offsets,
) -> Result<()> {
    let unanswered = |why: Option<String>| Error {
        detail: why,
        ..Error::outage(format!("the brokers did not confirm the stored position in topic \"{topic}\""))
    };
    let mut messages = Vec::new();
    // A seek is validated only once the leader is known, which the first answer from the log's end shows.
    let mut fetch =
        Fetch::start(client, topic, positions.iter().map(|at| (at.partition, rd::RD_KAFKA_OFFSET_END.into())))?;
    let mut first_answers = |fetch: &mut Fetch| {
        let mut answers = BTreeMap::new();
        while answers.len() < positions.len() {
            if Instant::now() >= deadline {
                return Err(unanswered(client.trouble()));
            }
            client.health().check()?;
            fetch.receive(&mut messages);
            for message in messages.drain(..) {
                let fields = message.fields();
                answers.entry(fields.partition).or_insert_with(|| (fields.err, message.error_text()));
            }
        }
        Ok(answers)
    };
    if first_answers(&mut fetch)?.values().any(|(code, _)| *code == Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
    {
        return Err(super::not_allowed(topic));
    }
    let list =
        PartitionList::new(&fetch.name, positions.iter().map(|at| (at.partition, at.offset, Some(at.leader_epoch))));
    // SAFETY: a live client and list; an error is ours to free.
    let error = unsafe {
        Owned::new(
            rd::rd_kafka_seek_partitions(client.get(), list.get(), ffi::millis_until(deadline)),
            rd::rd_kafka_error_destroy,
        )
    };
    let refused = list.entries().iter().find(|entry| entry.err != Code::RD_KAFKA_RESP_ERR_NO_ERROR);
    if error.is_some() || refused.is_some() {
        return Err(unanswered(refused.map(|entry| ffi::describe(entry.err))));
    }
    for (partition, (code, text)) in first_answers(&mut fetch)? {
        match (code, end_of_epoch(&text)) {
            (Code::RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET, Some(end)) => drop(cuts.insert(partition, end.max(0))),
            // Merely out of range, which the caller can see for itself.
            (Code::RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET, None) => {}
            (Code::RD_KAFKA_RESP_ERR_NO_ERROR | Code::RD_KAFKA_RESP_ERR__PARTITION_EOF, _) => {}
            _ => return Err(unanswered(Some(text))),
        }
    }
    Ok(())
}

fn end_of_epoch(error: &str) -> Option<i64> {
    error.split_once("broker end offset is ")?.1.split(' ').next()?.parse().ok()
}
