//! `kafka-import export`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kafka_import_base::{Cancel, Result};
use kafka_import_lake::FileSize;
use kafka_import_loader::{ExportOptions, ExportTarget, Format, TableFormat, export, parse_lock_timeout};

use super::run::job_name;
use crate::{signals, terminal};

#[derive(Args)]
pub(crate) struct Arguments {
    /// A folder or, for Iceberg, also s3://bucket/path or a catalog's namespace.table. It is created if it is missing
    #[arg(value_parser = place)]
    place: PathBuf,

    /// An import's properties, such as BOOTSTRAP_SERVERS=localhost:9092 TOPIC_NAME=sales
    #[arg(value_name = "NAME=VALUE", required = true)]
    properties: Vec<String>,

    /// Plain Parquet files, which is the default without a catalog, or an Iceberg table
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true)]
    table_format: Option<TableFormat>,

    /// The REST catalog that has the Iceberg table
    #[arg(long, value_name = "URL")]
    catalog: Option<String>,

    /// The catalog's warehouse, if it has several
    #[arg(long, value_name = "NAME", requires = "catalog")]
    warehouse: Option<String>,

    /// Columns. For Parquet also kafka_date, and for Iceberg also day(c), bucket(16, c) and the like. The first rows fix them
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    partition_by: Vec<String>,

    /// The size at which a file is completed
    #[arg(long, value_name = "SIZE", default_value = FileSize::DEFAULT)]
    file_size: FileSize,

    /// Commit again and again, until all that was there at the start has been read
    #[arg(long)]
    until_caught_up: bool,

    /// Commit as usual, then exit 1 if any record was rejected
    #[arg(long)]
    fail_on_rejects: bool,

    /// How long to wait while another export has the Parquet folder, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_lock_timeout)]
    lock_timeout: Duration,

    /// How the report is written to standard output
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    format: Format,

    /// From the scheduler: the database whose status shows this export
    #[arg(long, hide = true)]
    status_of: Option<PathBuf>,
}

pub(super) fn run(arguments: Arguments, cancel: &Cancel) -> Result<()> {
    let _scheduler = signals::link_to_scheduler()?;
    let properties = super::property_arguments::parse(&arguments.properties)?;
    let Arguments { place, table_format, catalog, warehouse, .. } = arguments;
    let options = ExportOptions {
        target: ExportTarget::new(place, table_format, catalog, warehouse)?,
        partition_by: arguments.partition_by,
        file_size: arguments.file_size,
        until_caught_up: arguments.until_caught_up,
        fail_on_rejects: arguments.fail_on_rejects,
        lock_timeout: arguments.lock_timeout,
        status_of: arguments.status_of,
        job: job_name(),
    };
    export(&properties, &options, &terminal::host(arguments.format, cancel)).map(drop)
}

fn place(text: &str) -> Result<PathBuf, &'static str> {
    let is_property = |(name, _)| kafka_import_request::property_named(name).is_some();
    if text.is_empty() || text.split_once('=').is_some_and(is_property) {
        Err("the folder comes first")
    } else {
        Ok(text.into())
    }
}
