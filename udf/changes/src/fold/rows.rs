//! A replica with a key: what the changes make of each key's row, column by column.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use kafka_import_base::Result;
use kafka_import_codec::{Decoded, Fault};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::answers::Recorded;
use super::mixed::{self, Mixed};
use super::{ByKey, DUPLICATE, Fold, Folded, Keys, Outcome, Step, Verdict};
use crate::change::Operation;
use crate::entry::{Flag, KeyHash, Origin};
use crate::row_set::Cell;
use crate::stamp::Stamp;
use crate::state::Truncate;

#[derive(Clone, Default)]
enum Row {
    /// No change has touched it, and the table does not have it or was not asked.
    #[default]
    Absent,
    /// No change has touched it, and the table has it.
    Stored,
    Deleted,
    Whole(Rc<[u8]>),
    Mixed(Box<Mixed>),
}

#[derive(Default)]
struct Key {
    row: Row,
    /// The table and the key's place in `Rows::key_bytes`, once a change has named it.
    named: Option<(u32, Range<usize>)>,
    /// What is known of its last change and its last position, and the serial number of the latter.
    known: Option<Recorded>,
    last_serial: u64,
    /// The last time that a snapshot brought it, whatever has changed it since.
    loaded: Option<Recorded>,
    /// Whether this import has set each, and whether the table of positions needs to hear of it.
    has_moved: bool,
    is_touched: bool,
    is_recorded: bool,
    /// How many truncates `row` has been through.
    truncates: u32,
}

impl Key {
    fn last(&self) -> Option<&(Stamp, u32)> {
        self.known.as_ref()?.last.as_ref()
    }

    fn exists(&self) -> bool {
        !matches!(self.row, Row::Absent | Row::Deleted)
    }

    fn is_past(&self, stamp: &Stamp) -> bool {
        self.last().is_some_and(|(last, _)| stamp.precedes(last))
    }

    fn is_before(&self, stamp: &Stamp) -> bool {
        self.last().is_some_and(|(last, _)| last.precedes(stamp))
    }

    fn is_tied_with(&self, stamp: &Stamp) -> bool {
        self.last().is_some_and(|(last, _)| last.is_tied_with(stamp))
    }

    /// A truncate reaches each key only when that key is next looked at, so that many of them cost no more than one.
    fn catch_up(&mut self, truncates: Option<&(u32, Truncate)>) {
        let Some((_, truncate)) =
            truncates.filter(|(count, _)| std::mem::replace(&mut self.truncates, *count) != *count)
        else {
            return;
        };
        let is_spared = self.known.is_some_and(|Recorded { last, at, partition, brought }| {
            let sent = Stamp { sent: at.0, ..Stamp::default() };
            truncate.spares(&last.map_or(sent, |(last, _)| Stamp { sent: at.0, ..last }), partition)
                || brought.is_some() && truncate.spares(&sent, partition)
        });
        if !is_spared {
            // Its stored row may be spared by an earlier position.
            self.row = if self.is_touched { Row::Deleted } else { Row::Absent };
        }
    }
}

#[derive(Default)]
pub(super) struct Rows {
    places: ByKey<usize>,
    keys: Vec<Key>,
    key_bytes: Vec<u8>,
    /// How many truncates each table has had, and the last.
    truncates: HashMap<u32, (u32, Truncate)>,
    /// By key: updates that came without their row, and that no later change has made up for.
    unfinished: HashMap<usize, (u32, Origin)>,
}

impl Rows {
    fn place(&mut self, hash: KeyHash) -> usize {
        *self.places.entry(hash).or_insert_with(|| {
            self.keys.push(Key::default());
            self.keys.len() - 1
        })
    }

    pub(super) fn know_row(&mut self, hash: KeyHash) {
        let place = self.place(hash);
        self.keys[place].row = Row::Stored;
    }

