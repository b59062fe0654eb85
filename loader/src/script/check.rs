//! Checks a script's imports. What they depend on is run in a transaction that is rolled back, and the rest not at all.

use std::path::{Path, PathBuf};

use kafka_import_core::check::{Line, Status};
use kafka_import_core::connection::store;
use kafka_import_core::properties::Properties;
use kafka_import_core::sql::{self, quote};
use kafka_import_core::statement::{Import, Purpose, Statement, StatementKind, parse_import, parse_script, purpose};
use kafka_import_core::{Error, Result};

use super::{connections, execute, explain, open};
use crate::duckdb::{self, Connection, ErrorKind, Nesting, Row};
use crate::{messages, signals};

/// Gets a statement's line number, and what was found about it.
type Report<'a> = &'a mut dyn FnMut(usize, &[Line]) -> Result<()>;

pub fn check(database: &str, script: &str, report: Report) -> Result<()> {
    let statements = parse_script(script)?;
    execute::check_properties(&statements)?;
    let scratch = tempfile::tempdir().map_err(|error| Error::new(format!("cannot make a scratch folder: {error}")))?;
    if statements.iter().any(|statement| matches!(statement.kind, StatementKind::Connection { .. })) {
        use_copy_of_connections(&scratch.path().join("connections"))?;
    }
    let database = existing_or_scratch(database, scratch.path());
    let instance = open::start_duckdb(&database)?;
    execute::check_syntax(&instance.connect()?, &statements)?;
    let connection = open::open_database(&instance, &database, &statements)?;
    signals::interrupt_on_stop(connection.monitor());
    connection.execute("BEGIN")?;

    let mut session = Session { connection, set_up: Vec::new(), imports: 0 };
    for statement in &statements {
        let lines = session.take(statement)?;
        if signals::stop_requested() {
            return Err(Error::new("interrupted; nothing was changed"));
        }
        if !lines.is_empty() {
            report(statement.line, &lines)?;
        }
    }
    if session.imports == 0 {
        messages::notice("the script has no import to check");
    }
    Ok(session.connection.execute("ROLLBACK")?)
}

/// The extension must see the script's connections, and the user's file must not.
fn use_copy_of_connections(copy: &Path) -> Result<()> {
    store::save(copy, &store::in_file()?)
        .map_err(|error| Error::new(format!("cannot copy the connections: {error}")))?;
    // SAFETY: neither DuckDB nor the extension is loaded yet, and the one other thread only waits for signals.
    unsafe { std::env::set_var(store::FILE_VARIABLE, copy) };
    Ok(())
}

/// The stand-in has the same file name, since DuckDB names the database after it.
fn existing_or_scratch(database: &str, scratch: &Path) -> String {
    let path = PathBuf::from(database);
    match path.file_name().filter(|_| !path.exists() && !database.starts_with(":memory:")) {
        Some(name) => scratch.join(name).to_string_lossy().into_owned(),
        None => database.to_owned(),
    }
}

struct Session {
    connection: Connection,
    /// The statements that the open transaction has run.
    set_up: Vec<String>,
    imports: usize,
}

impl Session {
    fn take(&mut self, statement: &Statement) -> Result<Vec<Line>> {
        let sql = || execute::translation(statement).concat();
        match &statement.kind {
            StatementKind::Import(import) => self.check_statement(import, &statement.text),
            StatementKind::Connection { name, change } => {
                let failure = connections::apply(&self.connection, name, change, statement.line).err();
                Ok(failure.map(|error| Line::failed("connection", error)).into_iter().collect())
            }
            StatementKind::OpenSchema(_) | StatementKind::CloseSchema | StatementKind::CreateSchema(_) => {
                self.set_up(sql())
            }
            StatementKind::Sql => match purpose(&statement.text).map_err(|error| explain::at_line(statement, error))? {
                Purpose::SetUp => self.set_up(sql()),
                // Attaching a missing file would create it.
                Purpose::Attach(Some(path)) if path == ":memory:" || Path::new(&path).is_file() => self.set_up(sql()),
                Purpose::Consumer(arguments) => self.check_import(&arguments, &arguments),
                Purpose::ImportText(text) => self.check_statement(&parse_import(&text)?, &text),
                Purpose::Attach(_) | Purpose::Other => Ok(Vec::new()),
            },
            StatementKind::CreateScript(_) | StatementKind::ConnectionRight | StatementKind::Commit => Ok(Vec::new()),
        }
    }

    /// A failure is only a warning: the statement may need one that was not run.
    fn set_up(&mut self, sql: String) -> Result<Vec<Line>> {
        let Err(error) = self.connection.execute(&sql) else {
            self.set_up.push(sql);
            return Ok(Vec::new());
        };
        self.recover()?;
        Ok(vec![Line::warning("statement", as_error(&error))])
    }

    /// An error can end the transaction's use.
    fn recover(&self) -> Result<()> {
        self.connection.execute("ROLLBACK")?;
        self.connection.execute("BEGIN")?;
        // Each has worked once. One that the rollback did not undo, such as an ATTACH, may now be refused.
        self.set_up.iter().for_each(|sql| drop(self.connection.execute(sql)));
        Ok(())
    }

    fn check_statement(&mut self, import: &Import, text: &str) -> Result<Vec<Line>> {
        let arguments = sql::arguments(&Properties::parse(import.properties.iter().cloned())?).join(", ");
        self.check_import(&format!("({arguments})"), &format!("({})", quote::literal(text)))
    }

    fn check_import(&mut self, properties: &str, import: &str) -> Result<Vec<Line>> {
        self.imports += 1;
        let mut lines = self.steps("properties", &format!("FROM kafka_check{properties}"))?;
        if lines.iter().all(|line| line.status != Status::Failed) {
            lines.extend(self.steps("sample", &format!("PRAGMA kafka_rehearse{import}"))?);
        }
        Ok(lines)
    }

    /// The lines that `sql` returns, or its error as a failure of `step`.
    fn steps(&self, step: &str, sql: &str) -> Result<Vec<Line>> {
        let read = || -> duckdb::Result<Vec<Line>> {
            let (mut rows, mut lines) = (self.connection.query(sql, Nesting::AsText)?, Vec::new());
            while let Some(chunk) = rows.next_chunk()? {
                lines.extend(chunk.iter().map(line));
            }
            Ok(lines)
        };
        read().or_else(|error| self.recover().map(|()| vec![Line::failed(step, as_error(&error))]))
    }
}

fn line(row: &Row) -> Line {
    let text = |column: usize| row[column].text();
    let status = Status::ALL.into_iter().find(|status| Some(status.name()) == text(1));
    Line {
        step: text(0).unwrap_or_default().to_owned(),
        status: status.unwrap_or(Status::Failed),
        detail: text(2).unwrap_or_default().to_owned(),
        hint: text(3).map(str::to_owned),
        retry_may_help: text(4) == Some("true"),
    }
}

fn as_error(error: &duckdb::Error) -> Error {
    let message = error.without_excerpt().trim_end();
    let (fact, hint) =
        message.split_once("\nHint: ").map_or((message, None), |(fact, hint)| (fact, Some(hint.to_owned())));
    Error { hint, retryable: error.kind == ErrorKind::Network, ..Error::new(fact.replace("\nDetail: ", ": ")) }
}
