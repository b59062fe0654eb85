//! Runs a script: all of it is parsed first, and the first error stops it.

mod backfill;
mod checking;
mod connections;
mod execute;
mod explain;
mod file;
mod group_offsets;
mod memory;
mod reach;
mod retry;
mod supervisor;

use backfill::Backfill;
pub use checking::check;
pub(crate) use checking::check_on;
use execute::Executor;
pub use file::read_script;
use group_offsets::GroupOffsets;
use kafka_import_base::{Error, ErrorKind, Result};
pub use kafka_import_request::Parameter;
use kafka_import_request::{Statement, StatementKind, connections_in_file, parse_script_with};
use reach::Outage;
pub(crate) use supervisor::Supervisor;

use crate::duckdb::Connection;
use crate::host::Host;

/// The records in each commit of a backfill, unless the user says otherwise.
pub const DEFAULT_COMMIT_EVERY: u64 = 1_000_000;

/// A script that is ready to run.
pub(crate) struct Script {
    pub statements: Vec<Statement>,
    parameters: Vec<Parameter>,
    commit_every: Option<u64>,
    outage: Option<Outage>,
}

impl Script {
    /// With `commit_every`, each import is a backfill that commits after this many records.
    pub(crate) fn parse(text: &str, parameters: &[Parameter], commit_every: Option<u64>) -> Result<Self> {
        let statements = parse_script_with(text, parameters)?;
        commit_every.map(|_| Backfill::check(&statements)).transpose()?;
        Ok(Self { statements, parameters: parameters.to_vec(), commit_every, outage: None })
    }

    /// Of the statements that are DuckDB's. Any connection will do.
    pub(crate) fn check_syntax(&self, connection: &Connection) -> Result<()> {
        execute::check_syntax(connection, &self.statements)
    }

    /// Connects to its brokers, where the extension keeps its clients for the imports. It needs no database.
    pub(crate) fn reach_brokers(&mut self, connection: &Connection) -> Result<()> {
        self.set_parameters(connection)?;
        self.outage = Outage::find(connection, &self.statements);
        Ok(())
    }

    fn set_parameters(&self, connection: &Connection) -> Result<()> {
        Ok(self.parameters.iter().try_for_each(|parameter| connection.execute(&parameter.assignment()))?)
    }

    /// Leaves no transaction open, and returns how many records its imports rejected.
    pub(crate) fn run(&self, connection: &Connection, host: &Host, supervisor: &mut dyn Supervisor) -> Result<u64> {
        if host.observer.shows_progress() {
            // DuckDB measures progress only for its own bar, which it would draw on standard output.
            connection.execute("SET enable_progress_bar_print = false")?;
            connection.execute("SET enable_progress_bar = true")?;
        }
        self.set_parameters(connection)?;
        host.watch(connection);
        let outcome = self.run_statements(&mut Executor::new(connection, host)?, supervisor);
        let was_in_transaction = !connection.execute("ROLLBACK").is_err_and(|error| error.is_no_transaction());
        match outcome {
            Ok(_) if was_in_transaction && host.cancel.is_cancelled() => {
                Err(Error::new("interrupted; anything that was not committed was rolled back"))
            }
            Ok(_) if was_in_transaction => {
                Err(Error::new("the script ended inside a transaction, which was rolled back")
                    .hint("End it with COMMIT."))
            }
            Err(_) if was_in_transaction && !host.cancel.is_cancelled() => {
                host.notice("the open transaction was rolled back");
                outcome
            }
            _ => outcome,
        }
    }

    fn run_statements(&self, executor: &mut Executor, supervisor: &mut dyn Supervisor) -> Result<u64> {
        let (connection, host) = (executor.connection, executor.host);
        let (mut backfill, mut group_offsets) = (self.commit_every.map(Backfill::new), GroupOffsets::default());
        let (mut place, mut transaction_start, mut outage) = (0, 0, self.outage.as_ref());
        let (mut rejected, mut rejected_before) = (0, 0);
        let connections = || connections_in_file(None).ok();
        let tried_with = outage.and_then(|_| connections());
        while let Some(statement) = self.statements.get(place) {
            let needs_import = backfill.is_some() || outage.is_some() || supervisor.follows_imports();
            let as_import = needs_import.then(|| Backfill::as_import(connection, statement)).transpose()?.flatten();
            let statement = as_import.as_ref().unwrap_or(statement);
            // The script may have mended a connection meanwhile.
            outage.take_if(|_| connections() != tried_with);
            outage.map_or(Ok(()), |outage| outage.check(statement))?;
            let executed = unless_cancelled(statement, host, || match (&mut backfill, Backfill::repeats(statement)) {
                (Some(backfill), Some(import)) => backfill.execute(executor, place, statement, import),
                _ => executor.execute(statement, true),
            });
            let summary = match executed {
                Err(conflict) if conflict.kind == ErrorKind::Conflict && supervisor.shares_database() => {
                    // A COMMIT that fails has ended the transaction already.
                    let _ = connection.execute("ROLLBACK");
                    if !supervisor.retries_conflict() {
                        return Err(conflict);
                    }
                    (place, rejected) = (transaction_start, rejected_before);
                    continue;
                }
                other => other?,
            };
            if let (StatementKind::Import(import), Some(summary)) = (&statement.kind, &summary) {
                supervisor.imported(import, summary);
            }
            rejected += summary.as_ref().map_or(0, |summary| summary.report.rejected());
            group_offsets.after(executor, statement, summary)?;
            place += 1;
            let may_go_back = backfill.is_some() || (supervisor.shares_database() && place < self.statements.len());
            if may_go_back && !connection.is_in_transaction()? {
                if backfill.as_mut().map(|backfill| backfill.has_more(executor)).transpose()? == Some(true) {
                    supervisor.committed();
                    // A script may have locked the configuration, which is no reason to stop.
                    let _ = memory::release(connection);
                    place = transaction_start;
                }
                (transaction_start, rejected_before) = (place, rejected);
            }
        }
        Ok(rejected)
    }
}

/// Has the extension keep its logins and schemas from one import to the next, or drop them.
pub(crate) fn keep_clients(connection: &Connection, keeps: bool) -> Result<()> {
    Ok(connection.execute(&format!("SELECT system.main.kafka_external('keep clients', NULL, '{keeps}')"))?)
}

fn unless_cancelled<T>(statement: &Statement, host: &Host, execute: impl FnOnce() -> Result<T>) -> Result<T> {
    let interrupted = |when: &str| {
        Error::new(format!("line {}: interrupted {when}", statement.line))
            .detail("What was committed is kept, and everything else was rolled back.")
    };
    if host.cancel.is_cancelled() {
        return Err(interrupted("before this statement"));
    }
    execute().map_err(|error| if host.cancel.is_cancelled() { interrupted("during this statement") } else { error })
}
