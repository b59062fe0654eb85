//! `kafka-import verify`.

use std::time::Duration;

use clap::Args;
use kafka_import_base::{Cancel, Result};
use kafka_import_loader::{Format, parse_duration, verify};

use crate::terminal;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The DuckDB file. Nothing in it is changed
    #[arg(value_name = "DB")]
    database: String,

    /// By default, every table that has been imported into
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,

    /// Leave out the records before each partition's first row, as when old rows are deleted on purpose
    #[arg(long)]
    from_first_row: bool,

    /// How long to wait while another process has the database
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    lock_timeout: Duration,

    /// How the result is written to standard output
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    format: Format,
}

pub(super) fn run(
    Arguments { database, tables, from_first_row, lock_timeout, format }: Arguments,
    cancel: &Cancel,
) -> Result<()> {
    verify(&database, &tables, from_first_row, lock_timeout, &terminal::host(format, cancel))
}
