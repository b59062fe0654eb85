//! `delimitedtext`: a line for each operation, without quoting. An empty field is a column that was not sent.

use kafka_import_base::{Error, Result, excerpt};
use kafka_import_codec::{Decoded, Fault, Fields, Value};
use kafka_import_request::{Key, Properties, key};

use crate::options::{ColumnLists, Options};

pub(crate) struct Layout {
    field_delimiter: String,
    line_delimiter: String,
    metadata: Vec<String>,
    columns: ColumnLists,
}

impl Layout {
    pub(crate) fn new(properties: &Properties) -> Result<Self> {
        let metadata = properties.get(key::DELIMITED_METADATA).unwrap_or_default();
        Ok(Self {
            field_delimiter: delimiter(properties, key::FIELD_DELIMITER)?,
            line_delimiter: delimiter(properties, key::LINE_DELIMITER)?,
            metadata: metadata.split(',').map(|name| name.trim().to_owned()).collect(),
            columns: ColumnLists::new(properties, key::DELIMITED_COLUMNS)?,
        })
    }

    pub(crate) fn read<'a>(&'a self, text: &'a str, options: &Options) -> Decoded<Vec<Value<'a>>> {
        text.split_terminator(&self.line_delimiter).map(|line| self.line(line, options).map(Value::Object)).collect()
    }

    fn line<'a>(&'a self, line: &'a str, options: &Options) -> Decoded<Fields<'a>> {
        let mut cells = line.split(&self.field_delimiter);
        let mut operation = Fields::default();
        for name in &self.metadata {
            let cell = cells.next().ok_or_else(|| {
                Fault::new(format!("a line ends before its \"{name}\""))
                    .hint("Check FIELD_DELIMITER and DELIMITED_METADATA.")
            })?;
            operation.push(name, if name == "tokens" { tokens(cell) } else { Value::Text(cell.into()) });
        }
        let code = options.code(operation.get(options.field("op_type")).text().unwrap_or_default());
        let image = match code {
            "T" => return Ok(operation),
            "D" => "before",
            _ => "after",
        };
        let cells: Vec<&str> = cells.collect();
        let table = operation.get(options.field("table")).text().unwrap_or_default();
        let pairs: Vec<(&str, &str)> = match self.columns.of(table) {
            Some(names) if names.len() == cells.len() => names.iter().map(String::as_str).zip(cells).collect(),
            None if cells.len().is_multiple_of(2) => cells.chunks(2).map(|pair| (pair[0], pair[1])).collect(),
            _ => {
                return Err(Fault::new(format!(
                    "a line of {} has {} fields for its columns",
                    excerpt(table),
                    cells.len()
                ))
                .hint("List them all in DELIMITED_COLUMNS. No value may hold a delimiter."));
            }
        };
        let mut columns = Fields::default();
        for (name, cell) in pairs {
            let value = match cell {
                _ if cell == options.null_text.as_deref().unwrap_or("NULL") => Value::Null,
                "" => Value::Unsent,
                _ => Value::Text(cell.into()),
            };
            columns.push(name, value);
        }
        operation.push(image, Value::Object(columns));
        Ok(operation)
    }
}

fn tokens(cell: &str) -> Value<'_> {
    let mut tokens = Fields::default();
    cell.split(',')
        .filter_map(|token| token.split_once('='))
        .for_each(|(name, value)| tokens.push(name, Value::Text(value.into())));
    Value::Object(tokens)
}

fn delimiter(properties: &Properties, property: Key) -> Result<String> {
    let text = properties.get(property).unwrap_or_default();
    let mut pieces = text.split('\\');
    let mut delimiter = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let hex = || Some((u8::from_str_radix(piece.get(1..3)?, 16).ok()?, 3));
        let escape = match piece.bytes().next() {
            Some(b'n') => Some((b'\n', 1)),
            Some(b'r') => Some((b'\r', 1)),
            Some(b't') => Some((b'\t', 1)),
            Some(b'x') => hex(),
            _ => None,
        };
        let (byte, length) = escape.ok_or_else(|| {
            Error::new(format!("{property} cannot be '{}'", excerpt(text)))
                .hint(r"The escapes are \t, \n, \r and \xNN.")
        })?;
        delimiter.push(byte.into());
        delimiter.push_str(&piece[length..]);
    }
    Ok(delimiter)
}
