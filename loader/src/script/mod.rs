//! Runs a script: all of it is parsed first, and the first error stops it.

mod backfill;
mod checking;
mod connections;
mod execute;
mod explain;
mod group_offsets;
mod memory;
mod retry;

use backfill::Backfill;
pub use checking::check;
use execute::Executor;
use group_offsets::GroupOffsets;
use kafka_import_base::{Error, Result};
pub use kafka_import_request::Parameter;
use kafka_import_request::{Statement, parse_script_with};

use crate::duckdb::Connection;
use crate::host::Host;

/// A script that is ready to run.
pub struct Script {
    pub statements: Vec<Statement>,
    parameters: Vec<Parameter>,
    commit_every: Option<u64>,
}

impl Script {
    /// With `commit_every`, each import is a backfill that commits after this many records.
    pub fn parse(text: &str, parameters: &[Parameter], commit_every: Option<u64>) -> Result<Self> {
        let statements = parse_script_with(text, parameters)?;
        commit_every.map(|_| Backfill::check(&statements)).transpose()?;
        Ok(Self { statements, parameters: parameters.to_vec(), commit_every })
    }

    /// Of the statements that are DuckDB's. Any connection will do.
    pub fn check_syntax(&self, connection: &Connection) -> Result<()> {
        execute::check_syntax(connection, &self.statements)
    }

    /// Leaves no transaction open, and returns how many records its imports rejected.
    ///
    /// `committed` is called between the commits of a backfill.
    pub fn run(&self, connection: &Connection, host: &Host, committed: &dyn Fn()) -> Result<u64> {
        if host.observer.shows_progress() {
            // DuckDB measures progress only for its own bar, which it would draw on standard output.
            connection.execute("SET enable_progress_bar_print = false")?;
            connection.execute("SET enable_progress_bar = true")?;
        }
        self.parameters.iter().try_for_each(|parameter| connection.execute(&parameter.assignment()))?;
        host.watch(connection);
        let outcome = self.run_statements(&mut Executor::new(connection, host)?, committed);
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

    fn run_statements(&self, executor: &mut Executor, committed: &dyn Fn()) -> Result<u64> {
        let (connection, host) = (executor.connection, executor.host);
        let (mut backfill, mut group_offsets) = (self.commit_every.map(Backfill::new), GroupOffsets::default());
        let (mut place, mut transaction_start, mut rejected) = (0, 0, 0);
        while let Some(statement) = self.statements.get(place) {
            let as_import =
                backfill.as_ref().map(|_| Backfill::as_import(connection, statement)).transpose()?.flatten();
            let statement = as_import.as_ref().unwrap_or(statement);
            let summary = unless_cancelled(statement, host, || match (&mut backfill, Backfill::repeats(statement)) {
                (Some(backfill), Some(import)) => backfill.execute(executor, place, statement, import),
                _ => executor.execute(statement, true),
            })?;
            rejected += summary.as_ref().map_or(0, |summary| summary.report.rejected());
            group_offsets.after(executor, statement, summary)?;
            place += 1;
            if let Some(backfill) = &mut backfill
                && !connection.is_in_transaction()?
            {
                if backfill.has_more(executor)? {
                    committed();
                    // A script may have locked the configuration, which is no reason to stop.
                    let _ = memory::release(connection);
                    place = transaction_start;
                }
                transaction_start = place;
            }
        }
        Ok(rejected)
    }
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