    /// A key may have a row from each of several imports. The latest counts.
    pub(super) fn know(&mut self, hash: KeyHash, recorded: Recorded) {
        let place = self.place(hash);
        let key = &mut self.keys[place];
        if recorded.brought.is_some() && key.loaded.is_none_or(|loaded| loaded.at.1 < recorded.at.1) {
            key.loaded = Some(recorded);
        }
        let mut last = key.known.and_then(|known| known.last);
        if recorded.last.is_some() && recorded.at.1 >= key.last_serial {
            (last, key.last_serial) = (recorded.last, recorded.at.1);
        }
        key.known = Some(Recorded { last, ..key.known.filter(|known| known.at.1 > recorded.at.1).unwrap_or(recorded) });
    }

    pub(super) fn truncate(&mut self, table: u32, truncate: Truncate) {
        let known = self.truncates.entry(table).or_insert((0, truncate));
        *known = (known.0 + 1, truncate);
    }

    fn named(&mut self, table: u32, (hash, bytes): (KeyHash, &[u8])) -> usize {
        let place = self.place(hash);
        let key = &mut self.keys[place];
        if key.named.is_none() {
            key.named = Some((table, self.key_bytes.len()..self.key_bytes.len() + bytes.len()));
            self.key_bytes.extend_from_slice(bytes);
        }
        if !self.truncates.is_empty() {
            key.catch_up(self.truncates.get(&table));
        }
        place
    }

    /// A fault leaves everything as it was.
    pub(super) fn apply(&mut self, step: &Step, fold: &Fold, outcome: &mut Outcome) -> Decoded<Verdict> {
        let (head, stamp) = (&step.head, &step.head.stamp);
        let own = self.named(step.table, step.key());
        let other = head.other_key.filter(|_| step.turn.keys == Keys::Both);
        let other = other.map(|hash| self.named(step.table, (hash, step.body.other_key)));
        let other = other.filter(|&other| !self.keys[other].is_past(stamp));
        if head.flags.has(Flag::KeepsToPartition) {
            [Some(own), other].into_iter().flatten().try_for_each(|key| self.check_partition(key, step, fold))?;
        }
        let digest = xxh3_64_with_seed(step.body.row, step.body.unsent().len() as u64) as u32;
        // A tie is applied, since it may be another change. If it looks the same, it still counts as a duplicate.
        let is_tied = self.keys[own].is_tied_with(stamp);
        let is_repeat = is_tied && self.keys[own].last().is_some_and(|last| last.1 == digest);
        let set = |rows: &mut Self, key: usize, row: Row| rows.set(key, row, step, digest, fold);
        let counted = |operation| Some(operation).filter(|_| !is_repeat);

        if step.turn.keys == Keys::Other || !head.operation.writes_row() {
            if self.keys[own].is_past(stamp) {
                return Ok(DUPLICATE);
            }
            // The new key takes the values along, unless its insert has come first.
            let is_free = |key: &usize| !self.keys[*key].exists() || self.keys[*key].is_before(stamp);
            if let (Some(new_key), true) = (other.filter(is_free), self.keys[own].exists()) {
                let layout = fold.tables[step.table as usize].0;
                let moved =
                    self.patched(own, step.body.other_row, layout.columns.len(), |column| layout.key.contains(&column));
                set(self, new_key, moved);
            }
            set(self, own, Row::Deleted);
            return Ok([counted(Operation::Delete), None]);
        }

        let mut verdict = DUPLICATE;
        let is_update = head.operation == Operation::Update;
        if !self.keys[own].is_past(stamp) {
            let (unsent, exists) = (step.body.unsent().as_bytes(), self.keys[own].exists());
            let old_key = other.filter(|&other| self.keys[other].exists() && (!exists || is_update && !is_tied));
            let row = match old_key.or(exists.then_some(own)) {
                _ if head.flags.has(Flag::LacksRow) => {
                    self.unfinished.insert(own, (step.table, step.origin()));
                    return Ok([Some(head.operation), None]);
                }
                Some(base) if !unsent.is_empty() => {
                    self.patched(base, step.body.row, unsent.len(), |column| unsent[column] == b'0')
                }
                // A later change of the same transaction has removed the row.
                None if is_tied && (!unsent.is_empty() || head.flags.has(Flag::NeedsRow)) => return Ok(DUPLICATE),
                None if !unsent.is_empty() => {
                    return Err(Fault::new("it changes only some columns of a row that the table does not have")
                        .hint("Load the table's rows first, or have the source send whole rows."));
                }
                None if head.flags.has(Flag::NeedsRow) => {
                    return Err(Fault::new(
                        "it updates a row that the table does not have, so its key may have changed",
                    )
                    .hint(
                        "Load the table's rows first, or have the connector write change sets, which show the old key.",
                    ));
                }
                _ => Row::Whole(step.body.row.into()),
            };
            self.note_snapshot(own, step, fold, outcome);
            let is_insert = is_update && (head.other_key.is_some() || head.flags.has(Flag::MayBeNew) && !exists);
            verdict[0] = counted(if is_insert { Operation::Insert } else { head.operation });
            set(self, own, row);
        }
        // An insert's old key has a delete of its own, and may have been used again since.
        if let Some(old_key) = other.filter(|&other| is_update || self.keys[other].is_before(stamp)) {
            verdict[1] = counted(Operation::Delete).filter(|_| is_update);
            set(self, old_key, Row::Deleted);
        }
        Ok(verdict)
    }

