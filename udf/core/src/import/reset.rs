//! `kafka_reset`: fixes where the next import starts. That import moves the checkpoint, and reports the gap.

use std::sync::Arc;

use super::results::{Line, Results};
use super::{Run, out_of_order};
use crate::plan;
use crate::resume::{Bound, Reset};
use crate::run::PartitionId;
use crate::{Error, Result, source};

impl Run {
    pub(super) fn reset(&mut self) -> Result<()> {
        if self.stored.statement.properties.is_empty() && self.request.own_properties()?.given("TOPIC_NAME").is_none() {
            self.settings().map_err(|_| {
                Error::new(format!(
                    "nothing has been imported into {} yet, so its source is not known",
                    self.owner.shown()
                ))
                .hint("Add BOOTSTRAP_SERVERS and TOPIC_NAME, or give the first import a START_AT.")
            })?;
        }
        let settings = self.settings()?;
        let place = settings.start_at.as_ref().ok_or_else(out_of_order)?;
        let source = source::connect(&settings.broker)?;
        let names = plan::topic_names(&*source, &settings.topics)?;
        place.check_topics("START_AT", &names)?;
        let (mut stored, mut lines, now) = (self.stored.clone(), Vec::new(), jiff::Timestamp::now());
        for name in names {
            let topic = source.describe(&name)?;
            let asked = place.bound(&*source, &topic, now)?;
            asked.check_start(&topic)?;
            // The table's offsets say nothing about a source that it is moving to.
            let is_moving = !stored.checkpoints.is_empty() && !stored.checkpoints.iter().any(|at| at.is_of(&topic));
            let selected = topic
                .partitions
                .iter()
                .filter(|log| settings.partitions.as_ref().is_none_or(|all| all.contains(&log.partition)));
            let mut offsets: source::Offsets =
                selected.filter_map(|log| Some((log.partition, asked.offset_in(log)?))).collect();
            for log in topic.partitions.iter().filter(|_| is_moving) {
                offsets.entry(log.partition).or_insert(log.earliest);
            }
            lines.extend(offsets.iter().map(|(&partition, &offset)| Line {
                id: PartitionId { topic: name.clone(), topic_id: topic.topic_id.clone(), partition },
                rows: 0,
                rejected: 0,
                offsets: offset..offset,
                lag: 0,
                left_since: None,
                notes: Vec::new(),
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
        self.results = Some(Results { stored, lines, rejected: Arc::default() });
        Ok(())
    }
}
