//! `IMPORT [INTO target] FROM SCRIPT KAFKA_CONSUMER [AT ...] [WITH name = value ...]`.

use kafka_import_base::{Result, quote};
use serde::{Deserialize, Serialize};

use super::check_size;
use super::cursor::Cursor;
use super::enclosing::{Enclosing, has_enclosed_import, read_enclosing};
use super::lexer::TokenKind;
use super::table_name::TableName;

/// What follows `IMPORT INTO`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ImportTarget {
    Table {
        name: TableName,
        columns: Option<Vec<String>>,
    },
    /// `INTO (name type, ...)`.
    Definitions(Vec<Definition>),
    /// `INTO SCHEMA [database.]schema`.
    Schema(Vec<String>),
    /// No `INTO`.
    Rows,
}

impl ImportTarget {
    /// For a table, or for a name that stands for a whole schema.
    pub fn of_table(name: TableName, columns: Option<Vec<String>>) -> Self {
        match name.parts.split_last() {
            Some((_, schema)) if name.is_schema() => Self::Schema(schema.to_vec()),
            _ => Self::Table { name, columns },
        }
    }
}

/// An item of `INTO (...)`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Definition {
    /// A name, and its type as typed.
    Column(String, String),
    /// The columns of a table.
    Like(TableName),
}

/// An `IMPORT`, by itself or inside another statement.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Import {
    pub target: ImportTarget,
    /// Upper-cased names and their values, in the statement's order.
    pub properties: Vec<(String, String)>,
    pub enclosing: Option<Enclosing>,
}

impl Import {
    /// The statement that parses to it.
    pub fn text(&self) -> String {
        let list = |items: Vec<String>| format!("({})", items.join(", "));
        let definition = |definition: &Definition| match definition {
            Definition::Column(name, ty) => format!("{} {ty}", quote::identifier(name)),
            Definition::Like(table) => format!("LIKE {}", quote::qualified(&table.parts)),
        };
        let target = match &self.target {
            ImportTarget::Table { name, columns } => {
                let columns =
                    columns.as_ref().map(|names| list(names.iter().map(|name| quote::identifier(name)).collect()));
                format!("INTO {} {}", quote::qualified(&name.parts), columns.unwrap_or_default())
            }
            ImportTarget::Definitions(items) => format!("INTO {}", list(items.iter().map(definition).collect())),
            ImportTarget::Schema(parts) => format!("INTO SCHEMA {}", quote::qualified(parts)),
            ImportTarget::Rows => String::new(),
        };
        let mut text = format!("IMPORT {target} FROM SCRIPT KAFKA_CONSUMER");
        for (index, (name, value)) in self.properties.iter().enumerate() {
            let lead = if index == 0 { " WITH" } else { "" };
            text += &format!("{lead} {} = {}", quote::identifier(name), quote::literal(value));
        }
        self.enclosing.as_ref().map_or(text.clone(), |enclosing| enclosing.around(&text))
    }

    /// The table of the `INSERT` or `MERGE` that it stands in.
    pub fn enclosing_table(&self) -> Option<&TableName> {
        self.enclosing.as_ref()?.table.as_ref()
    }
}

/// Parses exactly one `IMPORT`, or one statement with an `IMPORT` in it. It may have comments and a closing `;`.
pub fn parse_import(text: &str) -> Result<Import> {
    check_size(text)?;
    let mut cursor = Cursor::new(text);
    let import = match cursor.sees("IMPORT")? {
        true => read_import(&mut cursor)?,
        false if has_enclosed_import(cursor)? => read_enclosing(&mut cursor)?,
        false => return Err(cursor.expected("an IMPORT statement").hint("Run other statements by themselves.")),
    };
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
    let definitions = read_list(&mut cursor, read_column)?;
    if cursor.peek()?.kind != TokenKind::End {
        return Err(cursor.expected("\",\" or the end of the column definitions"));
    }
    Ok(definitions)
}

/// Stops before the statement's `;`.
pub(super) fn read_import(cursor: &mut Cursor) -> Result<Import> {
    let import = read_up_to(cursor, ";")?;
    check_stray_semicolon(*cursor)?;
    Ok(import)
}

/// Stops before the closing parenthesis.
pub(super) fn read_enclosed_import(cursor: &mut Cursor) -> Result<Import> {
    read_up_to(cursor, ")")
}

