//! Runs a script: all of it is parsed first, and the first error stops it.

mod execute;
mod explain;
pub mod open;
mod retry;

use kafka_import_core::statement::{Statement, parse_script};
use kafka_import_core::{Error, Result};

use crate::duckdb::Connection;
use crate::output::Format;
use crate::{messages, signals};

/// Returns how many records the script's imports rejected.
pub fn run(database: &str, script: &str, format: Format) -> Result<u64> {
    let statements = parse_script(script)?;
    let instance = open::start_duckdb(database)?;
    // Before the file is opened, so that a typo neither creates it nor waits on its lock.
    execute::check_syntax(&instance.connect()?, &statements)?;
    let connection = open::open_database(&instance, database, &statements)?;
    signals::interrupt_on_stop(connection.monitor());

    let outcome = statements.iter().map(|statement| run_unless_stopped(&connection, statement, format)).sum();
    let was_in_transaction = !connection.execute("ROLLBACK").is_err_and(|error| error.is_no_transaction());
    match outcome {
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
    }
}

fn run_unless_stopped(connection: &Connection, statement: &Statement, format: Format) -> Result<u64> {
    let interrupted = |when: &str| {
        Error::new(format!("line {}: interrupted {when}", statement.line))
            .detail("What was committed is kept, and everything else was rolled back.")
    };
    if signals::stop_requested() {
        return Err(interrupted("before this statement"));
    }
    execute::execute(connection, statement, format)
        .map_err(|error| if signals::stop_requested() { interrupted("during this statement") } else { error })
}
