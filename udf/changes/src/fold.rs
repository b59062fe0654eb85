//! What a table's changes come to: for each key, column by column, in the source's order.

use std::collections::{HashMap, HashSet};

use kafka_import_base::Result;
use kafka_import_codec::{Decoded, Fault};

use crate::change::{Operation, Order, Position};
use crate::options::Mode;
use crate::store::{RowRef, Store};
use crate::typed::TypedChange;

/// Gives each distinct key of a table's entries a number, and returns a row that has each.
pub(crate) fn number_keys(entries: &mut [&mut TypedChange], store: &Store, key: &[usize]) -> Result<Vec<RowRef>> {
    let keys = store.keys(key)?;
    let (mut numbers, mut rows) = (HashMap::with_capacity(entries.len() / 2), Vec::new());
    let mut number = |row: RowRef| {
        // A history may have no key.
        let bytes = if key.is_empty() { &[] } else { keys[row.batch as usize].row(row.row as usize).data() };
        *numbers.entry(bytes).or_insert_with(|| {
            rows.push(row);
            rows.len() as u32 - 1
        })
    };
    for entry in entries {
        entry.key = number(entry.row);
        entry.other_key = entry.other_row.map(&mut number);
    }
    Ok(rows)
}

/// How many changes of each kind there were.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
    pub duplicates: u64,
    pub truncates: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.inserts += more.inserts;
        self.updates += more.updates;
        self.deletes += more.deletes;
        self.duplicates += more.duplicates;
        self.truncates += more.truncates;
    }
}

/// What the changes have made of one key's row.
#[derive(Debug, Clone, Default)]
pub enum Row {
    /// No change has touched it, and the table does not have it or was not asked.
    #[default]
    Absent,
    /// No change has touched it, and the table has it.
    Stored,
    Deleted,
    Whole(RowRef),
    Mixed(Box<Mixed>),
}

/// A row whose columns come from several changes, or from the table.
#[derive(Debug, Clone)]
pub struct Mixed {
    /// Where each column's value is; `None` for that of the table's row with the key `base`.
    pub cells: Vec<Option<RowRef>>,
    pub base: u32,
}

#[derive(Debug, Clone, Default)]
pub struct Key {
    pub row: Row,
    /// The last position of a streamed change and of a snapshot row, and whether this import moved each.
    last: [Position; 2],
    has_moved: [bool; 2],
    /// How many truncates `row` has been through.
    truncates: u32,
}

impl Key {
    /// The positions to store, and whether each is a snapshot's.
    pub fn new_positions(&self) -> impl Iterator<Item = (Position, bool)> {
        (0..2).filter(|&kind| self.has_moved[kind]).map(|kind| (self.last[kind], kind == 1))
    }
}

pub struct Fold {
    mode: Mode,
    width: usize,
    key_columns: Vec<usize>,
    /// For sources that do not tell inserts from updates.
    counts_by_existence: bool,
    pub keys: Vec<Key>,
    /// In a history an older change is not a duplicate, so every position counts.
    positions: HashSet<(u32, Position)>,
    ids: HashSet<String>,
    pub truncated_at: Position,
    /// Whether the last truncate had a position, so that rows with a later one outlive it.
    pub spares_later_rows: bool,
    pub counts: Counts,
}

impl Fold {
    pub fn new(mode: Mode, width: usize, key_columns: &[usize], keys: usize, counts_by_existence: bool) -> Self {
        Self {
            mode,
            width,
            key_columns: key_columns.to_vec(),
            counts_by_existence,
            keys: vec![Key::default(); keys],
            positions: HashSet::new(),
            ids: HashSet::new(),
            truncated_at: Position::default(),
            spares_later_rows: false,
            counts: Counts::default(),
        }
    }

    /// The keys whose rows the outcome of `entry` depends on.
    pub fn rows_needed(&self, entry: &TypedChange) -> impl Iterator<Item = u32> + use<> {
        let moves_row = entry.operation == Operation::Delete && entry.other_key.is_some();
        let is_needed =
            self.mode == Mode::Replica && (self.counts_by_existence || moves_row || !entry.unsent().is_empty());
        [Some(entry.key), entry.other_key].into_iter().flatten().filter(move |_| is_needed)
    }

    pub fn know_row(&mut self, key: u32) {
        self.keys[key as usize].row = Row::Stored;
    }

    pub fn know_position(&mut self, key: u32, position: Position, is_snapshot: bool) {
        let last = &mut self.keys[key as usize].last[usize::from(is_snapshot)];
        *last = position.max(*last);
        if self.mode == Mode::History {
            self.positions.insert((key, position));
        }
    }

    pub fn know_id(&mut self, id: &str) {
        self.ids.insert(id.to_owned());
    }

