//! Writes records, in transactions unless told otherwise.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use kafka_import_base::{Error, ErrorKind, Result};
use rdkafka::bindings::{self as rd, rd_kafka_vtype_t as Kind, rd_kafka_vu_s__bindgen_ty_1 as Argument};
use rdkafka::types::{RDKafkaRespErr as Code, RDKafkaType};

use super::client::Client;
use super::config;
use super::ffi::{self, Owned};
use crate::settings::BrokerSettings;

const QUEUED_BYTES: usize = 16 << 20;

/// How records are written.
pub struct ProducerSettings<'a> {
    /// With the longest that a transaction may take. Whoever has had the id before is fenced off.
    pub transactions: Option<(&'a str, Duration)>,
    pub compression: &'a str,
    /// The largest batch that the topics take. A larger record is sent alone, and the broker judges it.
    pub batch_bytes: usize,
    pub topics: &'a [&'a str],
}

/// One record.
#[derive(Default)]
pub struct Outgoing<'a> {
    /// Its place among the producer's topics.
    pub topic: usize,
    /// By default the one that Java's producer picks for the key.
    pub partition: Option<i32>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub timestamp_ms: Option<i64>,
    pub headers: Vec<(&'a [u8], Option<&'a [u8]>)>,
    /// For errors.
    pub row: u64,
}

/// Dropping it aborts an open transaction.
pub struct Producer {
    /// They go before the client.
    topics: Vec<Owned<rd::rd_kafka_topic_t>>,
    client: Client,
    stall_timeout: Duration,
    has_transactions: bool,
    is_open: bool,
}

/// What went wrong with a call.
struct Trouble {
    code: Code,
    text: String,
    /// The transaction is certain not to be committed.
    is_lost: bool,
}

impl Trouble {
    /// # Safety
    /// `error` is null, or an error that nothing else owns.
    unsafe fn check(error: *mut rd::rd_kafka_error_t) -> Result<(), Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let Some(error) = Owned::new(error, rd::rd_kafka_error_destroy) else { return Ok(()) };
            let (code, text) =
                (rd::rd_kafka_error_code(error.get()), ffi::string(rd::rd_kafka_error_string(error.get())));
            Err(Self { code, text, is_lost: rd::rd_kafka_error_txn_requires_abort(error.get()) != 0 })
        }
    }
}

impl Producer {
    /// Once it returns, the last transaction under its id has been committed or aborted.
    pub fn connect(broker: &BrokerSettings, settings: &ProducerSettings) -> Result<Self> {
        let mut config = config::for_metadata(broker);
        config
            .set("acks", "all")
            // Its own default hashes keys otherwise than Java's producer.
            .set("partitioner", "murmur2_random")
            .set("compression.type", settings.compression)
            .set("message.max.bytes", settings.batch_bytes.clamp(1 << 20, 1_000_000_000).to_string())
            // With room for what compression can add to bytes that do not compress.
            .set("batch.size", (settings.batch_bytes * 3 / 4).clamp(1, 1 << 20).to_string())
            .set("linger.ms", "20")
            .set("queue.buffering.max.kbytes", ((QUEUED_BYTES + settings.batch_bytes) >> 10).to_string())
            .set("delivery.report.only.error", "true");
        match settings.transactions {
            Some((id, timeout)) => {
                config.set("transactional.id", id).set("transaction.timeout.ms", timeout.as_millis().to_string())
            }
            // Without idempotence, only this keeps a retry from overtaking.
            None => config.set("max.in.flight", "1"),
        };
        let client = Client::of_kind(RDKafkaType::RD_KAFKA_PRODUCER, &config, broker)?;
        client.await_brokers(broker)?;
        let topic = |name: &&str| {
            let name = ffi::c_string(name);
            // SAFETY: a live client; the handle is new, and is dropped before the client.
            let handle = unsafe {
                Owned::new(
                    rd::rd_kafka_topic_new(client.get(), name.as_ptr(), std::ptr::null_mut()),
                    rd::rd_kafka_topic_destroy,
                )
            };
            handle.map_or_else(|| ffi::last_error("use a topic"), Ok)
        };
        let (topics, has_transactions) =
            (settings.topics.iter().map(topic).collect::<Result<_>>()?, settings.transactions.is_some());
        let producer = Self { topics, client, stall_timeout: broker.stall_timeout, has_transactions, is_open: false };
        if has_transactions {
            let wait = ffi::millis_until(Instant::now() + broker.stall_timeout);
            // SAFETY: a live client, whose errors are ours.
            let started = unsafe { Trouble::check(rd::rd_kafka_init_transactions(producer.client.get(), wait)) };
            started.map_err(|trouble| producer.without_transactions(trouble))?;
        }
        Ok(producer)
    }