fn read_up_to(cursor: &mut Cursor, end: &str) -> Result<Import> {
    cursor.expect("IMPORT")?;
    let target = read_target(cursor)?;
    read_source(cursor)?;
    skip_connection(cursor)?;
    refuse_error_clause(cursor)?;
    let properties = if cursor.accept("WITH")? { read_properties(cursor, end)? } else { Vec::new() };
    if !has_ended(cursor, end)? {
        return Err(cursor.expected("\"WITH\" and the import's properties"));
    }
    Ok(Import { target, properties, enclosing: None })
}

fn has_ended(cursor: &Cursor, end: &str) -> Result<bool> {
    cursor.peek().map(|next| if end == ";" { next.ends_statement() } else { next.is(end) })
}

/// No statement starts with `name =`, so the `;` before one has cut an import in two.
pub(super) fn check_stray_semicolon(mut cursor: Cursor) -> Result<()> {
    let semicolon = cursor.take()?;
    if cursor.sees_assignment()? {
        return Err(semicolon
            .start
            .syntax_error("this \";\" ends the statement, but more properties follow it")
            .hint("Remove the stray \";\"."));
    }
    Ok(())
}

fn read_target(cursor: &mut Cursor) -> Result<ImportTarget> {
    if !cursor.accept("INTO")? {
        return Ok(ImportTarget::Rows);
    }
    if cursor.accept("(")? {
        let definitions = read_list(cursor, read_definition)?;
        cursor.expect(")")?;
        return Ok(ImportTarget::Definitions(definitions));
    }
    if cursor.sees("LIKE")? && !cursor.sees("LIKE FROM")? && !cursor.sees("LIKE (")? && !cursor.sees("LIKE .")? {
        return Ok(ImportTarget::Definitions(vec![read_definition(cursor)?]));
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

pub(super) fn read_column_list(cursor: &mut Cursor) -> Result<Vec<String>> {
    let columns = read_list(cursor, |cursor| cursor.name("a column name"))?;
    cursor.expect(")").map(|()| columns)
}

pub(super) fn read_list<T>(cursor: &mut Cursor, read_item: fn(&mut Cursor) -> Result<T>) -> Result<Vec<T>> {
    let mut items = vec![read_item(cursor)?];
    while cursor.accept(",")? {
        items.push(read_item(cursor)?);
    }
    Ok(items)
}

fn read_definition(cursor: &mut Cursor) -> Result<Definition> {
    match cursor.accept("LIKE")? {
        true => TableName::read(cursor).map(Definition::Like),
        false => read_column(cursor).map(|(name, ty)| Definition::Column(name, ty)),
    }
}

fn read_column(cursor: &mut Cursor) -> Result<(String, String)> {
    Ok((cursor.name("a column name")?, read_type(cursor)?))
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
    read_script_name(cursor, "import", "FROM", "KAFKA_CONSUMER")
}

/// It may have a schema in front. `kind` and `preposition` are for the refusal of any other name.
pub(super) fn read_script_name(cursor: &mut Cursor, kind: &str, preposition: &str, name: &str) -> Result<()> {
    let start = cursor.peek()?.start;
    let script = cursor.dotted_name("a script name", 2)?.pop().unwrap_or_default();
    if !script.eq_ignore_ascii_case(name) {
        return Err(start
            .refusal(format_args!("there is no {kind} script {script}"))
            .hint(format!("Write {preposition} SCRIPT {name}.")));
    }
    Ok(())
}

/// Exasol's grammar allows `AT`, and its Kafka connector makes no use of it.
pub(super) fn skip_connection(cursor: &mut Cursor) -> Result<()> {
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

pub(super) fn read_properties(cursor: &mut Cursor, end: &str) -> Result<Vec<(String, String)>> {
    let mut properties = Vec::new();
    loop {
        refuse_error_clause(cursor)?;
        if !cursor.sees_assignment()? {
            let or_end = if properties.is_empty() { String::new() } else { format!(", or \"{end}\"") };
            return Err(cursor.expected(&format!("a property, as NAME = 'value'{or_end}")));
        }
        let name = cursor.name("a property name")?.to_uppercase();
        cursor.expect("=")?;
        properties.push((name, read_value(cursor)?));
        cursor.accept(",")?;
        if has_ended(cursor, end)? {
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
