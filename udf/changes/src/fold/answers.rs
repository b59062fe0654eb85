//! What the host has looked up, as the lines that its queries give.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::entry::{KeyHash, Occurrence};
use crate::packed::Words;
use crate::stamp::{Moment, Position, Stamp};

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    /// The table has a row with this key.
    Row(KeyHash),
    /// A bag has so many equal rows.
    Copies(KeyHash, u64),
    Recorded(KeyHash, Recorded),
    /// A change that was applied.
    Sent(Occurrence),
    /// The same, by a hash of its id.
    Id(KeyHash, KeyHash),
}

/// A row of a replica's table of positions: what one import did to a key.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Recorded {
    /// If the import set the key's position, or cleared it. With a digest of that change.
    pub last: Option<(Stamp, u32)>,
    /// Of its last change to the key.
    pub at: Moment,
    pub partition: u32,
    /// If that was a snapshot's row, its time.
    pub brought: Option<u64>,
}

impl Answer {
    /// A line has its kind, the hash from its question, and what was found. `-` stands for NULL.
    pub(crate) fn parse(line: &str) -> Option<(KeyHash, Self)> {
        let mut words = line.splitn(4, ' ');
        let (kind, key) = (words.next()?, u128::from_words([words.next()?.parse().ok()?, words.next()?.parse().ok()?]));
        let (key, rest) = (KeyHash(key), words.next().unwrap_or_default());
        let mut numbers = rest.split(' ').map(|word| word.parse::<u64>().ok());
        let mut next = || numbers.next().flatten();
        let answer = match kind {
            "row" => Self::Row(key),
            "copies" => Self::Copies(key, next()?),
            "id" => Self::Id(key, KeyHash(xxh3_128(rest.as_bytes()))),
            "sent" => {
                let identity = KeyHash(u128::from_words([next()?, next()?]));
                Self::Sent(Occurrence { identity, run: next()?, instance: next()?, is_ambiguous: false })
            }
            "recorded" => {
                let (at, partition, brought, log) = ((next()?, next()?), next()? as u32, next(), next());
                let (place, time, digest) = (u128::from_words([next()?, next()?]), next()?, next()? as u32);
                let stamp = |log| Stamp { position: (log != 0).then_some(Position { log, place }), time, sent: at.0 };
                Self::Recorded(key, Recorded { last: log.map(|log| (stamp(log), digest)), at, partition, brought })
            }
            _ => return None,
        };
        Some((key, answer))
    }
}
