//! `kafka-import schedule`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kafka_import_base::{Cancel, Result};
use kafka_import_loader::{Format, ScheduleOptions, parse_duration, schedule};

use super::page_arguments::PageArguments;
use crate::terminal;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The DuckDB file, which is created if it is missing, and closed between runs
    #[arg(value_name = "DB")]
    database: PathBuf,

    /// A TOML file with a [[job]] for each script
    #[arg(value_name = "JOBS")]
    jobs_file: PathBuf,

    /// How long a run waits while another process has the database
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    lock_timeout: Duration,

    /// How the scripts' results are written to standard output
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    format: Format,

    #[command(flatten)]
    page: PageArguments,
}

pub(super) fn run(arguments: Arguments, cancel: &Cancel) -> Result<()> {
    let Arguments { database, jobs_file, lock_timeout, format, page } = arguments;
    schedule(
        ScheduleOptions { database, jobs_file, lock_timeout, format, page: page.options() },
        &terminal::host(format, cancel),
    )
}
