//! What each statement does to a session: its transactions, its settings and its queries.

use std::rc::Rc;

use super::prepared::Bound;
use super::{Block, Session};
use crate::duckdb::{Argument, Nesting};
use crate::readers::catalog;
use crate::readers::command::Command;
use crate::readers::error::{Result, SqlError, state};
use crate::readers::portal::Portal;
use crate::readers::query::Query;
use crate::readers::warden::Reading;

/// For the rows of cursors that wait while another query runs.
const MOST_HELD_BYTES: usize = 32 << 20;

impl<'a> Session<'a> {
    pub(super) fn check_block(&self, command: &Command) -> Result<()> {
        match (self.block, command) {
            (Block::None, Command::Declare { .. } | Command::Savepoint(_) | Command::RollbackToSavepoint) => {
                Err(SqlError::new(state::NO_ACTIVE_SQL_TRANSACTION, "cursors and savepoints need a transaction block"))
            }
            (_, Command::End { .. } | Command::RollbackToSavepoint | Command::Empty)
            | (Block::None | Block::Open { .. }, _) => Ok(()),
            _ => Err(SqlError::new(
                state::IN_FAILED_SQL_TRANSACTION,
                "current transaction is aborted, commands ignored until end of transaction block",
            )),
        }
    }

    /// The result of a command that has one. No row is computed yet.
    pub(super) fn start(&mut self, command: &Command, arguments: &[Argument]) -> Result<Option<Portal<'a>>> {
        self.check_block(command)?;
        Ok(Some(match command {
            Command::Query(query) | Command::Declare { query, .. } => {
                let reading = self.admit(query)?;
                let used = &arguments[..query.parameters.len().min(arguments.len())];
                Portal::new(
                    self.connection.query_with(&format!("{}{}", query.explain, query.sql), used, Nesting::AsTree)?,
                    reading,
                )?
            }
            Command::Show(name) if name == "transaction_isolation" => {
                let keeps_snapshot = if let Block::Open { keeps_snapshot } = self.block {
                    keeps_snapshot
                } else {
                    self.settings.keeps_snapshot()
                };
                Portal::of_text(name, if keeps_snapshot { "repeatable read" } else { "read committed" })
            }
            Command::Show(name) => self.settings.get(name).map(|(name, value)| Portal::of_text(name, value))?,
            _ => return Ok(None),
        }))
    }

    /// Gives the transaction in which the guard has let the query pass.
    pub(super) fn admit(&mut self, query: &Query) -> Result<Rc<Reading<'a>>> {
        self.free_connection();
        let keeps_snapshot = self.block == Block::Open { keeps_snapshot: true };
        // It cannot be added once a snapshot is open.
        if !self.has_catalog && (query.uses_catalog || keeps_snapshot) {
            catalog::install(self.connection)?;
            self.has_catalog = true;
        }
        let reading =
            self.snapshot.clone().unwrap_or_else(|| self.shared.readers.begin(self.connection, self.control))?;
        if keeps_snapshot && self.snapshot.replace(Ok(reading.clone())).is_none() {
            // DuckDB takes the snapshot only at the first look into the database.
            self.connection.execute("FROM system.main.duckdb_schemas()")?;
        }
        self.shared.guard.check(self.connection, &query.sql, self.has_catalog).map(|()| reading)
    }

    fn free_connection(&mut self) {
        let mut portals: Vec<_> = self.portals.values_mut().filter_map(Bound::portal).collect();
        let room = MOST_HELD_BYTES.saturating_sub(portals.iter().map(|portal| portal.held_bytes).sum());
        portals.iter_mut().for_each(|portal| portal.fetch_rest(room));
    }

    /// For a command without a result. Gives its tag.
    pub(super) fn apply(&mut self, command: &Command) -> Result<&'static str> {
        Ok(match (command, self.block) {
            (Command::Begin { keeps_snapshot }, Block::None) => {
                self.block = Block::Open { keeps_snapshot: keeps_snapshot.unwrap_or(self.settings.keeps_snapshot()) };
                "BEGIN"
            }
            (Command::Begin { .. }, _) => "BEGIN",
            (&Command::SetTransaction { keeps_snapshot: Some(keeps_snapshot) }, Block::Open { .. }) => {
                if self.snapshot.is_some() && !keeps_snapshot {
                    return Err(SqlError::new(
                        state::ACTIVE_SQL_TRANSACTION,
                        "the isolation level must be set before any query",
                    ));
                }
                self.block = Block::Open { keeps_snapshot };
                "SET"
            }
            (Command::SetTransaction { .. }, _) => "SET",
            (Command::End { commits: true }, Block::None | Block::Open { .. }) => {
                self.end_block().map(|()| "COMMIT")?
            }
            (Command::End { .. }, _) => self.end_block().map(|()| "ROLLBACK")?,
            (Command::Savepoint(tag), _) => tag,
            (Command::RollbackToSavepoint, Block::Open { keeps_snapshot } | Block::Failed { keeps_snapshot }) => {
                self.block = Block::Open { keeps_snapshot };
                "ROLLBACK"
            }
            (Command::Set { name, value, is_local }, _) => {
                self.free_connection();
                self.settings.set(name, value.as_deref(), *is_local).map(|()| "SET")?
            }
            (Command::ResetAll, _) => {
                self.free_connection();
                self.settings.reset().map(|()| "RESET")?
            }
            (Command::Deallocate(which), _) => {
                self.statements.retain(|name, _| which.as_ref().is_some_and(|which| which != name));
                if which.is_some() { "DEALLOCATE" } else { "DEALLOCATE ALL" }
            }
            (Command::DiscardAll, _) => {
                self.statements.clear();
                self.end_block().and_then(|()| self.settings.reset()).map(|()| "DISCARD ALL")?
            }
            (Command::Close(which), _) => {
                self.portals.retain(|name, _| which.as_ref().is_some_and(|which| which != name));
                "CLOSE CURSOR"
            }
            _ => unreachable!("it has a result, or needs a transaction block"),
        })
    }
}
