//! A table's metadata, and the updates that a commit makes to it. What it does not know, it keeps.

use std::collections::{BTreeMap, HashMap};
use std::str::FromStr;

use kafka_import_base::{Error, Result, excerpt};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::partition::Spec;
use super::schema::Schema;

pub(super) const MAIN: &str = "main";

pub(super) type Texts = BTreeMap<String, String>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Metadata {
    /// The N of `vN.metadata.json`, for a table without a catalog.
    #[serde(skip)]
    pub version: u64,
    pub format_version: u8,
    pub table_uuid: String,
    pub location: String,
    pub last_sequence_number: i64,
    pub last_updated_ms: i64,
    pub last_column_id: i32,
    pub current_schema_id: i32,
    pub schemas: Vec<Schema>,
    pub default_spec_id: i32,
    pub partition_specs: Vec<Spec>,
    pub last_partition_id: i32,
    #[serde(default)]
    pub properties: Texts,
    /// Java writes -1 for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_snapshot_id: Option<i64>,
    #[serde(default)]
    pub refs: BTreeMap<String, Reference>,
    #[serde(default)]
    pub snapshots: Vec<Snapshot>,
    #[serde(default)]
    pub snapshot_log: Vec<Became>,
    #[serde(default)]
    pub metadata_log: Vec<Value>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Snapshot {
    #[serde(default)]
    pub sequence_number: i64,
    pub snapshot_id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_snapshot_id: Option<i64>,
    pub timestamp_ms: i64,
    #[serde(default, skip_serializing_if = "Texts::is_empty")]
    pub summary: Texts,
    pub manifest_list: String,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// A branch or a tag.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Reference {
    pub snapshot_id: i64,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

/// When a snapshot became the current one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Became {
    timestamp_ms: i64,
    snapshot_id: i64,
}

/// As the REST protocol has them.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "action", rename_all = "kebab-case", rename_all_fields = "kebab-case")]
pub(super) enum Update {
    AddSchema {
        schema: Schema,
        last_column_id: i32,
    },
    SetCurrentSchema {
        schema_id: i32,
    },
    AddSpec {
        spec: Spec,
    },
    SetDefaultSpec {
        spec_id: i32,
    },
    AddSnapshot {
        snapshot: Snapshot,
    },
    SetSnapshotRef {
        ref_name: &'static str,
        #[serde(flatten)]
        reference: Reference,
    },
    RemoveSnapshots {
        snapshot_ids: Vec<i64>,
    },
    SetProperties {
        updates: Texts,
    },
}

impl Metadata {
    pub(super) fn parse(json: &[u8], table: &str) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Versioned {
            format_version: u8,
        }
        let damaged = |cause: String| Error::new(format!("cannot read the metadata of {table}")).detail(cause);
        let parsed = serde_json::from_slice::<Self>(json);
        let version = parsed.as_ref().map(|parsed| parsed.format_version).ok();
        match version.or_else(|| Some(serde_json::from_slice::<Versioned>(json).ok()?.format_version)) {
            None | Some(2) => {}
            Some(other) => {
                let hint =
                    if other < 2 { "Set its property format-version to 2." } else { "Use a table of version 2." };
                let fact = format!("{table} has Iceberg's format version {other}, and exports write only version 2");
                return Err(Error::new(fact).hint(hint));
            }
        }
        let mut metadata = parsed.map_err(|error| damaged(error.to_string()))?;
        metadata.current_snapshot_id.take_if(|id| *id == -1);
        let is_whole = metadata.schemas.iter().any(|schema| schema.schema_id == metadata.current_schema_id)
            && metadata.partition_specs.iter().any(|spec| spec.spec_id == metadata.default_spec_id)
            && metadata.current_snapshot_id.is_none_or(|id| metadata.snapshot(id).is_some());
        if is_whole { Ok(metadata) } else { Err(damaged("It lacks its current schema, spec or snapshot.".to_owned())) }
    }

    pub(super) fn schema(&self) -> &Schema {
        self.schemas.iter().find(|schema| schema.schema_id == self.current_schema_id).expect("it was checked")
    }

    pub(super) fn spec(&self) -> &Spec {
        self.partition_specs.iter().find(|spec| spec.spec_id == self.default_spec_id).expect("it was checked")
    }

    pub(super) fn snapshot(&self, id: i64) -> Option<&Snapshot> {
        self.snapshots.iter().rfind(|snapshot| snapshot.snapshot_id == id)
    }

    pub(super) fn current(&self) -> Option<&Snapshot> {
        self.snapshot(self.current_snapshot_id?)
    }

    /// From the snapshot `id` back, as far as they are kept.
    pub(super) fn ancestors(&self, id: Option<i64>) -> impl Iterator<Item = &Snapshot> {
        let mut left: HashMap<_, _> = self.snapshots.iter().map(|snapshot| (snapshot.snapshot_id, snapshot)).collect();
        std::iter::successors(id.and_then(|id| left.remove(&id)), move |child| left.remove(&child.parent_snapshot_id?))
    }

    pub(super) fn property<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &String| {
            let parsed = text.trim().to_ascii_lowercase().parse();
            parsed.map_err(|_| Error::new(format!("the table's property {name} cannot be '{}'", excerpt(text))))
        };
        self.properties.get(name).map(parse).transpose()
    }

    pub(super) fn folder(&self, name: &str) -> String {
        format!("{}/{name}", self.location.trim_end_matches('/'))
    }

    /// Where new files of a kind go: `data` or `metadata`.
    pub(super) fn folder_for(&self, kind: &str) -> String {
        let chosen = self.properties.get(&format!("write.{kind}.path"));
        chosen.map_or_else(|| self.folder(kind), |path| path.trim_end_matches('/').to_owned())
    }

    /// What a catalog would make of it.
    pub(super) fn apply(&mut self, update: Update) {
        match update {
            Update::AddSchema { schema, last_column_id } => {
                self.schemas.push(schema);
                self.last_column_id = last_column_id;
            }
            Update::SetCurrentSchema { schema_id } => self.current_schema_id = schema_id,
            Update::AddSpec { spec } => {
                self.last_partition_id =
                    spec.fields.iter().map(|field| field.field_id).fold(self.last_partition_id, i32::max);
                self.partition_specs.push(spec);
            }
            Update::SetDefaultSpec { spec_id } => self.default_spec_id = spec_id,
            Update::AddSnapshot { snapshot } => {
                (self.last_sequence_number, self.last_updated_ms) = (snapshot.sequence_number, snapshot.timestamp_ms);
                self.snapshots.push(snapshot);
            }
            Update::SetSnapshotRef { ref_name, reference } => {
                self.current_snapshot_id = Some(reference.snapshot_id);
                self.snapshot_log
                    .push(Became { timestamp_ms: self.last_updated_ms, snapshot_id: reference.snapshot_id });
                self.refs.insert(ref_name.to_owned(), reference);
            }
            Update::RemoveSnapshots { snapshot_ids } => self.remove_snapshots(&snapshot_ids),
            Update::SetProperties { updates } => self.properties.extend(updates),
        }
    }

    fn remove_snapshots(&mut self, ids: &[i64]) {
        self.snapshots.retain(|snapshot| !ids.contains(&snapshot.snapshot_id));
        // With a gap in the log, a query for a time inside it would get an older snapshot.
        let last_gone = self.snapshot_log.iter().rposition(|entry| ids.contains(&entry.snapshot_id));
        self.snapshot_log.drain(..last_gone.map_or(0, |place| place + 1));
        for name in ["statistics", "partition-statistics"] {
            if let Some(Value::Array(files)) = self.other.get_mut(name) {
                files.retain(|file| file["snapshot-id"].as_i64().is_none_or(|id| !ids.contains(&id)));
            }
        }
    }
}
