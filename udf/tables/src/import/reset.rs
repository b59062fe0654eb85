//! `kafka_reset`: fixes where the next import starts. That import moves the checkpoint, and reports the gap.
//! A move to a mirror leaves no gap, and is made at once.

use std::sync::Arc;

use kafka_import_base::{Cancel, Error, PartitionId, Result};
use kafka_import_engine::{Bound, PartitionReport, Place, Reset, Session, topic_names};
use kafka_import_kafka::Offsets;
use kafka_import_request::{Properties, key};

use super::results::Results;
use super::{Inspected, out_of_order};
use crate::table::Stored;

impl Inspected {
    pub(super) fn reset(&self, cancel: &Cancel) -> Result<Results> {
        if self.stored.statement.properties.is_empty()
            && self.request.own_properties()?.given(key::TOPIC_NAME).is_none()
        {
            self.settings().map_err(|_| {
                Error::new(format!(
                    "nothing has been imported into {} yet, so its source is not known",
                    self.owner.shown()
                ))
                .hint("Add BOOTSTRAP_SERVERS and TOPIC_NAME, or give the first import a START_AT.")
            })?;
        }
        let (settings, own) = (self.settings()?, self.request.own_properties()?);
        let servers = [&own, &settings.properties].map(|properties| properties.given(key::BOOTSTRAP_SERVERS));
        if servers[0].is_some() && servers[0] != servers[1] && !own.mentions(key::CONNECTION_NAME) {
            return Err(Error::new("the connection of the last import names its own servers, which would win")
                .hint("Give CONNECTION_NAME a connection to the new servers, or '' for none."));
        }
        let session = Session::open(settings)?;
        let (settings, source) = (session.settings(), session.source());
        let place = settings.start_at.as_ref().ok_or_else(out_of_order)?;
        let names = topic_names(source, &settings.topics)?;
        if matches!(place, Place::Checkpoint) {
            return self.move_to_mirror(&session, &names, cancel);
        }
        place.check_topics("START_AT", &names)?;
        let (mut stored, mut lines, now) = (self.stored.clone(), Vec::new(), jiff::Timestamp::now());
        let logs = source.describe_all(&names)?;
        let mut bound = place.in_topics(source, &logs, now);
        for (name, topic) in names.into_iter().zip(&logs) {
            let asked = bound(topic)?;
            asked.check_start(topic)?;
            // The table's offsets say nothing about a source that it is moving to.
            let is_moving = !stored.checkpoints.is_empty() && !stored.checkpoints.iter().any(|at| at.is_of(topic));
            let selected = topic
                .partitions
                .iter()
                .filter(|log| settings.partitions.as_ref().is_none_or(|all| all.contains(&log.partition)));
            let mut offsets: Offsets =
                selected.filter_map(|log| Some((log.partition, asked.offset_in(log)?))).collect();
            for log in topic.partitions.iter().filter(|_| is_moving) {
                offsets.entry(log.partition).or_insert(log.earliest);
            }
            lines.extend(offsets.iter().map(|(&partition, &offset)| {
                PartitionReport::new(
                    PartitionId { topic: name.clone(), topic_id: topic.topic_id.clone(), partition },
                    offset..offset,
                )
            }));
            let start = match stored.resets.remove(&name).filter(|earlier| earlier.topic_id == topic.topic_id) {
                // The earliest record may be a later one by the time of the import.
                _ if asked == Bound::Earliest && settings.partitions.is_none() => Bound::Earliest,
                Some(earlier) => {
                    let kept =
                        topic.partitions.iter().filter_map(|log| Some((log.partition, earlier.start.offset_in(log)?)));
                    Bound::Offsets(kept.chain(offsets).collect())
                }
                None => Bound::Offsets(offsets),
            };
            stored
                .resets
                .insert(name, Reset { start, topic_id: topic.topic_id.clone(), cluster_id: topic.cluster_id.clone() });
        }
        Ok(self.reset_results(stored, lines))
    }

    fn move_to_mirror(&self, session: &Session, topics: &[String], cancel: &Cancel) -> Result<Results> {
        let own = self.request.own_properties()?;
        own.refuse(&[key::PARTITIONS], "START_AT = 'checkpoint'", "All partitions move together.")?;
        let logs = session.source().describe_all(topics)?;
        let mut stored =
            Stored { checkpoints: session.move_to(&logs, &self.history(), cancel)?, ..self.stored.clone() };
        let moved = stored.checkpoints.iter().filter(|at| logs.iter().any(|log| at.is_in(log)));
        let lines = moved.filter_map(|at| {
            let id = PartitionId { topic: at.topic.clone(), topic_id: at.topic_id.clone(), partition: at.partition };
            at.next_offset.map(|offset| PartitionReport::new(id, offset..offset))
        });
        let lines = lines.collect();
        stored.resets.retain(|name, _| !topics.contains(name) && stored.checkpoints.iter().any(|at| at.topic == *name));
        // From now on `status`, `verify` and a retry must not ask the old cluster.
        let replaced: &[_] = if self.request.names_topics() { &[key::TOPIC_NAME, key::TOPIC_PATTERN] } else { &[] };
        let last = Properties::parse(&stored.statement.properties)?.without(replaced);
        stored.statement.properties =
            own.without(&[key::START_AT, key::TABLE_NAME, key::RESUME_FROM]).over(last).to_map();
        stored.statement.cluster_id = logs.first().and_then(|log| log.cluster_id.clone());
        Ok(self.reset_results(stored, lines))
    }

    fn reset_results(&self, mut stored: Stored, lines: Vec<PartitionReport>) -> Results {
        // The checkpoints keep any doubt from here on.
        stored.had_rows &= self.probe.has_rows || self.owner.is_schema();
        Results::new(stored, lines, Arc::default())
    }
}
