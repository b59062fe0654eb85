//! A database and its jobs, as `schedule` and `serve` take them.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kafka_import_loader::{Format, MaxLag, PageOptions, ScheduleOptions, parse_address, parse_lock_timeout};

#[derive(Args)]
pub(crate) struct SchedulerArguments {
    /// The DuckDB file, which is created if it is missing
    #[arg(value_name = "DB")]
    database: PathBuf,

    /// A TOML file with a [[job]] for each script
    #[arg(value_name = "JOBS")]
    jobs_file: PathBuf,

    /// How long to wait while another process has the database
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_lock_timeout)]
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

    /// A name under which browsers reach the page, besides localhost and this machine's own
    #[arg(long, value_name = "NAME", requires = "listen")]
    host_name: Vec<String>,
}

impl SchedulerArguments {
    pub(super) fn options(self) -> ScheduleOptions {
        let Self { database, jobs_file, lock_timeout, format, listen, max_lag, host_name } = self;
        let page = listen.map(|address| PageOptions { address, max_lag, host_names: host_name });
        ScheduleOptions { database, jobs_file, lock_timeout, format, page }
    }
}
