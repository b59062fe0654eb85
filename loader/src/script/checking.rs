//! Checks a script's imports. What they depend on is run in a transaction that is rolled back, and the rest not at all.

use std::path::{Path, PathBuf};

use kafka_import_base::{Error, Result, quote};
use kafka_import_request::{
    Import, Properties, Purpose, Statement, StatementKind, Transfer, connections_in_file, copies_to_kafka, key,
    parse_script_with, purpose, save_connections,
};
use kafka_import_tables::{CheckLine, Status, Translation};

use super::{connections, execute, explain};
use crate::control::{Ask, Server};
use crate::database;
use crate::duckdb::{self, Connection, ErrorKind, Nesting, Row};
use crate::host::Host;

/// Gets a statement's line number, and what was found about it.
type Report<'a> = &'a mut dyn FnMut(usize, &[CheckLine]) -> Result<()>;

/// Tries each step of a script's imports, and changes nothing.
pub fn check(path: &str, script: &str, host: &Host, report: Report) -> Result<()> {
    if let Some(server) = Server::of(path)? {
        return server.ask(Ask::Check { script: script.to_owned() }, host, report).map(drop);
    }
    let (statements, scratch) = (parse_script_with(script, &[])?, scratch_folder()?);
    let database = existing_or_scratch(path, scratch.path());
    let instance = database::start_duckdb(&database)?;
    execute::check_syntax(&instance.connect()?, &statements)?;
    check_on(&database::open_database(&instance, &database, &statements)?, &statements, host, report)
}

/// The same, on a database that is open.
pub(crate) fn check_on(connection: &Connection, statements: &[Statement], host: &Host, report: Report) -> Result<()> {
    let scratch = scratch_folder()?;
    let changes_connections =
        statements.iter().any(|statement| matches!(statement.kind, StatementKind::Connection { .. }));
    let connections = changes_connections.then(|| copy_of_connections(scratch.path())).transpose()?;
    host.watch(connection);
    connection.execute("BEGIN")?;

    let mut session = Session { connection, host, connections, set_up: Vec::new(), imports: 0 };
    for statement in statements {
        let lines = session.take(statement)?;
        if host.cancel.is_cancelled() {
            return Err(Error::new("interrupted; nothing was changed"));
        }
        if !lines.is_empty() {
            report(statement.line, &lines)?;
        }
    }
    if session.imports == 0 {
        host.notice("the script has no import to check");
    }
    Ok(session.connection.execute("ROLLBACK")?)
}

fn scratch_folder() -> Result<tempfile::TempDir> {
    tempfile::tempdir().map_err(|error| Error::new(format!("cannot make a scratch folder: {error}")))
}

/// The extension must see the script's connections, and the user's file must not.
fn copy_of_connections(scratch: &Path) -> Result<PathBuf> {
    let copy = scratch.join("connections");
    save_connections(&copy, &connections_in_file(None)?)
        .map_err(|error| Error::new(format!("cannot copy the connections: {error}")))?;
    Ok(copy)
}

/// The stand-in has the same file name, since DuckDB names the database after it.
fn existing_or_scratch(database: &str, scratch: &Path) -> String {
    let path = PathBuf::from(database);
    match path.file_name().filter(|_| !path.exists() && !database.starts_with(":memory:")) {
        Some(name) => scratch.join(name).to_string_lossy().into_owned(),
        None => database.to_owned(),
    }
}

struct Session<'a> {
    connection: &'a Connection,
    host: &'a Host,
    /// The file that stands in for the user's, if the script changes connections.
    connections: Option<PathBuf>,
    /// The statements that the open transaction has run.
    set_up: Vec<String>,
    imports: usize,
}

