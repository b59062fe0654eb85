//! What a change stream keeps from one import to the next, in `_kafka.tables.changes`.

use std::collections::BTreeMap;

use kafka_import_base::stored::{convert_fields, convert_variants, v1};
use kafka_import_base::{Error, Result};

use crate::change::Position;
use crate::fold::Counts;
use crate::options::Mode;

/// What one import of a change stream leaves for the next.
#[derive(Debug, Clone, Default)]
pub struct State {
    pub format: String,
    pub mode: Mode,
    pub generation: u64,
    /// By name, in lower case.
    pub tables: BTreeMap<String, TableState>,
    pub topics: BTreeMap<String, TopicState>,
    /// Whether some change came without a position, so that only its partition put it in order.
    pub lacks_order: bool,
    /// The last row number that a history gave.
    pub sequence: i64,
    /// The last transaction that was applied.
    pub bookmark: Option<String>,
    /// Records that were rejected before their table was known.
    pub unreadable: u64,
    /// Whether the user went on past records that were lost.
    pub has_gap: bool,
    pub held: Held,
}

/// What the last import left waiting.
#[derive(Debug, Clone, Copy, Default)]
pub struct Held {
    pub changes: usize,
    /// The time of the oldest, in microseconds.
    pub since: Option<i64>,
    pub for_transactions: bool,
}

/// The state of one table.
#[derive(Debug, Clone, Default)]
pub struct TableState {
    pub name: String,
    /// The source table, and its database.
    pub source: Option<(String, Option<String>)>,
    /// Each column's name and type.
    pub key: Vec<(String, String)>,
    /// It was made from changes that lacked some of its columns.
    pub is_incomplete: bool,
    pub had_rows: bool,
    pub rejected: u64,
    pub positions: Option<Positions>,
    pub truncated_at: Position,
    /// By partition.
    pub marks: BTreeMap<String, Mark>,
    /// Of all imports together.
    pub counts: Counts,
}

/// The highest offset and time among the changes that had no position.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mark {
    pub offset: i64,
    pub time: Option<i64>,
}

/// A table in `_kafka` to which each import appends its keys' last positions. Since it is nearly in their order, a
/// look-up skips all but its end, and changes that are all newer than `highest` need none.
#[derive(Debug, Clone, Default)]
pub struct Positions {
    pub table: String,
    pub highest: Position,
    pub rows: u64,
    /// How many rows it had when no key was in it twice.
    pub distinct_rows: u64,
}

#[derive(Debug, Clone)]
pub struct TopicState {
    pub partitions: usize,
    /// When it was last read to its end, or else first read.
    pub read_at_ms: i64,
    /// The highest that each partition has brought.
    pub positions: BTreeMap<i32, Position>,
    pub has_partial_changes: bool,
}

impl State {
    pub fn parse(json: Option<&str>) -> Result<Self> {
        let stored = json.map(serde_json::from_str::<v1::Changes>).transpose();
        stored.map(|stored| stored.map(Into::into).unwrap_or_default()).map_err(|error| {
            Error::new("the state of the change stream in _kafka.tables is damaged").detail(error.to_string())
        })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(&v1::Changes::from(self.clone())).expect("the state is plain data")
    }
}

convert_fields!(v1::Changes, State, {
    format, mode, generation, tables: map, topics: map, lacks_order, sequence, bookmark, unreadable, has_gap, held
});
convert_fields!(v1::ChangedTable, TableState, {
    name, source, key, is_incomplete, had_rows, rejected, positions: optional, truncated_at, marks: map, counts
});
convert_fields!(v1::ChangeTopic, TopicState, { partitions, read_at_ms, positions: map, has_partial_changes });
convert_fields!(v1::Held, Held, { changes, since, for_transactions });
convert_fields!(v1::Mark, Mark, { offset, time });
convert_fields!(v1::Positions, Positions, { table, highest, rows, distinct_rows });
convert_fields!(v1::Position, Position, { major, minor });
convert_fields!(v1::Counts, Counts, { inserts, updates, deletes, duplicates, truncates });
convert_variants!(v1::Mode, Mode, { Replica, History });

/// The name under which a table's state and ids are kept.
pub fn scope(table: &str) -> String {
    table.to_ascii_lowercase()
}

/// The scope of transactions' ids. No table has this name.
pub const TRANSACTIONS: &str = "";
