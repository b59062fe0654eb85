//! When a change was made, and which of two changes is the earlier.
//!
//! A wrong skip is silent and lasts, while a change that is applied twice mends itself as the replay goes on. So one
//! change precedes another only on proof.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Where a change was committed in the source's log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Places in different logs cannot be compared. It is never 0.
    pub log: u64,
    pub place: u128,
}

impl Position {
    /// For a source that has one log.
    pub fn at(place: u128) -> Self {
        Self { log: 1, place }
    }

    pub fn in_log(name: &str, place: u128) -> Self {
        Self { log: xxh3_64(name.as_bytes()) | 1, place }
    }
}

/// All that puts a change in order. Its times are microseconds since the epoch, or 0 if they are not known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub position: Option<Position>,
    /// When the source made it. A replay has the same.
    pub time: u64,
    /// When it was written to Kafka: the envelope's time, else the record's. A replay has a later one.
    pub sent: u64,
}

/// A time of sending, and a number that tells apart what was sent at the same time.
pub type Moment = (u64, u64);

impl Stamp {
    /// Whether it is certainly the earlier. A lower position with a later time is from a log that was renumbered.
    pub fn precedes(&self, other: &Self) -> bool {
        match self.position.zip(other.position) {
            Some((own, others)) if own.log == others.log => own.place < others.place && self.time <= other.time,
            Some(_) => 0 < self.time && self.time < other.time,
            None => false,
        }
    }

    pub fn is_tied_with(&self, other: &Self) -> bool {
        self.position.is_some() && (self.position, self.time) == (other.position, other.time)
    }

    /// For changes from different partitions: without proof, the one that was sent later is the later.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self.precedes(other), other.precedes(self)) {
            (true, _) => Ordering::Less,
            (_, true) => Ordering::Greater,
            _ => self.sent.cmp(&other.sent),
        }
    }
}

/// A time for a stamp.
pub(crate) fn micros(time: Option<i64>) -> u64 {
    time.and_then(|time| time.try_into().ok()).unwrap_or(0)
}
