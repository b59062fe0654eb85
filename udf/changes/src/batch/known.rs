//! What the fold has to know of earlier imports, for the host to look up.

use std::collections::BTreeSet;

use super::Batch;
use crate::change::{Operation, Order, Position};
use crate::state::scope;

/// The keys of one table, by their numbers, that something must be looked up for.
#[derive(Default, Clone)]
pub struct Wanted {
    /// Those whose last position matters, if it is `lowest` or later.
    pub positions: Vec<u32>,
    pub lowest: Option<Position>,
    /// Those of which it matters whether the table has a row.
    pub rows: Vec<u32>,
}

impl Batch {
    /// The scope of each table.
    pub fn scopes(&self) -> Vec<String> {
        self.tables.iter().map(|table| scope(&table.state.name)).collect()
    }

    /// Every transaction that a change or a commit belongs to.
    pub fn transaction_ids(&self) -> BTreeSet<&str> {
        let of_changes = self.entries.iter().filter_map(|entry| Some(entry.member()?.of.id.as_str()));
        of_changes.chain(self.commits.iter().map(|(_, commit)| commit.id.as_str())).collect()
    }

    /// The ids that the batch has, each with its table; a transaction's has none.
    pub fn ids(&self) -> Vec<(Option<u32>, &str)> {
        let of_changes = self.entries.iter().filter_map(|entry| Some((Some(entry.table?), entry.id()?)));
        let of_transactions = if self.options.whole_transactions { self.transaction_ids() } else { BTreeSet::new() };
        of_changes.chain(of_transactions.into_iter().map(|id| (None, id))).collect()
    }

    /// For each table.
    pub fn wanted(&self) -> Vec<Wanted> {
        let mut wanted = vec![Wanted::default(); self.tables.len()];
        for entry in self.entries.iter().filter(|entry| entry.fault().is_none()) {
            let Some(place) = entry.table else { continue };
            let (table, wanted) = (&self.tables[place as usize], &mut wanted[place as usize]);
            if entry.has_key() {
                wanted.rows.extend(table.fold.rows_needed(entry));
            }
            let highest = table.state.positions.as_ref().map(|positions| positions.highest);
            if entry.order == Order::Unknown || highest.is_none_or(|highest| entry.position > highest) {
                continue;
            }
            wanted.lowest = Some(wanted.lowest.map_or(entry.position, |lowest| lowest.min(entry.position)));
            if entry.operation != Operation::Truncate {
                wanted.positions.extend([Some(entry.key), entry.other_key].into_iter().flatten());
            } else if entry.position > table.fold.truncated_at {
                // Any row may be newer than a truncate that comes late.
                wanted.positions = (0..table.key_rows.len() as u32).collect();
            }
        }
        wanted
    }
}
