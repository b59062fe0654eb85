//! Puts the changes of all partitions into the source's order, and says which must wait.

use crate::change::{Operation, Order, Position};
use crate::typed::TypedChange;

/// What is known of a partition beyond its entries.
#[derive(Debug, Clone, Copy)]
pub struct PartFacts {
    /// The topic has no other partition.
    pub is_alone: bool,
    /// Records from here on are read for the first time; earlier ones were held.
    pub first_new_offset: i64,
    pub has_lag: bool,
    /// Changes past it wait for another partition to catch up.
    pub horizon: Option<Position>,
}

#[derive(Debug, Default)]
pub(crate) struct Arranged {
    /// Places in the list of entries.
    pub due: Vec<u32>,
    pub held: Vec<u32>,
}

/// `entries` come partition by partition, each in the order of its offsets. `rank` gives the place of an entry's
/// transaction among those that are due: `Some(None)` if it is not due, and `None` if there is no transaction.
pub(crate) fn arrange(
    entries: &mut [TypedChange],
    parts: &[PartFacts],
    rank: impl Fn(&TypedChange) -> Option<Option<u32>>,
) -> Arranged {
    let (merged, waiting) = pair_images(entries, parts);
    let mut arranged = Arranged::default();
    let mut keyed = Vec::with_capacity(entries.len());
    let mut place = 0;
    for part in entries.chunk_by(|one, next| one.origin.part == next.origin.part) {
        // A change without a position or a transaction stays behind whatever precedes it in its partition.
        let (mut last_rank, mut is_holding) = (0, false);
        let (mut latest, mut snapshot, mut latest_time) = (Position::default(), Position::default(), 0);
        for entry in part {
            let index = place;
            place += 1;
            is_holding |= parts[entry.origin.part as usize].horizon.is_some_and(|horizon| entry.position > horizon);
            let is_unread = entry.table.is_none() && entry.member().is_none();
            let own_rank = rank(entry).unwrap_or((!is_holding || is_unread).then_some(last_rank));
            let Some(own_rank) = own_rank.filter(|_| !waiting.contains(&index)) else {
                is_holding = true;
                arranged.held.push(index);
                continue;
            };
            last_rank = last_rank.max(own_rank);
            latest_time = latest_time.max(entry.time.unwrap_or(0));
            latest = latest.max(entry.position);
            let position = match entry.order {
                Order::Unknown if latest == Position::default() => Position { major: 0, minor: latest_time as u128 },
                Order::Unknown => latest,
                Order::Snapshot => {
                    snapshot = snapshot.max(entry.position);
                    entry.position
                }
                Order::Exact | Order::Coarse => entry.position.max(snapshot),
            };
            if merged.binary_search(&index).is_err() {
                keyed.push((own_rank, position, index));
            }
        }
    }
    // The stable sort is the one that profits from each partition being nearly in order.
    keyed.sort();
    arranged.due = keyed.into_iter().map(|(.., index)| index).collect();
    arranged
}

/// A before image that is followed by its update belongs to it. One that is not stands for the old key of a row that
/// moved to another partition, and so is a delete, unless its update may yet come.
///
/// Gives those that were merged, and those that have to wait.
fn pair_images(entries: &mut [TypedChange], parts: &[PartFacts]) -> (Vec<u32>, Vec<u32>) {
    let (mut merged, mut waiting) = (Vec::new(), Vec::new());
    for index in 0..entries.len() {
        let (entry, later) = entries[index..].split_first_mut().expect("the index is in range");
        if entry.operation != Operation::Before || entry.fault().is_some() {
            continue;
        }
        let part = parts[entry.origin.part as usize];
        let belongs = |next: &TypedChange| next.fault().is_some() || next.key == entry.key || part.is_alone;
        match later.first_mut().filter(|next| next.origin.part == entry.origin.part) {
            Some(next) if next.operation == Operation::Update && next.table == entry.table && belongs(next) => {
                (next.other_row, next.other_key) = (Some(entry.row), Some(entry.key));
                merged.push(index as u32);
            }
            None if part.is_alone || part.has_lag || entry.origin.offset >= part.first_new_offset => {
                waiting.push(index as u32);
            }
            _ => {}
        }
    }
    (merged, waiting)
}