impl Session<'_> {
    fn take(&mut self, statement: &Statement) -> Result<Vec<CheckLine>> {
        let sql = || Translation::of(statement).direct.concat();
        match &statement.kind {
            StatementKind::Import(import) => self.check_statement(import.clone()),
            StatementKind::Export(_) => Ok(self.pass_over_export(statement)),
            StatementKind::Connection { name, change } => {
                let failure = connections::apply(
                    self.connection,
                    name,
                    change,
                    self.connections.as_deref(),
                    statement.line,
                    self.host,
                )
                .err();
                Ok(failure.map(|error| CheckLine::failed("connection", error)).into_iter().collect())
            }
            StatementKind::OpenSchema(_) | StatementKind::CloseSchema | StatementKind::CreateSchema(_) => {
                self.set_up(sql())
            }
            StatementKind::Sql => match purpose(&statement.text).map_err(|error| explain::at_line(statement, error))? {
                Purpose::SetUp => self.set_up(sql()),
                // Attaching a missing file would create it.
                Purpose::Attach(Some(path)) if path == ":memory:" || Path::new(&path).is_file() => self.set_up(sql()),
                Purpose::Consumer(mut arguments) => {
                    if let (Some(file), true) = (self.connection_file(), arguments.starts_with('(')) {
                        arguments.insert_str(1, &format!("{} = {}, ", key::CONNECTION_FILE, quote::literal(&file)));
                    }
                    self.check_import(&arguments, &arguments)
                }
                Purpose::Transfer(text) => match Transfer::parse(&text)? {
                    Transfer::Import(import) => self.check_statement(import),
                    Transfer::Export(_) => Ok(self.pass_over_export(statement)),
                },
                Purpose::Other if copies_to_kafka(&statement.text) => Ok(self.pass_over_export(statement)),
                Purpose::Attach(_) | Purpose::Other => Ok(Vec::new()),
            },
            StatementKind::CreateScript(_) | StatementKind::ConnectionRight | StatementKind::Commit => Ok(Vec::new()),
        }
    }

    fn pass_over_export(&self, statement: &Statement) -> Vec<CheckLine> {
        self.host.notice(format!("line {}: an export is not checked", statement.line));
        Vec::new()
    }

    /// A failure is only a warning: the statement may need one that was not run.
    fn set_up(&mut self, sql: String) -> Result<Vec<CheckLine>> {
        let Err(error) = self.connection.execute(&sql) else {
            self.set_up.push(sql);
            return Ok(Vec::new());
        };
        self.recover()?;
        Ok(vec![CheckLine::warning("statement", self.as_error(&error))])
    }

    /// An error can end the transaction's use.
    fn recover(&self) -> Result<()> {
        self.connection.execute("ROLLBACK")?;
        self.connection.execute("BEGIN")?;
        // Each has worked once. One that the rollback did not undo, such as an ATTACH, may now be refused.
        self.set_up.iter().for_each(|sql| drop(self.connection.execute(sql)));
        Ok(())
    }

    fn connection_file(&self) -> Option<String> {
        self.connections.as_ref().map(|file| file.to_string_lossy().into_owned())
    }

    fn check_statement(&mut self, import: Import) -> Result<Vec<CheckLine>> {
        let file = Properties::parse(self.connection_file().map(|file| (key::CONNECTION_FILE, file)))?;
        let properties = Properties::parse(import.properties)?.over(file);
        let statement =
            Statement::of_import(Import { properties: properties.to_map().into_iter().collect(), ..import }, 1);
        self.check_import(
            &format!("({})", properties.as_arguments().join(", ")),
            &format!("({})", quote::literal(&statement.text)),
        )
    }

    /// Call once the connection has recovered.
    fn as_error(&self, error: &duckdb::Error) -> Error {
        let other =
            || Error { retryable: error.kind == ErrorKind::Network, ..Error::new(error.without_excerpt().trim_end()) };
        super::execute::own_error(self.connection, error).unwrap_or_else(other)
    }

    fn check_import(&mut self, properties: &str, import: &str) -> Result<Vec<CheckLine>> {
        self.imports += 1;
        let mut lines = self.steps("properties", &format!("FROM kafka_check{properties}"))?;
        if lines.iter().all(|line| line.status != Status::Failed) {
            lines.extend(self.steps("sample", &format!("PRAGMA kafka_rehearse{import}"))?);
        }
        Ok(lines)
    }

    /// The lines that `sql` returns, or its error as a failure of `step`.
    fn steps(&self, step: &str, sql: &str) -> Result<Vec<CheckLine>> {
        let read = || -> duckdb::Result<Vec<CheckLine>> {
            let (mut rows, mut lines) = (self.connection.query(sql, Nesting::AsText)?, Vec::new());
            while let Some(chunk) = rows.next_chunk()? {
                lines.extend(chunk.iter().map(line));
            }
            Ok(lines)
        };
        read().or_else(|error| self.recover().map(|()| vec![CheckLine::failed(step, self.as_error(&error))]))
    }
}

fn line(row: &Row) -> CheckLine {
    let text = |column: usize| row[column].text();
    let status = Status::ALL.into_iter().find(|status| Some(status.name()) == text(1));
    CheckLine {
        step: text(0).unwrap_or_default().to_owned(),
        status: status.unwrap_or(Status::Failed),
        detail: text(2).unwrap_or_default().to_owned(),
        hint: text(3).map(str::to_owned),
        retry_may_help: text(4) == Some("true"),
    }
}
