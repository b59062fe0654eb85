//! One statement: the SQL that it stands for, and its result.

use std::io::{self, BufWriter, Write, stdout};

use kafka_import_core::import::stores_rows;
use kafka_import_core::properties::Properties;
use kafka_import_core::sql::quote;
use kafka_import_core::statement::{Statement, StatementKind, pragma};
use kafka_import_core::{Error, Result};

use super::report::Report;
use super::{connections, explain, retry};
use crate::duckdb::{self, Connection, Row, Rows};
use crate::output::Format;
use crate::progress::Progress;
use crate::{messages, signals};

/// A shorter result is held back until its statement has ended, so no report is shown for a commit that fails.
const ROWS_PER_WRITE: usize = 2048;

const APPLY: &str = "PRAGMA kafka_apply(RUN = getvariable('kafka_run'))";

/// The statements that DuckDB runs for one of the script's.
pub(super) fn translation(statement: &Statement) -> Vec<String> {
    let text = quote::literal(&statement.text);
    match &statement.kind {
        StatementKind::Import(import) if stores_rows(import) => {
            vec![format!("PRAGMA kafka_prepare({text})"), APPLY.to_owned()]
        }
        StatementKind::Import(_) => vec![format!("PRAGMA kafka_sql({text})")],
        StatementKind::OpenSchema(name) => vec![format!("SET schema = {}", quote::literal(&quote::identifier(name)))],
        StatementKind::CloseSchema => vec!["SET schema = 'main'".to_owned()],
        _ => match pragma(&statement.text) {
            Some((name, arguments)) if name == "kafka_retry_rejected" => {
                vec![format!("PRAGMA kafka_prepare_retry{arguments}"), APPLY.to_owned()]
            }
            _ => vec![statement.text.clone()],
        },
    }
}

/// DuckDB's errors and logs quote a pragma's arguments, so a secret must be refused before it gets there.
pub fn check_properties(script: &[Statement]) -> Result<()> {
    script.iter().try_for_each(|statement| match &statement.kind {
        StatementKind::Import(import) => Properties::parse(import.properties.iter().map(|(name, value)| (name, value)))
            .map(drop)
            .map_err(|error| explain::at_line(statement, error)),
        _ => Ok(()),
    })
}

pub fn check_syntax(connection: &Connection, script: &[Statement]) -> Result<()> {
    script.iter().filter(|statement| statement.kind.is_for_duckdb()).try_for_each(|statement| {
        connection.check_syntax(&statement.text).map_err(|error| explain::error(statement, &error))
    })
}

pub enum Destination<'a> {
    Stdout(Format),
    Report(&'a mut Report),
}

/// Returns how many records the statement reported as rejected.
pub fn execute(connection: &Connection, statement: &Statement, mut destination: Destination) -> Result<u64> {
    let line = statement.line;
    let notice = |text: &str| {
        messages::notice(format_args!("line {line}: {text}"));
        Ok(0)
    };
    match &statement.kind {
        StatementKind::CreateScript(name) => {
            return notice(&format!("{name} is built in, so CREATE SCRIPT changes nothing"));
        }
        StatementKind::ConnectionRight => {
            return notice("a connection belongs to whoever can read its file, so GRANT and REVOKE change nothing");
        }
        StatementKind::Connection { name, change } => {
            return connections::apply(connection, name, change, line)
                .map(|()| 0)
                .map_err(|error| explain::at_line(statement, error));
        }
        _ => {}
    }
    let mut run = || {
        for sql in translation(statement) {
            // A statement that has given its result needs no second one, as under DRY_RUN.
            if let Some(rejected) = run_and_print(connection, &sql, line, &mut destination)? {
                return Ok(rejected);
            }
        }
        Ok(0)
    };
    match run() {
        Ok(rejected) => Ok(rejected),
        Err(Failure::Database(error)) if statement.kind == StatementKind::Commit && error.is_no_transaction() => {
            messages::notice(format_args!("line {line}: no transaction is open, so there is nothing to COMMIT"));
            Ok(0)
        }
        Err(Failure::Database(error)) => Err(failure(connection, statement, &error)),
        Err(Failure::Output(error)) => Err(Error::new(format!("line {line}: cannot write the result: {error}"))
            .detail("The script stopped here. What was committed is kept.")),
    }
}

pub fn failure(connection: &Connection, statement: &Statement, error: &duckdb::Error) -> Error {
    Error { retryable: retry::may_help(error, connection), ..explain::error(statement, error) }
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

/// Returns how many records the result reports as rejected, if there is a result.
fn run_and_print(
    connection: &Connection,
    sql: &str,
    line: usize,
    destination: &mut Destination,
) -> Result<Option<u64>, Failure> {
    let format = if let Destination::Stdout(format) = destination { *format } else { Format::Table };
    let query = connection.monitor();
    let progress = Progress::start(format!("line {line}"), move || query.fraction_done());
    let mut rows = connection.query(sql, format.nesting())?;
    let (mut batch, mut ended) = next_batch(&mut rows)?;
    drop(progress);

    let columns = rows.column_names();
    // CHECKPOINT and the like are table functions that return no row of this one column.
    if columns.is_empty() || (columns == ["Success"] && batch.is_empty()) {
        return Ok(None);
    }
    let rejected_at = columns.windows(2).position(|pair| pair == ["rows_imported", "rows_rejected"]).map(|at| at + 1);
    let mut rejected = 0;
    let mut writer = format.writer(columns.clone());
    let mut out = BufWriter::with_capacity(64 << 10, stdout().lock());
    loop {
        rejected += batch.iter().filter_map(|row| row[rejected_at?].text()?.parse::<u64>().ok()).sum::<u64>();
        match destination {
            Destination::Report(report) => report.add(&columns, batch),
            Destination::Stdout(_) if ended => writer.write(batch, &mut out).and_then(|()| writer.finish(&mut out))?,
            Destination::Stdout(_) => writer.write(batch, &mut out)?,
        }
        if ended {
            out.flush()?;
            return Ok(Some(rejected));
        }
        // DuckDB has no query to interrupt while it only hands out rows that it holds already.
        if signals::stop_requested() {
            return Err(io::Error::from(io::ErrorKind::Interrupted).into());
        }
        (batch, ended) = next_batch(&mut rows)?;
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
