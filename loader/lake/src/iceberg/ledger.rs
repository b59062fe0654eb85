//! Where a table keeps its checkpoints.
//!
//! Each snapshot of an export has them in its summary, so that a rollback takes them back. A property has the newest,
//! so that they outlive every snapshot.

use std::collections::{BTreeMap, BTreeSet};

use kafka_import_base::stored::v1;
use kafka_import_base::stored::v2::{Checkpoint, Doubt};
use kafka_import_base::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::metadata::{Metadata, Snapshot};

/// The name of the property, and of the entry in a summary.
pub(super) const CHECKPOINTS: &str = "kafka-import.checkpoints";
const VERSION: u64 = 1;

/// A table's checkpoints, as they stand at its current snapshot.
#[derive(Debug, Clone)]
pub(super) struct Ledger {
    pub checkpoints: Vec<Checkpoint>,
    /// Whether the current snapshot is known to stem from the one that had them.
    pub is_descendant: bool,
    /// The files of rejected records that the last commit may have left in staging.
    pub rejected: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Newest {
    snapshot_id: i64,
    checkpoints: Vec<Checkpoint>,
    rejected: Vec<String>,
}

/// Short, since every snapshot has it. It lacks the tails, which the next export fetches again.
#[derive(Serialize, Deserialize)]
struct Summary {
    sources: Vec<Source>,
}

#[derive(Serialize, Deserialize)]
struct Source {
    cluster_id: Option<String>,
    topic: String,
    topic_id: Option<String>,
    partitions: BTreeMap<i32, Place>,
}

/// The next offset, the leader's epoch, the table's highest offset, and any doubt.
#[derive(Serialize, Deserialize)]
struct Place(Option<i64>, Option<i32>, Option<i64>, Option<Doubt>);

pub(super) fn is_own(snapshot: &Snapshot) -> bool {
    snapshot.summary.contains_key(CHECKPOINTS)
}

/// As JSON, with the version that it is written in.
pub(super) fn to_stored(value: &impl Serialize) -> String {
    let mut stored = json!(value);
    stored["version"] = VERSION.into();
    stored.to_string()
}

pub(super) fn from_stored<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let damaged = |error: serde_json::Error| {
        Error::new(format!("the table's {name} is damaged"))
            .detail(error.to_string())
            .hint("Restore it from an earlier metadata file, or remove the property.")
    };
    match serde_json::from_str(text).map_err(damaged)? {
        Versioned { version: ..=VERSION } => serde_json::from_str(text).map_err(damaged),
        Versioned { version } => {
            Err(Error::new(format!("the table's {name} has version {version}, and this release knows only {VERSION}"))
                .hint("Upgrade kafka-import."))
        }
    }
}

impl Ledger {
    pub(super) fn of(metadata: &Metadata) -> Result<Self> {
        let newest =
            metadata.properties.get(CHECKPOINTS).map(|text| from_stored::<Newest>(CHECKPOINTS, text)).transpose()?;
        let ancestors = Vec::from_iter(metadata.ancestors(metadata.current_snapshot_id));
        let (later, own) =
            ancestors.split_at(ancestors.iter().position(|snapshot| is_own(snapshot)).unwrap_or(ancestors.len()));
        // A cherry-pick may have brought back rows of a snapshot that was rolled back.
        let is_plain = later.iter().all(|snapshot| !snapshot.summary.contains_key("source-snapshot-id"));
        let rejected = newest.as_ref().map(|newest| newest.rejected.clone()).unwrap_or_default();
        let (checkpoints, is_descendant) = match (own.first(), newest) {
            (Some(own), Some(newest)) if own.snapshot_id == newest.snapshot_id => (newest.checkpoints, is_plain),
            (Some(own), _) => (from_stored::<Summary>(CHECKPOINTS, &own.summary[CHECKPOINTS])?.checkpoints(), is_plain),
            (None, Some(newest)) => {
                let oldest_parent = later.last().and_then(|oldest| oldest.parent_snapshot_id);
                (newest.checkpoints, oldest_parent == Some(newest.snapshot_id))
            }
            (None, None) => (Vec::new(), true),
        };
        Ok(Self { checkpoints, is_descendant, rejected })
    }

