//! A history's rows, and their numbers.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use kafka_import_base::Result;

use super::{Outcome, Step, Verdict};
use crate::entry::{Body, Head};
use crate::layout::Formats;
use crate::row_set::{Cell, Part};

pub(crate) fn history_parts(formats: &Formats) -> [Part; 7] {
    let [row, before] = ['c', 'b'].map(|letter| Part::Row(letter, formats.row.clone()));
    let [operation, position, transaction, unsent] = ["operation", "position", "transaction", "unsent"].map(Part::Text);
    [row, before, operation, Part::Time("time"), position, transaction, unsent]
}

pub(crate) fn history_cells<'a>(head: &Head, body: &'a Body) -> [Cell<'a>; 7] {
    let details = body.details.as_deref();
    [
        Cell::Row(body.row),
        Cell::Row(body.other_row),
        Cell::Text(Some(head.operation.name())),
        Cell::Optional([head.stamp.time, head.stamp.sent].into_iter().find(|&time| time > 0)),
        Cell::Text(details.and_then(|details| details.position_text.as_deref())),
        Cell::Text(details.and_then(|details| details.transaction.as_deref())),
        Cell::Text(Some(body.unsent())),
    ]
}

pub(super) fn append(step: &Step, ranks: &Ranks, outcome: &mut Outcome) -> Result<Verdict> {
    let number = step.turn.number;
    ranks.appended[number as usize / 64].fetch_or(1 << (number % 64), Relaxed);
    outcome.rows.push(number, &[&[Cell::Number(number)], &history_cells(&step.head, &step.body)[..]].concat())?;
    Ok([Some(step.head.operation), None])
}

/// Numbers the changes that are appended without gaps, though which are duplicates shows only window by window.
pub(crate) struct Ranks {
    /// A bit for each change.
    appended: Vec<AtomicU64>,
    /// The last number that an earlier import gave.
    before: u64,
    /// The last number before each word of `appended`, and after them all.
    starts: OnceLock<Vec<u64>>,
}

impl Ranks {
    pub(crate) fn new(changes: u64, before: u64) -> Self {
        Self {
            appended: (0..changes.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
            before,
            starts: OnceLock::new(),
        }
    }

    /// Call once all windows are folded.
    fn starts(&self) -> &[u64] {
        self.starts.get_or_init(|| {
            let ends = self.appended.iter().scan(self.before, |sum, word| {
                *sum += u64::from(word.load(Relaxed).count_ones());
                Some(*sum)
            });
            [self.before].into_iter().chain(ends).collect()
        })
    }

    pub(super) fn sequence(&self, number: u64) -> u64 {
        let word = number as usize / 64;
        self.starts()[word] + u64::from((self.appended[word].load(Relaxed) << (63 - number % 64)).count_ones())
    }

    pub(crate) fn last(&self) -> u64 {
        self.starts()[self.appended.len()]
    }
}
