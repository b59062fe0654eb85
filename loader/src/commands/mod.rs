//! The subcommands, a module for each.

mod check;
mod completions;
mod demo;
mod inspect;
mod properties;
pub mod property_arguments;
pub mod run;
pub mod script_arguments;

use clap::Subcommand;
use kafka_import_core::Result;

#[derive(Subcommand)]
pub enum Command {
    /// Run a SQL script against a DuckDB file, and stop at its first error
    Run(run::Arguments),
    /// Try each step of a script's imports, and change nothing
    Check(check::Arguments),
    /// List the topics, or show one's format and records with a script that imports it
    Inspect(inspect::Arguments),
    /// Append a topic to a folder of Parquet files, which readers can query meanwhile
    Export(crate::export::Arguments),
    #[command(flatten)]
    Jobs(crate::jobs::Command),
    /// Import example sales from an embedded broker into a temporary database
    Demo,
    /// List every property of an import, as Markdown
    Properties,
    /// Print the script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Run(arguments) => run::run(arguments),
            Self::Check(arguments) => check::run(arguments),
            Self::Inspect(arguments) => inspect::run(arguments),
            Self::Export(arguments) => crate::export::run(arguments),
            Self::Jobs(command) => command.run(),
            Self::Demo => demo::run(),
            Self::Properties => properties::run(),
            Self::Completions { shell } => completions::run(shell),
        }
    }
}