    fn check_partition(&self, key: usize, step: &Step, fold: &Fold) -> Decoded {
        if self.keys[key].known.is_none_or(|known| known.partition == fold.partitions[step.turn.part as usize]) {
            return Ok(());
        }
        Err(Fault::new("its key has changes in another partition too, and nothing says which came first")
            .hint("Have the source write each table, or each key, to one partition."))
    }

    /// A snapshot that has no id shows by the keys that it brings again.
    fn note_snapshot(&self, key: usize, step: &Step, fold: &Fold, outcome: &mut Outcome) {
        let is_nameless = step.head.snapshot.is_some_and(|row| row.id.is_none() && !row.is_incremental);
        let (Some(loaded), true, false) = (&self.keys[key].loaded, is_nameless, step.turn.is_reread) else { return };
        let began = fold.tables[step.table as usize].1.snapshot.map(|snapshot| snapshot.began);
        let now = (step.head.stamp.sent, fold.serial + step.turn.number);
        if loaded.brought != brought(step) && Some(loaded.at) >= began {
            outcome.note_brought_twice((loaded.at, now));
        }
        outcome.repeats_snapshot |= loaded.brought != brought(step) && Some(now) >= began;
    }

    fn set(&mut self, place: usize, row: Row, step: &Step, digest: u32, fold: &Fold) {
        let (key, head, stamp) = (&mut self.keys[place], &step.head, step.head.stamp);
        // The changes that follow an old snapshot's row are sent again too, and none of them may be skipped.
        let is_old_row =
            || step.turn.is_reread || key.last().is_some_and(|(last, _)| 0 < stamp.time && stamp.time < last.time);
        // So may those that follow a lone tombstone, whose position is not known.
        let moves =
            stamp.position.is_some() || head.flags.has(Flag::Incidental) || head.snapshot.is_some() && is_old_row();
        key.known = Some(Recorded {
            last: if moves { Some((stamp, digest)) } else { key.last().copied() },
            at: (stamp.sent, fold.serial + step.turn.number),
            partition: fold.partitions[step.turn.part as usize],
            brought: brought(step),
        });
        key.loaded = key.known.filter(|known| known.brought.is_some()).or(key.loaded);
        (key.row, key.is_touched) = (row, true);
        key.has_moved |= moves;
        key.is_recorded |= moves
            || head.flags.has(Flag::Dated)
            || head.flags.has(Flag::KeepsToPartition)
            || fold.tables[step.table as usize].1.snapshot.is_some();
        if !self.unfinished.is_empty() {
            self.unfinished.remove(&place);
        }
    }

