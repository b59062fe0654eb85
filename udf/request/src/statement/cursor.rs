//! Steps through tokens. It reads them only when asked, because a script's body is not SQL.

use kafka_import_base::{Error, Result};

use super::lexer::{Token, token_at};
use super::position::Position;

/// Cheap to copy, which is how the parsers look ahead.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    source: &'a str,
    /// The end of the last token taken.
    at: Position,
    /// The statement's first token that spans lines: the usual sign of a forgotten closing quote.
    runaway_quote: Option<Position>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, at: Position::START, runaway_quote: None }
    }

    pub(super) fn peek(&self) -> Result<Token<'a>> {
        token_at(self.source, self.at).map_err(|error| self.with_quote_hint(error))
    }

    pub(super) fn take(&mut self) -> Result<Token<'a>> {
        let token = self.peek()?;
        self.at = token.end;
        if token.is(";") {
            self.runaway_quote = None;
        } else if token.end.line > token.start.line {
            self.runaway_quote.get_or_insert(token.start);
        }
        Ok(token)
    }

    /// Takes these keywords or symbols, separated by spaces, if all of them come next.
    pub(super) fn accept(&mut self, phrase: &str) -> Result<bool> {
        let mut ahead = *self;
        for expected in phrase.split(' ') {
            if !ahead.take()?.is(expected) {
                return Ok(false);
            }
        }
        *self = ahead;
        Ok(true)
    }

    pub(super) fn sees(mut self, phrase: &str) -> Result<bool> {
        self.accept(phrase)
    }

    /// Whether `name =` comes next.
    pub(super) fn sees_assignment(mut self) -> Result<bool> {
        Ok(self.take()?.name().is_some() && self.sees("=")?)
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.accept(phrase)? { Ok(()) } else { Err(self.expected(&format!("\"{phrase}\""))) }
    }

    pub(super) fn expect_statement_end(&self) -> Result<()> {
        if self.peek()?.ends_statement() { Ok(()) } else { Err(self.expected("\";\"")) }
    }

    pub(super) fn name(&mut self, what: &str) -> Result<String> {
        let name = self.peek()?.name().ok_or_else(|| self.expected(what))?;
        self.take()?;
        Ok(name)
    }

    /// One to `most_parts` names, joined by dots.
    pub(super) fn dotted_name(&mut self, what: &str, most_parts: usize) -> Result<Vec<String>> {
        let start = self.peek()?.start;
        let mut parts = vec![self.name(what)?];
        while self.accept(".")? {
            parts.push(self.name("a name after the dot")?);
        }
        if parts.len() > most_parts {
            return Err(start.syntax_error(format_args!("{what} has at most {most_parts} parts")));
        }
        Ok(parts)
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        match self.peek() {
            Ok(token) => self.with_quote_hint(token.start.syntax_error(format_args!("expected {what}"))),
            Err(error) => error,
        }
    }

    /// The text from `start` to the end of the last token taken.
    pub(super) fn text_since(&self, start: Position) -> &'a str {
        self.source.get(start.offset..self.at.offset).unwrap_or_default()
    }

    /// Skips raw text up to the end of the next line that holds only `mark`, if there is one.
    pub(super) fn skip_past_line(&mut self, mark: &str) -> bool {
        let mut length = 0;
        for (index, line) in self.source[self.at.offset..].split(['\n', '\r']).enumerate() {
            if index > 0 && line.trim() == mark {
                self.at = self.at.advanced(self.source, length + line.trim_end().len());
                return true;
            }
            length += line.len() + 1;
        }
        false
    }

    fn with_quote_hint(&self, error: Error) -> Error {
        match self.runaway_quote {
            Some(start) => error.hint(format!("The quote at {start} runs past its line. Is a closing quote missing?")),
            None => error,
        }
    }
}