    /// Begins a transaction if none is open. It waits while the queue is full.
    pub fn send(&mut self, record: &Outgoing) -> Result<()> {
        if self.has_transactions && !self.is_open {
            // SAFETY: a live client, whose errors are ours.
            unsafe { Trouble::check(rd::rd_kafka_begin_transaction(self.client.get())) }
                .map_err(|trouble| self.explain(trouble))?;
        }
        self.is_open = true;
        let mut outcome = self.enqueue(record);
        while let Err(Trouble { code: Code::RD_KAFKA_RESP_ERR__QUEUE_FULL, .. }) = outcome {
            self.await_queue(self.queued() * 3 / 4)?;
            outcome = self.enqueue(record);
        }
        match outcome {
            Err(trouble @ Trouble { code: Code::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, .. }) => {
                Err(refusal(trouble.code, record.row))
            }
            outcome => outcome.map_err(|trouble| self.explain(trouble)),
        }
    }

    fn enqueue(&self, record: &Outgoing) -> Result<(), Trouble> {
        // A null pointer stands for a null, and an empty slice has another.
        let pointer = |bytes: Option<&[u8]>| {
            bytes.map_or(std::ptr::null_mut(), |bytes| bytes.as_ptr().cast_mut().cast::<c_void>())
        };
        let memory = |bytes: Option<&[u8]>| Argument {
            mem: rd::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 {
                ptr: pointer(bytes),
                size: bytes.map_or(0, <[u8]>::len),
            },
        };
        // SAFETY: a live client and topic. It copies the bytes, and takes the headers only if it takes the record.
        unsafe {
            let headers = (!record.headers.is_empty()).then(|| rd::rd_kafka_headers_new(record.headers.len()));
            for (headers, (name, value)) in headers.iter().cycle().zip(&record.headers) {
                let length = value.map_or(0, <[u8]>::len) as isize;
                rd::rd_kafka_header_add(*headers, name.as_ptr().cast(), name.len() as isize, pointer(*value), length);
            }
            let arguments = [
                (Kind::RD_KAFKA_VTYPE_RKT, Argument { rkt: self.topics[record.topic].get() }),
                (Kind::RD_KAFKA_VTYPE_PARTITION, Argument { i32_: record.partition.unwrap_or(-1) }),
                (Kind::RD_KAFKA_VTYPE_MSGFLAGS, Argument { i: rd::RD_KAFKA_MSG_F_COPY }),
                (Kind::RD_KAFKA_VTYPE_KEY, memory(record.key)),
                (Kind::RD_KAFKA_VTYPE_VALUE, memory(record.value)),
                (Kind::RD_KAFKA_VTYPE_TIMESTAMP, Argument { i64_: record.timestamp_ms.unwrap_or(0) }),
                (Kind::RD_KAFKA_VTYPE_OPAQUE, Argument { ptr: std::ptr::without_provenance_mut(record.row as usize) }),
                (Kind::RD_KAFKA_VTYPE_HEADERS, Argument { headers: headers.unwrap_or_default() }),
            ];
            let arguments = arguments.map(|(vtype, u)| rd::rd_kafka_vu_t { vtype, u });
            let count = arguments.len() - usize::from(headers.is_none());
            let outcome = Trouble::check(rd::rd_kafka_produceva(self.client.get(), arguments.as_ptr(), count));
            headers.filter(|_| outcome.is_err()).inspect(|headers| rd::rd_kafka_headers_destroy(*headers));
            outcome
        }
    }

    /// Waits until the brokers have every record, and commits them.
    pub fn commit(&mut self) -> Result<()> {
        self.await_queue(0)?;
        if !self.has_transactions || !self.is_open {
            return Ok(());
        }
        let wait = ffi::millis_until(Instant::now() + self.stall_timeout);
        // SAFETY: a live client, whose errors are ours.
        let outcome = unsafe { Trouble::check(rd::rd_kafka_commit_transaction(self.client.get(), wait)) };
        self.is_open = outcome.as_ref().is_err_and(|trouble| trouble.is_lost);
        outcome.map_err(|trouble| match trouble.is_lost {
            true => self.explain(trouble),
            // Whoever tries again in silence may send every row twice.
            false => Error::new("the brokers have not confirmed the commit, so it may have been made")
                .of_kind(ErrorKind::Unconfirmed)
                .detail(self.explain(trouble).fact)
                .hint("Look at the topic before you export again."),
        })
    }

    fn queued(&self) -> i32 {
        // SAFETY: a live client. Polling hands over the reports of records that were refused.
        unsafe {
            rd::rd_kafka_poll(self.client.get(), 0);
            rd::rd_kafka_outq_len(self.client.get())
        }
    }

