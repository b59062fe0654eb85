//! Splits a script into statements, and tells Exasol's from DuckDB's.

use kafka_import_base::{Error, Result};

use super::connection::{is_connection_right, read_connection};
use super::cursor::Cursor;
use super::enclosing::{has_enclosed_import, read_enclosing};
use super::export::{Export, is_export, read_export};
use super::import::{Import, read_import};
use super::lexer::TokenKind;
use super::position::Position;
use super::{check_size, secrets};
use crate::connection::store::ConnectionChange;

const BUILT_IN_SCRIPTS: [&str; 4] = ["KAFKA_CONSUMER", "KAFKA_IMPORT", "KAFKA_METADATA", "KAFKA_PRODUCER"];

/// One statement of a script.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    /// From the first token to the last, without the `;`. Empty for a connection, whose text is secret.
    pub text: String,
    /// The line of the first token, counted from 1.
    pub line: usize,
    pub kind: StatementKind,
}

/// Whether a statement is one of ours, or DuckDB's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StatementKind {
    /// An `IMPORT`, or one of DuckDB's statements with an `IMPORT` in it.
    Import(Import),
    Export(Export),
    /// `CREATE`, `ALTER` or `DROP CONNECTION`.
    Connection {
        name: String,
        change: ConnectionChange,
    },
    /// `GRANT` or `REVOKE` of a connection, which has no users here.
    ConnectionRight,
    OpenSchema(String),
    CloseSchema,
    /// `CREATE ... SCRIPT` for one of the UDFs, which are built in.
    CreateScript(&'static str),
    /// DuckDB's own `COMMIT`, which Exasol users also write outside a transaction.
    Commit,
    /// DuckDB's own `CREATE SCHEMA`, with the name that the database itself must then not have.
    CreateSchema(String),
    /// Any other statement, for DuckDB to judge.
    Sql,
}

impl Statement {
    /// The statement that parses to `import`.
    pub fn of_import(import: Import, line: usize) -> Self {
        Self { text: import.text(), line, kind: StatementKind::Import(import) }
    }
}

impl StatementKind {
    /// Whether DuckDB gets the statement's text as it is.
    pub fn is_for_duckdb(&self) -> bool {
        matches!(self, Self::Commit | Self::CreateSchema(_) | Self::Sql)
    }
}

/// Splits a script into statements, and parses those that are ours.
pub fn parse_script(text: &str) -> Result<Vec<Statement>> {
    check_size(text)?;
    let mut cursor = Cursor::new(text);
    let mut statements = Vec::new();
    loop {
        while cursor.accept(";")? {}
        let first = cursor.peek()?;
        if first.kind == TokenKind::End {
            return Ok(statements);
        }
        let kind = read_statement(&mut cursor, first.start)?;
        let text = match kind {
            StatementKind::Connection { .. } => String::new(),
            StatementKind::Import(_) | StatementKind::Export(_) => {
                secrets::without_passwords(cursor.text_since(first.start))?
            }
            _ => cursor.text_since(first.start).to_owned(),
        };
        statements.push(Statement { text, line: first.start.line, kind });
    }
}

