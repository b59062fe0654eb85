//! What a change stream keeps from one import to the next, in `_kafka.tables.changes`.
//!
//! These types are format version 2 as it is stored. Once that is released, a change to them needs a migration.

mod mark;
mod migrate;

use std::collections::{BTreeMap, VecDeque};

use kafka_import_base::stored::v2;
use kafka_import_base::{Error, Result};
pub(crate) use mark::Mark;
use serde::{Deserialize, Serialize};

use crate::ddl::Event;
use crate::options::Mode;
use crate::stamp::{Moment, Position, Stamp};
use crate::survey::SourceTable;

/// What one import of a change stream leaves for the next.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub format: String,
    pub mode: Mode,
    pub generation: u64,
    /// By name, in lower case.
    pub tables: BTreeMap<String, TableState>,
    pub topics: BTreeMap<String, TopicState>,
    /// The properties that chose the source tables.
    pub selection: String,
    /// The renames and drops that have been followed, oldest first.
    pub events: Vec<Event>,
    /// Whether some change came without a position, so that only its partition put it in order.
    pub lacks_order: bool,
    /// How many changes have been put in order.
    pub serial: u64,
    /// The last row number that a history gave.
    pub sequence: u64,
    /// The last transaction that was applied.
    pub bookmark: Option<String>,
    /// When the last row of a whole snapshot was sent.
    pub snapshot_ended: u64,
    /// Records that were rejected before their table was known.
    pub unreadable: u64,
    /// Whether the user went on past records that were lost.
    pub has_gap: bool,
    pub held: Held,
    /// Tables of positions that no longer hold, for the import to drop.
    #[serde(skip)]
    pub obsolete_positions: Vec<String>,
}

/// What the last import left waiting.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Held {
    pub changes: u64,
    /// The time of the oldest, in microseconds.
    pub since: Option<i64>,
    pub for_transactions: bool,
}

/// How many changes of each kind there were.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
    pub duplicates: u64,
    pub truncates: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.inserts += more.inserts;
        self.updates += more.updates;
        self.deletes += more.deletes;
        self.duplicates += more.duplicates;
        self.truncates += more.truncates;
    }
}

/// The state of one table.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TableState {
    pub name: String,
    /// The source table, and its database.
    pub source: Option<(String, Option<String>)>,
    /// What its changes have shown of the source table.
    pub seen: SourceTable,
    /// Each column's name and type.
    pub key: Vec<(String, String)>,
    /// Whether its rows have no key, so that equal ones are counted.
    pub is_bag: bool,
    /// Whether an import made it.
    pub is_made: bool,
    /// It was made from changes that lacked some of its columns.
    pub is_incomplete: bool,
    pub had_rows: bool,
    pub rejected: u64,
    /// Why else it may differ from its source.
    pub flaws: Vec<Flaw>,
    pub positions: Option<Positions>,
    /// When its first change was sent.
    pub first_sent: Option<u64>,
    /// Whether that was an update or a delete, so that the source had rows before.
    pub began_late: bool,
    /// Its last change, and the highest time and place of any.
    pub latest: Option<Stamp>,
    pub highest: (u64, u128),
    /// The highest time of a snapshot's row.
    pub loaded_time: u64,
    /// Changes that were sent until then may have been applied by a release that kept no usable positions.
    pub unrecorded_until: u64,
    pub truncate: Option<Truncate>,
    pub snapshot: Option<Snapshot>,
    /// The positions of the latest changes that may be half of a key change, and whether each is the delete.
    pub halves: VecDeque<(Position, bool)>,
    /// By partition.
    pub marks: BTreeMap<String, Mark>,
    /// Of all imports together.
    pub counts: Counts,
}

/// A reason why a table may differ from its source.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    /// A second snapshot says nothing of the rows that were deleted before it.
    StaleRows,
    /// One column went as another came, and no DDL said whether that was a rename.
    Replaced { gone: String, came: String },
    /// It began late, when a table with the same columns had ended, and no DDL said whether that was a rename.
    Successor { of: String },
    /// The source gave its rows values for a new column, and sent none of them.
    Unfilled { column: String },
}

/// A table's last truncate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Truncate {
    pub stamp: Stamp,
    /// The tag of its partition.
    pub partition: u32,
}

