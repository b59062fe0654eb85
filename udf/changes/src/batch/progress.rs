//! How far each partition has been read, in the source's terms: what is a replay, and what has come too early.

use std::collections::{BTreeMap, BTreeSet};

use super::{Batch, Part, Settled};
use crate::change::{Order, Position};
use crate::state::{Mark, TopicState};
use crate::typed::{Origin, TypedChange};

impl Part {
    fn mark_name(&self) -> String {
        format!("{} {} {}", self.id.topic, self.id.topic_id.as_deref().unwrap_or_default(), self.id.partition)
    }
}

impl Batch {
    /// The partitions that this import read, each with the highest position that it has ever brought.
    fn reached(&self) -> Vec<(&Part, Position)> {
        let earlier = |part: &Part| self.state.topics.get(&part.id.topic)?.positions.get(&part.id.partition).copied();
        let read = self.parts.iter().take(self.parts_read);
        let mut reached: Vec<_> = read.map(|part| (part, earlier(part).unwrap_or_default())).collect();
        for entry in &self.entries {
            if let Some((_, highest)) = reached.get_mut(entry.origin.part as usize) {
                *highest = entry.position.max(*highest);
            }
        }
        reached
    }

    /// For each topic that has records left, the position up to which all its changes are here.
    pub(super) fn horizons(&self) -> BTreeMap<&str, Position> {
        let mut horizons = BTreeMap::new();
        for (part, position) in self.reached().into_iter().filter(|(part, _)| part.facts.has_lag) {
            let horizon = horizons.entry(part.id.topic.as_str()).or_insert(position);
            *horizon = position.min(*horizon);
        }
        horizons
    }

    /// Those in which a row that moves to another partition may take values along, so that partitions depend on each
    /// other.
    pub(super) fn topics_with_partial_changes(&self) -> BTreeSet<&str> {
        let partial = self.entries.iter().filter(|entry| !entry.unsent().is_empty());
        let now = partial.map(|entry| self.parts[entry.origin.part as usize].id.topic.as_str());
        let earlier = self.state.topics.iter().filter(|(_, topic)| topic.has_partial_changes);
        now.chain(earlier.map(|(name, _)| name.as_str())).collect()
    }

    /// For a table and a part, how far earlier imports took its changes that have no position.
    pub(super) fn marks(&self) -> BTreeMap<(u32, u32), Mark> {
        let places: BTreeMap<_, _> = self.parts.iter().map(Part::mark_name).zip(0..).collect();
        let marks = (0..).zip(&self.tables).flat_map(|(table, changed)| {
            let places = &places;
            changed.state.marks.iter().filter_map(move |(name, mark)| Some(((table, *places.get(name)?), *mark)))
        });
        marks.collect()
    }

    /// A connector that has lost its place takes a snapshot, which has no deletes. Since a user may also ask for one of
    /// only some rows, those that it lacks must stay.
    pub(super) fn note_new_snapshots(&mut self, applied: &[u32]) {
        let earlier = self.tables.iter().map(|table| Some(table.state.positions.as_ref()?.highest));
        let (mut highest, mut taken_again): (Vec<_>, _) = (earlier.collect(), BTreeSet::new());
        for entry in applied.iter().map(|&index| &self.entries[index as usize]) {
            let Some(table) = entry.table.filter(|_| entry.order != Order::Unknown) else { continue };
            let highest = &mut highest[table as usize];
            if entry.order == Order::Snapshot && highest.is_some_and(|highest| entry.position > highest) {
                taken_again.insert(table);
            }
            *highest = Some(entry.position).max(*highest);
        }
        for table in taken_again {
            let table = &mut self.tables[table as usize];
            table.notes.push(format!(
                "{} has a new snapshot, so changes before it may be missing, and deleted rows may remain",
                table.state.name
            ));
        }
    }

    pub(super) fn advance_marks(&mut self, settled: &Settled) {
        let is_behind_held =
            |origin: Origin| settled.held.range(Origin { offset: 0, ..origin }..=origin).next().is_some();
        let mut marks = self.marks();
        for entry in self.entries.iter().filter(|entry| entry.order == Order::Unknown) {
            if let (Some(table), false) = (entry.table, is_behind_held(entry.origin)) {
                let mark = marks.entry((table, entry.origin.part)).or_default();
                (mark.offset, mark.time) = (mark.offset.max(entry.origin.offset), mark.time.max(entry.time));
            }
        }
        for ((table, part), mark) in marks {
            self.tables[table as usize].state.marks.insert(self.parts[part as usize].mark_name(), mark);
        }
    }

    pub(super) fn advance_topics(&mut self, topics: &[(&str, usize)], now_ms: i64) {
        let (reached, partial) = (self.reached(), self.topics_with_partial_changes());
        let states = topics.iter().map(|&(name, partitions)| {
            let own = || reached.iter().filter(|(part, _)| part.id.topic == name);
            let earlier = self.state.topics.get(name).filter(|_| own().any(|(part, _)| part.facts.has_lag));
            let state = TopicState {
                partitions,
                read_at_ms: earlier.map_or(now_ms, |topic| topic.read_at_ms),
                positions: own().map(|(part, position)| (part.id.partition, *position)).collect(),
                has_partial_changes: partial.contains(name),
            };
            (name.to_owned(), state)
        });
        let states: Vec<_> = states.collect();
        self.state.topics.extend(states);
    }
}

impl Mark {
    /// The time tells apart new records in a log that was cut back, which have old offsets.
    pub(super) fn covers(self, entry: &TypedChange) -> bool {
        entry.order == Order::Unknown && entry.origin.offset <= self.offset && entry.time <= self.time
    }
}
