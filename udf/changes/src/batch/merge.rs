//! Merges the partitions' entries into the source's order, and hands each to the window of its key.
//!
//! A partition is never reordered: only the entries at the fronts are compared.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use kafka_import_base::{Cancel, Result, Shelf};
use kafka_import_codec::Fault;

use super::admit::{Admission, Admitted};
use super::due::Cursor;
use super::{Batch, Settled};
use crate::entry::{Flag, Head, Origin};
use crate::fold::{Keys, Turn, Window};
use crate::packed::append;
use crate::stamp::Stamp;

/// The entry at the front of a part.
#[derive(PartialEq, Eq)]
struct Front {
    stamp: Stamp,
    number: Option<u64>,
    writes_row: bool,
    part: usize,
}

impl Front {
    fn of(cursor: &Cursor, part: usize) -> Option<Self> {
        let head = cursor.head.as_ref()?;
        let number = head.member.and_then(|member| member.number);
        Some(Self { stamp: head.stamp, number, writes_row: head.operation.writes_row(), part })
    }
}

impl Ord for Front {
    /// The earliest is the greatest. Both halves of a key change have one position, and the delete comes first.
    fn cmp(&self, other: &Self) -> Ordering {
        let in_transaction =
            if self.stamp.is_tied_with(&other.stamp) { self.number.cmp(&other.number) } else { Ordering::Equal };
        let rest = |front: &Self| (front.stamp.time, front.writes_row, front.part);
        in_transaction.then_with(|| self.stamp.order(&other.stamp)).then_with(|| rest(self).cmp(&rest(other))).reverse()
    }
}

impl PartialOrd for Front {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Batch {
    /// Takes so many entries of each part, and gives how many changes there were.
    pub(super) fn merge(
        &mut self,
        counts: &[u64],
        settled: &mut Settled,
        most_rejected: u64,
        cancel: &Cancel,
    ) -> Result<u64> {
        let mut cursors = self.cursors(counts, Shelf::last_reader)?;
        let mut fronts: BinaryHeap<_> =
            cursors.iter().enumerate().filter_map(|(part, cursor)| Front::of(cursor, part)).collect();
        let (mut admission, mut number) = (Admission::new(self, &settled.held_from), 0);
        while let Some(mut front) = fronts.peek_mut() {
            cancel.check()?;
            let (part, cursor) = (front.part, &mut cursors[front.part]);
            let head = cursor.head.as_ref().expect("a part with a front has an entry");
            let turn = Turn { number, part: part as u32, keys: Keys::Own, is_reread: false, truncate: None };
            match admission.admit(self, head, turn, &mut settled.outcomes) {
                Ok(Admitted { truncate, turn }) => self.hand_out(head, cursor.bytes(), truncate, turn)?,
                // It is decoded again by the import that applies the rest of its record.
                Err(_) if settled.held_from[part].is_some_and(|held| held <= head.offset) => {}
                Err(fault) => {
                    let fault =
                        fault.or_else(|| cursor.body().details?.fault()).unwrap_or_else(|| Fault::new("it is bad"));
                    match head.table.or((!self.is_schema && !self.tables.is_empty()).then_some(0)) {
                        Some(table) => settled.outcomes[table as usize].rejected += 1,
                        None => settled.unreadable += 1,
                    }
                    if settled.rejected.len() as u64 <= most_rejected {
                        settled.rejected.entry(Origin { part: part as u32, offset: head.offset }).or_insert(fault);
                    }
                }
            }
            number += 1;
            cursor.advance()?;
            match Front::of(cursor, part) {
                Some(next) => *front = next,
                None => drop(PeekMut::pop(front)),
            }
        }
        admission.finish(self);
        Ok(number)
    }

    fn hand_out(&mut self, head: &Head, entry: &[u8], truncate: Option<Turn>, turn: Option<Turn>) -> Result<()> {
        let push = |window: &mut Window, turn: Turn| {
            window.changes.push(0, |out| {
                append(out, &turn);
                out.extend_from_slice(entry);
            })
        };
        if let Some(turn) = truncate {
            self.windows.all.iter_mut().try_for_each(|window| push(window, turn))?;
        }
        match (turn, head.other_key) {
            (None, _) => Ok(()),
            (Some(turn), None) => push(self.windows.of(head.key), turn),
            (Some(turn), Some(_)) if head.flags.has(Flag::Linked) => {
                push(self.windows.of(head.key), Turn { keys: Keys::Both, ..turn })
            }
            (Some(turn), Some(other)) => {
                push(self.windows.of(other), Turn { keys: Keys::Other, ..turn })?;
                push(self.windows.of(head.key), turn)
            }
        }
    }
}
