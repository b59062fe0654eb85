//! Which source transactions have arrived whole, in the order of their commits.

use std::collections::{HashMap, HashSet};

use kafka_import_base::{Error, Result, excerpt};

use crate::change::{Commit, Operation, Order, Position};
use crate::typed::{Member, TypedChange};

#[derive(Debug, Default)]
pub(crate) struct Released {
    /// The longest run of whole transactions, each with its place, from 1. One that was applied before has 0.
    pub ranks: HashMap<String, u32>,
    pub last: Option<String>,
    /// What the next one lacks.
    pub wait: Option<String>,
}

/// The distinct changes that have arrived. Either count can fall short of the truth, and neither can exceed it.
#[derive(Default)]
struct Arrived {
    identities: HashSet<u64>,
    numbers: HashSet<u64>,
}

impl Arrived {
    fn add(&mut self, member: &Member) {
        self.identities.insert(member.identity);
        self.numbers.extend(member.of.number);
    }

    fn count(&self) -> u64 {
        self.identities.len().max(self.numbers.len()) as u64
    }
}

impl Released {
    fn after(applied: &HashSet<String>) -> Self {
        Self { ranks: applied.iter().map(|id| (id.clone(), 0)).collect(), ..Self::default() }
    }

    fn add(&mut self, id: &str) {
        self.ranks.insert(id.to_owned(), self.ranks.len() as u32 + 1);
        self.last = Some(id.to_owned());
    }
}

pub(crate) fn check_metadata(entries: &[TypedChange], needs_ends: bool) -> Result<()> {
    let lacks = |entry: &&TypedChange| {
        let is_streamed = entry.operation != Operation::Snapshot && (!needs_ends || entry.order != Order::Unknown);
        entry.table.is_some()
            && is_streamed
            && entry.member().is_none_or(|member| needs_ends && member.of.ends.is_none())
    };
    let Some(entry) = entries.iter().find(lacks) else { return Ok(()) };
    Err(Error::new(format!(
        "CONSISTENCY = 'transaction' needs transaction metadata, and the change at offset {} has none",
        entry.origin.offset
    ))
    .hint(match needs_ends {
        true => "Add ${xid}, ${txind} and ${opseqno} to GoldenGate's metaColumnsTemplate.",
        false => "Set provide.transaction.metadata=true in the connector.",
    }))
}

/// For sources that end each transaction with a record that counts its changes. `is_read` says whether this import
/// takes a table's changes at all.
pub(crate) fn by_commits<'a>(
    entries: &[TypedChange],
    commits: impl Iterator<Item = &'a Commit> + Clone,
    applied: &HashSet<String>,
    is_read: impl Fn(&str) -> bool,
) -> Released {
    let mut arrived: HashMap<(&str, &str), Arrived> = HashMap::new();
    for member in entries.iter().filter_map(TypedChange::member) {
        arrived.entry((&member.of.id, &member.source_table)).or_default().add(member);
    }
    let ended: HashSet<&str> = commits.clone().map(|commit| commit.id.as_str()).collect();
    let unended_before = behind_unended(entries, |id| ended.contains(id) || applied.contains(id));
    let mut released = Released::after(applied);
    for commit in commits {
        if released.ranks.contains_key(&commit.id) {
            continue;
        }
        if let Some(earlier) = unended_before.get(commit.id.as_str()) {
            let (earlier, id) = (excerpt(earlier), excerpt(&commit.id));
            released.wait = Some(format!("transaction {earlier} has no end, though the later {id} has"));
            return released;
        }
        for (table, count) in commit.counts.iter().filter(|(table, _)| is_read(table)) {
            let has = arrived.get(&(&commit.id, table)).map_or(0, Arrived::count);
            if has < *count {
                let (id, table) = (excerpt(&commit.id), excerpt(table));
                released.wait = Some(format!("transaction {id} has {has} of its {count} changes to {table}"));
                return released;
            }
        }
        released.add(&commit.id);
    }
    released
}

/// For each transaction that follows one without an end in some partition, that one. A connector that has lost its
/// offsets leaves such a rest, and then a new snapshot, which must not be overtaken.
fn behind_unended(entries: &[TypedChange], has_ended: impl Fn(&str) -> bool) -> HashMap<&str, &str> {
    let mut behind = HashMap::new();
    for part in entries.chunk_by(|one, next| one.origin.part == next.origin.part) {
        let ids = part.iter().filter(|entry| entry.table.is_some()).filter_map(|entry| Some(&*entry.member()?.of.id));
        let mut from_unended = ids.skip_while(|id| has_ended(id));
        if let Some(unended) = from_unended.next() {
            behind.extend(from_unended.map(|id| (id, unended)));
        }
    }
    behind
}

/// For sources that mark each transaction's first and last change. Past `horizon`, whole ones may be missing.
pub(crate) fn by_ends(
    entries: &[TypedChange],
    applied: &HashSet<String>,
    is_one_partition: bool,
    horizon: Option<Position>,
) -> Result<Released> {
    #[derive(Default)]
    struct Transaction<'a> {
        arrived: Arrived,
        first: Option<&'a Member>,
        last: Option<&'a Member>,
        latest: Position,
    }
    let mut transactions: HashMap<&str, Transaction> = HashMap::new();
    for (entry, member) in entries.iter().filter_map(|entry| Some((entry, entry.member()?))) {
        let Some((is_first, is_last)) = member.of.ends.filter(|_| !applied.contains(&member.of.id)) else { continue };
        if member.of.number.is_none() && !is_one_partition {
            return Err(Error::new("across partitions, only numbered operations can show that a transaction is whole")
                .hint("Add ${opseqno} to GoldenGate's metaColumnsTemplate, or write to one partition."));
        }
        let transaction = transactions.entry(&member.of.id).or_default();
        transaction.arrived.add(member);
        transaction.first = transaction.first.or(is_first.then_some(member));
        transaction.last = transaction.last.or(is_last.then_some(member));
        transaction.latest = transaction.latest.max(entry.position);
    }
    let mut transactions = Vec::from_iter(transactions);
    transactions.sort_by_key(|(id, transaction)| (transaction.latest, *id));
    let mut released = Released::after(applied);
    for (id, Transaction { arrived, first, last, latest }) in transactions {
        let lacks = match (first.map(|first| first.of.number), last.map(|last| last.of.number)) {
            (None, _) => "its first change",
            (_, None) => "its last change",
            (Some(Some(first)), Some(Some(last))) if arrived.numbers.len() as u64 <= last.saturating_sub(first) => {
                "some changes"
            }
            _ if horizon.is_some_and(|horizon| latest > horizon) => "what precedes it in another partition",
            _ => {
                released.add(id);
                continue;
            }
        };
        released.wait = Some(format!("transaction {} lacks {lacks}", excerpt(id)));
        break;
    }
    Ok(released)
}
