//! Metadata through librdkafka, and records wherever `direct` cannot fetch them. It joins no group.

mod admin;
mod callbacks;
mod client;
mod config;
mod cuts;
mod extras;
mod ffi;
mod health;
pub(crate) mod producer;
mod reader;
mod sized;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread::Thread;
use std::time::{Duration, Instant};

use admin::{Attempt, Described, OffsetQuery, Setback};
use client::Client;
use kafka_import_base::{Error, Result, lock};
use rdkafka::types::RDKafkaRespErr as Code;

use super::{ByTopic, Demand, EpochPosition, Offsets, OpenReader, PartitionLog, Source, TopicLog, direct};
use crate::settings::{BrokerSettings, FetchClient};

/// Where a login takes less, those that turn out not to be needed would cost more than they save.
const FAR: Duration = Duration::from_millis(200);

pub(super) struct Librdkafka {
    settings: BrokerSettings,
    admin: Mutex<Client>,
    direct: Arc<direct::Brokers>,
}

impl Librdkafka {
    pub(super) fn connect(settings: &BrokerSettings) -> Result<Self> {
        if let Some(login) = &settings.security.login {
            login.prepare(settings.stall_timeout)?;
        }
        let admin = Client::new(&config::for_metadata(settings), settings)?;
        let started = Instant::now();
        admin.await_brokers(settings)?;
        let (is_far, brokers) = (started.elapsed() > FAR, admin.health().advertised());
        let direct = Arc::new(direct::Brokers::new(settings));
        let source = Self { settings: settings.clone(), admin: Mutex::new(admin), direct };
        // librdkafka now logs in again, at the advertised addresses. The fetches need not wait as long once more.
        if is_far && source.asks_itself() {
            source.direct.connect_ahead(&brokers);
        }
        Ok(source)
    }

    fn asks_itself(&self) -> bool {
        self.settings.fetch_client != FetchClient::Librdkafka && direct::applies(&self.settings)
    }

    /// Repeats `attempt` through elections and restarts, until the stall limit. There is at least one topic.
    fn patiently<T>(&self, topics: &[String], attempt: impl Fn(&Client, Instant) -> Attempt<T>) -> Result<T> {
        /// A topic made a moment ago may not have reached every broker.
        const NEW_TOPIC_GRACE: Duration = Duration::from_millis(500);
        const PAUSE: Duration = Duration::from_millis(100);
        let admin = lock(&self.admin);
        admin.health().start_afresh();
        let started = Instant::now();
        let deadline = started + self.settings.stall_timeout;
        loop {
            let setback = match attempt(&admin, deadline) {
                Ok(answer) => return Ok(answer),
                Err(setback) => setback,
            };
            let out_of_time = Instant::now() + PAUSE >= deadline;
            admin.health().check()?;
            let blamed = |topic: Option<String>| topic.unwrap_or_else(|| topics[0].clone());
            match setback {
                Setback::NoSuchTopic(topic) if out_of_time || started.elapsed() > NEW_TOPIC_GRACE => {
                    return Err(no_such_topic(&topic, &admin.topic_names(deadline).unwrap_or_default()));
                }
                Setback::Failed(Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, topic) => {
                    return Err(not_allowed(&blamed(topic)));
                }
                Setback::Failed(code, topic) if out_of_time => {
                    let others = if topic.is_none() && topics.len() > 1 { " and the others" } else { "" };
                    let (topic, limit) = (blamed(topic), self.settings.stall_timeout.as_millis());
                    return Err(Error::outage(format!(
                        "the brokers did not describe topic \"{topic}\"{others} within {limit} ms"
                    ))
                    .detail(admin.trouble().unwrap_or_else(|| ffi::describe(code)))
                    .hint("Check that every broker is up, at the address it advertises."));
                }
                _ => std::thread::sleep(PAUSE),
            }
        }
    }

