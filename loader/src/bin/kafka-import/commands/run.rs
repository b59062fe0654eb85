//! `kafka-import run`.

use std::time::Duration;

use clap::Args;
use kafka_import_base::{Cancel, Result};
use kafka_import_loader::{
    DEFAULT_COMMIT_EVERY, JOB_VARIABLE, JobOptions, Parameter, parse_lock_timeout, refuse_rejects, run_job,
};

use super::script_arguments::ScriptArguments;
use crate::{signals, terminal};

#[derive(Args)]
#[command(override_usage = "kafka-import run [OPTIONS] <DB> <FILE>\n       kafka-import run [OPTIONS] <DB> -c <SQL>")]
pub(crate) struct Arguments {
    #[command(flatten)]
    job: ScriptArguments,

    /// Run and commit as usual, then exit 1 if any record was rejected
    #[arg(long)]
    fail_on_rejects: bool,

    /// A parameter: getvariable('name') in SQL, and ${name} in an import's property values
    #[arg(long = "set", value_name = "NAME=VALUE")]
    parameters: Vec<Parameter>,

    /// How long to wait while another process has the database, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_lock_timeout)]
    lock_timeout: Duration,

    /// Repeat each import, with the transaction around it, until it has read all that was there at its start
    #[arg(long)]
    until_caught_up: bool,

    /// The records that each repetition commits
    #[arg(long, value_name = "RECORDS", default_value_t = DEFAULT_COMMIT_EVERY, requires = "until_caught_up", value_parser = clap::value_parser!(u64).range(1..=i64::MAX as u64))]
    commit_every: u64,
}

pub(super) fn run(arguments: Arguments, cancel: &Cancel) -> Result<()> {
    let job = arguments.job;
    let options = JobOptions {
        name: job_name(),
        parameters: arguments.parameters,
        lock_timeout: arguments.lock_timeout,
        commit_every: arguments.until_caught_up.then_some(arguments.commit_every),
        scheduler: signals::link_to_scheduler()?,
    };
    let rejected = run_job(&job.database, &job.script()?, &options, &terminal::host(job.format, cancel))?;
    if arguments.fail_on_rejects { refuse_rejects(rejected) } else { Ok(()) }
}

/// Which job this process is, if a scheduler has started it.
pub(super) fn job_name() -> Option<String> {
    std::env::var(JOB_VARIABLE).ok()
}