    /// The row of `key`, with some columns from `row`.
    fn patched(&self, key: usize, row: &[u8], width: usize, is_sent: impl Fn(usize) -> bool) -> Row {
        let (key, row) = (&self.keys[key], Rc::<[u8]>::from(row));
        let base = || self.key_bytes[key.named.clone().unwrap_or_default().1].into();
        let mut mixed = match &key.row {
            Row::Mixed(mixed) => mixed.clone(),
            Row::Whole(whole) => Box::new(Mixed { cells: vec![Some(whole.clone()); width], base: Box::default() }),
            _ => Box::new(Mixed { cells: vec![None; width], base: base() }),
        };
        (0..width).filter(|&column| is_sent(column)).for_each(|column| mixed.cells[column] = Some(row.clone()));
        Row::Mixed(mixed)
    }

    pub(super) fn finish(self, fold: &Fold, folded: &mut Folded) -> Result<()> {
        const MIXED_AT_ONCE: usize = 1024;
        for (table, origin) in self.unfinished.into_values() {
            let fault = Fault::new("the update does not have its document, and no delete has followed it")
                .hint("Set capture.mode=change_streams_update_full in the connector. If it is set, import again.");
            fold.reject(table, origin, fault, folded);
        }
        let mut waiting = HashMap::<u32, Vec<_>>::new();
        for mut key in self.keys.into_iter().filter(|key| key.is_touched) {
            let (Some((table, bytes)), Some(known)) = (key.named.clone(), key.known) else { continue };
            key.catch_up(self.truncates.get(&table));
            let (bytes, rank, outcome) = (Cell::Row(&self.key_bytes[bytes]), known.at.1, fold.outcome(folded, table));
            outcome.removed.push(rank, &[bytes, Cell::Optional(None)])?;
            if key.is_recorded {
                let last = known.last.filter(|_| key.has_moved);
                outcome.positions.push(rank, &position_cells(bytes, Recorded { last, ..known }))?;
            }
            // A snapshot without an id is told from the next by this, so a later change must not hide it.
            let is_hidden = |loaded: &Recorded| loaded.brought > Some(0) && (fold.serial..rank).contains(&loaded.at.1);
            if let Some(loaded) = key.loaded.filter(is_hidden) {
                outcome.positions.push(rank, &position_cells(bytes, Recorded { last: None, ..loaded }))?;
            }
            match key.row {
                Row::Whole(row) => outcome.rows.push(rank, &[Cell::Row(&row)])?,
                Row::Mixed(row) => {
                    let rows = waiting.entry(table).or_default();
                    rows.push((rank, row));
                    if rows.len() == MIXED_AT_ONCE {
                        mixed::write(&std::mem::take(rows), fold.tables[table as usize].2, outcome)?;
                    }
                }
                Row::Absent | Row::Stored | Row::Deleted => {}
            }
        }
        let mut left = waiting.into_iter().filter(|(_, rows)| !rows.is_empty());
        left.try_for_each(|(table, rows)| {
            mixed::write(&rows, fold.tables[table as usize].2, fold.outcome(folded, table))
        })
    }
}

fn brought(step: &Step) -> Option<u64> {
    let Stamp { time, sent, .. } = step.head.stamp;
    // A replay has the same time at the source. It is of no use where the snapshot has an id, and would take room.
    step.head.snapshot.map(|row| match (row.id, time) {
        (Some(_), _) => 0,
        (None, 0) => sent,
        (None, _) => time,
    })
}

fn position_cells(key: Cell<'_>, Recorded { last, at, partition, brought }: Recorded) -> [Cell<'_>; 9] {
    let (stamp, digest) = last.unwrap_or_default();
    [
        key,
        Cell::Number(at.0),
        Cell::Number(at.1),
        Cell::Number(partition.into()),
        Cell::Optional(brought),
        Cell::Optional(last.map(|_| stamp.position.map_or(0, |position| position.log))),
        Cell::Hash(KeyHash(stamp.position.map_or(0, |position| position.place))),
        Cell::Number(stamp.time),
        Cell::Number(digest.into()),
    ]
}
