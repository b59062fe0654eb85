//! A statement as DuckDB's own lexer cuts it.

use super::api::{Str, call, own};
use super::{Connection, Result};

const COMMENT: u32 = 6;
const END_OF_INPUT: u32 = 8;

/// A word, a quoted name, a literal or a symbol.
#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub text: &'a str,
    /// In bytes.
    pub start: usize,
}

impl Token<'_> {
    /// Whether this is the given symbol, or the given word in any letter case.
    pub(crate) fn is(&self, expected: &str) -> bool {
        self.text.eq_ignore_ascii_case(expected)
    }

    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

impl Connection {
    /// Without white space and comments.
    pub(crate) fn tokens<'a>(&self, sql: &'a str) -> Result<Vec<Token<'a>>> {
        // SAFETY: the connection and the text are alive.
        let lexer = unsafe { own!(tokenize_sql(self.handle(), &Str::new(sql)), token_iterator_destroy) }?;
        let mut tokens = Vec::new();
        loop {
            let (mut kind, mut start, mut length) = (0, 0, 0);
            // SAFETY: the iterator is alive.
            unsafe { call!(token_iterator_next(lexer.handle, &mut kind, &mut start, &mut length)) }?;
            let start = start as usize;
            match kind {
                END_OF_INPUT => return Ok(tokens),
                COMMENT => {}
                _ => tokens.push(Token { text: sql.get(start..start + length as usize).unwrap_or_default(), start }),
            }
        }
    }
}
