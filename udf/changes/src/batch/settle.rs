//! Decides each change's fate: applied, a duplicate, held for a later import, or rejected.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use kafka_import_base::{Error, Reason, Result, Spool};
use kafka_import_codec::Fault;

use super::Batch;
use crate::change::{Operation, Order};
use crate::options::{Mode, Product};
use crate::order::{PartFacts, arrange};
use crate::state::{Held, scope};
use crate::transactions::{Released, by_commits, by_ends, check_metadata};
use crate::typed::Origin;

/// What has become of a batch's changes.
#[derive(Default)]
pub struct Settled {
    /// The new changes in the source's order, as places in the list of entries.
    pub applied: Vec<u32>,
    pub transactions: Vec<String>,
    pub held: BTreeSet<Origin>,
    pub held_changes: usize,
    /// The time of the oldest held change, in microseconds.
    pub held_since: Option<i64>,
    pub wait: Option<String>,
    pub rejected: BTreeMap<Origin, Fault>,
    /// The rejected changes of each table, and the records whose table is not known.
    pub rejected_of: Vec<u64>,
    pub unreadable: u64,
}

impl Batch {
    /// Folds the changes that are due. `applied_before` has the transactions that earlier imports applied.
    pub fn settle(&mut self, applied_before: &HashSet<String>, is_schema: bool) -> Result<Settled> {
        let released = self.options.whole_transactions.then(|| self.release(applied_before, is_schema)).transpose()?;
        let facts = self.part_facts();
        let has_commits = self.options.product != Product::GoldenGate;
        let arranged = arrange(&mut self.entries, &facts, |entry| {
            let member = entry.member().filter(|member| has_commits || member.of.ends.is_some())?;
            Some(released.as_ref()?.ranks.get(&member.of.id).copied())
        });
        let held = || arranged.held.iter().map(|&index| &self.entries[index as usize]);
        let mut settled = Settled {
            held: held().map(|entry| entry.origin).collect(),
            held_changes: held().filter(|entry| entry.table.is_some()).count(),
            held_since: held().filter_map(|entry| entry.time).min(),
            rejected_of: vec![0; self.tables.len()],
            ..Settled::default()
        };
        match released {
            Some(Released { ranks, last, wait }) => {
                let waiting = self.commits.iter().filter(|(_, commit)| !ranks.contains_key(&commit.id));
                settled.held.extend(waiting.map(|(origin, _)| *origin));
                settled.transactions = ranks.into_iter().filter(|(_, rank)| *rank > 0).map(|(id, _)| id).collect();
                settled.wait =
                    wait.or(Some("their transactions have not ended, or the transaction topic is not read".to_owned()));
                self.state.bookmark = last.or(self.state.bookmark.take());
            }
            // What is left of these transactions must not hold up the next import that waits for whole ones.
            None if self.state.held.for_transactions => {
                settled.transactions = self.transaction_ids().into_iter().map(str::to_owned).collect();
            }
            None => {}
        }
        settled.wait.get_or_insert_with(|| match self.options.product {
            Product::Ibm => "a before image waits for its after image".to_owned(),
            _ => "another partition has earlier changes left to read".to_owned(),
        });
        let marks = self.marks();
        for index in arranged.due {
            let entry = &self.entries[index as usize];
            let outcome = match (entry.fault(), entry.table) {
                (Some(fault), _) => Err(fault.clone()),
                (None, Some(table))
                    if marks.get(&(table, entry.origin.part)).is_some_and(|mark| mark.covers(entry)) =>
                {
                    self.tables[table as usize].fold.counts.duplicates += 1;
                    Ok(false)
                }
                (None, Some(table)) => self.tables[table as usize].fold.apply(entry),
                (None, None) => Ok(false),
            };
            match outcome {
                Ok(is_new) => settled.applied.extend(is_new.then_some(index)),
                // It is decoded again by the import that applies the rest of its record.
                Err(_) if settled.held.contains(&entry.origin) => {}
                Err(fault) => {
                    match entry.table.or((!is_schema && !self.tables.is_empty()).then_some(0)) {
                        Some(table) => settled.rejected_of[table as usize] += 1,
                        None => settled.unreadable += 1,
                    }
                    settled.rejected.entry(entry.origin).or_insert(fault);
                }
            }
        }
        self.tables.iter_mut().for_each(|table| table.fold.finish());
        self.note_new_snapshots(&settled.applied);
        Ok(settled)
    }

