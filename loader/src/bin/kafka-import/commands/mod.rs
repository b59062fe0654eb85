//! The subcommands, a module for each.

mod check;
mod completions;
mod demo;
mod export;
mod inspect;
mod pause;
mod properties;
mod property_arguments;
mod run;
mod schedule;
mod scheduler_arguments;
mod script_arguments;
mod serve;
mod status;
mod verify;

use std::time::Duration;

use clap::Subcommand;
use kafka_import_base::{Cancel, Result};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a SQL script against a DuckDB file, and stop at its first error
    Run(run::Arguments),
    /// Try each step of a script's imports, and change nothing
    Check(check::Arguments),
    /// List the topics, or show one's format and records with a script that imports it
    Inspect(inspect::Arguments),
    /// Append a topic to a folder of Parquet files, which readers can query meanwhile
    Export(export::Arguments),
    /// Run the scripts of a jobs file again and again, until stopped
    Schedule(scheduler_arguments::SchedulerArguments),
    /// Keep the database open: run the jobs, follow topics, and answer SQL from PostgreSQL clients
    Serve(serve::Arguments),
    /// Show each job and table with its lag and last error, even while the database is locked
    Status(status::Arguments),
    /// Start no more runs of a scheduled job
    Pause(pause::Arguments),
    /// Let a paused job run again
    Resume(pause::Arguments),
    /// Read the topics again, and report records that are missing from a table or in it twice
    Verify(verify::Arguments),
    /// Import example sales from an embedded broker into a temporary database
    Demo,
    /// List every property of an import, as Markdown
    Properties,
    /// Print the script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// After a signal. A server first moves its log into the database file.
    pub(crate) fn time_to_stop(&self) -> Duration {
        Duration::from_secs(if matches!(self, Self::Serve(_)) { 30 } else { 1 })
    }

    pub(crate) fn run(self, cancel: &Cancel) -> Result<()> {
        match self {
            Self::Run(arguments) => run::run(arguments, cancel),
            Self::Check(arguments) => check::run(arguments, cancel),
            Self::Inspect(arguments) => inspect::run(arguments, cancel),
            Self::Export(arguments) => export::run(arguments, cancel),
            Self::Schedule(arguments) => schedule::run(arguments, cancel),
            Self::Serve(arguments) => serve::run(arguments, cancel),
            Self::Status(arguments) => status::run(arguments, cancel),
            Self::Pause(arguments) => pause::run(arguments, true, cancel),
            Self::Resume(arguments) => pause::run(arguments, false, cancel),
            Self::Verify(arguments) => verify::run(arguments, cancel),
            Self::Demo => demo::run(cancel),
            Self::Properties => properties::run(),
            Self::Completions { shell } => completions::run(shell),
        }
    }
}
