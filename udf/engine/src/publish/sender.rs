//! Sends records in their rows' order, and commits them with the cursor.

use std::time::{Duration, Instant};

use kafka_import_base::{Error, ErrorKind, Result};
use kafka_import_kafka::Producer;
use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, Tally};
use super::cursor_topic;
use super::records::{Encoded, unwritable};
use super::request::Publish;

/// What an export has done.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Published {
    pub topic: String,
    pub rows: u64,
    pub commits: u64,
    /// When it began to send.
    pub began_ms: i64,
    /// These three only for an incremental export.
    pub name: Option<String>,
    pub cursor: Option<String>,
    pub rows_ever: u64,
}

/// Dropping it aborts what it has not committed.
pub struct Sender {
    request: Publish,
    producer: Producer,
    cursor: Option<Cursor>,
    /// Where the cursor stood at the start.
    resumed_at: Option<i128>,
    /// All that the source had then.
    counted: Tally,
    /// Whether there is anything to commit, and since when.
    open_since: Option<Instant>,
    step: Duration,
    may_commit: bool,
    rows: u64,
    committed: Published,
}

impl Sender {
    /// With a cursor, it commits in steps.
    pub(super) fn new(
        request: Publish,
        producer: Producer,
        cursor: Option<Cursor>,
        is_dirty: bool,
        counted: Tally,
    ) -> Self {
        let committed = Published {
            topic: request.topic.clone(),
            name: request.name.clone(),
            began_ms: jiff::Timestamp::now().as_millisecond(),
            ..Published::default()
        };
        let (resumed_at, step) = (cursor.as_ref().and_then(|cursor| cursor.position), request.step());
        let open_since = is_dirty.then(Instant::now);
        Self { request, producer, cursor, resumed_at, counted, open_since, step, may_commit: false, rows: 0, committed }
    }

    /// The rows that follow those sent so far.
    pub fn send(&mut self, encoded: &Encoded) -> Result<()> {
        self.try_send(encoded).map_err(|error| self.with_outcome(error))
    }

    fn try_send(&mut self, encoded: &Encoded) -> Result<()> {
        let mut is_due = false;
        for (place, row) in encoded.rows.iter().enumerate() {
            if let Some(last) = self.cursor.as_ref().map(|cursor| cursor.position) {
                if row.cursor < last || row.cursor <= self.resumed_at {
                    return Err(Error::new(format!("row {} is not in the order of the cursor", self.rows + 1)));
                }
                is_due |= place % 256 == 0 && self.open_since.is_some_and(|since| since.elapsed() >= self.step);
                // Rows with one value stay together, since the next run starts after that value.
                if is_due && self.may_commit && row.cursor > last {
                    self.commit()?;
                    is_due = false;
                }
            }
            (self.rows, self.may_commit) = (self.rows + 1, row.may_commit);
            self.open_since.get_or_insert_with(Instant::now);
            row.records.clone().try_for_each(|record| self.producer.send(&encoded.outgoing(record, self.rows)))?;
            if let Some((cursor, value)) = self.cursor.as_mut().zip(row.cursor) {
                cursor.advance(value, &mut self.producer)?;
            }
        }
        encoded.fault.as_ref().map_or(Ok(()), |fault| Err(unwritable(fault, self.rows + 1)))
    }

    /// Commits the rest.
    pub fn finish(&mut self) -> Result<Published> {
        if let Some(cursor) = &mut self.cursor {
            cursor.settle(self.counted);
        }
        self.commit().map_err(|error| self.with_outcome(error))?;
        let (cursor, rows_ever) = (
            self.cursor.as_ref().map(Cursor::shown).transpose()?,
            self.cursor.as_ref().map_or(0, |cursor| cursor.rows_sent),
        );
        Ok(Published { cursor: cursor.flatten(), rows_ever, ..self.committed.clone() })
    }

    fn commit(&mut self) -> Result<()> {
        if self.open_since.take().is_none() {
            return Ok(());
        }
        if let Some(cursor) = &mut self.cursor {
            // The next run must be able to put it into SQL.
            cursor.as_sql()?;
            cursor.ledger.flush(&mut self.producer)?;
            if !self.request.is_transactional {
                self.producer.commit()?;
            }
            cursor_topic::write(&mut self.producer, self.request.name.as_deref().unwrap_or_default(), cursor)?;
        }
        self.producer.commit()?;
        (self.committed.rows, self.committed.commits) = (self.rows, self.committed.commits + 1);
        Ok(())
    }

    /// Says what the topic has of this run.
    fn with_outcome(&self, error: Error) -> Error {
        let is_unsure = error.kind == ErrorKind::Unconfirmed;
        let outcome = match (self.request.is_transactional, self.cursor.is_some(), self.committed.rows) {
            (true, false, _) if is_unsure => return error,
            (true, true, _) if is_unsure => {
                return Error { retryable: true, ..error }.hint("The next run finds out, and sends each row once.");
            }
            (false, ..) => "Some rows may have been sent, and another run repeats them.".to_owned(),
            (true, _, 0) => "Nothing was committed.".to_owned(),
            (true, _, rows) => format!("The first {rows} rows were committed, and the next run goes on after them."),
        };
        let detail =
            error.detail.as_ref().map_or(outcome.clone(), |own| format!("{}. {outcome}", own.trim_end_matches('.')));
        error.detail(detail)
    }
}
