//! `kafka-import run`.

use clap::Args;
use kafka_import_core::{Error, Result};

use super::script_arguments::ScriptArguments;
use crate::script;

#[derive(Args)]
#[command(override_usage = "kafka-import run [OPTIONS] <DB> <FILE>\n       kafka-import run [OPTIONS] <DB> -c <SQL>")]
pub struct Arguments {
    #[command(flatten)]
    job: ScriptArguments,

    /// Run and commit as usual, then exit 1 if any record was rejected
    #[arg(long)]
    fail_on_rejects: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let job = arguments.job;
    match script::run(&job.database, &job.script()?, job.format)? {
        rejected @ 1.. if arguments.fail_on_rejects => Err(Error::new(format!("records were rejected: {rejected}"))
            .detail("The script ran to its end, and what it committed is kept.")
            .hint("They are in _kafka.rejected. Once the table is mended, PRAGMA kafka_retry_rejected imports them.")),
        _ => Ok(()),
    }
}
