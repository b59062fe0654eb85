//! Copies what a script's imports did from the bookkeeping to the status file.

use std::path::Path;

use jiff::Timestamp;
use kafka_import_base::{Error, Result, fill, quote};
use kafka_import_request::{ImportTarget, Key, Statement, StatementKind, TableName, key};
use serde::Deserialize;

use super::changes::Changes;
use super::file::StatusFile;
use super::model::{Failure, Sample, Status, Table};
use super::published::Publications;
use crate::duckdb::Connection;
use crate::status::last_import::{LastImport, has_bookkeeping, json_rows};

/// How a script ended, and the tables that it imports into, as far as can be told.
pub(crate) struct Ran {
    job: Option<String>,
    tables: Vec<Named>,
    pub last_run: Option<String>,
    publications: Publications,
    failure: Option<Failure>,
}

/// Call outside a transaction, while the database is still open. Calls for one database must not overlap.
pub(crate) fn record(database: &str, connection: &Connection, scripts: &[Ran]) -> Result<()> {
    if database.starts_with(":memory:")
        || scripts.iter().all(|ran| ran.tables.is_empty() && ran.last_run.is_none() && ran.publications.is_empty())
    {
        return Ok(());
    }
    // Other connections may commit meanwhile. If DuckDB cannot even begin, the queries say why.
    let _ = connection.execute("BEGIN");
    let recorded = record_in(&StatusFile::beside(Path::new(database)), connection, scripts);
    let _ = connection.execute("ROLLBACK");
    recorded
}

fn record_in(file: &StatusFile, connection: &Connection, scripts: &[Ran]) -> Result<()> {
    let attached = attached_databases(connection);
    let has_tables = attached.as_ref().is_ok_and(|attached| attached.iter().any(|each| !each.imports.is_empty()));
    if !has_tables && scripts.iter().all(|ran| ran.publications.is_empty()) && file.read()?.is_none() {
        return Ok(());
    }
    file.try_update(|status| {
        match attached {
            Ok(attached) => attached.into_iter().try_for_each(|each| each.refresh(connection, status))?,
            // An error such as a full disk leaves DuckDB unable to answer.
            Err(_) if scripts.iter().any(|ran| ran.failure.is_some()) => {}
            Err(cause) => return Err(cause),
        }
        for ran in scripts {
            ran.publications.record(status, ran.job.as_ref(), ran.failure.as_ref());
            for table in status.tables.iter_mut().filter(|table| ran.imports_into(&table.last_import)) {
                table.job = ran.job.clone().or(table.job.take());
                table.failing = ran.failure.is_some();
                table.last_error = ran.failure.clone().or(table.last_error.take());
            }
        }
        status.tables.sort_by_cached_key(Table::name);
        Ok(())
    })
    .map(drop)
}

enum Named {
    Table(TableName),
    Schema(String),
}

impl Ran {
    pub(crate) fn new(job: Option<&str>, script: &[Statement], connection: &Connection, error: Option<&Error>) -> Self {
        // Variables outlast a rollback, so this finds pragmas too.
        let last_run = connection.first_column("SELECT getvariable('kafka_run')::VARCHAR").unwrap_or_default().pop();
        Self {
            job: job.map(str::to_owned),
            tables: named_tables(script),
            last_run,
            publications: Publications::new(script, connection),
            failure: error.map(Failure::now),
        }
    }

    fn imports_into(&self, table: &LastImport) -> bool {
        self.last_run.as_ref() == Some(&table.run)
            || self.tables.iter().any(|named| match named {
                Named::Table(name) => table.is_called(&name.parts),
                Named::Schema(schema) => schema.eq_ignore_ascii_case(&table.schema),
            })
    }
}

