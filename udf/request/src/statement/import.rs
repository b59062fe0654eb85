//! `IMPORT [INTO target] FROM SCRIPT KAFKA_CONSUMER [AT ...] [WITH name = value ...]`.

use kafka_import_base::Result;

use super::check_size;
use super::cursor::Cursor;
use super::lexer::TokenKind;
use super::table_name::TableName;

/// What follows `IMPORT INTO`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ImportTarget {
    Table {
        name: TableName,
        columns: Option<Vec<String>>,
    },
    /// `INTO (name type, ...)`: each name, and its type as typed.
    Definitions(Vec<(String, String)>),
    /// `INTO SCHEMA [database.]schema`.
    Schema(Vec<String>),
    /// No `INTO`.
    Rows,
}

/// An `IMPORT` statement.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Import {
    pub target: ImportTarget,
    /// Upper-cased names and their values, in the statement's order.
    pub properties: Vec<(String, String)>,
}

/// Parses exactly one `IMPORT`, which may have comments and a closing `;`.
pub fn parse_import(text: &str) -> Result<Import> {
    check_size(text)?;
    let mut cursor = Cursor::new(text);
    if !cursor.sees("IMPORT")? {
        return Err(cursor.expected("an IMPORT statement").hint("Run other statements by themselves."));
    }
    let import = read_import(&mut cursor)?;
    while cursor.accept(";")? {}
    if cursor.peek()?.kind != TokenKind::End {
        return Err(cursor.expected("exactly one IMPORT statement").hint("Run other statements by themselves."));
    }
    Ok(import)
}

/// Parses `name type, ...`, without parentheses around it.
pub fn parse_definitions(text: &str) -> Result<Vec<(String, String)>> {
    check_size(text)?;
    let mut cursor = Cursor::new(text);
    let definitions = read_definitions(&mut cursor)?;
    if cursor.peek()?.kind != TokenKind::End {
        return Err(cursor.expected("\",\" or the end of the column definitions"));
    }
    Ok(definitions)
}

/// Stops before the statement's `;`.
pub(super) fn read_import(cursor: &mut Cursor) -> Result<Import> {
    cursor.expect("IMPORT")?;
    let target = read_target(cursor)?;
    read_source(cursor)?;
    skip_connection(cursor)?;
    refuse_error_clause(cursor)?;
    let properties = if cursor.accept("WITH")? { read_properties(cursor)? } else { Vec::new() };
    if !cursor.peek()?.ends_statement() {
        return Err(cursor.expected("\"WITH\" and the import's properties"));
    }
    check_stray_semicolon(*cursor)?;
    Ok(Import { target, properties })
}

/// No statement starts with `name =`, so the `;` before one has cut an import in two.
fn check_stray_semicolon(mut cursor: Cursor) -> Result<()> {
    let semicolon = cursor.take()?;
    if cursor.sees_assignment()? {
        return Err(semicolon
            .start
            .syntax_error("this \";\" ends the IMPORT, but more properties follow it")
            .hint("Remove the stray \";\"."));
    }
    Ok(())
}

fn read_target(cursor: &mut Cursor) -> Result<ImportTarget> {
    if !cursor.accept("INTO")? {
        return Ok(ImportTarget::Rows);
    }
    if cursor.accept("(")? {
        let definitions = read_definitions(cursor)?;
        cursor.expect(")")?;
        return Ok(ImportTarget::Definitions(definitions));
    }
    if !cursor.sees("SCHEMA FROM")?
        && !cursor.sees("SCHEMA .")?
        && !cursor.sees("SCHEMA (")?
        && cursor.accept("SCHEMA")?
    {
        return cursor.dotted_name("a schema name", 2).map(ImportTarget::Schema);
    }
    if cursor.sees("FROM")? {
        return Err(cursor.expected("a table name"));
    }
    let name = TableName::read(cursor)?;
    let columns = if cursor.accept("(")? { Some(read_column_list(cursor)?) } else { None };
    Ok(ImportTarget::Table { name, columns })
}

fn read_column_list(cursor: &mut Cursor) -> Result<Vec<String>> {
    let mut columns = vec![cursor.name("a column name")?];
    while cursor.accept(",")? {
        columns.push(cursor.name("a column name")?);
    }
    cursor.expect(")")?;
    Ok(columns)
}

fn read_definitions(cursor: &mut Cursor) -> Result<Vec<(String, String)>> {
    let mut definitions = Vec::new();
    loop {
        let next = cursor.peek()?;
        if next.is("LIKE") {
            return Err(next.start.refusal("INTO (LIKE ...) is not supported").hint("List each column and its type."));
        }
        definitions.push((cursor.name("a column name")?, read_type(cursor)?));
        if !cursor.accept(",")? {
            return Ok(definitions);
        }
    }
}

