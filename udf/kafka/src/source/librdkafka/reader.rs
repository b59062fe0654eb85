//! Fetching, through the consumer calls that need no group.

use std::ffi::{CStr, c_int};

use kafka_import_base::{Error, Header, Headers, Record, Result};
use rdkafka::bindings as rd;
use rdkafka::types::RDKafkaRespErr as Code;

use super::client::Client;
use super::ffi::{self, Owned, PartitionList};
use crate::source::{Fetched, OffsetRange, Reader};

/// Taking messages in batches costs about half the CPU of polling for each.
const BATCH: usize = 1024;
const WAIT_MS: c_int = 100;

#[repr(transparent)]
pub(super) struct Message(std::ptr::NonNull<rd::rd_kafka_message_t>);

// SAFETY: a message is tied to no thread, and has one owner.
unsafe impl Send for Message {}

impl Message {
    #[inline]
    pub(super) fn fields(&self) -> &rd::rd_kafka_message_t {
        // SAFETY: the message is ours until it is dropped.
        unsafe { self.0.as_ref() }
    }

    pub(super) fn error_text(&self) -> String {
        // SAFETY: as above.
        unsafe { ffi::string(rd::rd_kafka_message_errstr(self.fields())) }
    }

    #[inline]
    fn record(&self) -> Record<'_> {
        let fields = self.fields();
        // SAFETY: key and payload are null, or as long as stated and alive as long as the message.
        unsafe {
            let bytes =
                |start: *mut std::ffi::c_void, length| (!start.is_null()).then(|| ffi::slice(start.cast(), length));
            let timestamp = rd::rd_kafka_message_timestamp(fields, std::ptr::null_mut());
            Record {
                offset: fields.offset,
                timestamp: (timestamp != -1).then_some(timestamp),
                key: bytes(fields.key, fields.key_len),
                value: bytes(fields.payload, fields.len),
                headers: self,
            }
        }
    }
}

impl Headers for Message {
    fn get(&self, index: usize) -> Option<Header<'_>> {
        const FOUND: Code = Code::RD_KAFKA_RESP_ERR_NO_ERROR;
        let (mut headers, mut name, mut value, mut size) =
            (std::ptr::null_mut(), std::ptr::null(), std::ptr::null(), 0);
        // SAFETY: the headers belong to the message, and are read only after librdkafka has found them.
        unsafe {
            let found = rd::rd_kafka_message_headers(self.fields(), &mut headers) == FOUND
                && rd::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut size) == FOUND;
            found.then(|| (CStr::from_ptr(name).to_bytes(), (!value.is_null()).then(|| ffi::slice(value.cast(), size))))
        }
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        // SAFETY: the message has one owner.
        unsafe { rd::rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}

/// Some partitions of one topic, being fetched into one queue.
pub(super) struct Fetch {
    pub name: String,
    partitions: Vec<i32>,
    queue: Owned<rd::rd_kafka_queue_t>,
    topic: Owned<rd::rd_kafka_topic_t>,
}

impl Fetch {
    pub(super) fn start(client: &Client, topic: &str, starts: impl IntoIterator<Item = (i32, i64)>) -> Result<Self> {
        let name = topic.to_owned();
        // SAFETY: a live client, which its users drop after the fetch.
        let topic =
            unsafe { rd::rd_kafka_topic_new(client.get(), ffi::c_string(&name).as_ptr(), std::ptr::null_mut()) };
        // SAFETY: the reference is ours to release.
        let Some(topic) = (unsafe { Owned::new(topic, rd::rd_kafka_topic_destroy) }) else {
            return ffi::last_error("open the topic");
        };
        let mut fetch = Self { name, partitions: Vec::new(), queue: client.new_queue(), topic };
        for (partition, offset) in starts {
            // SAFETY: a live topic and queue.
            if unsafe { rd::rd_kafka_consume_start_queue(fetch.topic.get(), partition, offset, fetch.queue.get()) } != 0
            {
                return ffi::last_error("start fetching");
            }
            fetch.partitions.push(partition);
        }
        Ok(fetch)
    }

    /// Fills the empty `messages` with what has arrived, in order, or else waits briefly for one.
    pub(super) fn receive(&mut self, messages: &mut Vec<Message>) {
        messages.clear();
        messages.reserve(BATCH);
        // The call would wait for a full batch, so the one that waits asks for a single message.
        for (timeout, most) in [(0, BATCH), (WAIT_MS, 1)] {
            // SAFETY: there is room for `most` messages, a `Message` is a pointer to one, and those returned are ours.
            unsafe {
                let count =
                    rd::rd_kafka_consume_batch_queue(self.queue.get(), timeout, messages.as_mut_ptr().cast(), most);
                if count > 0 {
                    return messages.set_len(count as usize);
                }
            }
        }
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        for &partition in &self.partitions {
            // SAFETY: the partition was started on this topic. Stopping waits for no broker.
            unsafe { rd::rd_kafka_consume_stop(self.topic.get(), partition) };
        }
    }
}

