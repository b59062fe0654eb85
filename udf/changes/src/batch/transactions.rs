//! Which source transactions have arrived whole, in the order of their commits.
//!
//! A partition has its transactions in that order too. So the next one is whole if the changes at the fronts of the
//! partitions make it so, and nothing behind them needs to be looked at.

use std::collections::{HashMap, HashSet};

use kafka_import_base::{Cancel, Error, Result, Shelf, excerpt};
use xxhash_rust::xxh3::xxh3_64;

use super::Batch;
use super::due::{Cursor, Due};
use crate::change::{Commit, Operation};
use crate::entry::{Head, Member, Origin};
use crate::options::Product;
use crate::packed::read;
use crate::row_set::{Cell, RowSet};
use crate::stamp::{Stamp, micros};

/// A replay that goes back further waits for the next import, which finds the rest in the database.
const MOST_REMEMBERED: usize = 1 << 20;

/// The longest run of whole transactions.
pub(super) struct Released {
    pub due: Due,
    pub last: Option<String>,
    /// The first commit that has to wait.
    pub held_commit: Option<Origin>,
}

/// The distinct changes that have arrived. Either count can fall short of the truth, and neither can exceed it.
#[derive(Default)]
struct Arrived {
    identities: HashSet<u64>,
    numbers: HashSet<u64>,
}

/// What has arrived of one transaction.
#[derive(Default)]
struct Gathered {
    parts: Vec<usize>,
    /// By a hash of the source table's name.
    tables: HashMap<u64, Arrived>,
    first: Option<Member>,
    last: Option<Member>,
    latest: Stamp,
}

struct Release<'a> {
    batch: &'a Batch,
    cancel: &'a Cancel,
    cursors: Vec<Cursor>,
    /// The parts, by the transaction of their next change. `None` for a truncate that is a transaction of its own.
    waiting: HashMap<Option<u64>, Vec<usize>>,
    /// Those that this import has released: the latest, and the ones before.
    recent: [HashSet<u64>; 2],
    ids: &'a mut RowSet,
    released: Released,
}

impl Batch {
    /// Of the changes within `reach`. It adds the ids of their transactions to `ids`.
    pub(super) fn release(&self, reach: Due, ids: &mut RowSet, cancel: &Cancel) -> Result<Released> {
        let cursors = self.cursors(&reach.counts, Shelf::reader)?;
        let released = Released { due: reach, last: None, held_commit: None };
        let (waiting, recent) = Default::default();
        let mut release = Release { batch: self, cancel, cursors, waiting, recent, ids, released };
        for part in 0..self.parts.len() {
            release.pass(part, None, &mut Gathered::default())?;
            release.released.due.counts[part] = release.cursors[part].taken;
        }
        let wait =
            if self.options.product == Product::GoldenGate { release.by_ends()? } else { release.by_commits()? };
        let is_stuck = !release.waiting.is_empty();
        let unended =
            is_stuck.then(|| "their transactions have not ended, or the transaction topic is not read".to_owned());
        release.released.due.wait = release.released.due.wait.or(wait).or(unended);
        Ok(release.released)
    }
}

