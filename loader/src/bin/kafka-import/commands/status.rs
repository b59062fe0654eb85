//! `kafka-import status`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use kafka_import_base::{Cancel, Result};
use kafka_import_loader::{Format, MaxLag, PageOptions, parse_address, serve_status, show_status};

use crate::terminal;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The DuckDB file. It is not opened
    #[arg(value_name = "DB")]
    database: PathBuf,

    /// How the status is written to standard output
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    format: Format,

    /// Exit 1 if anything is failing, or a table is further behind than this time (5m) or number of records (1000)
    #[arg(long, value_name = "LAG")]
    max_lag: Vec<MaxLag>,

    /// Ask the brokers for the lag in records, instead of showing what the last import left
    #[arg(long, conflicts_with = "listen")]
    live: bool,

    /// Keep running, and serve a page, /metrics and /health. A port alone is on 127.0.0.1
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = parse_address, conflicts_with = "format")]
    listen: Option<SocketAddr>,

    /// A name under which browsers reach the page, besides localhost and this machine's own
    #[arg(long, value_name = "NAME", requires = "listen")]
    host_name: Vec<String>,
}

pub(super) fn run(
    Arguments { database, format, max_lag, live, listen, host_name }: Arguments,
    cancel: &Cancel,
) -> Result<()> {
    let host = terminal::host(format, cancel);
    match listen {
        Some(address) => serve_status(&database, PageOptions { address, max_lag, host_names: host_name }, &host),
        None => show_status(&database, live, &max_lag, &host),
    }
}
