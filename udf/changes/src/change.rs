//! The one kind of change that every format yields.

use std::borrow::Cow;

use kafka_import_codec::{Fields, Value};

/// What a change does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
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

/// A place in the source's log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub major: u128,
    pub minor: u128,
}

/// What a change's position says about it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    /// It has none.
    #[default]
    Unknown,
    /// No other change to its key has it.
    Exact,
    /// Other changes to its key may share it.
    Coarse,
    /// It is where the log stood when a snapshot began. A transaction that was open then has earlier positions, and
    /// still comes after.
    Snapshot,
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
    /// Whether a column that an update does not mention keeps its value. If not, the source has dropped it.
    pub omits_unchanged: bool,
    /// The record's key, if it was needed.
    pub key: Value<'a>,
    pub key_names: Vec<Cow<'a, str>>,
    /// For each half of a key change that comes as a delete and an insert: the key of the other half.
    pub other_key: Option<Fields<'a>>,
    pub order: Order,
    pub position: Position,
    /// The position as the source writes it, if history is kept.
    pub position_text: Option<Cow<'a, str>>,
    /// Unique to the change, where there is no position.
    pub id: Option<Cow<'a, str>>,
    /// Microseconds since the epoch.
    pub time: Option<i64>,
    pub transaction: Option<Membership>,
}

impl Change<'_> {
    /// Both halves of a key change have one position, and the delete must come first.
    pub fn place_at(&mut self, major: u128, minor: u128) {
        let step = if self.operation == Operation::Delete { 1 } else { 2 };
        (self.order, self.position) = (Order::Exact, Position { major, minor: minor << 2 | step });
    }

    /// For formats that write a column that was not sent as null.
    pub fn keep_nulls(&mut self) {
        if let (Operation::Update, Some(after)) = (self.operation, &mut self.after) {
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
#[derive(Debug, Clone)]
pub struct Commit {
    pub id: String,
    /// How many changes it made to each table.
    pub counts: Vec<(String, u64)>,
}

/// What one record holds.
#[derive(Debug, Default)]
pub struct Message<'a> {
    pub changes: Vec<Change<'a>>,
    pub commit: Option<Commit>,
}

impl<'a> From<Change<'a>> for Message<'a> {
    fn from(change: Change<'a>) -> Self {
        vec![change].into()
    }
}

impl<'a> From<Vec<Change<'a>>> for Message<'a> {
    fn from(changes: Vec<Change<'a>>) -> Self {
        Self { changes, commit: None }
    }
}

impl From<Commit> for Message<'_> {
    fn from(commit: Commit) -> Self {
        Self { changes: Vec::new(), commit: Some(commit) }
    }
}
