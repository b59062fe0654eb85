//! One librdkafka client: its creation, what it knows of its own trouble, and a shutdown with a deadline.

use std::ffi::{c_char, c_int};
use std::mem::ManuallyDrop;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use kafka_import_base::{Error, Result};
use rdkafka::types::RDKafkaType;
use rdkafka::{ClientConfig, bindings as rd};

use super::callbacks;
use super::ffi::{self, Owned};
use super::health::Health;
use crate::settings::BrokerSettings;

pub(super) struct Client {
    handle: ManuallyDrop<Owned<rd::rd_kafka_t>>,
    health: Arc<Health>,
}

impl Client {
    pub(super) fn new(config: &ClientConfig, settings: &BrokerSettings) -> Result<Self> {
        Self::of_kind(RDKafkaType::RD_KAFKA_CONSUMER, config, settings)
    }

    pub(super) fn of_kind(kind: RDKafkaType, config: &ClientConfig, settings: &BrokerSettings) -> Result<Self> {
        let refused = |why: String| {
            Error::new("the Kafka client refused its settings").detail(settings.security.redactor.clean(&why))
        };
        let native = config.create_native_config().map_err(|error| match error {
            // Its own message would repeat the value.
            rdkafka::error::KafkaError::ClientConfig(_, _, name, _) => refused(format!("{name} is not valid")),
            other => refused(other.to_string()),
        })?;
        let health = Arc::new(Health::new(settings));
        let mut why = [0 as c_char; 512];
        // SAFETY: the client takes the configuration only if it is made, and `health` outlives it (see `drop`).
        unsafe {
            callbacks::install(native.ptr(), &health);
            if kind == RDKafkaType::RD_KAFKA_PRODUCER {
                rd::rd_kafka_conf_set_dr_msg_cb(native.ptr(), Some(callbacks::note_delivery));
            }
            let handle = rd::rd_kafka_new(kind, native.ptr(), why.as_mut_ptr(), why.len());
            let handle = Owned::new(handle, rd::rd_kafka_destroy).ok_or_else(|| refused(ffi::string(why.as_ptr())))?;
            std::mem::forget(native);
            callbacks::start(handle.get(), &health);
            Ok(Self { handle: ManuallyDrop::new(handle), health })
        }
    }

    pub(super) fn get(&self) -> *mut rd::rd_kafka_t {
        self.handle.get()
    }

    pub(super) fn health(&self) -> &Arc<Health> {
        &self.health
    }

    pub(super) fn trouble(&self) -> Option<String> {
        // SAFETY: a live client. Polling empties its queue of errors, which nothing else reads.
        unsafe { rd::rd_kafka_poll(self.get(), 0) };
        self.health.trouble()
    }

    pub(super) fn new_queue(&self) -> Owned<rd::rd_kafka_queue_t> {
        // SAFETY: a live client, and a new queue. Its users drop it before the client.
        let queue = unsafe { Owned::new(rd::rd_kafka_queue_new(self.get()), rd::rd_kafka_queue_destroy) };
        queue.expect("librdkafka aborts rather than return no queue")
    }

    /// Waits for the first broker to answer.
    pub(super) fn await_brokers(&self, settings: &BrokerSettings) -> Result<()> {
        let started = Instant::now();
        let deadline = started + settings.stall_timeout;
        // Short waits notice a refusal early; they grow, so that a slow link gets its answer through.
        let next_look = || deadline.min(Instant::now() + (started.elapsed() / 4).max(Duration::from_millis(250)));
        self.health.check()?;
        // Once it knows the cluster, the client leaves the bootstrap address, whether or not another one answers.
        while self.metadata(Scope::Brokers, next_look()).is_err() && self.health.advertised().is_empty() {
            self.health.check()?;
            if Instant::now() >= deadline {
                let servers = &settings.bootstrap_servers;
                let fact = format!("no broker at {servers} answered within {} ms", settings.stall_timeout.as_millis());
                let hint = self.health.hint().unwrap_or("Check BOOTSTRAP_SERVERS and that a broker is up.".into());
                let hint = format!("{hint} STALL_TIMEOUT_MS sets the wait.");
                return Err(Error { detail: self.trouble(), ..Error::outage(fact).hint(hint) });
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    /// Asks for metadata, and returns the names of the topics in the answer.
    pub(super) fn metadata(&self, scope: Scope, deadline: Instant) -> Result<Vec<String>, rd::rd_kafka_resp_err_t> {
        let mut metadata = std::ptr::null();
        let all = c_int::from(matches!(scope, Scope::AllTopics));
        // SAFETY: a live client; the answer is read only after success, and then freed.
        unsafe {
            match rd::rd_kafka_metadata(
                self.get(),
                all,
                std::ptr::null_mut(),
                &mut metadata,
                ffi::millis_until(deadline),
            ) {
                rd::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR => {}
                code => return Err(code),
            }
            let topics = ffi::slice((*metadata).topics, (*metadata).topic_cnt as usize);
            let names = topics.iter().map(|topic| ffi::string(topic.topic)).collect();
            rd::rd_kafka_metadata_destroy(metadata);
            Ok(names)
        }
    }

    pub(super) fn cluster_id(&self) -> Option<String> {
        // SAFETY: a live client; the id is ours to free.
        unsafe {
            let pointer = rd::rd_kafka_clusterid(self.get(), 0);
            let id = ffi::string(pointer);
            rd::rd_kafka_mem_free(self.get(), pointer.cast());
            Some(id).filter(|id| !id.is_empty())
        }
    }
}

pub(super) enum Scope {
    Brokers,
    AllTopics,
}

impl Drop for Client {
    /// librdkafka waits for its threads, and one of them may be stuck in a name look-up.
    fn drop(&mut self) {
        const DEADLINE: Duration = Duration::from_secs(1);
        // SAFETY: the handle is not used again.
        let client = (unsafe { ManuallyDrop::take(&mut self.handle) }, self.health.clone());
        let (closed, wait) = mpsc::channel();
        let _ = std::thread::Builder::new().name("kafka-close".into()).spawn(move || {
            // librdkafka 2.16 frees a transaction's error twice if a refusal of records comes while it closes.
            // SAFETY: a live client. For a consumer it does nothing.
            unsafe { rd::rd_kafka_purge(client.0.get(), rd::RD_KAFKA_PURGE_F_QUEUE | rd::RD_KAFKA_PURGE_F_INFLIGHT) };
            drop(client);
            let _ = closed.send(());
        });
        let _ = wait.recv_timeout(DEADLINE);
    }
}
