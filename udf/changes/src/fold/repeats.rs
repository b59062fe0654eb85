//! Knows each change by itself, where a position is not enough: in a history, in a bag, and for changes with ids.
//!
//! A source can make the same change twice, as when it inserts two equal rows. So changes that look the same are
//! counted within each run of the connector, and one is new if its run now has more of them than any run had.

use std::collections::{HashMap, HashSet};

use kafka_import_base::Result;
use kafka_import_codec::{Decoded, Fault};
use xxhash_rust::xxh3::xxh3_128;

use super::{ByKey, Keys, Outcome, Step};
use crate::entry::{KeyHash, Occurrence};
use crate::row_set::Cell;

#[derive(Default)]
pub(super) struct Repeats {
    ids: HashSet<(KeyHash, KeyHash)>,
    seen: HashSet<(KeyHash, u64, u64)>,
    in_run: HashMap<(KeyHash, u64), u64>,
    most: ByKey<u64>,
}

/// An update of a bag is the removal of one row and the addition of another.
pub(crate) fn other_half(own: Occurrence) -> Occurrence {
    Occurrence { identity: KeyHash(!own.identity.0), ..own }
}

impl Repeats {
    /// Says whether it is new.
    pub(super) fn add_id(&mut self, key: KeyHash, id: KeyHash) -> bool {
        self.ids.insert((key, id))
    }

    /// Says whether the change is new, or `None` if this very sending has been seen.
    pub(super) fn add(&mut self, Occurrence { identity, run, instance, .. }: Occurrence) -> Option<bool> {
        self.seen.insert((identity, run, instance)).then(|| {
            let (count, most) =
                (self.in_run.entry((identity, run)).or_default(), self.most.entry(identity).or_default());
            *count += 1;
            std::mem::replace(most, (*count).max(*most)) < *count
        })
    }

    pub(super) fn is_new(&mut self, step: &Step, outcome: &mut Outcome) -> Result<Decoded<bool>> {
        let Some(details) = &step.body.details else { return Ok(Ok(true)) };
        if details.id.as_ref().is_some_and(|id| !self.add_id(step.key().0, KeyHash(xxh3_128(id.as_bytes())))) {
            return Ok(Ok(false));
        }
        let Some(own) = details.occurrence else { return Ok(Ok(true)) };
        let sent = if step.turn.keys == Keys::Other { other_half(own) } else { own };
        Ok(match self.add(sent) {
            Some(is_new) => {
                outcome.positions.push(0, &[Cell::Hash(sent.identity), Cell::Number(sent.run), Cell::Number(sent.instance)])?;
                Ok(is_new)
            }
            None if sent.is_ambiguous => Err(Fault::new("it may be a second, equal row, or the last change sent again").hint(
                "Have the source number its changes: provide.transaction.metadata in Debezium, output_xoffset in Maxwell.",
            )),
            None => Ok(false),
        })
    }
}
