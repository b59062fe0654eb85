//! `kafka-import schedule`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kafka_import_base::{Cancel, Result};
use kafka_import_loader::{Format, MaxLag, ScheduleOptions, parse_address, parse_duration, schedule};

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

    /// Serve a page, /metrics and /health. A port alone is on 127.0.0.1
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = parse_address)]
    listen: Option<SocketAddr>,

    /// Make /health fail if a table is further behind than this time (5m) or number of records (1000)
    #[arg(long, value_name = "LAG", requires = "listen")]
    max_lag: Vec<MaxLag>,
}

pub(super) fn run(arguments: Arguments, cancel: &Cancel) -> Result<()> {
    let Arguments { database, jobs_file, lock_timeout, format, listen, max_lag } = arguments;
    schedule(
        ScheduleOptions { database, jobs_file, lock_timeout, format, listen, max_lag },
        &terminal::host(format, cancel),
    )
}
