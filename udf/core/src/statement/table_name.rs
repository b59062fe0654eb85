//! `[database.][schema.]table`.

use std::fmt;

use super::cursor::Cursor;
use super::lexer::{Kind, is_word};
use super::position::Position;
use crate::sql::quote;
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct TableName {
    /// One to three parts, without their quotes and in the letter case that was typed.
    pub parts: Vec<String>,
}

impl TableName {
    /// Reads the value of a property such as `TABLE_NAME`.
    pub fn parse(text: &str) -> Result<Self> {
        let mut cursor = Cursor::new(text);
        match Self::read(&mut cursor) {
            Ok(name) if cursor.peek().is_ok_and(|token| token.kind == Kind::End) && !has_comment(text) => Ok(name),
            _ => Err(Error::new(format!("{} is not a table name", quote::literal(text))).hint(
                "Write table, schema.table or database.schema.table. \
                 Put a part in double quotes if it is not a plain word: sales.\"daily-totals\".",
            )),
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
        if token.kind == Kind::End {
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
