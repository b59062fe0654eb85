//! Shows a scheduled export in the status, as the table `parquet.export.FOLDER` or `iceberg.export.TABLE`.

use std::path::Path;

use jiff::Timestamp;
use kafka_import_engine::PartitionReport;
use kafka_import_request::Properties;

use super::file::StatusFile;
use super::last_import::LastImport;
use super::model::{Sample, Status, Table};
use crate::host::Host;

/// Where an export goes stands in the place of a database.
const DATABASES: [&str; 3] = [PARQUET, ICEBERG, KAFKA];
pub(crate) const PARQUET: &str = "parquet";
pub(crate) const ICEBERG: &str = "iceberg";
pub(super) const KAFKA: &str = "kafka";
const SCHEMA: &str = "export";

pub(crate) struct ExportStatus {
    file: Option<StatusFile>,
    destination: &'static str,
    export: LastImport,
    job: Option<String>,
}

impl ExportStatus {
    /// Without a database, it records nothing.
    pub(crate) fn new(
        database: Option<&Path>,
        destination: &'static str,
        place: &Path,
        properties: &Properties,
        job: Option<String>,
    ) -> Self {
        let export = LastImport {
            schema: SCHEMA.to_owned(),
            name: place.to_string_lossy().into_owned(),
            properties: properties.to_map(),
            ..LastImport::default()
        };
        Self { file: database.map(StatusFile::beside), destination, export, job }
    }

    /// After a commit.
    pub(crate) fn record(&self, started: Timestamp, lines: &[PartitionReport], host: &Host) {
        let Some(file) = &self.file else { return };
        let updated = file.update(|status| {
            let table = entry(status, self.destination, &self.export.name);
            let positions = lines.iter().map(|line| (line.id.topic.clone(), line.id.partition, line.offsets.end));
            table.last_import = LastImport { positions: positions.collect(), ..self.export.clone() };
            table.job.clone_from(&self.job);
            table.rows_imported += lines.iter().map(|line| line.rows).sum::<u64>();
            table.rows_rejected += lines.iter().map(|line| line.rejected).sum::<u64>();
            table.note = lines.iter().flat_map(|line| &line.notes).next().map(|note| note.text.clone());
            table.add_sample(sample(started, lines));
        });
        if let Err(cause) = updated {
            host.notice(format!("the status was not updated: {cause}"));
        }
    }
}

/// An export's line, which is new if it had none.
pub(super) fn entry<'a>(status: &'a mut Status, database: &str, name: &str) -> &'a mut Table {
    let is_own = |table: &Table| destination(table) == Some(database) && table.last_import.name == name;
    if !status.tables.iter().any(is_own) {
        let last_import = LastImport { schema: SCHEMA.to_owned(), name: name.to_owned(), ..LastImport::default() };
        status.tables.push(Table { database: Some(database.to_owned()), last_import, ..Table::default() });
        status.tables.sort_by_cached_key(Table::name);
    }
    status.tables.iter_mut().find(|table| is_own(table)).expect("it has just been added")
}

/// The kind of place that it writes to, if it is an export.
pub(super) fn destination(table: &Table) -> Option<&str> {
    table.database.as_deref().filter(|name| DATABASES.contains(name) && table.last_import.schema == SCHEMA)
}

/// The export of a job that is no longer scheduled would fall behind for ever.
pub(crate) fn forget_unscheduled(status: &mut Status) {
    let jobs = &status.jobs;
    status.tables.retain(|table| {
        let is_scheduled = jobs.iter().any(|job| table.job.as_ref() == Some(&job.name));
        destination(table).is_none_or(|place| is_scheduled || place == KAFKA && table.job.is_none())
    });
}

fn sample(started: Timestamp, lines: &[PartitionReport]) -> Sample {
    let complete_until = PartitionReport::complete_until(lines, started.as_microsecond());
    Sample {
        at: Timestamp::now(),
        rows: lines.iter().map(|line| line.rows).sum(),
        lag: lines.iter().map(|line| line.lag as u64).sum(),
        complete_until: complete_until.and_then(|time| Timestamp::from_microsecond(time).ok()),
    }
}
