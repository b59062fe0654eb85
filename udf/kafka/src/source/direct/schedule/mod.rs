//! Decides what to fetch next for a group of readers, and keeps what has come until they take it. Pure.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Range;

use kafka_import_base::{Error, Result};

use super::fetch::{Asked, Chunk};
use super::sizing::Sizing;
use crate::source::OffsetRange;
use crate::source::probe::Address;

const MOST_PARTS: usize = 1000;
/// For ranges that no reader has opened yet.
const MOST_REQUESTS: usize = 32;

/// Ranges get theirs in the order in which they are expected to be read.
pub(super) type RangeId = usize;

#[derive(Default)]
struct Wanted {
    topic: String,
    partition: i32,
    leader: Address,
    /// From where to fetch next, to where it is fetched without a reader waiting.
    ahead: Range<i64>,
    /// Where its reader will stop at the latest. `None` until one opens it.
    end: Option<i64>,
    chunks: VecDeque<Chunk>,
    bytes: usize,
    is_under_way: bool,
    is_awaited: bool,
    /// Whether its reader has wanted more than was expected.
    is_beyond_expected: bool,
    /// The fewest bytes that may hold its next batch.
    least_bytes: usize,
    bytes_per_offset: Option<usize>,
    failure: Option<Error>,
}

/// One Fetch that is to be sent.
pub(super) struct Request {
    pub leader: Address,
    pub ids: Vec<RangeId>,
    pub parts: Vec<Asked>,
    pub bytes: usize,
}

pub(super) struct Schedule {
    pub sizing: Sizing,
    readers: usize,
    /// What may be held and under way before nothing more is fetched for unopened ranges.
    memory_ahead: usize,
    held_bytes: usize,
    ranges: BTreeMap<RangeId, Wanted>,
    next_id: RangeId,
    /// By topic, partition and first offset.
    unopened: HashMap<(String, i32, i64), RangeId>,
    /// Those of them that have more to fetch.
    incomplete: BTreeSet<RangeId>,
    opened: BTreeSet<RangeId>,
    /// The leader of each request.
    under_way: Vec<Address>,
}

impl Schedule {
    pub(super) fn new(sizing: Sizing, readers: usize, memory: usize) -> Self {
        let (ranges, unopened, incomplete, opened, under_way) = Default::default();
        let (memory_ahead, held_bytes, next_id) = (memory / 2, 0, 0);
        Self { sizing, readers, memory_ahead, held_bytes, ranges, next_id, unopened, incomplete, opened, under_way }
    }

    /// Notes a range that a reader is likely to open.
    pub(super) fn expect(&mut self, range: OffsetRange, leader: Address) {
        let key = (range.topic.clone(), range.partition, range.offsets.start);
        if !range.offsets.is_empty() && !self.unopened.contains_key(&key) {
            let id = self.add(range, leader);
            self.unopened.insert(key, id);
            self.incomplete.insert(id);
        }
    }

    /// Takes over the expected range that starts where this one does, if there is one.
    pub(super) fn open(&mut self, range: OffsetRange, leader: Address) -> RangeId {
        let end = range.offsets.end;
        let expected = self.unopened.remove(&(range.topic.clone(), range.partition, range.offsets.start));
        let id = expected.unwrap_or_else(|| self.add(range, leader));
        let wanted = self.ranges.get_mut(&id).expect("an unopened range is kept");
        (wanted.end, wanted.ahead.end) = (Some(end), wanted.ahead.end.min(end));
        self.incomplete.remove(&id);
        self.opened.insert(id);
        id
    }

    fn add(&mut self, OffsetRange { topic, partition, offsets }: OffsetRange, leader: Address) -> RangeId {
        let wanted = Wanted { topic, partition, leader, ahead: offsets, ..Wanted::default() };
        self.next_id += 1;
        self.ranges.insert(self.next_id, wanted);
        self.next_id
    }

    pub(super) fn close(&mut self, id: RangeId) {
        self.opened.remove(&id);
        self.held_bytes -= self.ranges.remove(&id).map_or(0, |wanted| wanted.bytes);
    }

    /// An open range's next chunk. Those that came before a failure are still given.
    pub(super) fn take(&mut self, id: RangeId) -> Result<Option<Chunk>> {
        /// Beyond what was expected, its reader may want only a little more.
        const FURTHER_OFFSETS: i64 = 1024;
        let wanted = self.ranges.get_mut(&id).expect("an open range is kept");
        let chunk = wanted.chunks.pop_front();
        wanted.is_awaited = chunk.is_none();
        if let Some(chunk) = &chunk {
            wanted.bytes -= chunk.bytes.len();
            self.held_bytes -= chunk.bytes.len();
        } else if let Some(failure) = &wanted.failure {
            return Err(failure.clone());
        } else if wanted.ahead.is_empty() {
            let end = wanted.end.unwrap_or(i64::MAX).max(wanted.ahead.start.saturating_add(1));
            let was_beyond = std::mem::replace(&mut wanted.is_beyond_expected, true);
            wanted.ahead.end =
                if was_beyond { end } else { end.min(wanted.ahead.start.saturating_add(FURTHER_OFFSETS)) };
        }
        Ok(chunk)
    }

