//! One statement: the SQL that it stands for, and its result.

use std::io;

use kafka_import_base::{Error, ErrorKind, Result, quote};
use kafka_import_request::{Export, ExportSource, Import, Statement, StatementKind, pragma};
use kafka_import_tables::{Summary, Translation};

use super::{connections, explain, retry};
use crate::duckdb::{self, Connection, Row, Rows};
use crate::host::Host;

/// A shorter result is held back until its statement has ended, so no report is shown for a commit that fails.
const ROWS_PER_WRITE: usize = 2048;

pub(super) fn check_syntax(connection: &Connection, script: &[Statement]) -> Result<()> {
    script.iter().try_for_each(|statement| {
        let sql = match &statement.kind {
            // With as many lines as the import has, so that an error's line is the script's.
            StatementKind::Import(Import { enclosing: Some(enclosing), .. }) => {
                let lines = statement.text.lines().count().saturating_sub(enclosing.around("").lines().count());
                enclosing.around(&format!("FROM _{}", "\n".repeat(lines)))
            }
            StatementKind::Export(Export { source: ExportSource::Query(query), .. }) => query.clone(),
            kind if kind.is_for_duckdb() => statement.text.clone(),
            _ => return Ok(()),
        };
        connection.check_syntax(&sql).map_err(|error| explain::in_own_text(statement, &error))
    })
}

/// Runs statements on one connection.
pub(super) struct Executor<'a> {
    pub connection: &'a Connection,
    pub host: &'a Host,
    /// The run of the last summary, which stays in its variable until another replaces it.
    summarised: Option<String>,
}

impl<'a> Executor<'a> {
    pub(super) fn new(connection: &'a Connection, host: &'a Host) -> Result<Self> {
        connection.execute("RESET VARIABLE kafka_summary")?;
        connection.execute("RESET VARIABLE kafka_exported")?;
        Ok(Self { connection, host, summarised: None })
    }

    /// Gives the summary of an import or a retry. The result goes to the host if it `is_shown`.
    pub(super) fn execute(&mut self, statement: &Statement, is_shown: bool) -> Result<Option<Summary>> {
        let (connection, line) = (self.connection, statement.line);
        let notice = |text: &str| {
            self.host.notice(format!("line {line}: {text}"));
            Ok(None)
        };
        match &statement.kind {
            StatementKind::CreateScript(name) => {
                return notice(&format!("{name} is built in, so CREATE SCRIPT changes nothing"));
            }
            StatementKind::ConnectionRight => {
                return notice("a connection belongs to whoever can read its file, so GRANT and REVOKE change nothing");
            }
            StatementKind::Connection { name, change } => {
                let applied = connections::apply(connection, name, change, None, line, self.host);
                return applied.map(|()| None).map_err(|error| explain::at_line(statement, error));
            }
            _ => {}
        }
        // Reading straight into the table is faster, but only outside a transaction can it be undone and staged.
        let Translation { direct, mut staged } = Translation::of(statement);
        let stages = staged.is_some() && connection.is_in_transaction()?;
        let mut pending = staged.take_if(|_| stages).unwrap_or(direct).into_iter();
        while let Some(sql) = pending.next() {
            match self.run(&sql, line, is_shown) {
                Err(Failure::Database(error))
                    if staged.is_some()
                        && own_error(connection, &error).is_some_and(|own| own.kind == ErrorKind::NeedsStaging) =>
                {
                    pending = staged.take().unwrap_or_default().into_iter();
                }
                // A statement that has given its result needs no second one, as under DRY_RUN.
                Ok(true) => return self.new_summary(),
                Ok(false) => {}
                Err(Failure::Database(error))
                    if statement.kind == StatementKind::Commit && error.is_no_transaction() =>
                {
                    return notice("no transaction is open, so there is nothing to COMMIT");
                }
                Err(Failure::Database(error)) => return Err(failure(connection, statement, &error)),
                Err(Failure::Output(error)) => {
                    return Err(Error::new(format!("line {line}: cannot write the result: {error}"))
                        .detail("The script stopped here. What was committed is kept."));
                }
            }
        }
        Ok(None)
    }

