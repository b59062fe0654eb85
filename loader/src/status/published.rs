//! Shows an incremental `EXPORT` in the status, as the table `kafka.export.NAME`.

use jiff::Timestamp;
use kafka_import_engine::Published;
use kafka_import_request::{Statement, StatementKind, key, pragma};

use super::export::{KAFKA, entry};
use super::model::{Failure, Sample, Status};
use crate::duckdb::Connection;

/// The incremental exports of one script.
#[derive(Default)]
pub(super) struct Publications {
    done: Vec<Published>,
    /// The names of those that the script has and did not finish.
    missed: Vec<String>,
}

impl Publications {
    pub(super) fn new(script: &[Statement], connection: &Connection) -> Self {
        let may_export = |statement: &Statement| {
            matches!(statement.kind, StatementKind::Export(_))
                || pragma(&statement.text).is_some_and(|(name, _)| name == "kafka_sql")
        };
        if !script.iter().any(may_export) {
            return Self::default();
        }
        let lines =
            connection.first_column("SELECT getvariable('kafka_exported')::VARCHAR").unwrap_or_default().concat();
        let done: Vec<Published> = lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let name = |statement: &Statement| {
            let StatementKind::Export(export) = &statement.kind else { return None };
            let (_, name) = export.properties.iter().find(|(property, _)| property == key::EXPORT_NAME.name())?;
            done.iter().all(|published| published.name.as_ref() != Some(name)).then(|| name.clone())
        };
        Self { missed: script.iter().filter_map(name).collect(), done }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.done.is_empty() && self.missed.is_empty()
    }

    pub(super) fn record(&self, status: &mut Status, job: Option<&String>, failure: Option<&Failure>) {
        for Published { name, topic, rows, rows_ever, cursor, began_ms, .. } in &self.done {
            let table = entry(status, KAFKA, name.as_deref().unwrap_or_default());
            table.last_import.properties = [(key::TOPIC_NAME.to_string(), topic.clone())].into();
            (table.job, table.failing) = (job.cloned().or(table.job.take()), false);
            (table.rows_imported, table.note) =
                (*rows_ever, cursor.as_ref().map(|value| format!("The cursor is at {value}.")));
            let complete_until = Timestamp::from_millisecond(*began_ms).ok();
            table.add_sample(Sample { at: Timestamp::now(), rows: *rows, lag: 0, complete_until });
        }
        for name in self.missed.iter().filter(|_| failure.is_some()) {
            let table = entry(status, KAFKA, name);
            (table.job, table.failing, table.last_error) = (job.cloned().or(table.job.take()), true, failure.cloned());
        }
    }
}