    fn part_facts(&self) -> Vec<PartFacts> {
        let is_needed =
            self.options.product.has_order() && self.options.mode == Mode::Replica && !self.options.whole_transactions;
        let (mut horizons, partial) = (self.horizons(), self.topics_with_partial_changes());
        horizons.retain(|topic, _| is_needed && partial.contains(topic));
        self.parts
            .iter()
            .map(|part| PartFacts { horizon: horizons.get(&*part.id.topic).copied(), ..part.facts })
            .collect()
    }

    fn release(&self, applied: &HashSet<String>, is_schema: bool) -> Result<Released> {
        let marks_ends = self.options.product == Product::GoldenGate;
        check_metadata(&self.entries, marks_ends)?;
        if marks_ends {
            let horizon = self.horizons().into_values().min();
            return by_ends(&self.entries, applied, self.parts.len() == 1, horizon);
        }
        if let Some((origin, _)) = self.commits.iter().find(|(origin, _)| origin.part != self.commits[0].0.part) {
            return Err(Error::new(
                "the ends of transactions come through more than one partition, so their order is not known",
            )
            .detail(format!("One of them is in topic \"{}\".", self.parts[origin.part as usize].id.topic))
            .hint("Read one source in each import, and give its transaction topic one partition."));
        }
        let only = self.tables.first().and_then(|table| table.state.source.as_ref()).filter(|_| !is_schema);
        let is_read = |table: &str| self.options.takes(table) && only.is_none_or(|(name, _)| name == table);
        Ok(by_commits(&self.entries, self.commits.iter().map(|(_, commit)| commit), applied, is_read))
    }

    /// Copies out the records that are held, and those that are rejected.
    pub fn set_aside(&self, settled: &Settled) -> Result<(Arc<Spool>, Arc<Spool>)> {
        let (held, rejected) = (Arc::<Spool>::default(), Arc::<Spool>::default());
        let places: BTreeSet<u32> =
            settled.held.iter().chain(settled.rejected.keys()).map(|origin| origin.part).collect();
        for place in places {
            let part = &self.parts[place as usize];
            let (mut held, mut rejected) = (held.writer(&part.id), rejected.writer(&part.id));
            part.each_record(|record, _| {
                let origin = Origin { part: place, offset: record.offset };
                match settled.rejected.get(&origin) {
                    Some(fault) => rejected.push(record, Reason { field: &fault.field(), error: &fault.error().fact }),
                    None if settled.held.contains(&origin) => held.push(record, Reason::default()),
                    None => Ok(()),
                }
            })?;
            held.flush()?;
            rejected.flush()?;
        }
        Ok((held, rejected))
    }

    /// Makes `state` that of the next import. `topics` has each topic that was read, with its number of partitions.
    pub fn advance_state(&mut self, settled: &Settled, topics: &[(&str, usize)], now_ms: i64) {
        self.advance_marks(settled);
        self.advance_topics(topics, now_ms);
        let state = &mut self.state;
        let for_transactions = self.options.whole_transactions && !settled.held.is_empty();
        state.held = Held { changes: settled.held_changes, since: settled.held_since, for_transactions };
        for (table, rejected) in self.tables.iter_mut().zip(&settled.rejected_of) {
            table.state.rejected += rejected;
            table.state.counts += table.fold.counts;
            table.state.truncated_at = table.fold.truncated_at;
            state.tables.insert(scope(&table.state.name), table.state.clone());
        }
        state.unreadable += settled.unreadable;
        let mut applied = settled.applied.iter().map(|&index| &self.entries[index as usize]);
        state.lacks_order |= applied.any(|entry| {
            entry.order == Order::Unknown
                && (entry.operation != Operation::Snapshot || !self.options.product.has_order())
        });
    }
}