    /// Whether a run that has been summarised is in the database. Call when no transaction is open.
    pub(super) fn was_committed(&self, run: &str) -> Result<bool> {
        let databases =
            "SELECT database_name FROM duckdb_tables() WHERE schema_name = '_kafka' AND table_name = 'runs'";
        for database in self.connection.first_column(databases)? {
            let runs = quote::qualified(&[&database, "_kafka", "runs"]);
            if !self
                .connection
                .first_column(&format!("SELECT run FROM {runs} WHERE run = {}", quote::literal(run)))?
                .is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn new_summary(&mut self) -> Result<Option<Summary>> {
        let text = self.connection.first_column("SELECT getvariable('kafka_summary')::VARCHAR")?.concat();
        let summary = serde_json::from_str::<Summary>(&text).ok();
        Ok(summary.filter(|summary| self.summarised.replace(summary.run.clone()).as_ref() != Some(&summary.run)))
    }

    /// Says whether the statement had a result.
    fn run(&self, sql: &str, line: usize, is_shown: bool) -> Result<bool, Failure> {
        let (observer, query) = (&self.host.observer, self.connection.monitor());
        let progress = observer.progress(format!("line {line}"), Box::new(move || query.fraction_done()));
        let mut rows = self.connection.query(sql, observer.nesting())?;
        let (mut batch, mut ended) = next_batch(&mut rows)?;
        drop(progress);

        let columns = rows.column_names();
        // CHECKPOINT and the like are table functions that return no row of this one column.
        if columns.is_empty() || (columns == ["Success"] && batch.is_empty()) {
            return Ok(false);
        }
        let is_report =
            pragma(sql).is_some_and(|(name, _)| name.starts_with("kafka_")) && columns.ends_with(&["note".to_owned()]);
        let mut sink = is_shown.then(|| observer.result(columns, is_report));
        loop {
            sink.as_mut().map(|sink| sink.write(batch)).transpose()?;
            if ended {
                sink.map(|sink| sink.finish()).transpose()?;
                return Ok(true);
            }
            // DuckDB has no query to interrupt while it only hands out rows that it holds already.
            if self.host.cancel.is_cancelled() {
                return Err(io::Error::from(io::ErrorKind::Interrupted).into());
            }
            (batch, ended) = next_batch(&mut rows)?;
        }
    }
}

/// The extension's own error, if it is one. Call once the connection has recovered.
pub(super) fn own_error(connection: &Connection, error: &duckdb::Error) -> Option<Error> {
    let message = quote::literal(error.without_excerpt().trim_end());
    let own = connection.first_column(&format!("SELECT kafka_external('error', NULL, {message})"));
    serde_json::from_str(&own.ok()?.concat()).ok()
}

pub(super) fn failure(connection: &Connection, statement: &Statement, error: &duckdb::Error) -> Error {
    let is_own_conflict =
        || own_error(&connection.another().ok()?, error).filter(|own| own.kind == ErrorKind::Conflict);
    let explained = explain::error(statement, error);
    match retry::is_outage(error) {
        true if is_own_conflict().is_none() => Error { retryable: true, ..explained },
        false if !retry::is_conflict(error, connection) => explained,
        _ => Error { retryable: true, kind: ErrorKind::Conflict, ..explained },
    }
}

enum Failure {
    Database(duckdb::Error),
    Output(io::Error),
}

impl From<duckdb::Error> for Failure {
    fn from(error: duckdb::Error) -> Self {
        Self::Database(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// The next rows, and whether the statement has ended.
fn next_batch(rows: &mut Rows) -> duckdb::Result<(Vec<Row>, bool)> {
    let mut batch = Vec::new();
    while batch.len() < ROWS_PER_WRITE {
        match rows.next_chunk()? {
            Some(chunk) => batch.extend(chunk),
            None => return Ok((batch, true)),
        }
    }
    Ok((batch, false))
}
