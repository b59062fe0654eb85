//! The `kafka-import` program: hosts DuckDB, loads the extension and runs scripts.

mod commands;
mod progress;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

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
    terminal::exit_code(signals::watch(command.time_to_stop()).and_then(|cancel| command.run(&cancel))).into()
}
