//! `kafka-import export`: appends a topic to a folder of Parquet files, exactly once.

mod encoder;
mod files;
mod folder;
mod hive;
mod manifest;
mod options;
mod report;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use files::Files;
use folder::{BOOKKEEPING, Folder, Staging};
use hive::Partitioner;
use jiff::Timestamp;
use kafka_import_core::external::export::{Export, Pass, Passed};
use kafka_import_core::rows::Batches;
use kafka_import_core::scan::{Polled, Scan};
use kafka_import_core::sql::quote;
use kafka_import_core::types::ColumnType;
use kafka_import_core::{Error, Result};
use manifest::Manifest;
pub use options::{Arguments, FileSize};
use report::Reports;

use crate::commands::property_arguments;
use crate::jobs::ExportStatus;
use crate::progress::Progress;
use crate::script::open;
use crate::{messages, signals};

pub fn run(arguments: Arguments) -> Result<()> {
    let properties = property_arguments::parse(&arguments.properties)?;
    let status = ExportStatus::new(arguments.status_of.as_deref(), &arguments.folder, &properties);
    let mut export = Export::new(&properties, &read_type)?;
    let mut folder = open::patiently(arguments.lock_timeout, || Folder::open(&arguments.folder))?;
    let partition_by = arguments.partition_by(&folder.manifest)?;
    let mut reports = Reports::new(arguments.until_caught_up);
    loop {
        let started = Timestamp::now();
        let Passed { lines, was_capped, .. } = commit_once(&mut export, &mut folder, &partition_by, &arguments)?;
        status.record(started, &lines);
        if let Err(error) = export.copy_to_group(&lines) {
            messages::notice(format_args!("the export is committed, but its group's offsets are not: {error}"));
        }
        reports.add(&lines);
        if !(arguments.until_caught_up && was_capped) {
            break;
        }
    }
    let rejected = reports.rejected;
    reports.print(arguments.format)?;
    if rejected > 0 && arguments.fail_on_rejects {
        return Err(Error::new(format!("records were rejected: {rejected}"))
            .detail("The export is committed.")
            .hint(format!("They are in {}.", arguments.folder.join(rejected_folder()).display())));
    }
    Ok(())
}

fn commit_once(
    export: &mut Export,
    folder: &mut Folder,
    partition_by: &[String],
    arguments: &Arguments,
) -> Result<Passed> {
    let pass = export.plan(&arguments.folder.to_string_lossy(), &folder.manifest.state)?;
    let (passed, unpublished) = stage(pass, &folder.staging(), partition_by, arguments).inspect_err(|_| {
        // The next export would do it too.
        let _ = folder.discard_staged();
    })?;
    let (state, partition_by) = (passed.state.clone(), partition_by.to_vec());
    let next = Manifest { partition_by, unpublished, state, ..folder.manifest.clone() };
    if next != folder.manifest {
        folder.commit(next)?;
    }
    Ok(passed)
}

/// Writes a pass's rows and rejected records out of readers' sight.
fn stage(
    pass: Pass,
    staging: &Staging,
    partition_by: &[String],
    arguments: &Arguments,
) -> Result<(Passed, Vec<PathBuf>)> {
    let threads = rayon::current_num_threads();
    if pass.columns.is_empty() {
        return Ok((pass.run(1, false, |scan| drain(scan, |_| Ok(())))?, Vec::new()));
    }
    let partitioner = Partitioner::new(partition_by, &pass.columns)?;
    let files = Files::new(staging, ".parquet", partitioner.file_schema(), arguments.file_size.0)?;
    let mut passed = pass.run(threads, partitioner.needs_record_time(), |scan| {
        let watched = scan.clone();
        let _progress = Progress::start("export".to_owned(), move || Some(watched.progress()));
        let lane = || drain(scan, |batch| partitioner.split(&batch, |subfolder, rows| files.add(subfolder, rows)));
        thread::scope(|scope| {
            let lanes: Vec<_> = (0..threads).map(|_| scope.spawn(lane)).collect();
            let ended =
                lanes.into_iter().map(|lane| lane.join().unwrap_or_else(|panic| Err(Error::from_panic(&*panic))));
            ended.fold(Ok(()), Result::and)
        })
    })?;
    let mut paths = files.finish()?;
    paths.extend(stage_rejected(&mut passed.rejected, staging, arguments.file_size)?);
    Ok((passed, paths))
}

fn drain(scan: &Arc<Scan>, take: impl Fn(arrow_array::RecordBatch) -> Result<()>) -> Result<()> {
    let mut lane = scan.lane()?;
    while !signals::stop_requested() {
        match lane.poll()? {
            Polled::Batch(batch) => take(batch)?,
            Polled::Waiting => {}
            Polled::End => return Ok(()),
        }
    }
    Err(Error::new("interrupted").detail("What was committed is kept, and everything else is removed."))
}

/// Parquet too, under a name that a glob for the rows does not match.
fn stage_rejected(batches: &mut Batches, staging: &Staging, file_size: FileSize) -> Result<Vec<PathBuf>> {
    let Some(first) = batches.next().transpose()? else { return Ok(Vec::new()) };
    let files = Files::new(staging, "-rejected.pq", first.schema(), file_size.0)?;
    for batch in std::iter::once(Ok(first)).chain(batches) {
        Some(batch?)
            .filter(|batch| batch.num_rows() > 0)
            .map_or(Ok(()), |batch| files.add(rejected_folder(), batch))?;
    }
    files.finish()
}

fn rejected_folder() -> PathBuf {
    Path::new(BOOKKEEPING).join("rejected")
}

/// Only DuckDB knows how SQL spells types, so it is started for `COLUMNS` alone.
fn read_type(text: &str) -> Result<ColumnType> {
    thread_local! {
        static DUCKDB: Result<crate::duckdb::Connection> =
            open::start_duckdb(":memory:").and_then(|instance| open::open_database(&instance, ":memory:", &[]));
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
