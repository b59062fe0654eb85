//! Questions about topics, through the admin calls: only they give topic ids, epochs and both kinds of end.

use std::collections::BTreeMap;
use std::time::Instant;

use rdkafka::bindings as rd;
use rdkafka::types::{RDKafkaAdminOp as Operation, RDKafkaRespErr as Code};

use super::client::{Client, Scope};
use super::ffi::{self, Owned, PartitionList};
use crate::source::ByTopic;
use crate::source::probe::Address;

/// Why an attempt failed, and over which topic, if the answer says.
pub(super) enum Setback {
    NoSuchTopic(String),
    Failed(Code, Option<String>),
}

impl From<Code> for Setback {
    fn from(code: Code) -> Self {
        Self::Failed(code, None)
    }
}

pub(super) type Attempt<T> = Result<T, Setback>;

#[derive(Clone, Copy)]
pub(super) enum OffsetQuery {
    Earliest,
    StableEnd,
    HighWatermark,
    /// The first record at or after this time; the offset is negative if there is none.
    At(i64),
}

pub(super) struct Described {
    /// Where the broker has ids.
    pub id: Option<String>,
    pub leaders: BTreeMap<i32, Option<Address>>,
}

pub(super) struct ListedOffset {
    pub offset: i64,
    pub leader_epoch: Option<i32>,
}

/// By topic and partition.
pub(super) type Listed = ByTopic<BTreeMap<i32, ListedOffset>>;

/// A request that is under way.
pub(super) struct Sent(Owned<rd::rd_kafka_queue_t>);

pub(super) fn check(code: Code) -> Result<(), Code> {
    if code == Code::RD_KAFKA_RESP_ERR_NO_ERROR { Ok(()) } else { Err(code) }
}

impl Client {
    pub(super) fn topic_names(&self, deadline: Instant) -> Result<Vec<String>, Code> {
        self.metadata(Scope::AllTopics, deadline)
    }

    /// An entry for every one of `topics`, which must differ.
    pub(super) fn describe_topics(&self, topics: &[String], deadline: Instant) -> Attempt<ByTopic<Described>> {
        let names: Vec<_> = topics.iter().map(|topic| ffi::c_string(topic)).collect();
        let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let mut described = ByTopic::new();
        // SAFETY: the request copies the collection, and everything read belongs to `event`, which is still alive.
        unsafe {
            let event = self.ask(Operation::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, deadline, |options, queue| {
                let topics = rd::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
                rd::rd_kafka_DescribeTopics(self.get(), topics, options, queue);
                rd::rd_kafka_TopicCollection_destroy(topics);
            })?;
            let mut count = 0;
            let result = rd::rd_kafka_event_DescribeTopics_result(event.get());
            let descriptions = rd::rd_kafka_DescribeTopics_result_topics(result, &mut count);
            for &description in ffi::slice(descriptions, count).iter().filter(|description| !description.is_null()) {
                let name = ffi::string(rd::rd_kafka_TopicDescription_name(description));
                match check(rd::rd_kafka_error_code(rd::rd_kafka_TopicDescription_error(description))) {
                    Ok(()) => drop(described.insert(name, read_description(description))),
                    Err(Code::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART | Code::RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION) => {}
                    Err(code) => return Err(Setback::Failed(code, Some(name))),
                }
            }
        }
        match topics.iter().find(|topic| !described.contains_key(*topic)) {
            Some(missing) => Err(Setback::NoSuchTopic(missing.clone())),
            None => Ok(described),
        }
    }

    /// For each query, an offset for every one of `partitions`. The queries share one round trip.
    pub(super) fn list_offsets(
        &self,
        partitions: &[(&str, i32)],
        queries: &[OffsetQuery],
        deadline: Instant,
    ) -> Attempt<Vec<Listed>> {
        let sent = queries.iter().map(|query| self.send_offset_query(partitions, *query, deadline));
        let sent = sent.collect::<Result<Vec<_>, _>>()?;
        let answer = |(sent, query): (Sent, &OffsetQuery)| {
            let listed = read_offsets(&self.answer(sent, deadline)?)?;
            let is_listed = |(topic, partition): &&(&str, i32)| {
                let found = listed.get(*topic).and_then(|listed| listed.get(partition));
                found.is_some_and(|found| found.offset >= 0 || matches!(query, OffsetQuery::At(_)))
            };
            match partitions.iter().find(|partition| !is_listed(partition)) {
                Some((topic, _)) => {
                    Err(Setback::Failed(Code::RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE, Some(topic.to_string())))
                }
                None => Ok(listed),
            }
        };
        sent.into_iter().zip(queries).map(answer).collect()
    }