    /// Whether a reader has nothing to read.
    pub(super) fn has_waiting_reader(&self) -> bool {
        self.opened.iter().any(|id| self.ranges[id].is_awaited)
    }

    /// Open ranges come first, and the others fill the request up. Each request must be given back to [`Self::settle`].
    pub(super) fn next_request(&mut self) -> Option<Request> {
        let most_bytes = self.sizing.fetch_bytes();
        let looks_ahead = self.held_bytes < self.memory_ahead && self.under_way.len() < MOST_REQUESTS;
        let candidates = self.opened.iter().chain(looks_ahead.then_some(&self.incomplete).into_iter().flatten());
        let mut candidates = candidates.map(|id| (*id, &self.ranges[id])).filter(|(_, wanted)| {
            let has_room = wanted.bytes < most_bytes.div_ceil(2);
            has_room && !wanted.is_under_way && !wanted.ahead.is_empty() && wanted.failure.is_none()
        });
        let is_free = |leader| self.under_way.iter().filter(|busy| *busy == leader).count() < self.readers;
        let first = candidates.find(|(_, wanted)| is_free(&wanted.leader))?;
        let leader = first.1.leader.clone();
        let (mut parts, mut named, mut likely_bytes) = (Vec::new(), HashSet::new(), 0);
        for (id, wanted) in [first].into_iter().chain(candidates.filter(|(_, wanted)| wanted.leader == leader)) {
            if likely_bytes >= most_bytes || parts.len() == MOST_PARTS {
                break;
            }
            // A request can name a partition only once.
            if named.insert((&wanted.topic, wanted.partition)) {
                let offsets = (wanted.ahead.end - wanted.ahead.start) as usize;
                let (likely, bytes) = self.sizing.for_range(offsets, wanted.bytes_per_offset, wanted.least_bytes);
                let (topic, partition, offset) = (wanted.topic.clone(), wanted.partition, wanted.ahead.start);
                parts.push((id, Asked { topic, partition, offset, bytes }));
                likely_bytes += likely;
            }
        }
        let (ids, parts): (Vec<_>, Vec<_>) = by_topic(parts).unzip();
        ids.iter().for_each(|id| self.ranges.get_mut(id).expect("it was just seen").is_under_way = true);
        let bytes = parts.iter().map(|part| part.bytes).sum::<usize>().min(most_bytes);
        self.held_bytes += bytes;
        self.under_way.push(leader.clone());
        Some(Request { leader, ids, parts, bytes })
    }

    /// Takes what came for each part. `None` leaves it to be asked for again.
    pub(super) fn settle(&mut self, request: &Request, outcomes: Vec<Option<Result<Chunk>>>) {
        let place = self.under_way.iter().position(|leader| *leader == request.leader);
        self.under_way.swap_remove(place.expect("the request was under way"));
        self.held_bytes -= request.bytes;
        let mut room = request.bytes;
        for ((id, part), outcome) in request.ids.iter().zip(&request.parts).zip(outcomes) {
            let had_room = room >= part.bytes;
            room = room.saturating_sub(outcome.iter().flatten().map(|chunk| chunk.bytes.len()).sum());
            let Some(wanted) = self.ranges.get_mut(id) else { continue };
            wanted.is_under_way = false;
            match outcome {
                Some(Ok(chunk)) if chunk.extent.end > part.offset => {
                    (wanted.ahead.start, wanted.least_bytes) = (chunk.extent.end, 0);
                    wanted.bytes_per_offset = Some(self.sizing.learn(&chunk.extent));
                    wanted.bytes += chunk.bytes.len();
                    self.held_bytes += chunk.bytes.len();
                    wanted.chunks.push_back(chunk);
                }
                Some(Ok(_)) if had_room => wanted.least_bytes = Sizing::after_too_few(part.bytes),
                Some(Err(failure)) if wanted.end.is_some() => wanted.failure = Some(failure),
                // The trouble may be over by the time a reader wants it.
                Some(Err(_)) => drop(self.incomplete.remove(id)),
                Some(Ok(_)) | None => {}
            }
            if wanted.ahead.is_empty() {
                self.incomplete.remove(id);
            }
        }
    }

    /// After a failed connection, so that open ranges need not wait behind further attempts.
    pub(super) fn stop_looking_ahead(&mut self, leader: &Address) {
        self.incomplete.retain(|id| self.ranges[id].leader != *leader);
    }
}

/// The same parts, with those of each topic together. The first stays first.
fn by_topic(mut parts: Vec<(RangeId, Asked)>) -> impl Iterator<Item = (RangeId, Asked)> {
    let mut ranks = HashMap::new();
    for (place, (_, part)) in parts.iter().enumerate() {
        ranks.entry(part.topic.clone()).or_insert(place);
    }
    parts.sort_by_key(|(_, part)| ranks[&part.topic]);
    parts.into_iter()
}

#[cfg(test)]
mod tests;
