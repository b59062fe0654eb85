//! Appends a topic to a folder of Parquet files, exactly once.

use std::path::PathBuf;
use std::time::Duration;

use kafka_import_base::{ColumnType, Error, Result, quote};
use kafka_import_engine::Export;
use kafka_import_lake::{FileSize, ParquetFolder, append};
use kafka_import_request::Properties;

use crate::database;
use crate::host::Host;
use crate::status::ExportStatus;

/// Where an export goes, and how.
pub struct ExportOptions {
    pub folder: PathBuf,
    pub partition_by: Vec<String>,
    pub file_size: FileSize,
    pub until_caught_up: bool,
    pub lock_timeout: Duration,
    /// The database whose status shows this export, and the job that it is there.
    pub status_of: Option<PathBuf>,
    pub job: Option<String>,
}

/// Returns how many records it rejected.
pub fn export(properties: &Properties, options: &ExportOptions, host: &Host) -> Result<u64> {
    let status = ExportStatus::new(options.status_of.as_deref(), &options.folder, properties, options.job.clone());
    let export = Export::new(properties, &read_type)?;
    let open = || ParquetFolder::open(&options.folder, &options.partition_by, options.file_size);
    let mut folder = database::patiently(options.lock_timeout, &host.cancel, open)?;
    let report =
        append(&export, &mut folder, options.until_caught_up, (&host.cancel, &*host.observer), |started, report| {
            status.record(started, report, host);
        })?;
    host.show_report(&report).map(|()| report.rejected())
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
