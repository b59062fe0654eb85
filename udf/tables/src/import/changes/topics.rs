//! What may have happened to a topic that harms a replica, though no offset shows it.

use std::collections::BTreeMap;

use kafka_import_base::{Error, Result};
use kafka_import_changes::State;
use kafka_import_engine::{OnLoss, Plan, Settings, TopicPlan};
use kafka_import_kafka::Source;

use crate::table::Stored;

/// Refuses such a topic, or notes that the user has chosen to go on.
pub(super) fn check(
    plan: &mut Plan,
    state: &mut State,
    source: &dyn Source,
    settings: &Settings,
    stored: &Stored,
    now_ms: i64,
) -> Result<()> {
    let known = plan.topics_read().into_iter().filter(|name| state.topics.contains_key(name));
    let topic_settings = source.topic_settings(&known.collect::<Vec<_>>())?;
    for topic in &mut plan.topics {
        let (name, partitions) = (topic.log.name.clone(), topic.log.partitions.len());
        let Some((earlier_partitions, read_at_ms)) =
            state.topics.get(&name).map(|topic| (topic.partitions, topic.read_at_ms))
        else {
            continue;
        };
        let is_reset = stored.resets.contains_key(&name);
        state.has_gap |= skips_records(topic, stored);
        if state.lacks_order && earlier_partitions != partitions && !is_reset {
            return Err(Error::new(format!(
                "topic \"{name}\" had {} partitions, and now has {partitions}",
                earlier_partitions
            ))
            .detail("Its changes have no order but that of their partitions, and a key may now be in two of them.")
            .hint(
                "Import the source again through a new topic. To accept the risk, run PRAGMA kafka_reset with the \
                     present offsets as START_AT: that skips and repeats nothing, but may apply changes out of order.",
            ));
        }
        let Some(retention) = topic_settings.get(&name).and_then(|own| missed_tombstones(own, now_ms - read_at_ms))
        else {
            continue;
        };
        let fact = format!(
            "it is compacted, and was left unread for {} ms, longer than its delete.retention.ms of {retention}, so \
             deletes may be gone",
            now_ms - read_at_ms
        );
        if settings.on_loss == OnLoss::Stop && !is_reset {
            return Err(Error::new(format!("records may have been lost in topic \"{name}\": {fact}")).hint(
                "To start afresh, empty the table and run once with RESUME_FROM = 'table': that repeats every change \
                 that the topic has. To go on, run once with AUTO_OFFSET_RESET = 'earliest': that skips the lost \
                 deletes, so their rows stay.",
            ));
        }
        state.has_gap = true;
        state.topics.entry(name.clone()).and_modify(|topic| topic.read_at_ms = now_ms);
        topic.partitions[0].notes.push(format!("topic \"{name}\": {fact}"));
    }
    Ok(())
}

/// DDL is written before the changes that follow it. If its topic's end is fixed last, no change is read without it.
pub(super) fn reach_latest_ddl(plan: &mut Plan, state: &State, source: &dyn Source, settings: &Settings) -> Result<()> {
    let has_ddl = |topic: &&mut TopicPlan| state.topics.get(&topic.log.name).is_some_and(|topic| topic.has_ddl);
    let topics: Vec<_> = plan.topics.iter_mut().filter(has_ddl).filter(|_| settings.end_at.is_none()).collect();
    let logs = source.describe_all(&topics.iter().map(|topic| topic.log.name.clone()).collect::<Vec<_>>())?;
    for (topic, now) in topics.into_iter().zip(logs) {
        for planned in topic.partitions.iter_mut().filter(|_| now.topic_id == topic.log.topic_id) {
            let end =
                now.partitions.iter().find(|log| log.partition == planned.log.partition).map(|log| log.stable_end);
            planned.offsets.end = planned.offsets.end.max(end.unwrap_or(0));
        }
    }
    Ok(())
}

fn skips_records(topic: &TopicPlan, stored: &Stored) -> bool {
    stored.checkpoints.iter().filter(|at| at.is_of(&topic.log)).any(|at| {
        let planned = topic.partitions.iter().find(|planned| planned.log.partition == at.partition);
        planned.zip(at.next_offset).is_some_and(|(planned, next)| planned.offsets.start > next)
    })
}

/// The retention of tombstones, if unread ones could have outlived it.
fn missed_tombstones(topic_settings: &BTreeMap<String, String>, unread_ms: i64) -> Option<i64> {
    topic_settings.get("cleanup.policy").filter(|policy| policy.contains("compact"))?;
    topic_settings.get("delete.retention.ms")?.parse().ok().filter(|&retention| unread_ms > retention)
}
