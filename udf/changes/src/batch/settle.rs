//! Decides each change's fate: applied, a duplicate, held for a later import, or rejected.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use kafka_import_base::{Reason, Result, Spool, lock};
use kafka_import_codec::Fault;

use super::{Batch, Limits};
use crate::entry::Origin;
use crate::fold::{Fold, Outcome, Ranks};
use crate::options::Mode;
use crate::packed::read;
use crate::row_set::{Part, RowSet};
use crate::stamp::Moment;
use crate::state::{Flaw, Held, TableState, scope};

/// What has become of a batch's changes.
pub struct Settled {
    /// For each table.
    pub outcomes: Vec<Outcome>,
    /// The `id` of each transaction that now counts as applied. They may repeat.
    pub transactions: RowSet,
    /// For each part: how many of its changes were applied, and the first offset that is held.
    pub applied: Vec<u64>,
    pub(super) held_from: Vec<Option<i64>>,
    pub wait: Option<String>,
    /// All of them, or one more than may be rejected.
    pub rejected: BTreeMap<Origin, Fault>,
    /// The rejected records whose table is not known.
    pub unreadable: u64,
}

impl Batch {
    /// Folds the changes that are due, once all questions have been answered.
    pub fn settle(&mut self, most_rejected: u64, limits: &Limits) -> Result<Settled> {
        self.note_reading();
        let (scratch, mut due) = (self.scratch.clone(), self.within_reach()?);
        let mut transactions = RowSet::new(&scratch, [Part::Text("id")]);
        let mut held_from = vec![None; self.parts.len()];
        if self.options.whole_transactions {
            let released = self.release(due, &mut transactions, &limits.cancel)?;
            released.held_commit.inspect(|commit| held_from[commit.part as usize] = Some(commit.offset));
            (due, self.state.bookmark) = (released.due, released.last.or(self.state.bookmark.take()));
            transactions.flush()?;
        } else if self.state.held.for_transactions {
            // What is left of these transactions must not hold up the next import that waits for whole ones.
            transactions = self.transactions.clone();
        }
        self.count_held(&due.counts, &mut held_from)?;

        let is_history = self.options.mode == Mode::History;
        let ranks = Arc::new(Ranks::new(if is_history { due.counts.iter().sum() } else { 0 }, self.state.sequence));
        let outcome = |table: &super::Changed| {
            Outcome::new(&scratch, &table.formats, table.layout.is_bag, self.options.mode, &ranks)
        };
        let mut settled = Settled {
            outcomes: self.tables.iter().map(outcome).collect(),
            transactions,
            applied: vec![0; self.parts.len()],
            held_from,
            wait: due.wait,
            rejected: BTreeMap::new(),
            unreadable: 0,
        };
        let changes = self.merge(&due.counts, &mut settled, most_rejected, &limits.cancel)?;
        let mut windows = std::mem::take(&mut self.windows.all);
        windows.retain(|window| !window.changes.is_empty());
        windows.iter_mut().try_for_each(|window| window.answers.flush().and_then(|()| window.changes.flush()))?;

        let fold = Fold {
            mode: self.options.mode,
            tables: self.tables.iter().map(|table| (&table.layout, &table.state, &table.formats)).collect(),
            partitions: self.parts.iter().map(super::Part::tag).collect(),
            serial: self.state.serial,
            ranks: ranks.clone(),
            scratch,
            most_rejected,
            cancel: &limits.cancel,
        };
        let settled = Mutex::new(settled);
        limits.each(windows.len(), |place| {
            let (mut folded, settled) = (fold.window(&windows[place])?, &mut *lock(&settled));
            folded.applied.into_iter().for_each(|(part, count)| settled.applied[part as usize] += count);
            settled.rejected.append(&mut folded.rejected);
            folded.outcomes.into_iter().try_for_each(|(table, outcome)| settled.outcomes[table as usize].add(outcome))
        })?;
        let mut settled = settled.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        for (table, outcome) in self.tables.iter_mut().zip(&mut settled.outcomes) {
            outcome.sort();
            let is_second = outcome.repeats_snapshot || outcome.brought_twice.is_some();
            table.state.snapshot.iter_mut().for_each(|snapshot| snapshot.is_doubtful &= !is_second);
            outcome.brought_twice.inspect(|&(first, second)| table.state.begin_snapshot_between(first, second));
        }
        settled
            .rejected
            .extend(self.skipped_ddl.iter().map(|origin| (*origin, Fault::new("it was listed in SKIP_OFFSETS"))));
        (self.state.serial, self.state.sequence) = (self.state.serial + changes, ranks.last());
        Ok(settled)
    }

    /// A break in the reading, or another choice of tables, may leave records that a table has not had.
    fn note_reading(&mut self) {
        let is_same_choice =
            std::mem::replace(&mut self.state.selection, self.options.selection.clone()) == self.options.selection;
        for (part, decoded) in self.parts.iter().zip(&mut self.decoded) {
            let (Some(read), (first, next)) = (&part.facts.read, decoded.progress.read) else { continue };
            decoded.progress.read = (if is_same_choice && read.start == next { first } else { read.start }, read.end);
        }
    }

