//! `kafka-import pause` and `resume`.

use std::path::PathBuf;

use clap::Args;
use kafka_import_base::{Cancel, Result};
use kafka_import_loader::{Format, set_paused};

use crate::terminal;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The DuckDB file. It is not opened
    #[arg(value_name = "DB")]
    database: PathBuf,

    /// By default, every job
    #[arg(value_name = "JOB")]
    jobs: Vec<String>,
}

pub(super) fn run(Arguments { database, jobs }: Arguments, paused: bool, cancel: &Cancel) -> Result<()> {
    set_paused(&database, &jobs, paused, &terminal::host(Format::Table, cancel))
}
