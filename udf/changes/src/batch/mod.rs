//! One import's changes, from its records to what they come to for each key.

mod decode;
mod known;
mod progress;
mod settle;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub use decode::{Destination, Router};
use kafka_import_base::{Column, OwnedRecord, PartitionId, Record, Result, Spool};
pub use known::Wanted;
pub use settle::Settled;

use crate::change::Commit;
use crate::fold::Fold;
use crate::options::Options;
use crate::order::PartFacts;
use crate::state::{State, TableState};
use crate::store::{RowRef, Store};
use crate::typed::{Origin, TypedChange};

/// One partition's records: those that an earlier import held, then those in the spool.
pub struct Part {
    pub id: PartitionId,
    pub held: Vec<OwnedRecord>,
    pub spool: Arc<Spool>,
    /// The offsets that `SKIP_OFFSETS` lists.
    pub skipped: Vec<RangeInclusive<i64>>,
    pub facts: PartFacts,
}

impl Part {
    /// Calls `take` with each record, and whether it is to be skipped.
    fn each_record(&self, mut take: impl FnMut(&Record, bool) -> Result<()>) -> Result<()> {
        let mut take = |record: &Record| take(record, self.skipped.iter().any(|range| range.contains(&record.offset)));
        self.held.iter().try_for_each(|record| take(&record.borrow()))?;
        let mut reader = self.spool.reader(&self.id);
        while let Some((record, _)) = reader.advance()? {
            take(&record)?;
        }
        Ok(())
    }
}

/// An import's changes, decoded.
pub struct Batch {
    pub options: Options,
    pub state: State,
    /// The partitions that were read, then those that only held records are from.
    pub parts: Vec<Part>,
    parts_read: usize,
    pub entries: Vec<TypedChange>,
    commits: Vec<(Origin, Commit)>,
    /// Sorted by their scopes.
    pub tables: Vec<Changed>,
}

/// A table and its changes.
pub struct Changed {
    pub state: TableState,
    pub notes: Vec<String>,
    /// The columns of `store`, and those of them that are the key.
    pub columns: Vec<Column>,
    pub key: Vec<usize>,
    pub store: Arc<Store>,
    /// A row with each key, by its number.
    pub key_rows: Vec<RowRef>,
    pub fold: Fold,
}
