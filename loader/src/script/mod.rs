//! Runs a script: all of it is parsed first, and the first error stops it.

mod backfill;
pub mod check;
mod connections;
mod execute;
mod explain;
mod group_offsets;
pub mod open;
mod parameters;
mod positions;
pub mod report;
mod retry;

use std::time::Duration;

use backfill::Backfill;
use execute::Destination;
use group_offsets::GroupOffsets;
use kafka_import_core::statement::{Statement, parse_script};
use kafka_import_core::{Error, Result};
pub use parameters::Parameter;

use crate::duckdb::Connection;
use crate::output::Format;
use crate::{messages, signals};

#[derive(Default)]
pub struct Options {
    pub format: Format,
    pub parameters: Vec<Parameter>,
    pub lock_timeout: Duration,
    /// Makes each import a backfill that commits after this many records.
    pub commit_every: Option<u64>,
}

/// Returns how many records the script's imports rejected.
pub fn run(database: &str, script: &str, options: &Options) -> Result<u64> {
    let mut statements = parse_script(script)?;
    parameters::fill_imports(&mut statements, &options.parameters)?;
    execute::check_properties(&statements)?;
    options.commit_every.map(|_| Backfill::check(&statements)).transpose()?;
    let instance = open::start_duckdb(database)?;
    // Before the file is opened, so that a typo neither creates it nor waits on its lock.
    execute::check_syntax(&instance.connect()?, &statements)?;
    let connection = open::patiently(options.lock_timeout, || open::open_database(&instance, database, &statements))?;
    parameters::set_variables(&connection, &options.parameters)?;
    signals::interrupt_on_stop(connection.monitor());

    let outcome = run_statements(database, &connection, &statements, options);
    let was_in_transaction = !connection.execute("ROLLBACK").is_err_and(|error| error.is_no_transaction());
    let outcome = match outcome {
        Ok(_) if was_in_transaction && signals::stop_requested() => {
            Err(Error::new("interrupted; anything that was not committed was rolled back"))
        }
        Ok(_) if was_in_transaction => {
            Err(Error::new("the script ended inside a transaction, which was rolled back").hint("End it with COMMIT."))
        }
        Err(_) if was_in_transaction && !signals::stop_requested() => {
            messages::notice("the open transaction was rolled back");
            outcome
        }
        _ => outcome,
    };
    crate::jobs::record_run(database, &statements, &connection, &outcome);
    outcome
}

fn run_statements(database: &str, connection: &Connection, statements: &[Statement], options: &Options) -> Result<u64> {
    let (mut backfill, mut group_offsets) = (options.commit_every.map(Backfill::new), GroupOffsets::default());
    let (mut place, mut transaction_start, mut rejected) = (0, 0, 0);
    while let Some(statement) = statements.get(place) {
        let as_import = backfill.as_ref().map(|_| Backfill::as_import(connection, statement)).transpose()?.flatten();
        let statement = as_import.as_ref().unwrap_or(statement);
        rejected += unless_stopped(statement, || match (&mut backfill, Backfill::repeats(statement)) {
            (Some(backfill), Some(import)) => backfill.execute(connection, place, statement, import),
            _ => execute::execute(connection, statement, Destination::Stdout(options.format)),
        })?;
        group_offsets.after(connection, statement)?;
        place += 1;
        if let Some(backfill) = &mut backfill
            && !connection.is_in_transaction()?
        {
            if backfill.has_more(connection, options.format)? {
                crate::jobs::record_commit(database, statements, connection);
                place = transaction_start;
            }
            transaction_start = place;
        }
    }
    Ok(rejected)
}

fn unless_stopped(statement: &Statement, execute: impl FnOnce() -> Result<u64>) -> Result<u64> {
    let interrupted = |when: &str| {
        Error::new(format!("line {}: interrupted {when}", statement.line))
            .detail("What was committed is kept, and everything else was rolled back.")
    };
    if signals::stop_requested() {
        return Err(interrupted("before this statement"));
    }
    execute().map_err(|error| if signals::stop_requested() { interrupted("during this statement") } else { error })
}
