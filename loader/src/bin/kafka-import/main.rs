//! The `kafka-import` program: hosts DuckDB, loads the extension and runs scripts.

mod commands;
mod progress;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

/// `EX_TEMPFAIL` of sysexits.h.
const RETRY_MAY_HELP: u8 = 75;

/// Imports Kafka topics into DuckDB, exactly once.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 on success, 75 if a retry may help (an outage, a lock, a conflict), \
                  2 for bad usage, else 1."
)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    match signals::watch().and_then(|cancel| command.run(&cancel)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::report_failure(&error);
            if error.retryable { ExitCode::from(RETRY_MAY_HELP) } else { ExitCode::FAILURE }
        }
    }
}
