//! The one kind of change that every format yields.

use std::borrow::Cow;

use kafka_import_codec::{Fields, Value};
use serde::{Deserialize, Serialize};

use crate::stamp::Position;

/// What a change does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    #[default]
    Insert,
    /// A row of a snapshot, refresh or initial load.
    Snapshot,
    Update,
    /// An update's before image, in a record of its own.
    Before,
    Delete,
    Truncate,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Snapshot => "snapshot",
            Self::Update => "update",
            Self::Before | Self::Delete => "delete",
            Self::Truncate => "truncate",
        }
    }

    /// Whether it leaves a row behind.
    pub fn writes_row(self) -> bool {
        matches!(self, Self::Insert | Self::Snapshot | Self::Update)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Change<'a> {
    /// The source's name for it, with dots between the parts.
    pub table: Cow<'a, str>,
    /// Tells apart tables of one name whose positions cannot be compared.
    pub database: Option<Cow<'a, str>>,
    pub operation: Operation,
    pub before: Option<Fields<'a>>,
    pub after: Option<Fields<'a>>,
    /// Fields that may be the product's own. They fill a column of their name, but never make one.
    pub spare: Fields<'a>,
    /// The record's key, if the format gives it a meaning.
    pub key: Value<'a>,
    pub key_names: Vec<Cow<'a, str>>,
    /// For each half of a key change that comes as a delete and an insert: the key of the other half.
    pub other_key: Option<Fields<'a>>,
    /// A snapshot's row has none.
    pub position: Option<Position>,
    /// The position as the source writes it, if history is kept or the table has no key.
    pub position_text: Option<Cow<'a, str>>,
    /// Unique to the change, where there is no position.
    pub id: Option<Cow<'a, str>>,
    /// When it was made, and when its envelope says that it was sent. Both are microseconds since the epoch.
    pub time: Option<i64>,
    pub sent: Option<i64>,
    pub transaction: Option<Membership>,
    pub snapshot: SnapshotRow,
    pub sending: Option<Sending>,
    pub traits: Traits,
}

/// How to take a change's images, as its format has it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Traits {
    /// A column that an update does not mention keeps its value. If not, the source has dropped it.
    pub omits_unchanged: bool,
    /// Each image has all columns of its table.
    pub lists_all_columns: bool,
    /// A null may stand for a column that was not sent.
    pub has_doubtful_nulls: bool,
    /// The before image may hold only the record's key, with made-up values in the other columns.
    pub may_fake_before: bool,
    /// The source says that its table has no key.
    pub is_keyless: bool,
    /// A record's key without fields is the row's key.
    pub key_is_column: bool,
    /// The row is a document, whose members fill the columns of their names.
    pub has_document: bool,
    /// An update may be an insert.
    pub may_be_new: bool,
    /// An update does not show that its key has changed, so its row has to be there.
    pub hides_key_change: bool,
    /// A key change comes as a delete and an insert with one position, and the insert may lack columns.
    pub splits_key_change: bool,
    /// The update came without its row, which is right only if the row was deleted soon after.
    pub lacks_row: bool,
    /// It is a tombstone or comes from DDL, so it counts only for a table that other changes have filled.
    pub is_incidental: bool,
    /// Its time is the record's, which a broker or a replay may have set anew.
    pub has_record_time: bool,
    /// The values are written as Debezium writes them.
    pub is_debezium: bool,
    /// A time of day may be negative, or more than a day.
    pub has_long_times: bool,
}

/// What a snapshot's row says of its snapshot.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct SnapshotRow {
    /// The same in all rows of one snapshot, where the source gives such a thing.
    pub id: Option<u64>,
    /// It is taken while changes stream on, so no delete is missed.
    pub is_incremental: bool,
    pub marker: Option<Marker>,
}

/// A row's place in a snapshot whose rows say so.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Marker {
    First,
    Middle,
    LastOfTable,
    Last,
}

/// Tells a change that is sent again from another one that looks the same.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sending {
    /// What its source says of it besides its images, and says again in a replay.
    pub detail: u64,
    /// A connector that restarts begins another run.
    pub run: Option<u64>,
    /// Differs between the changes of one run that look the same.
    pub instance: Option<u64>,
    /// Without an instance, several equal rows may share its `detail`.
    pub is_shared: bool,
}

impl Change<'_> {
    /// Settles what a null stands for in a format that writes a column that was not sent as null.
    pub fn doubt_nulls(&mut self, keeps_nulls: Option<bool>) {
        self.traits.has_doubtful_nulls = keeps_nulls.is_none();
        if let (Some(true), Operation::Update, Some(after)) = (keeps_nulls, self.operation, &mut self.after) {
            after.values_mut().filter(|value| **value == Value::Null).for_each(|value| *value = Value::Unsent);
        }
    }
}

/// A change's place in its transaction.
#[derive(Debug, Clone, Default)]
pub struct Membership {
    pub id: String,
    pub number: Option<u64>,
    /// Whether it is the first and the last, where the changes themselves mark a transaction's ends.
    pub ends: Option<(bool, bool)>,
}

/// The record that ends a transaction.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    /// How many changes it made to each table.
    pub counts: Vec<(String, u64)>,
    pub time: Option<i64>,
}

/// A statement that changed the source's schema.
#[derive(Debug, Clone, Default)]
pub struct Ddl {
    pub text: String,
    /// The parts of a table's name that the statement may leave out.
    pub qualifiers: Vec<String>,
    pub position: Option<Position>,
    pub time: Option<i64>,
    pub sent: Option<i64>,
}

/// What one record holds.
#[derive(Debug, Default)]
pub struct Message<'a> {
    pub changes: Vec<Change<'a>>,
    pub commit: Option<Commit>,
    pub ddl: Option<Ddl>,
}

impl<'a> From<Change<'a>> for Message<'a> {
    fn from(change: Change<'a>) -> Self {
        vec![change].into()
    }
}

impl<'a> From<Vec<Change<'a>>> for Message<'a> {
    fn from(changes: Vec<Change<'a>>) -> Self {
        Self { changes, ..Self::default() }
    }
}

impl From<Commit> for Message<'_> {
    fn from(commit: Commit) -> Self {
        Self { commit: Some(commit), ..Self::default() }
    }
}

impl From<Ddl> for Message<'_> {
    fn from(ddl: Ddl) -> Self {
        Self { ddl: Some(ddl), ..Self::default() }
    }
}
