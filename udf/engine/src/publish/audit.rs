//! Compares the rows at or below the cursor with the ledger of those that were sent.
//!
//! It runs only if those rows have changed, or the ledger is to be written afresh from them.

use std::time::{Duration, Instant};

use kafka_import_base::{Error, Result};
use kafka_import_kafka::Producer;

use super::cursor::{Census, Cursor, WAYS_ON};
use super::cursor_topic::{CursorTopic, LogEnd};
use super::ledger::{Ledger, LedgerReader};
use super::records::Encoded;
use super::request::Publish;

pub(super) struct Audit {
    /// `None` where the user has said to go on whatever was sent.
    sent: Option<LedgerReader>,
    rewritten: Option<Ledger>,
    step: Duration,
    committed_at: Instant,
}

impl Audit {
    pub(super) fn if_due(cursor: &Cursor, census: &Census, end: LogEnd, request: &Publish) -> Option<Self> {
        let (old, goes_on) = (census.old(), request.goes_on());
        // Blocks that no cursor has vouched for would be taken for those that follow.
        let needs_rewriting = end.has_leftovers || cursor.ledger.is_wasteful(old.rows);
        (needs_rewriting || !cursor.describes(old)).then(|| Self {
            sent: (!goes_on).then(|| cursor.ledger.reader(end.offset)),
            rewritten: (goes_on || needs_rewriting).then(|| cursor.ledger.successor(end.offset)),
            step: request.step(),
            committed_at: Instant::now(),
        })
    }

    /// The next rows, in the cursor's order.
    pub(super) fn take(
        &mut self,
        encoded: &Encoded,
        cursor: &Cursor,
        topic: &CursorTopic,
        producer: &mut Producer,
    ) -> Result<()> {
        for value in encoded.rows.iter().filter_map(|row| row.cursor) {
            if let Some(sent) = &mut self.sent
                && !sent.tick_off(value, &cursor.ledger, topic)?
            {
                return Err(late_rows(cursor)?.detail(format!("The first has {}.", cursor.condition(value)?)));
            }
            self.rewritten.as_mut().map(|ledger| ledger.add(value, producer)).transpose()?;
        }
        if self.committed_at.elapsed() >= self.step {
            producer.commit()?;
            self.committed_at = Instant::now();
        }
        Ok(())
    }

    /// A new ledger counts only once the cursor has been stored with it.
    pub(super) fn finish(self, cursor: &mut Cursor, census: &Census, producer: &mut Producer) -> Result<()> {
        // The ledger still has the values of rows that were deleted before the last run.
        if let (Some(_), now, before) = (&self.sent, census.old().rows, cursor.rows)
            && now > before
        {
            return Err(
                late_rows(cursor)?.detail(format!("{now} rows lie there, and {before} did after the last run."))
            );
        }
        if let Some(mut ledger) = self.rewritten {
            ledger.flush(producer)?;
            // The new rows may take longer to sort than a transaction lasts.
            producer.commit()?;
            cursor.ledger = ledger;
        }
        cursor.recount(census);
        Ok(())
    }
}

fn late_rows(cursor: &Cursor) -> Result<Error> {
    Ok(Error::new(format!("rows have appeared at or below the cursor, which is at {}", cursor.place()?)).hint(WAYS_ON))
}