    fn count_held(&mut self, counts: &[u64], held_from: &mut [Option<i64>]) -> Result<()> {
        let mut held = Held::default();
        for ((decoded, &count), held_from) in self.decoded.iter().zip(counts).zip(&mut *held_from) {
            let (mut entries, mut place) = (decoded.entries.reader(), 0);
            while let Some(entry) = (count < decoded.entries.len()).then(|| entries.advance()).transpose()?.flatten() {
                place += 1;
                if place > count {
                    let head: crate::entry::Head = read(entry);
                    let time =
                        [head.stamp.time, head.stamp.sent].into_iter().find(|&time| time > 0).map(|time| time as i64);
                    *held_from = Some(held_from.map_or(head.offset, |first| first.min(head.offset)));
                    held.changes += u64::from(head.table.is_some());
                    held.since = [held.since, time].into_iter().flatten().min();
                }
            }
        }
        held.for_transactions = self.options.whole_transactions && held_from.iter().any(Option::is_some);
        self.state.held = held;
        Ok(())
    }

    /// Copies out the records that are held, with their number, and those that are rejected.
    pub fn set_aside(&self, settled: &Settled) -> Result<(Arc<Spool>, u64, Arc<Spool>)> {
        let (held, rejected, mut count) = (Arc::<Spool>::default(), Arc::<Spool>::default(), 0);
        for ((part, held_from), place) in self.parts.iter().zip(&settled.held_from).zip(0..) {
            let own = Origin { part: place, offset: i64::MIN }..=Origin { part: place, offset: i64::MAX };
            if held_from.is_none() && settled.rejected.range(own).next().is_none() {
                continue;
            }
            let (mut held, mut rejected) = (held.writer(&part.id), rejected.writer(&part.id));
            part.each_record(|record, _| {
                match settled.rejected.get(&Origin { part: place, offset: record.offset }) {
                    Some(fault) => {
                        rejected.push(record, Reason { field: &fault.field(), error: &fault.error().fact })?
                    }
                    None if held_from.is_some_and(|first| first <= record.offset) => {
                        count += 1;
                        held.push(record, Reason::default())?;
                    }
                    None => {}
                }
                Ok(true)
            })?;
            held.flush()?;
            rejected.flush()?;
        }
        Ok((held, count, rejected))
    }

    /// For a table with stale rows: when the snapshot began that they are older than, once all of it has been applied.
    pub fn whole_snapshot(&self, table: &TableState) -> Option<Moment> {
        let snapshot = table.snapshot.filter(|_| table.flaws.contains(&Flaw::StaleRows))?;
        let has_ended =
            !snapshot.announces_end || snapshot.ended.is_some() || self.state.snapshot_ended >= snapshot.began.0;
        let mut own = self
            .parts
            .iter()
            .filter(|part| table.marks.keys().any(|name| name.split(' ').next() == Some(&part.id.topic)));
        let is_read = !own.any(|part| part.facts.has_lag)
            && self.state.held.since.is_none_or(|since| since as u64 > snapshot.began.0);
        (has_ended && is_read).then_some(snapshot.began)
    }

    /// Makes `state` that of the next import. `topics` has each topic that was read, with its number of partitions.
    pub fn advance_state(&mut self, settled: &Settled, topics: &[(&str, usize)], now_ms: i64) {
        let state = &mut self.state;
        let mut has_lag = BTreeMap::<&str, bool>::new();
        for (part, decoded) in self.parts.iter().zip(&self.decoded).filter(|(part, _)| part.facts.read.is_some()) {
            *has_lag.entry(&part.id.topic).or_default() |= part.facts.has_lag;
            state
                .topics
                .entry(part.id.topic.clone())
                .or_default()
                .progress
                .insert(part.id.partition, decoded.progress.clone());
        }
        for &(name, partitions) in topics {
            let topic = state.topics.entry(name.to_owned()).or_default();
            if topic.partitions == 0 || has_lag.get(name) != Some(&true) {
                topic.read_at_ms = now_ms;
            }
            topic.partitions = partitions;
        }
        state.topics.retain(|_, topic| topic.partitions > 0);
        for (table, outcome) in self.tables.iter_mut().zip(&settled.outcomes) {
            table.state.rejected += outcome.rejected;
            table.state.counts += outcome.counts;
            state.tables.insert(scope(&table.state.name), table.state.clone());
        }
        let late = self.tables.iter().zip(&settled.outcomes).filter(|(_, outcome)| outcome.has_begun_late);
        late.for_each(|(table, _)| state.find_predecessor(&scope(&table.state.name)));
        state.unreadable += settled.unreadable;
    }
}

impl TableState {
    /// The rows in between are the last of one snapshot or the first of the next, and go with the nearer.
    fn begin_snapshot_between(&mut self, first: Moment, second: Moment) {
        let began = match second > first {
            true if second.0 > first.0 => ((first.0 + second.0).div_ceil(2), 0),
            true => second,
            false => (first.0, first.1 + 1),
        };
        self.snapshot.iter_mut().for_each(|snapshot| snapshot.began = began);
        self.add_flaw(Flaw::StaleRows);
    }
}