    fn send_offset_query(
        &self,
        partitions: &[(&str, i32)],
        query: OffsetQuery,
        deadline: Instant,
    ) -> Result<Sent, Code> {
        use rd::rd_kafka_IsolationLevel_t::*;
        let (wanted, isolation) = match query {
            OffsetQuery::Earliest => (-2, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED),
            OffsetQuery::At(millis) => (millis, RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED),
            OffsetQuery::StableEnd => (-1, RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED),
            OffsetQuery::HighWatermark => (-1, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED),
        };
        let list = PartitionList::new(partitions.iter().map(|&(topic, partition)| (topic, partition, wanted, None)));
        // SAFETY: a live client, and the request copies the list.
        self.send(Operation::RD_KAFKA_ADMIN_OP_LISTOFFSETS, deadline, |options, queue| unsafe {
            rd::rd_kafka_error_destroy(rd::rd_kafka_AdminOptions_set_isolation_level(options, isolation));
            rd::rd_kafka_ListOffsets(self.get(), list.get(), options, queue);
        })
    }

    /// Lets `send` make one request with the given options and queue, and waits for its answer.
    pub(super) fn ask(
        &self,
        operation: Operation,
        deadline: Instant,
        send: impl FnOnce(*mut rd::rd_kafka_AdminOptions_t, *mut rd::rd_kafka_queue_t),
    ) -> Result<Owned<rd::rd_kafka_event_t>, Code> {
        self.answer(self.send(operation, deadline, send)?, deadline)
    }

    fn send(
        &self,
        operation: Operation,
        deadline: Instant,
        send: impl FnOnce(*mut rd::rd_kafka_AdminOptions_t, *mut rd::rd_kafka_queue_t),
    ) -> Result<Sent, Code> {
        let (queue, timeout, mut unused) = (self.new_queue(), ffi::millis_until(deadline), [0; 256]);
        // SAFETY: a live client and queue; the options are new, and owned once.
        unsafe {
            let options =
                Owned::new(rd::rd_kafka_AdminOptions_new(self.get(), operation), rd::rd_kafka_AdminOptions_destroy);
            let options = options.ok_or(Code::RD_KAFKA_RESP_ERR__INVALID_ARG)?;
            check(rd::rd_kafka_AdminOptions_set_request_timeout(
                options.get(),
                timeout,
                unused.as_mut_ptr(),
                unused.len(),
            ))?;
            send(options.get(), queue.get());
        }
        Ok(Sent(queue))
    }

    fn answer(&self, Sent(queue): Sent, deadline: Instant) -> Result<Owned<rd::rd_kafka_event_t>, Code> {
        // In short waits, so that a broker's refusal need not wait for the deadline.
        loop {
            let wait = ffi::millis_until(deadline).min(100);
            // SAFETY: a live queue; the event is new, and owned once.
            unsafe {
                if let Some(event) = Owned::new(rd::rd_kafka_queue_poll(queue.get(), wait), rd::rd_kafka_event_destroy)
                {
                    return check(rd::rd_kafka_event_error(event.get())).map(|()| event);
                }
            }
            if Instant::now() >= deadline || self.health().check().is_err() {
                return Err(Code::RD_KAFKA_RESP_ERR__TIMED_OUT);
            }
        }
    }
}

/// # Safety
/// `description` is alive, and has no error.
unsafe fn read_description(description: *const rd::rd_kafka_TopicDescription_t) -> Described {
    // SAFETY: everything read belongs to the description.
    unsafe {
        let (id, mut count) = (rd::rd_kafka_TopicDescription_topic_id(description), 0);
        let has_id = rd::rd_kafka_Uuid_most_significant_bits(id) | rd::rd_kafka_Uuid_least_significant_bits(id) != 0;
        let partitions = rd::rd_kafka_TopicDescription_partitions(description, &mut count);
        let leaders = ffi::slice(partitions, count).iter().map(|&info| {
            let leader = rd::rd_kafka_TopicPartitionInfo_leader(info).as_ref();
            let address = leader
                .map(|node| Address::new(&ffi::string(rd::rd_kafka_Node_host(node)), rd::rd_kafka_Node_port(node)));
            (rd::rd_kafka_TopicPartitionInfo_partition(info), address.filter(|address| !address.host.is_empty()))
        });
        Described { leaders: leaders.collect(), id: has_id.then(|| ffi::string(rd::rd_kafka_Uuid_base64str(id))) }
    }
}

fn read_offsets(event: &Owned<rd::rd_kafka_event_t>) -> Attempt<Listed> {
    let (mut listed, mut count) = (Listed::new(), 0);
    // SAFETY: the event answers ListOffsets, and everything read belongs to it.
    unsafe {
        let infos =
            rd::rd_kafka_ListOffsets_result_infos(rd::rd_kafka_event_ListOffsets_result(event.get()), &mut count);
        for &info in ffi::slice(infos, count) {
            let entry = rd::rd_kafka_ListOffsetsResultInfo_topic_partition(info);
            let topic = ffi::string((*entry).topic);
            check((*entry).err).map_err(|code| Setback::Failed(code, Some(topic.clone())))?;
            let leader_epoch = Some(rd::rd_kafka_topic_partition_get_leader_epoch(entry)).filter(|&epoch| epoch >= 0);
            let offset = ListedOffset { offset: (*entry).offset, leader_epoch };
            listed.entry(topic).or_default().insert((*entry).partition, offset);
        }
    }
    Ok(listed)
}
