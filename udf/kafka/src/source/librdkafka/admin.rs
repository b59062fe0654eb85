//! Questions about topics, through the admin calls: only they give topic ids, epochs and both kinds of end.

use std::collections::BTreeMap;
use std::time::Instant;

use rdkafka::bindings as rd;
use rdkafka::types::{RDKafkaAdminOp as Operation, RDKafkaRespErr as Code};

use super::client::{Client, Scope};
use super::ffi::{self, Owned, PartitionList};
use crate::source::probe::Address;

pub(super) enum Setback {
    NoSuchTopic,
    Failed(Code),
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

pub(super) type Partitions = BTreeMap<i32, Option<Address>>;

pub(super) struct ListedOffset {
    pub offset: i64,
    pub leader_epoch: Option<i32>,
}

pub(super) fn check(code: Code) -> Attempt<()> {
    if code == Code::RD_KAFKA_RESP_ERR_NO_ERROR { Ok(()) } else { Err(Setback::Failed(code)) }
}

impl Client {
    pub(super) fn topic_names(&self, deadline: Instant) -> Result<Vec<String>, Code> {
        self.metadata(Scope::AllTopics, deadline)
    }

    /// The topic's id, where the broker has ids, and its partitions with their leaders.
    pub(super) fn describe_topic(&self, topic: &str, deadline: Instant) -> Attempt<(Option<String>, Partitions)> {
        let name = ffi::c_string(topic);
        // SAFETY: the request copies the collection, and everything read belongs to `event`, which is still alive.
        unsafe {
            let event = self.ask(Operation::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, deadline, |options, queue| {
                let topics = rd::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
                rd::rd_kafka_DescribeTopics(self.get(), topics, options, queue);
                rd::rd_kafka_TopicCollection_destroy(topics);
            })?;
            let mut count = 0;
            let result = rd::rd_kafka_event_DescribeTopics_result(event.get());
            let topics = rd::rd_kafka_DescribeTopics_result_topics(result, &mut count);
            let &description = ffi::slice(topics, count).first().ok_or(Setback::NoSuchTopic)?;
            match rd::rd_kafka_error_code(rd::rd_kafka_TopicDescription_error(description)) {
                Code::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART | Code::RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION => {
                    return Err(Setback::NoSuchTopic);
                }
                code => check(code)?,
            }
            let id = rd::rd_kafka_TopicDescription_topic_id(description);
            let has_id =
                rd::rd_kafka_Uuid_most_significant_bits(id) | rd::rd_kafka_Uuid_least_significant_bits(id) != 0;
            let partitions = rd::rd_kafka_TopicDescription_partitions(description, &mut count);
            let partitions = ffi::slice(partitions, count).iter().map(|&info| {
                let leader = rd::rd_kafka_TopicPartitionInfo_leader(info).as_ref();
                let address = leader
                    .map(|node| Address::new(&ffi::string(rd::rd_kafka_Node_host(node)), rd::rd_kafka_Node_port(node)));
                (rd::rd_kafka_TopicPartitionInfo_partition(info), address.filter(|address| !address.host.is_empty()))
            });
            let partitions = partitions.collect();
            Ok((has_id.then(|| ffi::string(rd::rd_kafka_Uuid_base64str(id))), partitions))
        }
    }

    /// An offset for every one of `partitions`.
    pub(super) fn list_offsets(
        &self,
        topic: &str,
        partitions: &[i32],
        query: OffsetQuery,
        deadline: Instant,
    ) -> Attempt<BTreeMap<i32, ListedOffset>> {
        use rd::rd_kafka_IsolationLevel_t::*;
        let (wanted, isolation) = match query {
            OffsetQuery::Earliest => (-2, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED),
            OffsetQuery::At(millis) => (millis, RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED),
            OffsetQuery::StableEnd => (-1, RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED),
            OffsetQuery::HighWatermark => (-1, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED),
        };
        let list =
            PartitionList::new(&ffi::c_string(topic), partitions.iter().map(|&partition| (partition, wanted, None)));
        let mut offsets = BTreeMap::new();
        // SAFETY: the request copies the list, and everything read belongs to `event`, which is still alive.
        unsafe {
            let event = self.ask(Operation::RD_KAFKA_ADMIN_OP_LISTOFFSETS, deadline, |options, queue| {
                rd::rd_kafka_error_destroy(rd::rd_kafka_AdminOptions_set_isolation_level(options, isolation));
                rd::rd_kafka_ListOffsets(self.get(), list.get(), options, queue);
            })?;
            let mut count = 0;
            let result = rd::rd_kafka_event_ListOffsets_result(event.get());
            let infos = rd::rd_kafka_ListOffsets_result_infos(result, &mut count);
            for &info in ffi::slice(infos, count) {
                let entry = rd::rd_kafka_ListOffsetsResultInfo_topic_partition(info);
                check((*entry).err)?;
                let leader_epoch =
                    Some(rd::rd_kafka_topic_partition_get_leader_epoch(entry)).filter(|&epoch| epoch >= 0);
                offsets.insert((*entry).partition, ListedOffset { offset: (*entry).offset, leader_epoch });
            }
        }
        let complete = partitions
            .iter()
            .all(|partition| offsets.get(partition).is_some_and(|listed| listed.offset >= 0 || wanted >= 0));
        if complete { Ok(offsets) } else { Err(Setback::Failed(Code::RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE)) }
    }

    /// Lets `send` make one request with the given options and queue, and waits for its answer.
    pub(super) fn ask(
        &self,
        operation: Operation,
        deadline: Instant,
        send: impl FnOnce(*mut rd::rd_kafka_AdminOptions_t, *mut rd::rd_kafka_queue_t),
    ) -> Attempt<Owned<rd::rd_kafka_event_t>> {
        let queue = self.new_queue();
        let timeout = ffi::millis_until(deadline);
        let mut unused = [0; 256];
        // SAFETY: a live client and queue; the options and the event are new, and each is owned once.
        unsafe {
            let options =
                Owned::new(rd::rd_kafka_AdminOptions_new(self.get(), operation), rd::rd_kafka_AdminOptions_destroy);
            let options = options.ok_or(Setback::Failed(Code::RD_KAFKA_RESP_ERR__INVALID_ARG))?;
            check(rd::rd_kafka_AdminOptions_set_request_timeout(
                options.get(),
                timeout,
                unused.as_mut_ptr(),
                unused.len(),
            ))?;
            send(options.get(), queue.get());
            // In short waits, so that a broker's refusal need not wait for the deadline.
            let event = loop {
                let wait = ffi::millis_until(deadline).min(100);
                if let Some(event) = Owned::new(rd::rd_kafka_queue_poll(queue.get(), wait), rd::rd_kafka_event_destroy)
                {
                    break event;
                }
                if Instant::now() >= deadline || self.health().check().is_err() {
                    return Err(Setback::Failed(Code::RD_KAFKA_RESP_ERR__TIMED_OUT));
                }
            };
            check(rd::rd_kafka_event_error(event.get()))?;
            Ok(event)
        }
    }
}
