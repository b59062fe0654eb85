//! `COMMIT_GROUP_OFFSETS`: copies committed positions to a consumer group, for dashboards. They are never read back.

use kafka_import_core::properties::Properties;
use kafka_import_core::statement::{Import, Statement, StatementKind};
use kafka_import_core::{Error, Result};

use super::positions::{Positions, broker_arguments, last_run, was_committed};
use crate::duckdb::Connection;
use crate::messages;

/// The imports whose transaction may still be open, each with its line, its run and where it got to.
#[derive(Default)]
pub struct GroupOffsets(Vec<(usize, Import, String, Positions)>);

impl GroupOffsets {
    pub fn after(&mut self, connection: &Connection, statement: &Statement) -> Result<()> {
        if let StatementKind::Import(import) = &statement.kind {
            let properties = Properties::parse(import.properties.iter().cloned())?;
            if properties.flag("COMMIT_GROUP_OFFSETS") && !properties.flag("DRY_RUN") {
                let run = last_run(connection)?;
                let positions = Positions::after(connection, &run)?;
                self.0.push((statement.line, import.clone(), run, positions));
            }
        }
        if !self.0.is_empty() && !connection.is_in_transaction()? {
            for (line, import, run, positions) in self.0.drain(..) {
                // The rows are committed, so this must not look like a failed import.
                if let Err(error) = copy(connection, &import, &run, &positions) {
                    messages::notice(format_args!(
                        "line {line}: the import is committed, but its group's offsets are not: {error}"
                    ));
                }
            }
        }
        Ok(())
    }
}

fn copy(connection: &Connection, import: &Import, run: &str, positions: &Positions) -> Result<()> {
    if positions.0.is_empty() || !was_committed(connection, run)? {
        return Ok(());
    }
    let arguments = broker_arguments(import, Some(("START_AT", positions.to_property())))?;
    connection
        .execute(&format!("FROM kafka_commit_offsets({arguments})"))
        .map_err(|error| Error::new(error.without_excerpt()))
}
