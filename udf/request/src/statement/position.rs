//! Places in a text whose lines end in LF, CRLF or CR.

use std::fmt;

use kafka_import_base::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Position {
    pub offset: usize,
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub(super) const START: Self = Self { offset: 0, line: 1, column: 1 };

    /// The position `length` bytes further on in `source`.
    pub(super) fn advanced(mut self, source: &str, length: usize) -> Self {
        for character in source[self.offset..self.offset + length].chars() {
            self.offset += character.len_utf8();
            if character == '\n' || (character == '\r' && !source[self.offset..].starts_with('\n')) {
                self.line += 1;
                self.column = 1;
            } else {
                self.column += 1;
            }
        }
        self
    }

    pub(super) fn syntax_error(self, problem: impl fmt::Display) -> Error {
        Error::new(format!("syntax error at {self}: {problem}"))
    }

    /// For a statement that is well formed, but that cannot be run here.
    pub(super) fn refusal(self, problem: impl fmt::Display) -> Error {
        Error::new(format!("{self}: {problem}"))
    }
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "line {}, column {}", self.line, self.column)
    }
}
