//! `kafka-import status`, and the file that it reads.

pub mod changes;
pub mod file;
mod live;
pub mod model;
pub mod overview;
pub mod record;
mod rows;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use clap::Args;
use file::StatusFile;
use kafka_import_core::{Error, Result};
use overview::{MaxLag, Overview};

use super::web;
use crate::output::Format;
use crate::signals;

#[derive(Args)]
pub struct Arguments {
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
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = web::address, conflicts_with = "format")]
    listen: Option<SocketAddr>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let file = StatusFile::beside(&arguments.database);
    let mut overview = Overview::read(&file)?;
    if let Some(address) = arguments.listen {
        web::serve(address, file, arguments.max_lag)?;
        while !signals::stop_requested() {
            thread::sleep(Duration::from_millis(100));
        }
        return Ok(());
    }
    if arguments.live {
        live::ask_brokers(&mut overview.tables)?;
    }
    rows::print(&overview, arguments.format)?;
    match overview.problems(&arguments.max_lag) {
        problems if arguments.max_lag.is_empty() || problems.is_empty() => Ok(()),
        problems => Err(Error::new(problems.join("; "))),
    }
}