    fn await_queue(&self, most: i32) -> Result<()> {
        let (mut queued, mut since) = (self.queued(), Instant::now());
        self.client.health().start_afresh();
        loop {
            if let Some(&(code, row)) = self.client.health().undelivered.get() {
                return Err(refusal(code, row));
            } else if let Some(fatal) = self.fatal() {
                return Err(self.explain(fatal));
            } else if queued <= most {
                return Ok(());
            } else if since.elapsed() > self.stall_timeout {
                let error =
                    Error::outage(format!("the brokers took no record for {} ms", self.stall_timeout.as_millis()));
                let error = error.hint("Check that the partitions' leaders are up; STALL_TIMEOUT_MS sets the wait.");
                return Err(Error { detail: self.client.trouble(), ..error });
            }
            // SAFETY: a live client. A flush sends what lingers; it would wait for all, so it gets only a moment.
            unsafe { rd::rd_kafka_flush(self.client.get(), 2) };
            let before = std::mem::replace(&mut queued, self.queued());
            since = if queued < before { Instant::now() } else { since };
        }
    }

    fn fatal(&self) -> Option<Trouble> {
        let mut text = [0; 512];
        // SAFETY: a live client, which ends the text with a NUL.
        let (code, text) = unsafe {
            (rd::rd_kafka_fatal_error(self.client.get(), text.as_mut_ptr(), text.len()), ffi::string(text.as_ptr()))
        };
        (code != Code::RD_KAFKA_RESP_ERR_NO_ERROR).then_some(Trouble { code, text, is_lost: true })
    }

    /// A call only says that the producer has failed, and something else says why.
    fn explain(&self, trouble: Trouble) -> Error {
        self.queued();
        if let Some(&(code, row)) = self.client.health().undelivered.get() {
            return refusal(code, row);
        }
        let Trouble { code, text, .. } = self.fatal().unwrap_or(trouble);
        refusal(code, 0).detail(self.client.health().settings.security.redactor.clean(&text))
    }

    fn without_transactions(&self, trouble: Trouble) -> Error {
        let ask = "Where brokers have no transactions, ask for DELIVERY = 'at-least-once'.";
        let error = match trouble.code {
            Code::RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE | Code::RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION => {
                Error::new("the brokers have no transactions").hint(ask)
            }
            Code::RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT => {
                Error::new("the brokers allow no transaction to take this long")
                    .hint("Set TRANSACTION_TIMEOUT_MS to their transaction.max.timeout.ms at most.")
            }
            Code::RD_KAFKA_RESP_ERR__TIMED_OUT => Error::outage("no broker coordinates transactions").hint(format!(
                "Check that there are as many brokers as transaction.state.log.replication.factor asks for. {ask}"
            )),
            _ => return self.explain(trouble),
        };
        error.detail(trouble.text)
    }
}

/// `row` counts from 1.
fn refusal(code: Code, row: u64) -> Error {
    use Code::*;
    let of_row = |fact: &str| Error::new(format!("the broker refused row {row} or one near it: {fact}"));
    match code {
        RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE | RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE => {
            of_row("it is too large").hint("Raise the topic's max.message.bytes.")
        }
        RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP => of_row("its time is outside what the topic allows")
            .hint("Check TIMESTAMP_COLUMN, and the topic's message.timestamp.after.max.ms and message.timestamp.before.max.ms."),
        RD_KAFKA_RESP_ERR_INVALID_RECORD | RD_KAFKA_RESP_ERR_INVALID_MSG | RD_KAFKA_RESP_ERR__INVALID_DIFFERENT_RECORD => {
            of_row("it is not valid for this topic").hint("A compacted topic needs a key in every record.")
        }
        RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED => Error::new(format!("the broker denies the export: {}", ffi::describe(code)))
            .hint("It needs the Write right on its topics, and on the transactional ids that start with kafka-import-."),
        RD_KAFKA_RESP_ERR__FENCED
        | RD_KAFKA_RESP_ERR_PRODUCER_FENCED
        | RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH
        | RD_KAFKA_RESP_ERR_TRANSACTION_COORDINATOR_FENCED => {
            Error::outage("the transaction was aborted: it took too long, or another run of this export has taken over")
                .hint("Raise TRANSACTION_TIMEOUT_MS, or let EXPORT_NAME and CURSOR_COLUMN commit in steps.")
        }
        RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE | RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT => {
            Error::new(format!("the broker refused the records: {}", ffi::describe(code))).hint("Try COMPRESSION_TYPE = 'none'.")
        }
        _ => Error::outage(format!("the brokers did not take the records: {}", ffi::describe(code))),
    }
}

impl Drop for Producer {
    /// Left open, the transaction would hold the topic's readers up until its timeout.
    fn drop(&mut self) {
        if self.has_transactions && self.is_open {
            let wait = ffi::millis_until(Instant::now() + self.stall_timeout.min(Duration::from_secs(5)));
            // SAFETY: a live client, whose errors are ours.
            let _ = unsafe { Trouble::check(rd::rd_kafka_abort_transaction(self.client.get(), wait)) };
        }
    }
}
