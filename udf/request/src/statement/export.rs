//! `EXPORT table [(columns)] | (query) INTO SCRIPT KAFKA_PRODUCER [AT ...] WITH name = value ...`.

use kafka_import_base::{Error, Result, excerpt, quote};

use super::check_size;
use super::cursor::Cursor;
use super::import::{
    check_stray_semicolon, read_column_list, read_list, read_properties, read_script_name, skip_connection,
};
use super::lexer::TokenKind;
use super::secrets::refuse_in_call;
use super::table_name::TableName;
use crate::properties::{Key, Properties};

/// What an `EXPORT` sends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ExportSource {
    Table {
        name: TableName,
        columns: Option<Vec<String>>,
    },
    /// As it was typed, without its parentheses.
    Query(String),
}

/// An `EXPORT` to Kafka.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Export {
    pub source: ExportSource,
    /// Upper-cased names and their values, in the statement's order.
    pub properties: Vec<(String, String)>,
}

impl Export {
    /// The query for its rows.
    pub fn query(&self) -> String {
        match &self.source {
            ExportSource::Query(text) => text.clone(),
            ExportSource::Table { name, columns } => {
                let columns =
                    columns.as_ref().map(|names| Vec::from_iter(names.iter().map(|name| quote::identifier(name))));
                format!(
                    "SELECT {} FROM {}",
                    columns.map_or("*".to_owned(), |names| names.join(", ")),
                    quote::qualified(&name.parts)
                )
            }
        }
    }

    /// The statement that parses to it.
    pub fn text(&self) -> String {
        let source = match &self.source {
            ExportSource::Query(text) => format!("({text})"),
            ExportSource::Table { name, columns } => {
                let names = Vec::from_iter(columns.iter().flatten().map(|name| quote::identifier(name)));
                let columns = columns.as_ref().map(|_| format!(" ({})", names.join(", ")));
                quote::qualified(&name.parts) + &columns.unwrap_or_default()
            }
        };
        let pairs = self
            .properties
            .iter()
            .map(|(name, value)| format!(" {} = {}", quote::identifier(name), quote::literal(value)));
        format!("EXPORT {source} INTO SCRIPT KAFKA_PRODUCER WITH{}", String::from_iter(pairs))
    }
}

/// Parses exactly one `EXPORT`. `None` for a text that starts otherwise.
pub fn parse_export(text: &str) -> Result<Option<Export>> {
    check_size(text)?;
    let mut cursor = Cursor::new(text);
    if !is_export(cursor)? {
        return Ok(None);
    }
    let export = read_export(&mut cursor)?;
    while cursor.accept(";")? {}
    if cursor.peek()?.kind != TokenKind::End {
        return Err(cursor.expected("exactly one EXPORT statement").hint("Run other statements by themselves."));
    }
    Ok(Some(export))
}

/// The names in a property such as `KEY_COLUMNS`.
pub fn column_names(properties: &Properties, key: Key) -> Result<Vec<String>> {
    let Some(text) = properties.given(key) else { return Ok(Vec::new()) };
    let mut cursor = Cursor::new(text);
    match read_list(&mut cursor, |cursor| cursor.name("a column name")) {
        Ok(names) if cursor.peek().is_ok_and(|next| next.kind == TokenKind::End) => Ok(names),
        _ => Err(Error::new(format!("{key} cannot be '{}'", excerpt(text)))
            .hint("Separate columns by commas, and put a name that is not a plain word in double quotes.")),
    }
}

/// Whether it is DuckDB's `COPY` with `FORMAT kafka`.
pub fn copies_to_kafka(statement: &str) -> bool {
    let mut cursor = Cursor::new(statement);
    if cursor.sees("COPY") != Ok(true) {
        return false;
    }
    while let Some(token) = cursor.take().ok().filter(|token| !token.ends_statement()) {
        let Some(next) = cursor.peek().ok().filter(|_| token.is("FORMAT")) else { continue };
        if next.name().or(next.string().ok().flatten()).is_some_and(|format| format.eq_ignore_ascii_case("kafka")) {
            return true;
        }
    }
    false
}

/// DuckDB has an `EXPORT DATABASE` of its own.
pub(super) fn is_export(cursor: Cursor) -> Result<bool> {
    Ok(cursor.sees("EXPORT")? && !cursor.sees("EXPORT DATABASE")?)
}

/// Stops before the statement's `;`.
pub(super) fn read_export(cursor: &mut Cursor) -> Result<Export> {
    cursor.expect("EXPORT")?;
    let source = if cursor.accept("(")? {
        ExportSource::Query(read_query(cursor)?)
    } else {
        let name = TableName::read(cursor)?;
        ExportSource::Table { name, columns: cursor.accept("(")?.then(|| read_column_list(cursor)).transpose()? }
    };
    if !cursor.accept("INTO SCRIPT")? {
        return Err(cursor
            .expected("\"INTO SCRIPT KAFKA_PRODUCER\"")
            .hint("EXPORT takes a table, or a query in parentheses, and writes only to Kafka. For files, use COPY."));
    }
    read_script_name(cursor, "export", "INTO", "KAFKA_PRODUCER")?;
    skip_connection(cursor)?;
    cursor.expect("WITH")?;
    let properties = read_properties(cursor, ";")?;
    check_stray_semicolon(*cursor).map(|()| Export { source, properties })
}

/// DuckDB judges the query. This only finds its end, and makes sure that its parentheses are its own.
fn read_query(cursor: &mut Cursor) -> Result<String> {
    let (start, mut depth) = (cursor.peek()?.start, 0);
    loop {
        let token = cursor.peek()?;
        if token.ends_statement() || token.is(")") && depth == 0 {
            let text = cursor.text_since(start).to_owned();
            return cursor.expect(")").map(|()| text);
        }
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        refuse_in_call(*cursor)?;
        cursor.take()?;
    }
}
