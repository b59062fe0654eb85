//! Connects to a script's brokers before it takes a lock, so that a dead one keeps nobody else waiting.

use kafka_import_base::{Error, Result, quote};
use kafka_import_request::{Statement, StatementKind};

use super::backfill::Backfill;
use super::{execute, explain};
use crate::duckdb::{Connection, ErrorKind};

/// An import whose brokers did not answer. It fails at once when the script comes to it.
pub(super) struct Outage {
    properties: Vec<(String, String)>,
    error: Error,
}

impl Outage {
    /// The first, where the script would end. Any other error is left for the import to meet.
    pub(super) fn find(connection: &Connection, script: &[Statement]) -> Option<Self> {
        let outage = |statement: &Statement| {
            let as_import = Backfill::as_import(connection, statement).ok()?;
            let StatementKind::Import(import) = &as_import.as_ref().unwrap_or(statement).kind else { return None };
            let properties = quote::literal(&serde_json::to_string(&import.properties).ok()?);
            let error =
                connection.execute(&format!("SELECT system.main.kafka_external('reach', NULL, {properties})")).err()?;
            let outage = execute::own_error(connection, &error).filter(|_| error.kind == ErrorKind::Network)?;
            Some(Self { properties: import.properties.clone(), error: outage })
        };
        script.iter().find_map(outage)
    }

    pub(super) fn check(&self, statement: &Statement) -> Result<()> {
        match &statement.kind {
            StatementKind::Import(import) if import.properties == self.properties => {
                Err(explain::at_line(statement, self.error.clone()))
            }
            _ => Ok(()),
        }
    }
}