impl Truncate {
    /// Whether a change that arrives after it was made before it.
    pub(crate) fn undoes(&self, stamp: &Stamp, partition: u32) -> bool {
        if partition == self.partition { stamp.precedes(&self.stamp) } else { stamp.order(&self.stamp).is_lt() }
    }

    /// Whether a change that arrived before it was made after it.
    pub(crate) fn spares(&self, stamp: &Stamp, partition: u32) -> bool {
        if partition == self.partition { self.stamp.precedes(stamp) } else { stamp.order(&self.stamp).is_gt() }
    }
}

/// A table's last snapshot.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: Option<u64>,
    /// With the serial number of its first row.
    pub began: Moment,
    /// Whether its last row says so, and when that was sent.
    pub announces_end: bool,
    pub ended: Option<u64>,
    /// It may be the rest of the one before it, with changes in between. A key that both have brought ends the doubt.
    pub is_doubtful: bool,
}

/// A table in `_kafka` to which each import appends what it applied: the last position of each key or, where no change
/// may be applied twice, each change's identity.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Positions {
    pub table: String,
    pub rows: u64,
    /// How many rows it had when no key was in it twice.
    pub distinct_rows: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TopicState {
    pub partitions: usize,
    /// When it was last read to its end, or else first read.
    pub read_at_ms: i64,
    pub progress: BTreeMap<i32, Progress>,
    /// Whether a change in one partition may need what another has brought.
    pub has_partial_changes: bool,
    pub has_ddl: bool,
}

/// How far a partition has been read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The offsets that were read last without a break.
    pub read: (i64, i64),
    /// Its latest change.
    pub reached: Option<Stamp>,
    /// How often its positions have fallen back, and whether the last was below `reached`.
    pub replays: u64,
    pub is_replaying: bool,
    /// The source table of its last change, and whether another has been in it too.
    pub source: Option<String>,
    pub is_mixed: bool,
    /// The offset of its last record and a hash of the key, if that was a delete.
    pub last_delete: Option<(i64, u64)>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: Option<i64>,
    state: Option<T>,
}

impl State {
    /// `makes_tables` says whether the import has `CREATE_TABLE`, for version 1 did not keep which tables it made.
    pub fn parse(json: Option<&str>, makes_tables: bool) -> Result<Self> {
        let Some(json) = json else { return Ok(Self::default()) };
        let parse = || match serde_json::from_str::<Versioned<Self>>(json)?.state {
            Some(state) => Ok(state),
            None => serde_json::from_str(json).map(|old| migrate::from_version_1(old, makes_tables)),
        };
        parse().map_err(|error| {
            Error::new("the state of the change stream in _kafka.tables is damaged").detail(error.to_string())
        })
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(&Versioned { version: Some(v2::VERSION), state: Some(self) }).expect("it is plain data")
    }

    /// Gives a table that has just begun late the flaw of a rename, if there is a table that it may have been.
    pub(crate) fn find_predecessor(&mut self, scope: &str) {
        fn names(table: &TableState) -> impl Iterator<Item = &String> {
            table.seen.columns.iter().map(|column| &column.name)
        }
        let table = &self.tables[scope];
        let has_ended = |other: &TableState| other.latest.is_some_and(|last| Some(last.sent) <= table.first_sent);
        let of =
            self.tables.values().find(|other| !other.began_late && has_ended(other) && names(other).eq(names(table)));
        if let Some((of, table)) = of.map(|other| other.name.clone()).zip(self.tables.get_mut(scope)) {
            table.add_flaw(Flaw::Successor { of });
        }
    }

    /// Whether changes were missed whose table is not known.
    pub fn may_lack_changes(&self) -> bool {
        self.unreadable > 0 || self.has_gap
    }
}

impl TableState {
    /// Forgets which changes it has had, and gives the table in `_kafka` that is no longer needed.
    pub fn forget_positions(&mut self) -> Option<String> {
        (self.latest, self.highest, self.truncate, self.snapshot, self.halves, self.marks) = Default::default();
        self.loaded_time = 0;
        self.positions.take().map(|positions| positions.table)
    }

    pub fn add_flaw(&mut self, flaw: Flaw) {
        if !self.flaws.contains(&flaw) {
            self.flaws.push(flaw);
        }
    }
}

/// The name under which a table's state and ids are kept.
pub fn scope(table: &str) -> String {
    table.to_ascii_lowercase()
}

/// The scope of transactions' ids. No table has this name.
pub const TRANSACTIONS: &str = "";
