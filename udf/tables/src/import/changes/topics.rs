//! What may have happened to a topic that harms a replica, though no offset shows it.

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
    for topic in &mut plan.topics {
        let (name, partitions) = (topic.log.name.clone(), topic.log.partitions.len());
        let Some(last) = state.topics.get(&name).cloned() else { continue };
        let is_reset = stored.resets.contains_key(&name);
        state.has_gap |= skips_records(topic, stored);
        if state.lacks_order && last.partitions != partitions && !is_reset {
            return Err(Error::new(format!(
                "topic \"{name}\" had {} partitions, and now has {partitions}",
                last.partitions
            ))
            .detail("Its changes have no order but that of their partitions, and a key may now be in two of them.")
            .hint(
                "Import the source again through a new topic. To accept the risk, run PRAGMA kafka_reset with the \
                     present offsets as START_AT: that skips and repeats nothing, but may apply changes out of order.",
            ));
        }
        let Some(retention) = missed_tombstones(topic, source, now_ms - last.read_at_ms)? else { continue };
        let fact = format!(
            "it is compacted, and was left unread for {} ms, longer than its delete.retention.ms of {retention}, so \
             deletes may be gone",
            now_ms - last.read_at_ms
        );
        if settings.on_loss == OnLoss::Stop && !is_reset {
            return Err(Error::new(format!("records may have been lost in topic \"{name}\": {fact}")).hint(
                "To start afresh, empty the table and run once with RESUME_FROM = 'table': that repeats every change \
                 that the topic has. To go on, run once with AUTO_OFFSET_RESET = 'earliest': that skips the lost \
                 deletes, so their rows stay.",
            ));
        }
        state.has_gap = true;
        state.topics.remove(&name);
        topic.partitions[0].notes.push(format!("topic \"{name}\": {fact}"));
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
fn missed_tombstones(topic: &TopicPlan, source: &dyn Source, unread_ms: i64) -> Result<Option<i64>> {
    let setting = |name| source.topic_setting(&topic.log.name, name);
    let has_unread = topic.partitions.iter().any(|partition| !partition.offsets.is_empty());
    if !has_unread || !setting("cleanup.policy")?.is_some_and(|policy| policy.contains("compact")) {
        return Ok(None);
    }
    Ok(setting("delete.retention.ms")?.and_then(|ms| ms.parse().ok()).filter(|&retention| unread_ms > retention))
}
