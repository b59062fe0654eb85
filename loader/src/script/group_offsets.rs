//! `COMMIT_GROUP_OFFSETS`: copies committed positions to a consumer group, for dashboards. They are never read back.

use kafka_import_base::Result;
use kafka_import_engine::{KeptClients, Session};
use kafka_import_request::{Properties, Statement, StatementKind, key};
use kafka_import_tables::Summary;

use super::execute::Executor;

pub(super) struct GroupOffsets {
    /// The imports whose transaction may still be open, each with its line.
    waiting: Vec<(usize, Properties, Summary)>,
    clients: KeptClients,
}

impl Default for GroupOffsets {
    fn default() -> Self {
        Self { waiting: Vec::new(), clients: KeptClients::default().keeping() }
    }
}

impl GroupOffsets {
    pub(super) fn after(&mut self, executor: &Executor, statement: &Statement, summary: Option<Summary>) -> Result<()> {
        if let (StatementKind::Import(import), Some(summary)) = (&statement.kind, summary) {
            let properties = Properties::parse(import.properties.iter().cloned())?;
            if properties.flag(key::COMMIT_GROUP_OFFSETS) {
                self.waiting.push((statement.line, properties, summary));
            }
        }
        if self.waiting.is_empty() || executor.connection.is_in_transaction()? {
            return Ok(());
        }
        for (line, properties, Summary { run, positions, .. }) in self.waiting.drain(..) {
            let copy = || match executor.was_committed(&run)? {
                true => Session::open(self.clients.settings(properties)?)?.copy_to_group(&positions),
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
