//! A fixed end for an import that takes several steps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::source::Offsets;

/// By topic.
#[derive(Serialize, Deserialize)]
pub struct Ends(BTreeMap<String, Offsets>);

impl Ends {
    pub fn of(plan: &Plan) -> Self {
        let topics = plan.topics.iter().map(|topic| {
            (topic.log.name.clone(), topic.partitions.iter().map(|at| (at.log.partition, at.offsets.end)).collect())
        });
        Self(topics.collect())
    }

    /// A partition that has been added since is not read.
    pub fn limit(&self, plan: &mut Plan) {
        for topic in &mut plan.topics {
            for partition in &mut topic.partitions {
                let end = self.0.get(&topic.log.name).and_then(|ends| ends.get(&partition.log.partition));
                partition.offsets.end = partition.offsets.end.min(*end.unwrap_or(&0)).max(partition.offsets.start);
            }
        }
    }
}
