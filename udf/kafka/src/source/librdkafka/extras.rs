//! Admin calls that need more rights than an import does: a topic's settings, and a group's offsets.

use std::time::Instant;

use rdkafka::bindings as rd;
use rdkafka::types::RDKafkaAdminOp as Operation;

use super::admin::{Attempt, check};
use super::client::Client;
use super::ffi::{self, PartitionList};
use crate::source::Offsets;

impl Client {
    pub(super) fn topic_setting(&self, topic: &str, name: &str, deadline: Instant) -> Attempt<Option<String>> {
        let topic = ffi::c_string(topic);
        // SAFETY: the request copies the resource, and everything read belongs to `event`, which is still alive.
        unsafe {
            let event = self.ask(Operation::RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, deadline, |options, queue| {
                let mut resource = rd::rd_kafka_ConfigResource_new(
                    rd::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC,
                    topic.as_ptr(),
                );
                rd::rd_kafka_DescribeConfigs(self.get(), &mut resource, 1, options, queue);
                rd::rd_kafka_ConfigResource_destroy(resource);
            })?;
            let mut count = 0;
            let resources = rd::rd_kafka_DescribeConfigs_result_resources(
                rd::rd_kafka_event_DescribeConfigs_result(event.get()),
                &mut count,
            );
            let Some(&resource) = ffi::slice(resources, count).first() else { return Ok(None) };
            check(rd::rd_kafka_ConfigResource_error(resource))?;
            let entries = rd::rd_kafka_ConfigResource_configs(resource, &mut count);
            let entry = ffi::slice(entries, count)
                .iter()
                .find(|&&entry| ffi::string(rd::rd_kafka_ConfigEntry_name(entry)) == name);
            Ok(entry.map(|&entry| ffi::string(rd::rd_kafka_ConfigEntry_value(entry))))
        }
    }

    pub(super) fn commit_offsets(&self, group: &str, topic: &str, offsets: &Offsets, deadline: Instant) -> Attempt<()> {
        let group = ffi::c_string(group);
        let list = PartitionList::new(
            &ffi::c_string(topic),
            offsets.iter().map(|(&partition, &offset)| (partition, offset, None)),
        );
        // SAFETY: the request copies its argument, and everything read belongs to `event`, which is still alive.
        unsafe {
            let event =
                self.ask(Operation::RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS, deadline, |options, queue| {
                    let mut change = rd::rd_kafka_AlterConsumerGroupOffsets_new(group.as_ptr(), list.get());
                    rd::rd_kafka_AlterConsumerGroupOffsets(self.get(), &mut change, 1, options, queue);
                    rd::rd_kafka_AlterConsumerGroupOffsets_destroy(change);
                })?;
            let mut count = 0;
            let result = rd::rd_kafka_event_AlterConsumerGroupOffsets_result(event.get());
            let groups = rd::rd_kafka_AlterConsumerGroupOffsets_result_groups(result, &mut count);
            for &group in ffi::slice(groups, count) {
                check(rd::rd_kafka_error_code(rd::rd_kafka_group_result_error(group)))?;
                if let Some(list) = rd::rd_kafka_group_result_partitions(group).as_ref() {
                    ffi::slice(list.elems, list.cnt as usize).iter().try_for_each(|entry| check(entry.err))?;
                }
            }
            Ok(())
        }
    }
}
