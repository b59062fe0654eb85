//! `[database.][schema.]table`.

use std::fmt;

use kafka_import_base::{Error, Result, quote};

use super::cursor::Cursor;
use super::lexer::{TokenKind, is_word};
use super::position::Position;

/// A table's name as the user gave it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct TableName {
    /// One to three parts, without their quotes and in the letter case that was typed.
    pub parts: Vec<String>,
}

impl TableName {
    /// The table's name where an import fills a whole schema.
    pub const EVERY_TABLE: &str = "*";

    /// Reads the value of a property such as `TABLE_NAME`.
    pub fn parse(text: &str) -> Result<Self> {
        let mut cursor = Cursor::new(text);
        match Self::read(&mut cursor) {
            Ok(name) if cursor.peek().is_ok_and(|token| token.kind == TokenKind::End) && !has_comment(text) => Ok(name),
            _ => Err(Error::new(format!("{} is not a table name", quote::literal(text))).hint(
                "Write table, schema.table or database.schema.table. \
                 Put a part in double quotes if it is not a plain word: sales.\"daily-totals\".",
            )),
        }
    }

    /// Stands for every table of the schema with this name.
    pub fn of_schema(mut parts: Vec<String>) -> Self {
        parts.push(Self::EVERY_TABLE.to_owned());
        Self { parts }
    }

    /// A table, or a whole schema as in `shop.*`.
    pub fn parse_target(text: &str) -> Result<Self> {
        Self::parse(&text.strip_suffix(".*").map_or_else(|| text.to_owned(), |schema| format!("{schema}.\"*\"")))
    }

    /// Whether it stands for a whole schema.
    pub fn is_schema(&self) -> bool {
        matches!(&self.parts[..], [_, .., last] if last == Self::EVERY_TABLE)
    }

    /// The stored database that a three-part name gives.
    pub fn database(&self) -> Option<&str> {
        match &self.parts[..] {
            [database, _, _] if !database.eq_ignore_ascii_case("temp") => Some(database),
            _ => None,
        }
    }

    pub(super) fn read(cursor: &mut Cursor) -> Result<Self> {
        Ok(Self { parts: cursor.dotted_name("a table name", 3)? })
    }
}

/// `sales--old` must not be taken for `sales`.
fn has_comment(text: &str) -> bool {
    let mut cursor = Cursor::new(text);
    let mut previous_end = Position::START;
    while let Ok(token) = cursor.take() {
        if text[previous_end.offset..token.start.offset].contains(['-', '/']) {
            return true;
        }
        if token.kind == TokenKind::End {
            break;
        }
        previous_end = token.end;
    }
    false
}

/// For messages, and read back by [`TableName::parse`]. SQL needs [`quote::qualified`], for its keywords.
impl fmt::Display for TableName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.parts.iter().map(|part| if is_word(part) { part.clone() } else { quote::identifier(part) });
        out.write_str(&parts.collect::<Vec<_>>().join("."))
    }
}
