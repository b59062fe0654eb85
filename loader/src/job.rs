//! A script from its text to its status: opens the database, runs it, and records what came of it.

use std::time::Duration;

use kafka_import_base::{Error, Result};

use crate::database;
use crate::host::Host;
use crate::script::{Parameter, Script};
use crate::status::record::record;

/// How a script is run.
#[derive(Default)]
pub struct JobOptions {
    pub parameters: Vec<Parameter>,
    pub lock_timeout: Duration,
    /// Makes each import a backfill that commits after this many records.
    pub commit_every: Option<u64>,
    /// The job that it is in the status.
    pub name: Option<String>,
}

/// Returns how many records the script's imports rejected.
pub fn run_job(path: &str, text: &str, options: &JobOptions, host: &Host) -> Result<u64> {
    let script = Script::parse(text, &options.parameters, options.commit_every)?;
    let instance = database::start_duckdb(path)?;
    // Before the file is opened, so that a typo neither creates it nor waits on its lock.
    script.check_syntax(&instance.connect()?)?;
    let open = || database::open_database(&instance, path, &script.statements);
    let connection = database::patiently(options.lock_timeout, &host.cancel, open)?;
    let record = |error: Option<&Error>| record(path, options.name.as_deref(), &script.statements, &connection, error);

    // The status is not worth stopping a backfill for.
    let outcome = script.run(&connection, host, &|| drop(record(None)));
    // Whatever happened is committed or rolled back by now, so the outcome must not depend on this.
    if let Err(cause) = record(outcome.as_ref().err().filter(|_| !host.cancel.is_cancelled())) {
        host.notice(format!("the status was not updated: {cause}"));
    }
    outcome
}
