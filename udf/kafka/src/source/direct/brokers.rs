//! What all direct readers of a cluster share: its leaders, idle connections, and how much one fetch should ask for.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_import_base::{Cancel, Error, Result, lock};

use super::connection::Connection;
use super::login::log_in;
use crate::settings::BrokerSettings;
use crate::source::probe::Address;
use crate::source::wire::{Api, Input, Output, check};

/// Well within the time after which brokers and load balancers close a silent connection.
const KEPT_FOR: Duration = Duration::from_secs(30);

pub(crate) struct Brokers {
    pub(super) settings: BrokerSettings,
    /// By topic and partition, as of the last time that the topic was described.
    leaders: Mutex<HashMap<String, HashMap<i32, Address>>>,
    /// With since when.
    idle: Mutex<Vec<(Connection, Instant)>>,
    /// What the last scan found the link to take.
    pub(super) fetch_bytes: AtomicUsize,
    /// How soon a wait notices that it has been cancelled.
    moment: Duration,
}

/// One request, whose answer starts with the time for which the broker then ignores the connection.
pub(super) struct Question<'a> {
    pub api: Api,
    pub body: &'a Output,
    /// How long the broker may stay silent.
    pub patience: Duration,
    /// How much longer it has been asked to wait.
    pub wait: Duration,
    pub cancel: &'a Cancel,
}

pub(super) struct Answer {
    pub throttle: Duration,
    /// What follows the throttle time.
    pub body: Bytes,
    /// Not counting the time to connect.
    pub took: Duration,
}

impl Brokers {
    pub(crate) fn new(settings: &BrokerSettings) -> Self {
        let (leaders, idle, fetch_bytes) = Default::default();
        Self { settings: settings.clone(), leaders, idle, fetch_bytes, moment: Duration::from_millis(100) }
    }

    /// With connections of their own, whose threads seldom wake.
    pub(super) fn for_long_waits(&self) -> Self {
        Self { moment: Duration::from_secs(5), ..Self::new(&self.settings) }
    }

    pub(crate) fn set_leaders(&self, topic: &str, leaders: impl Iterator<Item = (i32, Address)>) {
        lock(&self.leaders).entry(topic.to_owned()).or_default().extend(leaders);
    }

    pub(super) fn leader(&self, topic: &str, partition: i32) -> Result<Address> {
        let leader = lock(&self.leaders).get(topic).and_then(|leaders| leaders.get(&partition).cloned());
        leader.ok_or_else(|| Error::outage("it has no leader"))
    }

    /// Logs in to some brokers in the background. A failure shows when a fetch needs that broker.
    pub(crate) fn connect_ahead(self: &Arc<Self>, brokers: &[(i32, Address)]) {
        const MOST: usize = 8;
        const FOR_EACH: usize = 4;
        for (_, broker) in brokers.iter().cycle().take(MOST.min(FOR_EACH * brokers.len())) {
            let (this, broker) = (self.clone(), broker.clone());
            let _ = std::thread::Builder::new().name("kafka-connect".into()).spawn(move || {
                let connection = this.connect(&broker, super::patience(&this.settings));
                lock(&this.idle).extend(connection.map(|connection| (connection, Instant::now())));
            });
        }
    }

    pub(super) fn ask(&self, broker: &Address, question: &Question) -> Result<Answer> {
        if let Some(kept) = self.take_idle(broker) {
            let started = Instant::now();
            match self.ask_on(kept, question) {
                // The other side may have closed it meanwhile.
                Err(_) if started.elapsed() < question.patience && question.cancel.check().is_ok() => {}
                answer => return answer,
            }
        }
        self.ask_on(self.connect(broker, question.patience)?, question)
    }

    fn take_idle(&self, broker: &Address) -> Option<Connection> {
        let (mut idle, now) = (lock(&self.idle), Instant::now());
        idle.retain(|(kept, since)| now < *since + KEPT_FOR && kept.renew_at.is_none_or(|at| now < at));
        let place = idle.iter().rposition(|(kept, _)| kept.address == *broker)?;
        Some(idle.remove(place).0)
    }

    fn ask_on(&self, mut connection: Connection, question: &Question) -> Result<Answer> {
        let Question { api: (key, version), body, patience, wait, cancel } = *question;
        if !connection.versions.iter().any(|(offered, versions)| *offered == key && versions.contains(&version)) {
            let error = Error::new(format!("{} does not offer version {version} of request {key}", connection.address));
            lock(&self.idle).push((connection, Instant::now()));
            return Err(error);
        }
        let started = Instant::now();
        connection.send(question.api, body, patience, wait)?;
        let answer = loop {
            match connection.receive()? {
                Some(answer) => break answer,
                None => cancel.check()?,
            }
        };
        let throttle = Duration::from_millis(Input(&answer).i32()?.max(0) as u64);
        connection.ignored_until = Instant::now() + throttle;
        lock(&self.idle).push((connection, Instant::now()));
        Ok(Answer { throttle, body: answer.slice(4..), took: started.elapsed() })
    }

    fn connect(&self, broker: &Address, patience: Duration) -> Result<Connection> {
        const API_VERSIONS: Api = (18, 0);
        let mut connection = Connection::open(broker, &self.settings, patience, self.moment)?;
        let answer = connection.ask(API_VERSIONS, &Output::default())?;
        let mut input = Input(&answer);
        check(input.i16()?)?;
        connection.versions = input.list(|input| Ok((input.i16()?, input.i16()?..=input.i16()?)))?;
        if let Some(login) = &self.settings.security.login {
            log_in(&mut connection, login)?;
        }
        Ok(connection)
    }
}