    /// Says whether the change was new. A fault leaves everything as it was.
    pub fn apply(&mut self, entry: &TypedChange) -> Decoded<bool> {
        let is_new = match (entry.operation, self.mode) {
            _ if entry.id().is_some_and(|id| self.ids.contains(id)) => false,
            (Operation::Truncate, _) => self.truncate(entry),
            (_, Mode::History) => self.record(entry),
            (_, Mode::Replica) => self.change_row(entry)?,
        };
        self.ids.extend(entry.id().map(str::to_owned));
        self.counts.duplicates += u64::from(!is_new);
        Ok(is_new)
    }

    pub fn finish(&mut self) {
        (0..self.keys.len() as u32).for_each(|key| self.catch_up(key));
    }

    fn truncate(&mut self, entry: &TypedChange) -> bool {
        if entry.order != Order::Unknown && entry.position <= self.truncated_at {
            return false;
        }
        self.truncated_at = self.truncated_at.max(entry.position);
        self.spares_later_rows =
            entry.order != Order::Unknown && (self.counts.truncates == 0 || self.spares_later_rows);
        self.counts.truncates += 1;
        true
    }

    fn record(&mut self, entry: &TypedChange) -> bool {
        if matches!(entry.order, Order::Exact | Order::Snapshot) && !self.positions.insert((entry.key, entry.position))
        {
            return false;
        }
        self.count(entry.operation);
        true
    }

    fn count(&mut self, operation: Operation) {
        match operation {
            Operation::Update => self.counts.updates += 1,
            Operation::Insert | Operation::Snapshot => self.counts.inserts += 1,
            _ => self.counts.deletes += 1,
        }
    }

    /// A truncate reaches each key only when that key is next looked at, so that many of them cost no more than one.
    fn catch_up(&mut self, key: u32) {
        let (key, truncates) = (&mut self.keys[key as usize], self.counts.truncates as u32);
        let is_spared = self.spares_later_rows && key.last[0].max(key.last[1]) > self.truncated_at;
        if std::mem::replace(&mut key.truncates, truncates) != truncates && !is_spared {
            key.row = Row::Absent;
        }
    }

    fn is_new_for(&mut self, key: u32, entry: &TypedChange) -> bool {
        self.catch_up(key);
        let [streamed, snapshot] = self.keys[key as usize].last;
        let last = streamed.max(self.truncated_at);
        match entry.order {
            Order::Unknown => true,
            Order::Exact => entry.position > last,
            Order::Coarse => entry.position >= last,
            Order::Snapshot => entry.position > last.max(snapshot) || last.max(snapshot) == Position::default(),
        }
    }

    fn set(&mut self, key: u32, row: Row, entry: &TypedChange) {
        let (key, kind) = (&mut self.keys[key as usize], usize::from(entry.order == Order::Snapshot));
        key.row = row;
        if entry.order != Order::Unknown {
            (key.last[kind], key.has_moved[kind]) = (entry.position, true);
        }
    }

    fn exists(&self, key: u32) -> bool {
        !matches!(self.keys[key as usize].row, Row::Absent | Row::Deleted)
    }

    fn change_row(&mut self, entry: &TypedChange) -> Decoded<bool> {
        let own = self.is_new_for(entry.key, entry).then_some(entry.key);
        let other = entry.other_key.filter(|&other| other != entry.key && self.is_new_for(other, entry));
        if !entry.operation.writes_row() {
            let Some(own) = own else { return Ok(false) };
            if let (Some(new_key), Some(row), true) = (other, entry.other_row, self.exists(own)) {
                let moved = self.patched(own, row, |column| self.key_columns.contains(&column));
                self.set(new_key, moved, entry);
            }
            self.set(own, Row::Deleted, entry);
            self.count(entry.operation);
            return Ok(true);
        }
        if let Some(own) = own {
            let row = match (entry.unsent(), other.into_iter().chain([own]).find(|&key| self.exists(key))) {
                ([], _) => Row::Whole(entry.row),
                (unsent, Some(base)) => self.patched(base, entry.row, |column| !unsent[column]),
                (_, None) => {
                    return Err(Fault::new("it changes only some columns of a row that the table does not have")
                        .hint("Load the table's rows first, or have the source send whole rows.")
                        .under("value"));
                }
            };
            let is_insert = other.is_some() || (self.counts_by_existence && !self.exists(own));
            self.count(if is_insert { Operation::Insert } else { entry.operation });
            self.set(own, row, entry);
        }
        if let Some(old_key) = other {
            self.counts.deletes += u64::from(entry.operation == Operation::Update);
            self.set(old_key, Row::Deleted, entry);
        }
        Ok(own.or(other).is_some())
    }

    /// The row of `key`, with some columns from `row`.
    fn patched(&self, key: u32, row: RowRef, is_sent: impl Fn(usize) -> bool) -> Row {
        let mut mixed = match &self.keys[key as usize].row {
            Row::Mixed(mixed) => mixed.clone(),
            Row::Whole(whole) => Box::new(Mixed { cells: vec![Some(*whole); self.width], base: key }),
            _ => Box::new(Mixed { cells: vec![None; self.width], base: key }),
        };
        (0..self.width).filter(|&column| is_sent(column)).for_each(|column| mixed.cells[column] = Some(row));
        Row::Mixed(mixed)
    }
}