fn named_tables(script: &[Statement]) -> Vec<Named> {
    let named = |statement: &Statement| {
        let StatementKind::Import(import) = &statement.kind else { return None };
        let property =
            |wanted: Key| import.properties.iter().find(|(name, _)| name == wanted.name()).map(|(_, value)| value);
        match (&import.target, property(key::TABLE_NAME)) {
            _ if property(*key::DRY_RUN).is_some_and(|value| value.trim().eq_ignore_ascii_case("true")) => None,
            (ImportTarget::Table { .. }, Some(owner)) => TableName::parse(owner).ok().map(Named::Table),
            (ImportTarget::Table { name, .. }, None) => Some(Named::Table(name.clone())),
            (ImportTarget::Schema(parts), _) => parts.last().cloned().map(Named::Schema),
            _ => import.enclosing_table().cloned().map(Named::Table),
        }
    };
    script.iter().filter_map(named).collect()
}

struct Attached {
    name: String,
    is_main: bool,
    imports: Vec<LastImport>,
}

fn attached_databases(connection: &Connection) -> Result<Vec<Attached>> {
    // The script's own database was attached first.
    let names = connection.first_column(
        "SELECT database_name FROM duckdb_databases() WHERE type = 'duckdb' AND path IS NOT NULL AND NOT internal \
         ORDER BY database_oid",
    )?;
    let attached = |(place, name): (usize, String)| {
        Ok(Attached { imports: LastImport::all(connection, &name)?, is_main: place == 0, name })
    };
    names.into_iter().enumerate().map(attached).collect()
}

#[derive(Deserialize)]
struct Run {
    run: String,
    ended_ms: i64,
    rows_imported: u64,
    rows_rejected: u64,
    lag: u64,
    complete_until_ms: Option<i64>,
    note: Option<String>,
}

impl Attached {
    /// Replaces this database's tables in `status`, so that a dropped one goes.
    fn refresh(self, connection: &Connection, status: &mut Status) -> Result<()> {
        let database = (!self.is_main).then(|| self.name.clone());
        let mut earlier: Vec<_> = status.tables.extract_if(.., |table| table.database == database).collect();
        let has_history = !self.imports.is_empty() && has_bookkeeping(connection, &self.name, "runs")?;
        for import in self.imports {
            // A table that was renamed still has its last run.
            let renamed = earlier.iter().position(|table| table.last_import.run == import.run);
            let known = renamed
                .or_else(|| earlier.iter().position(|table| table.last_import.table_name() == import.table_name()));
            let mut table = known.map(|place| earlier.swap_remove(place)).unwrap_or_default();
            let has_changed = table.last_import.run != import.run;
            (table.database, table.last_import) = (database.clone(), import);
            if has_changed && has_history {
                count_new_runs(connection, &self.name, &mut table)?;
                table.changes = Changes::read(connection, &self.name, &table.last_import)?;
            }
            status.tables.push(table);
        }
        Ok(())
    }
}

fn count_new_runs(connection: &Connection, database: &str, table: &mut Table) -> Result<()> {
    let values = [
        ("kafka", &*quote::qualified(&[database, "_kafka"])),
        ("is_filed", &*table.last_import.filed.condition()),
        ("last", &*quote::literal(&table.last_import.run)),
        ("counted", &*quote::literal(table.counted_run.as_deref().unwrap_or_default())),
    ];
    let time = |milliseconds| Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    let rejected_before = table.rows_rejected;
    for run in json_rows::<Run>(connection, &fill(include_str!("new_runs.sql"), &values))? {
        let sample = Sample {
            at: time(run.ended_ms),
            rows: run.rows_imported,
            lag: run.lag,
            complete_until: run.complete_until_ms.map(time),
        };
        table.add_sample(sample);
        table.rows_imported = table.rows_imported.saturating_add(run.rows_imported);
        table.rows_rejected = table.rows_rejected.saturating_add(run.rows_rejected);
        (table.counted_run, table.note, table.failing) = (Some(run.run), run.note, false);
    }
    // A retry may have mended those that are shown.
    if table.rows_rejected > rejected_before || !table.latest_rejects.is_empty() {
        table.latest_rejects = json_rows(connection, &fill(include_str!("latest_rejects.sql"), &values))?;
    }
    Ok(())
}
