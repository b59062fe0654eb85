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
use crate::source::{ByTopic, EpochPosition, Offsets};

type Position<'a> = (&'a str, EpochPosition);

pub(super) fn find(settings: &BrokerSettings, positions: &ByTopic<Vec<EpochPosition>>) -> Result<ByTopic<Offsets>> {
    /// Each partition being checked fetches a batch that nobody reads.
    const AT_ONCE: usize = 32;
    let config = config::for_reading(&BrokerSettings { max_fetch_bytes: 1, ..settings.clone() }, 0);
    let (client, mut cuts) = (Client::new(&config, settings)?, ByTopic::new());
    let positions = positions.iter().flat_map(|(topic, positions)| positions.iter().map(|at| (topic.as_str(), *at)));
    for positions in positions.collect::<Vec<_>>().chunks(AT_ONCE) {
        check(&client, positions, Instant::now() + settings.stall_timeout, &mut cuts)?;
    }
    Ok(cuts)
}

fn unanswered(topic: &str, why: Option<String>) -> Error {
    Error {
        detail: why,
        ..Error::outage(format!("the brokers did not confirm the stored position in topic \"{topic}\""))
    }
}

fn check(client: &Client, positions: &[Position], deadline: Instant, cuts: &mut ByTopic<Offsets>) -> Result<()> {
    // A seek is validated only once the leader is known, which the first answer from the log's end shows.
    let start = |own: &[Position]| {
        let ends = own.iter().map(|(_, at)| (at.partition, rd::RD_KAFKA_OFFSET_END.into()));
        Ok((Fetch::start(client, own[0].0, ends)?, own.len()))
    };
    let mut fetches = positions.chunk_by(|one, next| one.0 == next.0).map(start).collect::<Result<Vec<_>>>()?;
    for (fetch, count) in &mut fetches {
        let answers = first_answers(client, fetch, *count, deadline)?;
        if answers.values().any(|(code, _)| *code == Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
            return Err(super::not_allowed(&fetch.name));
        }
    }
    let list = PartitionList::new(
        positions.iter().map(|(topic, at)| (*topic, at.partition, at.offset, Some(at.leader_epoch))),
    );
    // SAFETY: a live client and list; an error is ours to free.
    let error = unsafe {
        Owned::new(
            rd::rd_kafka_seek_partitions(client.get(), list.get(), ffi::millis_until(deadline)),
            rd::rd_kafka_error_destroy,
        )
    };
    let refused = list.entries().iter().position(|entry| entry.err != Code::RD_KAFKA_RESP_ERR_NO_ERROR);
    if error.is_some() || refused.is_some() {
        let why = refused.map(|place| ffi::describe(list.entries()[place].err));
        return Err(unanswered(positions[refused.unwrap_or(0)].0, why));
    }
    for (fetch, count) in &mut fetches {
        for (partition, (code, text)) in first_answers(client, fetch, *count, deadline)? {
            match (code, end_of_epoch(&text)) {
                (Code::RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET, Some(end)) => {
                    cuts.entry(fetch.name.clone()).or_default().insert(partition, end.max(0));
                }
                // Merely out of range, which the caller can see for itself.
                (Code::RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET, None) => {}
                (Code::RD_KAFKA_RESP_ERR_NO_ERROR | Code::RD_KAFKA_RESP_ERR__PARTITION_EOF, _) => {}
                _ => return Err(unanswered(&fetch.name, Some(text))),
            }
        }
    }
    Ok(())
}

/// The code and the text of the next message from each of the fetch's `count` partitions.
fn first_answers(
    client: &Client,
    fetch: &mut Fetch,
    count: usize,
    deadline: Instant,
) -> Result<BTreeMap<i32, (Code, String)>> {
    let (mut answers, mut messages) = (BTreeMap::new(), Vec::new());
    while answers.len() < count {
        if Instant::now() >= deadline {
            return Err(unanswered(&fetch.name, client.trouble()));
        }
        client.health().check()?;
        fetch.receive(&mut messages);
        for message in messages.drain(..) {
            let fields = message.fields();
            answers.entry(fields.partition).or_insert_with(|| (fields.err, message.error_text()));
        }
    }
    Ok(answers)
}

fn end_of_epoch(error: &str) -> Option<i64> {
    error.split_once("broker end offset is ")?.1.split(' ').next()?.parse().ok()
}
