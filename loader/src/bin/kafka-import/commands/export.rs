//! `kafka-import export`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kafka_import_base::{Cancel, Error, Result};
use kafka_import_lake::{FileSize, rejected_folder};
use kafka_import_loader::{ExportOptions, Format, export};

use super::run::{duration, job_name};
use crate::{signals, terminal};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The folder of Parquet files, which is created if it is missing
    #[arg(value_parser = folder)]
    folder: PathBuf,

    /// An import's properties, such as BOOTSTRAP_SERVERS=localhost:9092 TOPIC_NAME=sales
    #[arg(value_name = "NAME=VALUE", required = true)]
    properties: Vec<String>,

    /// Hive partitions: columns, or kafka_date for the record's date. The first rows fix them
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    partition_by: Vec<String>,

    /// The size at which a file is completed
    #[arg(long, value_name = "SIZE", default_value = "128MiB")]
    file_size: FileSize,

    /// Commit again and again, until all that was there at the start has been read
    #[arg(long)]
    until_caught_up: bool,

    /// Commit as usual, then exit 1 if any record was rejected
    #[arg(long)]
    fail_on_rejects: bool,

    /// How long to wait while another export has the folder, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration)]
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
    let Arguments { folder, partition_by, file_size, until_caught_up, lock_timeout, status_of, .. } = arguments;
    let options =
        ExportOptions { folder, partition_by, file_size, until_caught_up, lock_timeout, status_of, job: job_name() };
    match export(&properties, &options, &terminal::host(arguments.format, cancel))? {
        rejected @ 1.. if arguments.fail_on_rejects => Err(Error::new(format!("records were rejected: {rejected}"))
            .detail("The export is committed.")
            .hint(format!("They are in {}.", options.folder.join(rejected_folder()).display()))),
        _ => Ok(()),
    }
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    let is_property = |(name, _)| kafka_import_request::property_named(name).is_some();
    match text {
        _ if text.is_empty() || text.split_once('=').is_some_and(is_property) => Err("the folder comes first"),
        _ if text.contains("://") => Err("it must be on a file system, since a commit needs renames and a lock"),
        _ => Ok(text.into()),
    }
}
