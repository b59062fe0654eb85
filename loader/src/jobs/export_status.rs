//! Shows a scheduled export's folder in the status, as the table `parquet.export.FOLDER`.

use std::path::Path;

use jiff::Timestamp;
use kafka_import_core::import::Line;
use kafka_import_core::properties::Properties;

use super::last_import::LastImport;
use super::status::file::StatusFile;
use super::status::model::{Sample, Status, Table};
use super::status::record::JOB_VARIABLE;
use crate::messages;

const DATABASE: &str = "parquet";
const SCHEMA: &str = "export";
const SAMPLES_KEPT: usize = 120;

pub struct ExportStatus {
    file: Option<StatusFile>,
    export: LastImport,
}

impl ExportStatus {
    /// Without a database, it records nothing.
    pub fn new(database: Option<&Path>, folder: &Path, properties: &Properties) -> Self {
        let export = LastImport {
            schema: SCHEMA.to_owned(),
            name: folder.to_string_lossy().into_owned(),
            properties: properties.pairs().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            ..LastImport::default()
        };
        Self { file: database.map(StatusFile::beside), export }
    }

    /// After a commit.
    pub fn record(&self, started: Timestamp, lines: &[Line]) {
        let Some(file) = &self.file else { return };
        let updated = file.update(|status| {
            let database = Some(DATABASE.to_owned());
            let is_own = |table: &mut Table| {
                table.database == database && table.last_import.table_name() == self.export.table_name()
            };
            let mut table = status.tables.extract_if(.., is_own).last().unwrap_or_default();
            let positions = lines.iter().map(|line| (line.id.topic.clone(), line.id.partition, line.offsets.end));
            table.last_import = LastImport { positions: positions.collect(), ..self.export.clone() };
            (table.database, table.job) = (database, std::env::var(JOB_VARIABLE).ok());
            table.rows_imported += lines.iter().map(|line| line.rows).sum::<u64>();
            table.rows_rejected += lines.iter().map(|line| line.rejected).sum::<u64>();
            table.note = lines.iter().flat_map(|line| &line.notes).next().cloned();
            table.history.push(sample(started, lines));
            table.history.drain(..table.history.len().saturating_sub(SAMPLES_KEPT));
            status.tables.push(table);
            status.tables.sort_by_cached_key(Table::name);
        });
        if let Err(cause) = updated {
            messages::notice(format_args!("the status was not updated: {cause}"));
        }
    }
}

/// The folder of a job that is no longer scheduled would fall behind for ever.
pub fn forget_unscheduled(status: &mut Status) {
    let jobs = &status.jobs;
    status.tables.retain(|table| {
        let is_export = table.database.as_deref() == Some(DATABASE) && table.last_import.schema == SCHEMA;
        !is_export || jobs.iter().any(|job| table.job.as_ref() == Some(&job.name))
    });
}

fn sample(started: Timestamp, lines: &[Line]) -> Sample {
    let reached = |line: &Line| Timestamp::from_millisecond(line.left_since?.max(0)).ok();
    let mut behind = lines.iter().filter(|line| line.lag > 0);
    Sample {
        at: Timestamp::now(),
        lag: lines.iter().map(|line| line.lag as u64).sum(),
        complete_until: behind.try_fold(started, |earliest, line| Some(earliest.min(reached(line)?))),
    }
}
