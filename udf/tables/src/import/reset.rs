//! `kafka_reset`: fixes where the next import starts. That import moves the checkpoint, and reports the gap.

use std::sync::Arc;

use kafka_import_base::{Error, PartitionId, Result};
use kafka_import_engine::{Bound, PartitionReport, Reset, Session, topic_names};
use kafka_import_kafka::Offsets;
use kafka_import_request::key;

use super::results::Results;
use super::{Inspected, out_of_order};

impl Inspected {
    pub(super) fn reset(&self) -> Result<Results> {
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
        let session = Session::open(self.settings()?)?;
        let (settings, source) = (session.settings(), session.source());
        let place = settings.start_at.as_ref().ok_or_else(out_of_order)?;
        let names = topic_names(source, &settings.topics)?;
        place.check_topics("START_AT", &names)?;
        let (mut stored, mut lines, now) = (self.stored.clone(), Vec::new(), jiff::Timestamp::now());
        for name in names {
            let topic = source.describe(&name)?;
            let asked = place.bound(source, &topic, now)?;
            asked.check_start(&topic)?;
            // The table's offsets say nothing about a source that it is moving to.
            let is_moving = !stored.checkpoints.is_empty() && !stored.checkpoints.iter().any(|at| at.is_of(&topic));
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
            stored.resets.insert(name, Reset { start, topic_id: topic.topic_id, cluster_id: topic.cluster_id });
        }
        // The checkpoints keep any doubt from here on.
        stored.had_rows &= self.probe.has_rows || self.owner.is_schema();
        Ok(Results::new(stored, lines, Arc::default()))
    }
}
