//! Keeps DuckDB's write-ahead log short. DuckDB does so itself only at a commit beside which no transaction is open.

use std::fs;
use std::time::{Duration, Instant};

use super::open_database::OpenDatabase;
use crate::duckdb::Connection;
use crate::readers::Readers;

/// Twice DuckDB's own threshold.
const LONG_BYTES: u64 = 32 << 20;
/// From here on, readers that are in the way lose their queries.
const TOO_LONG_BYTES: u64 = 128 << 20;
/// How long others wait for the transactions that are under way.
const PATIENCE: Duration = Duration::from_millis(300);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(3);

pub(super) struct Keeper<'a> {
    database: &'a OpenDatabase,
    readers: &'a Readers,
    not_before: Instant,
    /// Whether the last try was past `TOO_LONG_BYTES`.
    was_urgent: bool,
}

impl<'a> Keeper<'a> {
    pub(super) fn new(database: &'a OpenDatabase, readers: &'a Readers) -> Self {
        Self { database, readers, not_before: Instant::now(), was_urgent: false }
    }

    pub(super) fn keep_short(&mut self, connection: &Connection) {
        let log =
            fs::canonicalize(&self.database.path).and_then(|path| fs::metadata(format!("{}.wal", path.display())));
        let bytes = log.map_or(0, |log| log.len());
        let (writers, readers, is_urgent) = (&self.database.writers, &self.readers.gate, bytes > TOO_LONG_BYTES);
        let may_succeed = is_urgent || writers.longest_stay().max(readers.longest_stay()) < PATIENCE;
        // The log would grow unchecked through a pause that began when readers could still be in the way.
        let pauses = Instant::now() < self.not_before && (self.was_urgent || !is_urgent);
        if bytes <= LONG_BYTES || !may_succeed || pauses {
            return;
        }
        self.was_urgent = is_urgent;
        let patience = if is_urgent { 3 * PATIENCE } else { PATIENCE };
        let _holds = [writers.hold(4 * patience), readers.hold(4 * patience)];
        if writers.await_at_most(0, patience) && !readers.await_at_most(0, PATIENCE) && is_urgent {
            self.readers.make_way();
            readers.await_at_most(0, patience);
        }
        // It fails at once if a transaction is still in the way.
        if connection.execute("CHECKPOINT").is_err() {
            self.not_before = Instant::now() + PAUSE_AFTER_FAILURE;
        }
    }
}
