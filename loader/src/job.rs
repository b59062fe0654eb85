//! A script from its text to its status: opens the database, runs it, and records what came of it.

use std::time::Duration;

use kafka_import_base::{Error, Result};

use crate::control::{Ask, Server};
use crate::database;
use crate::host::Host;
use crate::schedule::SchedulerLink;
use crate::script::{Parameter, Script, Supervisor, keep_clients};
use crate::status::record::{Ran, record};

/// How a script is run.
#[derive(Default)]
pub struct JobOptions {
    pub parameters: Vec<Parameter>,
    pub lock_timeout: Duration,
    /// Makes each import a backfill that commits after this many records.
    pub commit_every: Option<u64>,
    /// The job that it is in the status.
    pub name: Option<String>,
    pub scheduler: Option<SchedulerLink>,
}

/// Returns how many records the script's imports rejected.
pub fn run_job(path: &str, text: &str, options: &JobOptions, host: &Host) -> Result<u64> {
    let JobOptions { parameters, commit_every, .. } = options;
    let mut script = Script::parse(text, parameters, *commit_every)?;
    if let Some(server) = Server::of(path)? {
        let run = Ask::Run { script: text.to_owned(), parameters: parameters.clone(), commit_every: *commit_every };
        return server.ask(run, host, &mut |_, _| Ok(()));
    }
    let instance = database::start_duckdb(path)?;
    // Before the file is opened, so that a typo neither creates it nor waits on its lock.
    let without_file = instance.connect()?;
    script.check_syntax(&without_file)?;
    if let Some(scheduler) = &options.scheduler {
        database::load_extension(&without_file)?;
        keep_clients(&without_file, true)?;
        script.reach_brokers(&without_file)?;
        scheduler.await_turn(&host.cancel)?;
    }
    let open = || database::open_database(&instance, path, &script.statements);
    let connection = database::patiently(options.lock_timeout, &host.cancel, open)?;
    let record = |error: Option<&Error>| {
        record(path, &connection, &[Ran::new(options.name.as_deref(), &script.statements, &connection, error)])
    };

    // The status is not worth stopping a backfill for.
    let outcome = script.run(&connection, host, &mut Recording(|| drop(record(None))));
    // Whatever happened is committed or rolled back by now, so the outcome must not depend on this.
    if let Err(cause) = record(outcome.as_ref().err().filter(|_| !host.cancel.is_cancelled())) {
        host.notice(format!("the status was not updated: {cause}"));
    }
    outcome
}

/// For a script that may reject no record.
pub fn refuse_rejects(rejected: u64) -> Result<()> {
    if rejected == 0 {
        return Ok(());
    }
    Err(Error::new(format!("records were rejected: {rejected}"))
        .detail("The script ran to its end, and what it committed is kept.")
        .hint("They are in _kafka.rejected. Once the table is mended, PRAGMA kafka_retry_rejected imports them."))
}

struct Recording<F>(F);

impl<F: Fn()> Supervisor for Recording<F> {
    fn committed(&mut self) {
        self.0()
    }
}
