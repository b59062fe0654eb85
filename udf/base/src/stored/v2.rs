//! Version 2 of schema `_kafka`, and the migration to it. What it leaves as it was comes from [`v1`].

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::v1;
use crate::{Column, ColumnType};

/// The `format_version` that imports write.
pub const VERSION: i64 = 2;

/// A row of `_kafka.checkpoints`, or a checkpoint in a folder's manifest. One of version 1 reads as it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(flatten)]
    pub place: v1::Checkpoint,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
    /// The time and the hash of each, oldest first, as in `1700000000000:9f3c 1700000000007:41d0`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_records: Option<String>,
    /// Where this source took another's place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_offset: Option<i64>,
    /// The table's rows with offsets up to this one may be from that other source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub foreign_offset: Option<i64>,
}

/// Why a checkpoint may no longer say what its table holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Doubt {
    New,
    Emptied,
    Replaced,
}

/// A row of `_kafka.tables`. Its texts but the mark are JSON.
#[derive(Deserialize)]
struct TableRow {
    had_rows: Option<bool>,
    statement: Option<String>,
    field_map: Option<String>,
    resets: Option<String>,
    changes: Option<String>,
    mark: Option<String>,
    row_count: Option<u64>,
    identity: Option<String>,
}

/// A row of `_kafka.tables`, with its JSON read.
#[derive(Default)]
pub struct Table {
    pub had_rows: bool,
    pub statement: Statement,
    pub field_map: Option<FieldMap>,
    pub resets: BTreeMap<String, Reset>,
    /// [`v1::Changes`], as JSON.
    pub changes: Option<String>,
    pub mark: Option<String>,
    pub row_count: Option<u64>,
    pub identity: Identity,
}

/// Which field feeds which column. One of version 1 reads as it is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldMap {
    #[serde(flatten)]
    pub map: v1::FieldMap,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unnest: Option<String>,
    /// The types that the import chose itself, by column.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inferred: BTreeMap<String, ColumnType>,
}

/// About how many records recent runs read, and how many of them were bad. Older ones count less and less.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecentRecords {
    pub read: u64,
    pub bad_thousandths: u64,
}

/// The last import, as far as a retry or `verify` needs it.
#[derive(Default, Serialize, Deserialize)]
pub struct Statement {
    pub properties: BTreeMap<String, String>,
    pub column_list: Option<Vec<String>>,
    pub destination: Destination,
    pub cluster_id: Option<String>,
    #[serde(default)]
    pub recent: RecentRecords,
    /// The `INSERT` or `MERGE` that the import stood in, with the import but without its properties.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enclosing: Option<String>,
    /// Whether any import into the table has stood in a statement.
    #[serde(default)]
    pub was_enclosed: bool,
    /// Whether the table is one topic's in an import into a schema.
    #[serde(default)]
    pub is_of_schema: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<Expiry>,
}

/// Which rows `RETENTION` has deleted, so that `verify` does not miss them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Expiry {
    pub column: Column,
    /// Those before this value of the column, as SQL reads it.
    pub cutoff: String,
    /// The item of `RECORD_FIELDS` that feeds the column, if one does.
    pub field: Option<String>,
    /// Whether a row can have a value there that its record lacks.
    pub has_default: bool,
}

/// Where the last import's rows went.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Destination {
    #[default]
    Table,
    Staging(Vec<String>),
    Unknown,
}

/// Where `kafka_reset` has told the next import to start.
#[derive(Serialize, Deserialize)]
pub struct Reset {
    pub start: v1::Bound,
    pub topic_id: Option<String>,
    pub cluster_id: Option<String>,
}

/// What a table is known by, besides its mark.
#[derive(Default, Serialize, Deserialize)]
pub struct Identity {
    pub newest_rows: BTreeSet<u64>,
    pub known_orphans: BTreeSet<String>,
    pub member_marks: BTreeMap<String, String>,
}

impl Table {
    /// Reads a row of this version or an earlier one.
    pub fn read(row: serde_json::Value) -> serde_json::Result<Self> {
        if row["format_version"] == 1 {
            return Self::migrate(serde_json::from_value(row)?);
        }
        let row: TableRow = serde_json::from_value(row)?;
        Ok(Self {
            had_rows: row.had_rows.unwrap_or(false),
            statement: json_or_default(row.statement)?,
            field_map: json_or_default(row.field_map)?,
            resets: json_or_default(row.resets)?,
            changes: row.changes,
            mark: row.mark,
            row_count: row.row_count,
            identity: json_or_default(row.identity)?,
        })
    }

    fn migrate(row: v1::TableRow) -> serde_json::Result<Self> {
        let v1::Statement { properties, column_list } = json_or_default(row.statement)?;
        // Version 1 did not keep `INTO`, which can differ from the table only beside `TABLE_NAME`.
        let destination = if properties.contains_key("TABLE_NAME") { Destination::Unknown } else { Destination::Table };
        let resets: BTreeMap<String, v1::Reset> = json_or_default(row.resets)?;
        let reset = |(topic, v1::Reset { start, topic_id })| (topic, Reset { start, topic_id, cluster_id: None });
        Ok(Self {
            had_rows: row.had_rows.unwrap_or(false),
            statement: Statement { properties, column_list, destination, ..Statement::default() },
            field_map: json_or_default(row.field_map)?,
            resets: resets.into_iter().map(reset).collect(),
            changes: row.changes,
            ..Self::default()
        })
    }
}

fn json_or_default<T: DeserializeOwned + Default>(text: Option<String>) -> serde_json::Result<T> {
    text.map_or_else(|| Ok(T::default()), |text| serde_json::from_str(&text))
}
