//! How many of each partition's entries are due. The rest are held for a later import.

use std::collections::BTreeMap;

use kafka_import_base::{Result, Shelf, ShelfReader};

use super::Batch;
use crate::entry::{Body, Head};
use crate::options::Mode;
use crate::packed::read;
use crate::stamp::Stamp;

/// Reads one partition's entries, up to a limit.
pub(super) struct Cursor {
    reader: ShelfReader,
    /// The next entry's.
    pub head: Option<Head>,
    /// How many come before that.
    pub taken: u64,
    limit: u64,
}

impl Cursor {
    fn new(reader: ShelfReader, limit: u64) -> Result<Self> {
        let mut cursor = Self { reader, head: None, taken: 0, limit };
        cursor.load().map(|()| cursor)
    }

    pub(super) fn advance(&mut self) -> Result<()> {
        self.taken += 1;
        self.load()
    }

    fn load(&mut self) -> Result<()> {
        self.head = if self.taken < self.limit { self.reader.advance()?.map(read) } else { None };
        Ok(())
    }

    /// The whole of the next entry.
    pub(super) fn bytes(&self) -> &[u8] {
        self.reader.item()
    }

    pub(super) fn body(&self) -> Body<'_> {
        read::<(Head, Body)>(self.bytes()).1
    }

    pub(super) fn transaction_id(&self) -> String {
        self.body().details.and_then(|details| details.transaction).unwrap_or_default()
    }
}

/// For each part, how many entries are due, and what the first of the others wait for.
pub(super) struct Due {
    pub counts: Vec<u64>,
    pub wait: Option<String>,
}

impl Batch {
    pub(super) fn cursor(&self, part: usize, limit: u64) -> Result<Cursor> {
        Cursor::new(self.decoded[part].entries.reader(), limit)
    }

    pub(super) fn cursors(&self, limits: &[u64], reader: fn(&Shelf) -> ShelfReader) -> Result<Vec<Cursor>> {
        self.decoded.iter().zip(limits).map(|(part, &limit)| Cursor::new(reader(&part.entries), limit)).collect()
    }

    /// For each topic that has records left, how far all its changes are here.
    pub(super) fn horizons(&self) -> BTreeMap<&str, Stamp> {
        let mut horizons = BTreeMap::<_, Stamp>::new();
        for (part, decoded) in
            self.parts.iter().zip(&self.decoded).filter(|(part, _)| part.facts.has_lag && part.facts.read.is_some())
        {
            let reached = decoded.progress.reached.unwrap_or_default();
            let horizon = horizons.entry(part.id.topic.as_str()).or_insert(reached);
            *horizon = std::cmp::min_by(*horizon, reached, Stamp::order);
        }
        horizons
    }

    /// All but the changes that may depend on records that have not been read.
    pub(super) fn within_reach(&self) -> Result<Due> {
        let options = &self.options;
        let mut horizons = self.horizons();
        let is_needed = options.product.has_order() && options.mode == Mode::Replica && !options.whole_transactions;
        horizons.retain(|topic, _| is_needed && self.state.topics[*topic].has_partial_changes);
        let unread_ddl =
            self.parts.iter().zip(&self.decoded).filter(|(part, decoded)| part.facts.is_capped && !decoded.has_changes);
        let unread_ddl = unread_ddl.filter_map(|(_, decoded)| decoded.last_ddl).min_by(Stamp::order);

        let mut due = Due { counts: Vec::new(), wait: None };
        for (place, (part, decoded)) in self.parts.iter().zip(&self.decoded).enumerate() {
            let (horizon, facts) = (horizons.get(&*part.id.topic), &part.facts);
            let mut count = decoded.entries.len();
            if decoded
                .last_before_image
                .is_some_and(|offset| facts.is_alone || facts.has_lag || offset >= part.first_new_offset())
            {
                (count, due.wait) = (count - 1, Some("a before image waits for its after image".to_owned()));
            }
            let mut cursor = self.cursor(place, if horizon.is_some() || unread_ddl.is_some() { count } else { 0 })?;
            while let Some(head) = &cursor.head {
                let is_past =
                    |horizon: Option<&Stamp>| horizon.is_some_and(|horizon| head.stamp.order(horizon).is_gt());
                let wait = match (is_past(horizon), is_past(unread_ddl.as_ref())) {
                    (true, _) => "another partition has earlier changes left to read",
                    (_, true) => "the topic of schema changes has records left to read",
                    _ => {
                        cursor.advance()?;
                        continue;
                    }
                };
                (count, due.wait) = (cursor.taken, Some(wait.to_owned()));
                break;
            }
            due.counts.push(count);
        }
        Ok(due)
    }
}