fn read_statement(cursor: &mut Cursor, start: Position) -> Result<StatementKind> {
    if cursor.sees("IMPORT")? && !cursor.sees("IMPORT DATABASE")? {
        return read_import(cursor).map(StatementKind::Import);
    }
    if is_export(*cursor)? {
        return read_export(cursor).map(StatementKind::Export);
    }
    if cursor.accept("OPEN SCHEMA")? {
        let schema = cursor.name("a schema name")?;
        return cursor.expect_statement_end().map(|()| StatementKind::OpenSchema(schema));
    }
    if cursor.accept("CLOSE SCHEMA")? {
        return cursor.expect_statement_end().map(|()| StatementKind::CloseSchema);
    }
    if let Some((name, change)) = read_connection(cursor)? {
        return Ok(StatementKind::Connection { name, change });
    }
    if is_connection_right(*cursor)? {
        return skip_duckdb_statement(cursor, start).map(|()| StatementKind::ConnectionRight);
    }
    let opening = *cursor;
    let creates = cursor.accept("CREATE OR REPLACE")? || cursor.accept("CREATE")?;
    if creates && accept_script_heading(cursor)? {
        return read_create_script(cursor, start);
    }
    if has_enclosed_import(opening)? {
        *cursor = opening;
        let import = read_enclosing(cursor)?;
        let around = import.enclosing.as_ref().map(|enclosing| enclosing.around("")).unwrap_or_default();
        return skip_duckdb_statement(&mut Cursor::new(&around), start).map(|()| StatementKind::Import(import));
    }
    let kind = if !creates && cursor.sees("COMMIT")? {
        StatementKind::Commit
    } else if creates && (cursor.accept("SCHEMA IF NOT EXISTS")? || cursor.accept("SCHEMA")?) {
        let name = cursor.dotted_name("a schema name", usize::MAX).ok().and_then(|mut parts| parts.pop());
        name.map_or(StatementKind::Sql, StatementKind::CreateSchema)
    } else {
        StatementKind::Sql
    };
    skip_duckdb_statement(cursor, start)?;
    secrets::refuse_in_copy(cursor.text_since(start))
        .map_err(|error| Error { fact: start.refusal(&error.fact).fact, ..error })?;
    Ok(kind)
}

fn skip_duckdb_statement(cursor: &mut Cursor, start: Position) -> Result<()> {
    loop {
        let token = cursor.peek()?;
        if token.ends_statement() {
            return Ok(());
        }
        // DuckDB's syntax error would quote the password.
        if token.is("IDENTIFIED") && cursor.sees("IDENTIFIED BY")? {
            return Err(token
                .start
                .syntax_error(format_args!("the statement that starts at {start} takes no IDENTIFIED BY"))
                .hint("Look for a mistyped keyword or a missing \";\" before it."));
        }
        secrets::refuse_in_call(*cursor)?;
        cursor.take()?;
    }
}

/// Takes `[language] [SET | SCALAR | ADAPTER] SCRIPT`. A table that is called "script" is not one.
fn accept_script_heading(cursor: &mut Cursor) -> Result<bool> {
    let mut ahead = *cursor;
    for choices in [&["JAVA", "LUA", "PYTHON", "PYTHON3", "R", "RUST"][..], &["SET", "SCALAR", "ADAPTER"]] {
        let next = ahead.peek()?;
        if choices.iter().any(|choice| next.is(choice)) {
            ahead.take()?;
        }
    }
    let found = ahead.accept("SCRIPT")?;
    if found {
        *cursor = ahead;
    }
    Ok(found)
}

fn read_create_script(cursor: &mut Cursor, start: Position) -> Result<StatementKind> {
    let name = cursor.dotted_name("a script name", 2)?.pop().unwrap_or_default();
    let Some(built_in) = BUILT_IN_SCRIPTS.into_iter().find(|known| known.eq_ignore_ascii_case(&name)) else {
        return Err(start
            .refusal(format_args!("cannot create the script {name}"))
            .hint(format!("DuckDB runs no Exasol scripts. {} are built in.", BUILT_IN_SCRIPTS.join(", "))));
    };
    let found_end = cursor.skip_past_line("/");
    // Without its own "/", the statement would swallow everything up to the next script's.
    if !found_end || cursor.text_since(start).split(['\n', '\r']).skip(1).any(starts_another_statement) {
        return Err(start.syntax_error("this CREATE SCRIPT has no end").hint("End it with a line that holds only /."));
    }
    Ok(StatementKind::CreateScript(built_in))
}

fn starts_another_statement(line: &str) -> bool {
    ["CREATE", "IMPORT INTO"].into_iter().any(|phrase| Cursor::new(line).sees(phrase).unwrap_or(false))
}