/// DuckDB judges the type. This only finds its end, and makes sure that its brackets are its own.
fn read_type(cursor: &mut Cursor) -> Result<String> {
    let start = cursor.peek()?.start;
    cursor.name("a column type")?;
    let mut closers = Vec::new();
    loop {
        let token = cursor.peek()?;
        let closes = token.is(")") || token.is("]") || token.ends_statement();
        match closers.last() {
            None if closes || token.is(",") => return Ok(cursor.text_since(start).to_owned()),
            Some(&closer) if closes => {
                cursor.expect(closer)?;
                closers.pop();
                continue;
            }
            _ if token.is("(") => closers.push(")"),
            _ if token.is("[") => closers.push("]"),
            _ => {}
        }
        cursor.take()?;
    }
}

fn read_source(cursor: &mut Cursor) -> Result<()> {
    cursor.expect("FROM")?;
    if !cursor.accept("SCRIPT")? {
        return Err(cursor
            .expected("\"SCRIPT KAFKA_CONSUMER\"")
            .hint("IMPORT reads only from Kafka. For files, use DuckDB's COPY or read_csv."));
    }
    let start = cursor.peek()?.start;
    let script = cursor.dotted_name("a script name", 2)?.pop().unwrap_or_default();
    if !script.eq_ignore_ascii_case("KAFKA_CONSUMER") {
        return Err(start
            .refusal(format_args!("there is no import script {script}"))
            .hint("Write FROM SCRIPT KAFKA_CONSUMER."));
    }
    Ok(())
}

/// Exasol's grammar allows `AT`, and its Kafka connector makes no use of it.
fn skip_connection(cursor: &mut Cursor) -> Result<()> {
    if !cursor.accept("AT")? {
        return Ok(());
    }
    if cursor.sees("WITH")? {
        return Err(cursor.expected("a connection name or an address"));
    }
    skip_name_or_string(cursor)?;
    for clause in ["USER", "IDENTIFIED BY", "PUBLIC KEY", "SESSION TOKEN"] {
        if cursor.accept(clause)? {
            skip_name_or_string(cursor)?;
        }
        let _ = cursor.accept("IGNORE CERTIFICATE")? || cursor.accept("VERIFY CERTIFICATE")?;
    }
    Ok(())
}

fn skip_name_or_string(cursor: &mut Cursor) -> Result<()> {
    let token = cursor.peek()?;
    if token.name().is_none() && token.string()?.is_none() {
        return Err(cursor.expected("a name or a string"));
    }
    cursor.take().map(drop)
}

fn refuse_error_clause(cursor: &Cursor) -> Result<()> {
    for clause in ["ERRORS INTO", "REJECT LIMIT"] {
        if cursor.sees(clause)? {
            return Err(cursor
                .peek()?
                .start
                .refusal(format_args!("{clause} does not apply to IMPORT FROM SCRIPT"))
                .hint("Remove the clause. Exasol too allows it only for files and databases."));
        }
    }
    Ok(())
}

fn read_properties(cursor: &mut Cursor) -> Result<Vec<(String, String)>> {
    let mut properties = Vec::new();
    loop {
        refuse_error_clause(cursor)?;
        if !cursor.sees_assignment()? {
            let or_end = if properties.is_empty() { "" } else { ", or \";\"" };
            return Err(cursor.expected(&format!("a property, as NAME = 'value'{or_end}")));
        }
        let name = cursor.name("a property name")?.to_uppercase();
        cursor.expect("=")?;
        properties.push((name, read_value(cursor)?));
        cursor.accept(",")?;
        if cursor.peek()?.ends_statement() {
            return Ok(properties);
        }
    }
}

fn read_value(cursor: &mut Cursor) -> Result<String> {
    let mut ahead = *cursor;
    let sign = if ahead.accept("-")? { "-" } else { "" };
    let token = ahead.take()?;
    let value = match token.string()? {
        _ if token.kind == TokenKind::Number && token.text.parse::<f64>().is_ok() => format!("{sign}{}", token.text),
        Some(string) if sign.is_empty() => string,
        None if sign.is_empty() && (token.is("TRUE") || token.is("FALSE")) => token.text.to_ascii_lowercase(),
        _ => return Err(cursor.expected("a value in straight single quotes")),
    };
    *cursor = ahead;
    Ok(value)
}
