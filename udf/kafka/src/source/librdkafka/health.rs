//! Why a client is getting no answer. librdkafka retries everything and names few causes, so while it waits, the
//! addresses it cannot reach are probed in the background.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use kafka_import_base::{Error, Result, lock};
use rdkafka::types::RDKafkaRespErr;

use crate::settings::BrokerSettings;
use crate::source::probe::{self, Address};

/// A healthy connection is up by then, and is never probed.
const FIRST_PROBE_AFTER: Duration = Duration::from_millis(200);
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Health {
    pub settings: BrokerSettings,
    /// Before Kafka 0.11, a broker cannot be told not to create a topic that it is asked about.
    pub creates_topics: AtomicBool,
    /// For a producer: why a record was refused, and the number of its row.
    pub undelivered: OnceLock<(RDKafkaRespErr, u64)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    brokers: BTreeMap<i32, Broker>,
    /// The last connection failure, as librdkafka words it.
    failure: Option<String>,
    login_failure: Option<Error>,
    wait: Option<Wait>,
}

struct Broker {
    address: Address,
    /// The client has tried to connect, and has not got through yet.
    is_wanted: bool,
}

struct Wait {
    since: Instant,
    next_probe: Instant,
    finding: Option<Error>,
}

impl Health {
    pub(super) fn new(settings: &BrokerSettings) -> Self {
        let (creates_topics, undelivered, state) = Default::default();
        Self { settings: settings.clone(), creates_topics, undelivered, state }
    }

    pub(super) fn note_state(&self, id: i32, address: Address, name: &str) {
        // Bootstrap addresses have no id.
        if id < 0 {
            return;
        }
        let mut state = lock(&self.state);
        let is_wanted = match name {
            "UP" => {
                state.login_failure = None;
                false
            }
            // With every broker down, the client starts from the bootstrap addresses and learns of them anew.
            "INIT" => state.brokers.get(&id).is_some_and(|known| known.is_wanted),
            _ => true,
        };
        state.brokers.insert(id, Broker { address, is_wanted });
    }

    pub(super) fn note_failure(&self, line: String) {
        if let Some(error) = self.login_refusal(&line) {
            self.note_login_failure(error);
        }
        lock(&self.state).failure = Some(line);
    }

    pub(super) fn note_login_failure(&self, error: Error) {
        lock(&self.state).login_failure = Some(error);
    }

    fn login_refusal(&self, line: &str) -> Option<Error> {
        const REFUSALS: [&str; 3] = [
            "SASL authentication error: ",
            "SASL authentication failure: ",
            "Failed to initialize SASL authentication: ",
        ];
        const OUTAGES: [&str; 4] = ["Local: ", "Disconnected", "Cannot contact any KDC", "no token"];
        let login = self.settings.security.login.as_ref()?;
        let (start, why) = REFUSALS.iter().find_map(|refusal| line.split_once(refusal))?;
        let why = why.rsplit_once(" (after ").map_or(why, |(why, _)| why);
        let address = start.split_once("://").and_then(|(_, rest)| rest.split('/').next()).unwrap_or("a broker");
        let error = Error::new(format!("the {} login at {address} was refused", login.mechanism()));
        (!OUTAGES.iter().any(|outage| why.contains(outage))).then(|| error.detail(why).hint(login.hint()))
    }

    pub(super) fn advertised(&self) -> Vec<(i32, Address)> {
        lock(&self.state).brokers.iter().map(|(id, broker)| (*id, broker.address.clone())).collect()
    }

    /// Ends a wait: what was found out about it says nothing about the next.
    pub(super) fn start_afresh(&self) {
        lock(&self.state).wait = None;
    }

    /// To be called again and again while waiting. Fails once it is known that waiting will not help.
    pub(super) fn check(self: &Arc<Self>) -> Result<()> {
        let now = Instant::now();
        let mut state = lock(&self.state);
        let login_failure = state.login_failure.clone();
        let wait = state.wait.get_or_insert(Wait { since: now, next_probe: now + FIRST_PROBE_AFTER, finding: None });
        if now < wait.since + FIRST_PROBE_AFTER {
            return Ok(());
        }
        if let Some(refusal) = login_failure.iter().chain(&wait.finding).find(|error| !error.retryable) {
            return Err(refusal.clone());
        }
        if now >= wait.next_probe {
            wait.next_probe = now + PROBE_TIMEOUT + PROBE_INTERVAL;
            let (health, since) = (self.clone(), wait.since);
            let _ = std::thread::Builder::new().name("kafka-probe".into()).spawn(move || health.investigate(since));
        }
        Ok(())
    }

    fn investigate(&self, since: Instant) {
        let timeout = PROBE_TIMEOUT.min(self.settings.stall_timeout * 3 / 4);
        let wanted: Option<Vec<_>> = {
            let brokers = &lock(&self.state).brokers;
            let wanted = brokers.iter().filter(|(_, broker)| broker.is_wanted);
            (!brokers.is_empty()).then(|| wanted.map(|(id, broker)| (*id, broker.address.clone())).collect())
        };
        let failures = match wanted {
            Some(brokers) => {
                probe::probe_advertised(&brokers, &self.settings, timeout).into_iter().filter_map(Result::err).collect()
            }
            None => {
                let outcomes = probe::probe_bootstrap(&self.settings, timeout).into_iter().map(|report| report.failure);
                // One good address is enough to start from.
                outcomes.map(|failure| Some(failure?.1)).collect::<Option<Vec<_>>>().unwrap_or_default()
            }
        };
        if let Some(wait) = lock(&self.state).wait.as_mut().filter(|wait| wait.since == since) {
            wait.finding = failures.into_iter().min_by_key(|error: &Error| error.retryable);
            wait.next_probe = Instant::now() + PROBE_INTERVAL;
        }
    }

    fn finding(&self) -> Option<Error> {
        let state = lock(&self.state);
        state.login_failure.clone().or_else(|| state.wait.as_ref()?.finding.clone())
    }

    /// The best explanation so far, for the error that ends a wait.
    pub(super) fn trouble(&self) -> Option<String> {
        let explain =
            |error: Error| [Some(error.fact), error.detail].into_iter().flatten().collect::<Vec<_>>().join(": ");
        self.finding().map(explain).or_else(|| lock(&self.state).failure.clone())
    }

    pub(super) fn hint(&self) -> Option<String> {
        self.finding()?.hint
    }
}
