//! Follows the source's renames and drops.
//!
//! DDL and changes come through different topics, so either may be read first. The replica is therefore altered at
//! once, and each change is given the names that its table and columns have after all DDL that is known.

mod parse;
mod plan;

use kafka_import_codec::{Fields, Value};
pub(crate) use parse::{Effect, effects};
pub(crate) use plan::{Planning, Statement};
use serde::{Deserialize, Serialize};

use crate::change::Change;
use crate::options::Mode;
use crate::stamp::Stamp;

/// What DDL does to a name. Tables have all the parts of theirs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alteration {
    CreateTable(String),
    RenameTable { from: String, to: String },
    DropTable(String),
    DropDatabase(String),
    RenameColumn { table: String, from: String, to: String },
    DropColumn { table: String, column: String },
}

/// An alteration, with its place among the changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub alteration: Alteration,
    pub stamp: Stamp,
    /// The tag of its partition, and its offset.
    pub origin: (u32, i64),
    /// The same for a statement and its replays.
    pub digest: u64,
    /// The statement, and its record as `SKIP_OFFSETS` names it. They are kept for one import.
    #[serde(skip)]
    pub shown: (String, String),
}

impl Alteration {
    /// Whether it does something to the table of this name.
    pub fn concerns(&self, name: &str) -> bool {
        match self {
            Self::CreateTable(_) => false,
            Self::DropDatabase(database) => name.split_once('.').is_some_and(|(first, _)| same(first, database)),
            Self::RenameTable { from: table, .. }
            | Self::DropTable(table)
            | Self::RenameColumn { table, .. }
            | Self::DropColumn { table, .. } => same(table, name),
        }
    }
}

fn same(one: &str, other: &str) -> bool {
    one.eq_ignore_ascii_case(other)
}

impl Event {
    /// Whether a change with this stamp was made before it.
    pub fn follows(&self, stamp: &Stamp, origin: (u32, i64)) -> bool {
        // A statement has the time of its start, and changes go on while it runs.
        let ended = Stamp { time: self.stamp.time.max(self.stamp.sent), ..self.stamp };
        match (stamp.position, self.stamp.position) {
            _ if self.stamp.precedes(stamp) => false,
            (Some(own), Some(other)) if own.log == other.log && stamp.precedes(&ended) => true,
            _ if stamp.precedes(&self.stamp) => true,
            (None, None) if 0 < stamp.time && stamp.time < self.stamp.time => true,
            _ if origin.0 == self.origin.0 && stamp.sent == self.stamp.sent => origin.1 < self.origin.1,
            _ => stamp.sent < self.stamp.sent,
        }
    }

    /// The error for a statement that a replica cannot follow.
    pub fn refused(&self, why: &str, remedy: &str) -> kafka_import_base::Error {
        let (text, record) = &self.shown;
        kafka_import_base::Error::new(format!("the replica cannot follow the source's DDL: {text}"))
            .detail(why)
            .hint(format!("{remedy} To go on without that statement, add '{record}' to SKIP_OFFSETS."))
    }
}

/// Gives a change the names that its table and columns have after `events`. Says whether its table is still there.
pub(crate) fn follow(events: &[Event], change: &mut Change, stamp: &Stamp, origin: (u32, i64), mode: Mode) -> bool {
    if events.last().is_none_or(|last| last.stamp.precedes(stamp)) {
        return true;
    }
    for event in events {
        if !event.alteration.concerns(&change.table) || !event.follows(stamp, origin) {
            continue;
        }
        match (&event.alteration, mode) {
            (Alteration::RenameTable { to, .. }, _) => {
                // MySQL's database is a part of the table's name.
                change.database = change.database.take().map(|_| to.split('.').next().unwrap_or(to).to_owned().into());
                change.table = to.clone().into();
            }
            (Alteration::RenameColumn { from, to, .. }, _) => {
                let of_key = change.key_names.iter_mut();
                of_key.filter(|name| same(name, from)).for_each(|name| *name = to.clone().into());
                let fields = images(change).flat_map(|image| &mut image.0);
                fields.filter(|field| same(&field.name, from)).for_each(|field| field.name = to.clone().into());
            }
            (Alteration::DropColumn { column, .. }, Mode::Replica) => {
                images(change).for_each(|image| image.0.retain(|field| !same(&field.name, column)));
            }
            (Alteration::DropTable(_) | Alteration::DropDatabase(_), Mode::Replica) => return false,
            _ => {}
        }
    }
    true
}

fn images<'c, 'a>(change: &'c mut Change<'a>) -> impl Iterator<Item = &'c mut Fields<'a>> {
    let key = if let Value::Object(key) = &mut change.key { Some(key) } else { None };
    [change.before.as_mut(), change.after.as_mut(), change.other_key.as_mut(), key].into_iter().flatten()
}
