//! A change whose values are in its table's columns, as it waits in a scratch file.

use kafka_import_codec::Fault;
use serde::{Deserialize, Serialize};

use crate::change::{Operation, SnapshotRow};
use crate::packed::{self, as_bytes};
use crate::stamp::Stamp;

/// A record, by the place of its partition among those that the import reads.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    pub part: u32,
    pub offset: i64,
}

/// Stands for a key of one table. Two keys are taken to be equal if these are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct KeyHash(#[serde(with = "packed")] pub u128);

/// What it takes to put a change in order. It leads the entry, so it can be read alone.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    pub offset: i64,
    /// `None` for a record that could not be read, and for a change that only completes its transaction.
    pub table: Option<u32>,
    pub operation: Operation,
    #[serde(with = "packed")]
    pub stamp: Stamp,
    /// In a history, it stands for the change itself.
    pub key: KeyHash,
    /// The old key of a row that moves, or the new one if this is the delete.
    pub other_key: Option<KeyHash>,
    pub member: Option<Member>,
    pub snapshot: Option<SnapshotRow>,
    pub flags: Flags,
}

/// What holds of a change.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Flags(u16);

#[derive(Clone, Copy)]
pub(crate) enum Flag {
    Bad,
    /// Its envelope says when it was sent.
    Dated,
    Incidental,
    MayBeNew,
    NeedsRow,
    LacksRow,
    /// Its row takes values along to another key, so the two keys must be folded together.
    Linked,
    /// It is a delete, or an insert that lacks values, and may be half of a key change.
    MayBeHalf,
    /// Nothing orders it with other partitions, so its key must keep to one.
    KeepsToPartition,
}

impl Flags {
    pub(crate) fn has(self, flag: Flag) -> bool {
        self.0 >> flag as u16 & 1 == 1
    }

    pub(crate) fn set(&mut self, flag: Flag, is_set: bool) {
        self.0 |= u16::from(is_set) << flag as u16;
    }
}

/// A change's place in its transaction.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Member {
    /// Hashes of the transaction's id and of the source table's name.
    pub transaction: u64,
    pub source_table: u64,
    /// The same for a change and its repeats.
    pub identity: u64,
    pub number: Option<u64>,
    pub ends: Option<(bool, bool)>,
}

/// A change's values. Rows and keys are in their table's formats.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Body<'a> {
    #[serde(serialize_with = "as_bytes")]
    pub key: &'a [u8],
    #[serde(serialize_with = "as_bytes")]
    pub row: &'a [u8],
    /// Those of `Head::other_key`. In a history, the row is the before image.
    #[serde(serialize_with = "as_bytes")]
    pub other_key: &'a [u8],
    #[serde(serialize_with = "as_bytes")]
    pub other_row: &'a [u8],
    pub details: Option<Box<Details>>,
}

/// What most entries do without.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Details {
    /// A 1 for each column that was not sent, and a 0 for the others. Empty if all were.
    pub unsent: String,
    pub id: Option<String>,
    pub position_text: Option<String>,
    pub transaction: Option<String>,
    pub occurrence: Option<Occurrence>,
    /// The field, the cause and the hint.
    fault: Option<(String, String, Option<String>)>,
}

/// One sending of a change. See [`crate::change::Sending`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Occurrence {
    /// The same for all changes that look the same.
    pub identity: KeyHash,
    pub run: u64,
    pub instance: u64,
    /// Whether another with the same three may be a different change.
    pub is_ambiguous: bool,
}

impl Details {
    pub(crate) fn set_fault(&mut self, fault: &Fault) {
        self.fault = Some((fault.field(), fault.error().fact.clone(), fault.error().hint.clone()));
    }

    pub(crate) fn fault(&self) -> Option<Fault> {
        let (field, cause, hint) = self.fault.as_ref()?;
        Some(hint.iter().fold(Fault::new(cause).under(field), Fault::hint))
    }
}

impl Body<'_> {
    pub(crate) fn unsent(&self) -> &str {
        self.details.as_ref().map_or("", |details| &details.unsent)
    }
}