    fn try_to_describe(&self, admin: &Client, topics: &[String], deadline: Instant) -> Attempt<ByTopic<TopicLog>> {
        if admin.health().creates_topics.load(Ordering::Relaxed) {
            let existing = admin.topic_names(deadline)?;
            if let Some(missing) = topics.iter().find(|topic| !existing.contains(topic)) {
                return Err(Setback::NoSuchTopic(missing.clone()));
            }
        }
        let (described, mut partitions) = (admin.describe_topics(topics, deadline)?, Vec::new());
        for (topic, Described { leaders, .. }) in &described {
            partitions.extend(leaders.keys().map(|partition| (topic.as_str(), *partition)));
            self.direct.set_leaders(topic, leaders.iter().filter_map(|(at, leader)| Some((*at, leader.clone()?))));
        }
        let queries = [OffsetQuery::Earliest, OffsetQuery::StableEnd, OffsetQuery::HighWatermark];
        let (listed, cluster_id) = (admin.list_offsets(&partitions, &queries, deadline)?, admin.cluster_id());
        let log = |(topic, Described { id, leaders }): (String, Described)| {
            let partitions = leaders.keys().map(|partition| {
                let [earliest, stable, high] = [0, 1, 2].map(|query| &listed[query][&topic][partition]);
                // The log moves between the answers, but none of the three ever falls behind the one before.
                let stable_end = stable.offset.max(earliest.offset);
                let (high_watermark, leader_epoch) = (high.offset.max(stable_end), stable.leader_epoch);
                PartitionLog {
                    partition: *partition,
                    earliest: earliest.offset,
                    stable_end,
                    high_watermark,
                    leader_epoch,
                }
            });
            let partitions = partitions.collect();
            (topic.clone(), TopicLog { name: topic, cluster_id: cluster_id.clone(), topic_id: id, partitions })
        };
        Ok(described.into_iter().map(log).collect())
    }
}

impl Source for Librdkafka {
    fn brokers(&self) -> Vec<(i32, super::probe::Address)> {
        lock(&self.admin).health().advertised()
    }

    fn topic_names(&self) -> Result<Vec<String>> {
        let admin = lock(&self.admin);
        let mut names = admin.topic_names(Instant::now() + self.settings.stall_timeout).map_err(|code| {
            Error::outage("the brokers did not list their topics")
                .detail(admin.trouble().unwrap_or_else(|| ffi::describe(code)))
        })?;
        names.sort();
        Ok(names)
    }

    fn describe_all(&self, topics: &[String]) -> Result<Vec<TopicLog>> {
        if topics.is_empty() {
            return Ok(Vec::new());
        }
        let distinct = Vec::from_iter(BTreeSet::from_iter(topics).into_iter().cloned());
        let logs = self.patiently(topics, |admin, deadline| self.try_to_describe(admin, &distinct, deadline))?;
        Ok(topics.iter().map(|topic| logs[topic].clone()).collect())
    }

    fn offsets_at(&self, topics: &[TopicLog], millis: i64) -> Result<ByTopic<Offsets>> {
        let partitions =
            topics.iter().flat_map(|topic| topic.partitions.iter().map(|log| (&*topic.name, log.partition)));
        let (names, partitions) =
            (Vec::from_iter(topics.iter().map(|topic| topic.name.clone())), Vec::from_iter(partitions));
        // Negative times have meanings of their own.
        let query = [OffsetQuery::At(millis.max(0))];
        let found = match partitions.is_empty() {
            true => Vec::new(),
            false => self.patiently(&names, |admin, deadline| admin.list_offsets(&partitions, &query, deadline))?,
        };
        let offsets = |topic: &TopicLog| {
            let offset = |log: &PartitionLog| match found[0][&topic.name][&log.partition].offset {
                ..0 => log.stable_end,
                offset => offset.clamp(log.earliest, log.stable_end),
            };
            topic.partitions.iter().map(|log| (log.partition, offset(log))).collect()
        };
        Ok(topics.iter().map(|topic| (topic.name.clone(), offsets(topic))).collect())
    }

    fn topic_settings(&self, topics: &[String]) -> Result<ByTopic<BTreeMap<String, String>>> {
        if topics.is_empty() {
            return Ok(ByTopic::new());
        }
        self.patiently(topics, |admin, deadline| match admin.topic_settings(topics, deadline) {
            Err(Setback::Failed(Code::RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE, _)) => Ok(ByTopic::new()),
            other => other,
        })
    }

