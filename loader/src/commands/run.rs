//! `kafka-import run`.

use std::time::Duration;

use clap::Args;
use kafka_import_core::{Error, Result};

use super::script_arguments::ScriptArguments;
use crate::script::{self, Options, Parameter};

#[derive(Args)]
#[command(override_usage = "kafka-import run [OPTIONS] <DB> <FILE>\n       kafka-import run [OPTIONS] <DB> -c <SQL>")]
pub struct Arguments {
    #[command(flatten)]
    job: ScriptArguments,

    /// Run and commit as usual, then exit 1 if any record was rejected
    #[arg(long)]
    fail_on_rejects: bool,

    /// A parameter: getvariable('name') in SQL, and ${name} in an import's property values
    #[arg(long = "set", value_name = "NAME=VALUE")]
    parameters: Vec<Parameter>,

    /// How long to wait while another process has the database, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration)]
    lock_timeout: Duration,

    /// Repeat each import, with the transaction around it, until it has read all that was there at its start
    #[arg(long)]
    until_caught_up: bool,

    /// The records that each repetition commits
    #[arg(long, value_name = "RECORDS", default_value_t = 1_000_000, requires = "until_caught_up", value_parser = clap::value_parser!(u64).range(1..=i64::MAX as u64))]
    commit_every: u64,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let job = arguments.job;
    let options = Options {
        format: job.format,
        parameters: arguments.parameters,
        lock_timeout: arguments.lock_timeout,
        commit_every: arguments.until_caught_up.then_some(arguments.commit_every),
    };
    match script::run(&job.database, &job.script()?, &options)? {
        rejected @ 1.. if arguments.fail_on_rejects => Err(Error::new(format!("records were rejected: {rejected}"))
            .detail("The script ran to its end, and what it committed is kept.")
            .hint("They are in _kafka.rejected. Once the table is mended, PRAGMA kafka_retry_rejected imports them.")),
        _ => Ok(()),
    }
}

/// A bare number counts seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let written = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    text.parse().ok().map(Duration::from_secs).or_else(written).ok_or("write a duration such as 30s, 5m or 1h")
}
