//! Version 1: schema `_kafka` as the first release wrote it, a Parquet folder's manifest, and Spark's offsets.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// A row of `_kafka.checkpoints`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub cluster_id: Option<String>,
    pub topic: String,
    pub topic_id: Option<String>,
    pub partition: i32,
    pub next_offset: Option<i64>,
    pub leader_epoch: Option<i32>,
    pub table_offset: Option<i64>,
}

/// A row of `_kafka.tables`. Its texts are JSON.
#[derive(Deserialize)]
pub struct TableRow {
    pub had_rows: Option<bool>,
    /// A [`Statement`].
    pub statement: Option<String>,
    /// A [`FieldMap`].
    pub field_map: Option<String>,
    /// A [`Reset`] for each topic.
    pub resets: Option<String>,
    /// [`Changes`].
    pub changes: Option<String>,
}

/// The last import's properties and column list.
#[derive(Default, Deserialize)]
pub struct Statement {
    pub properties: BTreeMap<String, String>,
    pub column_list: Option<Vec<String>>,
}

/// Where `kafka_reset` has told the next import to start.
#[derive(Deserialize)]
pub struct Reset {
    pub start: Bound,
    pub topic_id: Option<String>,
}

/// A place in a topic.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    Earliest,
    Latest,
    Offsets(BTreeMap<i32, i64>),
}

/// Which field feeds which column.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldMap {
    pub terms: Terms,
    pub by_position: bool,
    pub columns: Vec<(String, Pick)>,
    pub history: FieldHistory,
}

/// What the user had said about matching when a field map was made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub record_fields: Option<String>,
    pub match_columns: MatchColumns,
    pub column_list: Option<Vec<String>>,
}

/// The value of `MATCH_COLUMNS`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MatchColumns {
    Auto,
    Name,
    Position,
}

/// Where one column's values come from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pick {
    Item(usize),
    Field { item: usize, name: String },
    WholeValue,
    Nothing,
    Undecided,
}

/// The fields that have been seen, and the names that they once had.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldHistory {
    pub known: BTreeSet<String>,
    pub former_names: BTreeMap<String, BTreeSet<String>>,
}

/// What a change stream keeps from one import to the next.
#[derive(Serialize, Deserialize)]
pub struct Changes {
    pub format: String,
    pub mode: Mode,
    pub generation: u64,
    pub tables: BTreeMap<String, ChangedTable>,
    pub topics: BTreeMap<String, ChangeTopic>,
    pub lacks_order: bool,
    pub sequence: i64,
    pub bookmark: Option<String>,
    pub unreadable: u64,
    pub has_gap: bool,
    pub held: Held,
}

/// The value of `CDC_MODE`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Replica,
    History,
}

/// The changes that an import left waiting.
#[derive(Serialize, Deserialize)]
pub struct Held {
    pub changes: usize,
    pub since: Option<i64>,
    pub for_transactions: bool,
}

/// What a change stream keeps of one table.
#[derive(Serialize, Deserialize)]
pub struct ChangedTable {
    pub name: String,
    pub source: Option<(String, Option<String>)>,
    pub key: Vec<(String, String)>,
    pub is_incomplete: bool,
    pub had_rows: bool,
    pub rejected: u64,
    pub positions: Option<Positions>,
    pub truncated_at: Position,
    pub marks: BTreeMap<String, Mark>,
    pub counts: Counts,
}

/// How far a partition's changes without a position have been applied.
#[derive(Serialize, Deserialize)]
pub struct Mark {
    pub offset: i64,
    pub time: Option<i64>,
}

/// The table in `_kafka` that has each key's last position.
#[derive(Serialize, Deserialize)]
pub struct Positions {
    pub table: String,
    pub highest: Position,
    pub rows: u64,
    pub distinct_rows: u64,
}

/// A place in the source database's log.
#[derive(Serialize, Deserialize)]
pub struct Position {
    pub major: u128,
    pub minor: u128,
}

/// The status file holds these too.
#[derive(Serialize, Deserialize)]
pub struct Counts {
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
    pub duplicates: u64,
    pub truncates: u64,
}

/// What a change stream keeps of one topic.
#[derive(Serialize, Deserialize)]
pub struct ChangeTopic {
    pub partitions: usize,
    pub read_at_ms: i64,
    pub positions: BTreeMap<i32, Position>,
    pub has_partial_changes: bool,
}
