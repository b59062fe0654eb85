//! Admin calls that need more rights than an import does: topics' settings, a group's offsets, and a new topic.

use std::collections::BTreeMap;
use std::time::Instant;

use rdkafka::bindings as rd;
use rdkafka::types::{RDKafkaAdminOp as Operation, RDKafkaRespErr as Code};

use super::admin::{Attempt, Setback, check};
use super::client::Client;
use super::ffi::{self, Owned, PartitionList};
use crate::source::{ByTopic, Offsets};

impl Client {
    /// It lacks the topics whose settings this user may not see.
    pub(super) fn topic_settings(
        &self,
        topics: &[String],
        deadline: Instant,
    ) -> Attempt<ByTopic<BTreeMap<String, String>>> {
        let (mut settings, mut count) = (ByTopic::new(), 0);
        // SAFETY: the request copies the resources, and everything read belongs to `event`, which is still alive.
        unsafe {
            let event = self.ask(Operation::RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, deadline, |options, queue| {
                let kind = rd::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
                let resource = |topic: &String| rd::rd_kafka_ConfigResource_new(kind, ffi::c_string(topic).as_ptr());
                let mut resources: Vec<_> = topics.iter().map(resource).collect();
                rd::rd_kafka_DescribeConfigs(self.get(), resources.as_mut_ptr(), resources.len(), options, queue);
                rd::rd_kafka_ConfigResource_destroy_array(resources.as_mut_ptr(), resources.len());
            })?;
            let result = rd::rd_kafka_event_DescribeConfigs_result(event.get());
            let resources = rd::rd_kafka_DescribeConfigs_result_resources(result, &mut count);
            for &resource in ffi::slice(resources, count).iter().filter(|resource| !resource.is_null()) {
                let topic = ffi::string(rd::rd_kafka_ConfigResource_name(resource));
                match check(rd::rd_kafka_ConfigResource_error(resource)) {
                    Ok(()) => {}
                    Err(Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) => continue,
                    Err(code) => return Err(Setback::Failed(code, Some(topic))),
                }
                let entries = rd::rd_kafka_ConfigResource_configs(resource, &mut count);
                let entries = ffi::slice(entries, count).iter().map(|&entry| {
                    (
                        ffi::string(rd::rd_kafka_ConfigEntry_name(entry)),
                        ffi::string(rd::rd_kafka_ConfigEntry_value(entry)),
                    )
                });
                settings.insert(topic, entries.collect());
            }
        }
        Ok(settings)
    }

    /// With one partition. Gives the broker's verdict.
    pub(super) fn create_topic(
        &self,
        name: &str,
        replicas: i32,
        settings: &[(&str, &str)],
        deadline: Instant,
    ) -> Attempt<Code> {
        let (name, mut unused, mut count) = (ffi::c_string(name), [0; 256], 0);
        // SAFETY: the request copies the topic, and everything read belongs to `event`, which is still alive.
        unsafe {
            let topic = rd::rd_kafka_NewTopic_new(name.as_ptr(), 1, replicas, unused.as_mut_ptr(), unused.len());
            let topic = Owned::new(topic, rd::rd_kafka_NewTopic_destroy).ok_or(Code::RD_KAFKA_RESP_ERR__INVALID_ARG)?;
            for (name, value) in settings {
                check(rd::rd_kafka_NewTopic_set_config(
                    topic.get(),
                    ffi::c_string(name).as_ptr(),
                    ffi::c_string(value).as_ptr(),
                ))?;
            }
            let event = self.ask(Operation::RD_KAFKA_ADMIN_OP_CREATETOPICS, deadline, |options, queue| {
                rd::rd_kafka_CreateTopics(self.get(), &mut topic.get(), 1, options, queue);
            })?;
            let results = rd::rd_kafka_CreateTopics_result_topics(
                rd::rd_kafka_event_CreateTopics_result(event.get()),
                &mut count,
            );
            let result = ffi::slice(results, count).first().ok_or(Code::RD_KAFKA_RESP_ERR__BAD_MSG)?;
            Ok(rd::rd_kafka_topic_result_error(*result))
        }
    }

    pub(super) fn commit_offsets(&self, group: &str, offsets: &ByTopic<Offsets>, deadline: Instant) -> Attempt<()> {
        let group = ffi::c_string(group);
        let list = PartitionList::new(offsets.iter().flat_map(|(topic, offsets)| {
            offsets.iter().map(|(&partition, &offset)| (topic.as_str(), partition, offset, None))
        }));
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
                    for entry in ffi::slice(list.elems, list.cnt as usize) {
                        check(entry.err).map_err(|code| Setback::Failed(code, Some(ffi::string(entry.topic))))?;
                    }
                }
            }
            Ok(())
        }
    }
}