    fn commit_offsets(&self, group: &str, offsets: &ByTopic<Offsets>) -> Result<()> {
        let refused =
            |why: &str| Err(Error::new(format!("the broker will not set the offsets of group \"{group}\"")).hint(why));
        if offsets.values().all(Offsets::is_empty) {
            return Ok(());
        }
        let topics = Vec::from_iter(offsets.keys().cloned());
        self.patiently(&topics, |admin, deadline| match admin.commit_offsets(group, offsets, deadline) {
            Err(Setback::Failed(Code::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED, _)) => {
                Ok(refused("That needs the Read right on the group."))
            }
            Err(Setback::Failed(Code::RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID, _)) => {
                Ok(refused("It has active consumers. Give the import a GROUP_ID of its own."))
            }
            other => other.map(Ok),
        })?
    }

    fn create_topic(&self, topic: &str, settings: &[(&str, &str)]) -> Result<()> {
        let refused = |code| {
            Error::new(format!("the broker will not create topic \"{topic}\""))
                .detail(ffi::describe(code))
                .hint("That needs the Create right on it. Or create it yourself, with one partition.")
        };
        let create = |admin: &Client, deadline| {
            let replicas = admin.health().advertised().len().clamp(1, 3) as i32;
            match admin.create_topic(topic, replicas, settings, deadline)? {
                Code::RD_KAFKA_RESP_ERR_NO_ERROR | Code::RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS => Ok(Ok(())),
                code @ (Code::RD_KAFKA_RESP_ERR_NOT_CONTROLLER
                | Code::RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT
                | Code::RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR) => Err(code.into()),
                code => Ok(Err(refused(code))),
            }
        };
        let topics = [topic.to_owned()];
        self.patiently(&topics, create)??;
        // It may take longer to reach every broker than a mistyped name is given.
        self.patiently(&topics, |admin, deadline| match self.try_to_describe(admin, &topics, deadline) {
            Err(Setback::NoSuchTopic(_)) => Err(Code::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART.into()),
            described => described.map(drop),
        })
    }

    fn has_topic(&self, topic: &str) -> Result<bool> {
        let topics = [topic.to_owned()];
        self.patiently(&topics, |admin, deadline| match self.try_to_describe(admin, &topics, deadline) {
            Err(Setback::NoSuchTopic(_)) => Ok(false),
            described => described.map(|_| true),
        })
    }

    fn find_cuts(&self, positions: &ByTopic<Vec<EpochPosition>>) -> Result<ByTopic<Offsets>> {
        if positions.values().all(Vec::is_empty) {
            return Ok(ByTopic::new());
        }
        let own = self.asks_itself().then(|| direct::find_cuts(&self.direct, positions).ok()).flatten();
        own.map_or_else(|| cuts::find(&self.settings, positions), Ok)
    }

    fn watch(&self, partitions: &direct::Places, waiter: Thread) -> Option<direct::Watch> {
        self.asks_itself().then(|| direct::Watch::start(&self.direct, partitions, waiter).ok()).flatten()
    }

    fn readers(&self, demand: Demand) -> Result<OpenReader> {
        let (settings, memory) = (self.settings.clone(), demand.memory_each());
        direct::readers(
            &self.direct,
            demand,
            Arc::new(move || Ok(Box::new(sized::SizedReader::new(&settings, memory)?))),
        )
    }
}

fn no_such_topic(topic: &str, names: &[String]) -> Error {
    let hint = match kafka_import_base::nearest(
        topic,
        names.iter().map(String::as_str).filter(|name| !name.starts_with("__")),
    ) {
        Some(nearest) => format!("Check TOPIC_NAME; its letter case matters. The nearest topic is \"{nearest}\"."),
        None => "Check TOPIC_NAME and BOOTSTRAP_SERVERS.".to_owned(),
    };
    Error::new(format!("topic \"{topic}\" does not exist")).hint(hint)
}

fn not_allowed(topic: &str) -> Error {
    Error::new(format!("the broker denies access to topic \"{topic}\""))
        .hint("An import needs the Describe and Read rights on its topic, and an export Write.")
}