    /// The texts for the property, and for the snapshot's summary.
    pub(super) fn texts(self, snapshot_id: i64) -> (String, String) {
        let summary = to_stored(&Summary::of(&self.checkpoints));
        (to_stored(&Newest { snapshot_id, checkpoints: self.checkpoints, rejected: self.rejected }), summary)
    }
}

impl Summary {
    fn of(checkpoints: &[Checkpoint]) -> Self {
        let mut sources = BTreeMap::<_, BTreeMap<_, _>>::new();
        for Checkpoint { place: at, doubt, .. } in checkpoints {
            let source = sources.entry((at.cluster_id.clone(), at.topic.clone(), at.topic_id.clone())).or_default();
            source.insert(at.partition, Place(at.next_offset, at.leader_epoch, at.table_offset, *doubt));
        }
        let source = |((cluster_id, topic, topic_id), partitions)| Source { cluster_id, topic, topic_id, partitions };
        Self { sources: sources.into_iter().map(source).collect() }
    }

    fn checkpoints(self) -> Vec<Checkpoint> {
        let of_source = |Source { cluster_id, topic, topic_id, partitions }| {
            partitions.into_iter().map(move |(partition, Place(next_offset, leader_epoch, table_offset, doubt))| {
                let (cluster_id, topic, topic_id) = (cluster_id.clone(), topic.clone(), topic_id.clone());
                let place =
                    v1::Checkpoint { cluster_id, topic, topic_id, partition, next_offset, leader_epoch, table_offset };
                Checkpoint { place, doubt, last_records: None, first_offset: None, foreign_offset: None }
            })
        };
        self.sources.into_iter().flat_map(of_source).collect()
    }
}

type ByPartition<'a> = BTreeMap<(&'a Option<String>, &'a str, i32), &'a Checkpoint>;

fn by_partition(checkpoints: &[Checkpoint]) -> ByPartition<'_> {
    checkpoints.iter().map(|at| ((&at.place.cluster_id, &*at.place.topic, at.place.partition), at)).collect()
}

pub(super) fn are_same(one: &[Checkpoint], other: &[Checkpoint]) -> bool {
    by_partition(one) == by_partition(other)
}

/// Joins what we and others have made of the checkpoints `before`. `None` if both moved one, even to the same place.
pub(super) fn merge(before: &[Checkpoint], ours: &[Checkpoint], theirs: &[Checkpoint]) -> Option<Vec<Checkpoint>> {
    let [before, ours, theirs] = [before, ours, theirs].map(by_partition);
    let known = BTreeSet::from_iter(before.keys().chain(ours.keys()).map(|(cluster, topic, _)| (*cluster, *topic)));
    // Whether a source may join another is for a plan to judge.
    if theirs.keys().any(|(cluster, topic, _)| !known.contains(&(*cluster, *topic))) {
        return None;
    }
    let mut merged = Vec::new();
    for key in BTreeSet::from_iter(ours.keys().chain(theirs.keys())) {
        let kept = match [&before, &ours, &theirs].map(|all| all.get(key).copied()) {
            [before, ours, theirs] if theirs == before => ours,
            [before, ours, theirs] if ours == before => theirs,
            _ => return None,
        };
        merged.extend(kept.cloned());
    }
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(topic: &str, offsets: &[i64]) -> Vec<Checkpoint> {
        let partitions = (0..).zip(offsets).map(|(partition, &next)| (partition, Place(Some(next), None, None, None)));
        let source =
            Source { cluster_id: None, topic: topic.to_owned(), topic_id: None, partitions: partitions.collect() };
        Summary { sources: vec![source] }.checkpoints()
    }

    #[test]
    fn only_moves_of_different_partitions_merge() {
        let (before, ours) = (at("t", &[1, 1]), at("t", &[5, 1]));
        assert_eq!(merge(&before, &ours, &before), Some(ours.clone()));
        assert_eq!(merge(&before, &ours, &at("t", &[1, 7])), Some(at("t", &[5, 7])));
        for theirs in [ours.clone(), at("t", &[3, 1]), at("t", &[0, 1]), Vec::new()] {
            assert_eq!(merge(&before, &ours, &theirs), None);
        }
        assert_eq!(merge(&[], &ours, &at("other", &[2])), None);
    }
}
