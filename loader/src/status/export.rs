//! Shows a scheduled export in the status, as the table `parquet.export.FOLDER` or `iceberg.export.TABLE`.

use std::path::Path;

use jiff::Timestamp;
use kafka_import_engine::PartitionReport;
use kafka_import_request::Properties;

use super::file::StatusFile;
use super::last_import::LastImport;
use super::model::{Sample, Status, Table};
use crate::host::Host;

const DATABASES: [&str; 2] = ["parquet", "iceberg"];
const SCHEMA: &str = "export";
const SAMPLES_KEPT: usize = 120;

pub(crate) struct ExportStatus {
    file: Option<StatusFile>,
    database: &'static str,
    export: LastImport,
    job: Option<String>,
}

impl ExportStatus {
    /// Without a database, it records nothing.
    pub(crate) fn new(
        database: Option<&Path>,
        is_iceberg: bool,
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
        Self { file: database.map(StatusFile::beside), database: DATABASES[usize::from(is_iceberg)], export, job }
    }

    /// After a commit.
    pub(crate) fn record(&self, started: Timestamp, lines: &[PartitionReport], host: &Host) {
        let Some(file) = &self.file else { return };
        let updated = file.update(|status| {
            let database = Some(self.database.to_owned());
            let is_own = |table: &mut Table| {
                table.database == database && table.last_import.table_name() == self.export.table_name()
            };
            let mut table = status.tables.extract_if(.., is_own).last().unwrap_or_default();
            let positions = lines.iter().map(|line| (line.id.topic.clone(), line.id.partition, line.offsets.end));
            table.last_import = LastImport { positions: positions.collect(), ..self.export.clone() };
            (table.database, table.job) = (database, self.job.clone());
            table.rows_imported += lines.iter().map(|line| line.rows).sum::<u64>();
            table.rows_rejected += lines.iter().map(|line| line.rejected).sum::<u64>();
            table.note = lines.iter().flat_map(|line| &line.notes).next().map(|note| note.text.clone());
            table.history.push(sample(started, lines));
            table.history.drain(..table.history.len().saturating_sub(SAMPLES_KEPT));
            status.tables.push(table);
            status.tables.sort_by_cached_key(Table::name);
        });
        if let Err(cause) = updated {
            host.notice(format!("the status was not updated: {cause}"));
        }
    }
}

/// The folder of a job that is no longer scheduled would fall behind for ever.
pub(crate) fn forget_unscheduled(status: &mut Status) {
    let jobs = &status.jobs;
    status.tables.retain(|table| {
        let is_export = table.database.as_deref().is_some_and(|name| DATABASES.contains(&name))
            && table.last_import.schema == SCHEMA;
        !is_export || jobs.iter().any(|job| table.job.as_ref() == Some(&job.name))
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
