//! Appends a topic to a folder of Parquet files or to an Iceberg table, exactly once.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use kafka_import_base::{ColumnType, Error, Result, quote};
use kafka_import_engine::{Export, TopicOffsets};
use kafka_import_lake::{
    Appended, FileSize, IcebergTable, ParquetFolder, TablePlace, append, rejected_folder, without_store_keys,
};
use kafka_import_request::{Properties, with_connection};
use serde::Deserialize;

use crate::database;
use crate::host::Host;
use crate::status::{ExportStatus, ICEBERG, PARQUET};

/// What an export's files make up.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TableFormat {
    Parquet,
    Iceberg,
}

/// Where an export goes.
#[derive(Clone)]
pub enum ExportTarget {
    Parquet(PathBuf),
    Iceberg(TablePlace),
}

impl ExportTarget {
    /// A catalog has only Iceberg tables.
    pub fn new(
        place: PathBuf,
        format: Option<TableFormat>,
        catalog: Option<String>,
        warehouse: Option<String>,
    ) -> Result<Self> {
        let text = || place.to_str().map(str::to_owned).ok_or_else(|| Error::new("the table's name is not UTF-8"));
        match (format, catalog) {
            (_, None) if warehouse.is_some() => Err(Error::new("a warehouse is for a catalog, and none is given")),
            (Some(TableFormat::Parquet), Some(_)) => {
                Err(Error::new("a catalog has Iceberg tables, and no Parquet folders"))
            }
            (_, Some(url)) if url.contains('@') => {
                Err(Error::new("the catalog's URL must not hold a user name or password")
                    .hint("Put CATALOG_TOKEN, or CATALOG_OAUTH_CLIENT_ID and its secret, into a connection."))
            }
            (_, Some(url)) => Ok(Self::Iceberg(TablePlace::Catalog { name: text()?, url, warehouse })),
            (Some(TableFormat::Iceberg), None) => Ok(Self::Iceberg(TablePlace::Path(text()?))),
            _ if place.to_string_lossy().contains("://") => {
                Err(Error::new("a Parquet folder must be on a file system, since a commit needs renames and a lock")
                    .hint("For a bucket, add --table-format iceberg."))
            }
            _ => Ok(Self::Parquet(place)),
        }
    }

    /// As the status names it.
    fn destination(&self) -> &'static str {
        match self {
            Self::Parquet(_) => PARQUET,
            Self::Iceberg(_) => ICEBERG,
        }
    }

    /// The command line's options for it, and its last word before the properties.
    pub(crate) fn arguments(&self) -> (Vec<String>, PathBuf) {
        match self {
            Self::Parquet(folder) => (Vec::new(), folder.clone()),
            Self::Iceberg(TablePlace::Path(path)) => (vec!["--table-format=iceberg".to_owned()], path.into()),
            Self::Iceberg(TablePlace::Catalog { name, url, warehouse }) => {
                let warehouse = warehouse.iter().map(|warehouse| format!("--warehouse={warehouse}"));
                (warehouse.chain([format!("--catalog={url}")]).collect(), name.into())
            }
        }
    }
}

/// Where an export goes, and how.
#[derive(Clone)]
pub struct ExportOptions {
    pub target: ExportTarget,
    pub partition_by: Vec<String>,
    pub file_size: FileSize,
    pub until_caught_up: bool,
    pub fail_on_rejects: bool,
    pub lock_timeout: Duration,
    /// The database whose status shows this export, and the job that it is there.
    pub status_of: Option<PathBuf>,
    pub job: Option<String>,
}

/// Says how far it has got.
pub fn export(properties: &Properties, options: &ExportOptions, host: &Host) -> Result<TopicOffsets> {
    let ExportOptions { partition_by, file_size, until_caught_up, .. } = options;
    let (destination, (_, name)) = (options.target.destination(), options.target.arguments());
    let status = ExportStatus::new(options.status_of.as_deref(), destination, &name, properties, options.job.clone());
    let watchers = (&host.cancel, &*host.observer as _);
    let record = |started, report: &[_]| status.record(started, report, host);
    let (Appended { report, positions }, rejected_in) = match &options.target {
        ExportTarget::Parquet(path) => {
            let export = Export::to_parquet(properties, &read_type)?;
            let open = || ParquetFolder::open(path, partition_by, *file_size);
            let mut folder = database::patiently(options.lock_timeout, &host.cancel, open)?;
            let rejected_in = path.join(rejected_folder()).display().to_string();
            (append(&export, &mut folder, *until_caught_up, watchers, record)?, rejected_in)
        }
        ExportTarget::Iceberg(place) => {
            let properties = with_connection(properties)?;
            let export = Export::to_iceberg(&without_store_keys(&properties), &read_type)?;
            let mut table =
                IcebergTable::open(place, (&properties, &export.settings), partition_by, *file_size, &host.cancel)?;
            (
                append(&export, &mut table, *until_caught_up, watchers, record)?,
                table.rejected_folder().unwrap_or_default(),
            )
        }
    };
    host.show_report(&report)?;
    match report.rejected() {
        rejected @ 1.. if options.fail_on_rejects => Err(Error::new(format!("records were rejected: {rejected}"))
            .detail("The export is committed.")
            .hint(format!("They are in {rejected_in}."))),
        _ => Ok(positions),
    }
}

/// Only DuckDB knows how SQL spells types, so it is started for `COLUMNS` alone.
fn read_type(text: &str) -> Result<ColumnType> {
    thread_local! {
        static DUCKDB: Result<crate::duckdb::Connection> = database::in_memory();
    }
    let sql = format!("SELECT kafka_external('type', NULL, {})", quote::literal(text));
    let answer = DUCKDB.with(|connection| {
        connection
            .as_ref()
            .map_err(Error::clone)?
            .first_column(&sql)
            .map_err(|error| Error::new(error.without_excerpt()))
    })?;
    serde_json::from_str(&answer.concat()).map_err(|error| Error::new(format!("cannot read type {text}: {error}")))
}
