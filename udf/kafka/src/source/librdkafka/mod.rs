//! Metadata through librdkafka, and records wherever `direct` cannot fetch them. It joins no group.

mod admin;
mod callbacks;
mod client;
mod config;
mod cuts;
mod extras;
mod ffi;
mod health;
mod reader;
mod sized;

use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use admin::{Attempt, OffsetQuery, Setback};
use client::Client;
use kafka_import_base::{Error, Result, lock};
use rdkafka::types::RDKafkaRespErr as Code;

use super::{EpochPosition, Offsets, PartitionLog, Reader, Source, TopicLog, direct};
use crate::settings::BrokerSettings;

pub(super) struct Librdkafka {
    settings: BrokerSettings,
    admin: Mutex<Client>,
    leaders: direct::Leaders,
}

impl Librdkafka {
    pub(super) fn connect(settings: &BrokerSettings) -> Result<Self> {
        if let Some(login) = &settings.security.login {
            login.prepare(settings.stall_timeout)?;
        }
        let admin = Client::new(&config::for_metadata(settings), settings)?;
        admin.await_brokers(settings)?;
        Ok(Self { settings: settings.clone(), admin: Mutex::new(admin), leaders: Default::default() })
    }

    /// Repeats `attempt` through elections and restarts, until the stall limit.
    fn patiently<T>(&self, topic: &str, attempt: impl Fn(&Client, Instant) -> Attempt<T>) -> Result<T> {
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
            match setback {
                Setback::NoSuchTopic if out_of_time || started.elapsed() > NEW_TOPIC_GRACE => {
                    return Err(no_such_topic(topic, &admin.topic_names(deadline).unwrap_or_default()));
                }
                Setback::Failed(Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) => return Err(not_allowed(topic)),
                Setback::Failed(code) if out_of_time => {
                    let limit = self.settings.stall_timeout.as_millis();
                    return Err(Error::outage(format!(
                        "the brokers did not describe topic \"{topic}\" within {limit} ms"
                    ))
                    .detail(admin.trouble().unwrap_or_else(|| ffi::describe(code)))
                    .hint("Check that every broker is up, at the address it advertises."));
                }
                _ => std::thread::sleep(PAUSE),
            }
        }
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

    fn offsets_at(&self, topic: &TopicLog, millis: i64) -> Result<Offsets> {
        let partitions: Vec<i32> = topic.partitions.iter().map(|log| log.partition).collect();
        // Negative times have meanings of their own.
        let query = OffsetQuery::At(millis.max(0));
        let found = self
            .patiently(&topic.name, |admin, deadline| admin.list_offsets(&topic.name, &partitions, query, deadline))?;
        let offset = |log: &PartitionLog| match found[&log.partition].offset {
            ..0 => log.stable_end,
            offset => offset.clamp(log.earliest, log.stable_end),
        };
        Ok(topic.partitions.iter().map(|log| (log.partition, offset(log))).collect())
    }

    fn describe(&self, topic: &str) -> Result<TopicLog> {
        self.patiently(topic, |admin, deadline| {
            if admin.health().creates_topics.load(Ordering::Relaxed)
                && !admin.topic_names(deadline).map_err(Setback::Failed)?.iter().any(|name| name == topic)
            {
                return Err(Setback::NoSuchTopic);
            }
            let (topic_id, leaders) = admin.describe_topic(topic, deadline)?;
            let partitions: Vec<i32> = leaders.keys().copied().collect();
            let leaders =
                leaders.into_iter().filter_map(|(partition, leader)| Some(((topic.to_owned(), partition), leader?)));
            lock(&self.leaders).extend(leaders);
            let list = |query| admin.list_offsets(topic, &partitions, query, deadline);
            // In this order, so that each is at least the one before even while the log moves.
            let earliest = list(OffsetQuery::Earliest)?;
            let stable = list(OffsetQuery::StableEnd)?;
            let high = list(OffsetQuery::HighWatermark)?;
            let partitions = partitions.iter().map(|partition| PartitionLog {
                partition: *partition,
                earliest: earliest[partition].offset,
                stable_end: stable[partition].offset.max(earliest[partition].offset),
                high_watermark: high[partition].offset,
                leader_epoch: stable[partition].leader_epoch,
            });
            let partitions = partitions.collect();
            Ok(TopicLog { name: topic.to_owned(), cluster_id: admin.cluster_id(), topic_id, partitions })
        })
    }

    fn topic_setting(&self, topic: &str, name: &str) -> Result<Option<String>> {
        self.patiently(topic, |admin, deadline| match admin.topic_setting(topic, name, deadline) {
            Err(Setback::Failed(
                Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED | Code::RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE,
            )) => Ok(None),
            other => other,
        })
    }

    fn commit_offsets(&self, group: &str, topic: &str, offsets: &Offsets) -> Result<()> {
        let refused =
            |why: &str| Err(Error::new(format!("the broker will not set the offsets of group \"{group}\"")).hint(why));
        self.patiently(topic, |admin, deadline| match admin.commit_offsets(group, topic, offsets, deadline) {
            Err(Setback::Failed(Code::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED)) => {
                Ok(refused("That needs the Read right on the group."))
            }
            Err(Setback::Failed(Code::RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID)) => {
                Ok(refused("It has active consumers. Give the import a GROUP_ID of its own."))
            }
            other => other.map(Ok),
        })?
    }

    fn find_cuts(&self, topic: &str, positions: &[EpochPosition]) -> Result<Offsets> {
        cuts::find(&self.settings, topic, positions)
    }

    fn reader(&self, memory: usize) -> Result<Box<dyn Reader>> {
        let settings = self.settings.clone();
        direct::reader(
            &self.settings,
            &self.leaders,
            Box::new(move || Ok(Box::new(sized::SizedReader::new(&settings, memory)?))),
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
        .hint("An import needs the Describe and Read rights on its topic.")
}