/// Fields are dropped in this order, which librdkafka needs.
pub(super) struct PartitionReader {
    messages: Vec<Message>,
    next: usize,
    fetch: Option<Fetch>,
    /// The client's position when the partition was opened: one left from an earlier read says nothing.
    stale_position: i64,
    /// The bytes of the keys and values received since the partition was opened.
    received_bytes: u64,
    /// Whether the last messages were all that had been fetched.
    took_all: bool,
    client: Client,
}

impl PartitionReader {
    pub(super) fn new(client: Client) -> Self {
        Self {
            messages: Vec::new(),
            next: 0,
            fetch: None,
            stale_position: -1,
            received_bytes: 0,
            took_all: false,
            client,
        }
    }

    /// Once at least `bytes` have been handed out and the rest takes another fetch: the next offset, and how many.
    pub(super) fn spent_fetch(&self, bytes: u64) -> Option<(i64, u64)> {
        let last =
            self.messages.last().filter(|_| self.next == self.messages.len() && self.received_bytes >= bytes)?.fields();
        (self.took_all && last.err == Code::RD_KAFKA_RESP_ERR_NO_ERROR)
            .then_some((last.offset + 1, self.received_bytes))
    }

    /// Unlike the messages, this passes transaction markers.
    fn position(&self) -> i64 {
        let Some(fetch) = &self.fetch else { return -1 };
        let list = PartitionList::new(fetch.partitions.iter().map(|&partition| (&*fetch.name, partition, -1, None)));
        // SAFETY: a live client and list.
        unsafe { rd::rd_kafka_position(self.client.get(), list.get()) };
        list.entries().first().map_or(-1, |entry| entry.offset)
    }

    #[cold]
    fn failure(&self, message: &Message) -> Error {
        let topic = self.fetch.as_ref().map_or("", |fetch| &fetch.name);
        let place = format!("topic \"{topic}\", partition {}", message.fields().partition);
        let error = match message.fields().err {
            Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED => super::not_allowed(topic),
            Code::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART
            | Code::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID
            | Code::RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC
            | Code::RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION => {
                Error::new(format!("{place} was deleted while it was read"))
            }
            Code::RD_KAFKA_RESP_ERR__BAD_MSG => {
                Error::outage(format!("a batch of {place} is corrupt, near offset {}", message.fields().offset))
                    .hint("If it stays so, the broker's copy is damaged.")
            }
            _ => Error::outage(format!("fetching from {place} failed")),
        };
        error.detail(message.error_text())
    }
}

impl Reader for PartitionReader {
    fn open(&mut self, range: &OffsetRange) -> Result<()> {
        self.messages.clear();
        self.next = 0;
        self.received_bytes = 0;
        self.fetch = None;
        self.fetch = Some(Fetch::start(&self.client, &range.topic, [(range.partition, range.offsets.start)])?);
        self.stale_position = self.position();
        Ok(())
    }

    fn fetch(&mut self) -> Result<Fetched<'_>> {
        if self.next == self.messages.len() {
            self.next = 0;
            if let Some(fetch) = &mut self.fetch {
                fetch.receive(&mut self.messages);
                // SAFETY: a live queue.
                self.took_all = unsafe { rd::rd_kafka_queue_length(fetch.queue.get()) } == 0;
            }
            self.received_bytes += self
                .messages
                .iter()
                .map(|message| (message.fields().len + message.fields().key_len + 1) as u64)
                .sum::<u64>();
            if self.messages.is_empty() { self.client.health().check()? } else { self.client.health().start_afresh() }
        }
        let Some(message) = self.messages.get(self.next) else {
            let offset = Some(self.position()).filter(|&position| position != self.stale_position).unwrap_or(-1);
            return Ok(Fetched::Reached { offset, trouble: self.client.trouble() });
        };
        self.next += 1;
        match message.fields().err {
            Code::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(Fetched::Record(message.record())),
            Code::RD_KAFKA_RESP_ERR__PARTITION_EOF => {
                Ok(Fetched::Reached { offset: message.fields().offset, trouble: None })
            }
            Code::RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET => Ok(Fetched::Gone),
            Code::RD_KAFKA_RESP_ERR__BAD_COMPRESSION => Ok(Fetched::Undecompressed(message.fields().offset)),
            _ => Err(self.failure(message)),
        }
    }
}