impl Release<'_> {
    fn is_applied(&self, transaction: u64) -> bool {
        self.recent.iter().chain([&self.batch.applied]).any(|applied| applied.contains(&transaction))
    }

    /// Moves a part past the changes of `current`, and past all that wait for nothing.
    fn pass(&mut self, part: usize, current: Option<u64>, gathered: &mut Gathered) -> Result<()> {
        let needs_ends = self.batch.options.product == Product::GoldenGate;
        // Only Dbvisit's and GoldenGate's loads come as transactions.
        let snapshots_wait = self.batch.options.product != Product::Debezium;
        gathered.parts.push(part);
        while let Some(head) = &self.cursors[part].head {
            let member = head.member.filter(|member| !needs_ends || member.ends.is_some());
            match member.filter(|_| head.operation != Operation::Snapshot || snapshots_wait) {
                Some(member) if Some(member.transaction) == current => gathered.add(head, member),
                Some(member) if self.is_applied(member.transaction) => {}
                None if head.operation != Operation::Truncate => {}
                member => {
                    self.waiting.entry(member.map(|member| member.transaction)).or_default().push(part);
                    break;
                }
            }
            self.cancel.check()?;
            self.cursors[part].advance()?;
        }
        Ok(())
    }

    fn gather(&mut self, transaction: u64) -> Result<Gathered> {
        let mut gathered = Gathered::default();
        for part in self.waiting.remove(&Some(transaction)).unwrap_or_default() {
            self.pass(part, Some(transaction), &mut gathered)?;
        }
        Ok(gathered)
    }

    fn release(&mut self, id: String, gathered: &Gathered) -> Result<()> {
        gathered.parts.iter().for_each(|&part| self.released.due.counts[part] = self.cursors[part].taken);
        if self.recent[0].len() == MOST_REMEMBERED {
            self.recent = [HashSet::new(), std::mem::take(&mut self.recent[0])];
        }
        self.recent[0].insert(xxh3_64(id.as_bytes()));
        self.ids.push(0, &[Cell::Text(Some(&id))])?;
        self.released.last = Some(id);
        Ok(())
    }

    fn stamp(&self, part: usize) -> Stamp {
        self.cursors[part].head.as_ref().map(|head| head.stamp).unwrap_or_default()
    }

    /// The part whose next change is the earliest.
    fn earliest(&self) -> Option<(Option<u64>, usize)> {
        let parts = self.waiting.iter().flat_map(|(transaction, parts)| parts.iter().map(|part| (*transaction, *part)));
        parts.min_by(|one, other| self.stamp(one.1).order(&self.stamp(other.1)).then(one.1.cmp(&other.1)))
    }

    /// Releases each truncate that no waiting change comes before, and that `is_next` agrees to.
    fn release_truncates(&mut self, is_next: impl Fn(&Stamp) -> bool) -> Result<()> {
        while self.waiting.contains_key(&None)
            && let Some((None, part)) = self.earliest().filter(|(_, part)| is_next(&self.stamp(*part)))
        {
            let others = self.waiting.remove(&None).into_iter().flatten().filter(|other| *other != part);
            others.for_each(|other| self.waiting.entry(None).or_default().push(other));
            self.cursors[part].advance()?;
            self.pass(part, None, &mut Gathered::default())?;
            self.released.due.counts[part] = self.cursors[part].taken;
        }
        Ok(())
    }

    /// For sources that end each transaction with a record that counts its changes. Gives what the next one lacks.
    fn by_commits(&mut self) -> Result<Option<String>> {
        let batch = self.batch;
        let mut with_commits = (0..batch.parts.len()).filter(|&part| !batch.decoded[part].commits.is_empty());
        let Some(part) = with_commits.next() else { return self.release_truncates(|_| true).map(|()| None) };
        if let Some(other) = with_commits.next() {
            return Err(Error::new(
                "the ends of transactions come through more than one partition, so their order is not known",
            )
            .detail(format!("One of them is in topic \"{}\".", batch.parts[other].id.topic))
            .hint("Read one source in each import, and give its transaction topic one partition."));
        }
        let (mut commits, mut is_read) = (batch.decoded[part].commits.reader(), HashMap::new());
        while let Some((offset, commit)) = commits.advance()?.map(read::<(i64, Commit)>) {
            let transaction = xxh3_64(commit.id.as_bytes());
            if self.is_applied(transaction) {
                continue;
            }
            let has_changes = self.waiting.contains_key(&Some(transaction));
            self.release_truncates(|truncate| {
                has_changes || commit.time.is_none() || truncate.time <= micros(commit.time)
            })?;
            let gathered = self.gather(transaction)?;
            for (table, count) in &commit.counts {
                let has = gathered.tables.get(&xxh3_64(table.as_bytes())).map_or(0, Arrived::count);
                if has < *count && *is_read.entry(table.clone()).or_insert_with(|| batch.reads(table)) {
                    self.released.held_commit = Some(Origin { part: part as u32, offset });
                    let id = excerpt(&commit.id);
                    return Ok(Some(match self.blocker(transaction)? {
                        Some(earlier) => {
                            format!("transaction {} has no end, though the later {id} has", excerpt(&earlier))
                        }
                        None => format!("transaction {id} has {has} of its {count} changes to {}", excerpt(table)),
                    }));
                }
            }
            self.release(commit.id, &gathered)?;
        }
        self.release_truncates(|_| !batch.parts[part].facts.has_lag).map(|()| None)
    }

    /// A transaction that stands in front of this one in some partition. A connector that has lost its offsets leaves
    /// such a rest, and then a new snapshot, which must not be overtaken.
    fn blocker(&mut self, transaction: u64) -> Result<Option<String>> {
        for &part in self.waiting.iter().filter(|(waiting, _)| waiting.is_some()).flat_map(|(_, parts)| parts) {
            let cursor = &mut self.cursors[part];
            let id = cursor.transaction_id();
            while let Some(head) = &cursor.head {
                if head.member.is_some_and(|member| member.transaction == transaction) {
                    return Ok(Some(id));
                }
                cursor.advance()?;
            }
        }
        Ok(None)
    }

    /// For sources that mark each transaction's first and last change.
    fn by_ends(&mut self) -> Result<Option<String>> {
        let horizon = self.batch.horizons().into_values().min_by(Stamp::order);
        loop {
            self.release_truncates(|_| true)?;
            let Some((Some(transaction), part)) = self.earliest() else { return Ok(None) };
            let (id, gathered) = (self.cursors[part].transaction_id(), self.gather(transaction)?);
            let numbers: HashSet<_> = gathered.tables.values().flat_map(|arrived| &arrived.numbers).collect();
            if numbers.is_empty() && self.batch.parts.len() > 1 {
                return Err(Error::new(
                    "across partitions, only numbered operations can show that a transaction is whole",
                )
                .hint("Add ${opseqno} to GoldenGate's metaColumnsTemplate, or write to one partition."));
            }
            let lacks = match (gathered.first.map(|first| first.number), gathered.last.map(|last| last.number)) {
                (None, _) => "its first change",
                (_, None) => "its last change",
                (Some(Some(first)), Some(Some(last))) if numbers.len() as u64 <= last.saturating_sub(first) => {
                    "some changes"
                }
                _ if horizon.is_some_and(|horizon| gathered.latest.order(&horizon).is_gt()) => {
                    "what precedes it in another partition"
                }
                _ => {
                    self.release(id, &gathered)?;
                    continue;
                }
            };
            return Ok(Some(format!("transaction {} lacks {lacks}", excerpt(&id))));
        }
    }
}

impl Gathered {
    fn add(&mut self, head: &Head, member: Member) {
        let arrived = self.tables.entry(member.source_table).or_default();
        arrived.identities.insert(member.identity);
        arrived.numbers.extend(member.number);
        let (is_first, is_last) = member.ends.unwrap_or_default();
        (self.first, self.last) = (self.first.or(is_first.then_some(member)), self.last.or(is_last.then_some(member)));
        self.latest = std::cmp::max_by(self.latest, head.stamp, Stamp::order);
    }
}

impl Arrived {
    fn count(&self) -> u64 {
        self.identities.len().max(self.numbers.len()) as u64
    }
}

impl Batch {
    /// Whether the import takes the changes to a source table, under this name or a later one.
    fn reads(&self, table: &str) -> bool {
        let only = self.tables.first().and_then(|table| table.layout.source.as_deref()).filter(|_| !self.is_schema);
        let renames = self.state.events.iter().filter_map(|event| match &event.alteration {
            crate::ddl::Alteration::RenameTable { from, to } => Some((from.as_str(), to.as_str())),
            _ => None,
        });
        let latest = renames.fold(table, |name, (from, to)| if from == name { to } else { name });
        self.options.takes(table) && only.is_none_or(|only| only == table || only == latest)
    }
}
