//! `COMMIT_GROUP_OFFSETS`: copies committed positions to a consumer group, for dashboards. They are never read back.

use kafka_import_base::Result;
use kafka_import_engine::{Session, Settings};
use kafka_import_request::{Properties, Statement, StatementKind, key};
use kafka_import_tables::Summary;

use super::execute::Executor;

/// The imports whose transaction may still be open, each with its line.
#[derive(Default)]
pub(super) struct GroupOffsets(Vec<(usize, Properties, Summary)>);

impl GroupOffsets {
    pub(super) fn after(&mut self, executor: &Executor, statement: &Statement, summary: Option<Summary>) -> Result<()> {
        if let (StatementKind::Import(import), Some(summary)) = (&statement.kind, summary) {
            let properties = Properties::parse(import.properties.iter().cloned())?;
            if properties.flag(key::COMMIT_GROUP_OFFSETS) {
                self.0.push((statement.line, properties, summary));
            }
        }
        if self.0.is_empty() || executor.connection.is_in_transaction()? {
            return Ok(());
        }
        for (line, properties, Summary { run, positions, .. }) in self.0.drain(..) {
            let copy = || match executor.was_committed(&run)? {
                true => Session::open(Settings::new(properties)?)?.copy_to_group(&positions),
                false => Ok(()),
            };
            // The rows are committed, so this must not look like a failed import.
            if let Err(error) = copy() {
                executor
                    .host
                    .notice(format!("line {line}: the import is committed, but its group's offsets are not: {error}"));
            }
        }
        Ok(())
    }
}
