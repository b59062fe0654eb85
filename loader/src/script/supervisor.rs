//! What the host of a script may do between its statements.

use kafka_import_request::Import;
use kafka_import_tables::Summary;

/// Whoever runs a script. By default it only lets it run.
pub(crate) trait Supervisor {
    /// Between the commits of a backfill.
    fn committed(&mut self) {}

    /// Whether `imported` is to hear of pragmas too, which takes a statement more for each.
    fn follows_imports(&self) -> bool {
        false
    }

    /// After an import, which may yet be rolled back.
    fn imported(&mut self, _import: &Import, _summary: &Summary) {}

    /// Whether other connections write to the database, so that a transaction may meet a conflict.
    fn shares_database(&self) -> bool {
        false
    }

    /// After a conflict has been rolled back: whether to run that transaction again.
    fn retries_conflict(&mut self) -> bool {
        false
    }
}
