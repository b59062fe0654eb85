//! DuckDB's lexical rules, as far as they decide where a name, a string or a statement ends.

use kafka_import_base::Result;

use super::position::Position;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TokenKind {
    Word,
    QuotedName,
    Number,
    String,
    /// `E'...'`, in which a backslash escapes.
    EscapeString,
    /// `$tag$...$tag$`, with the length of `$tag$`.
    DollarString(usize),
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub start: Position,
    pub end: Position,
}

impl Token<'_> {
    /// Whether this is the given symbol, or the given keyword in any letter case.
    pub(super) fn is(&self, expected: &str) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Symbol) && self.text.eq_ignore_ascii_case(expected)
    }

    pub(super) fn ends_statement(&self) -> bool {
        self.kind == TokenKind::End || self.is(";")
    }

    pub(super) fn name(&self) -> Option<String> {
        match self.kind {
            TokenKind::Word => Some(self.text.to_owned()),
            TokenKind::QuotedName if self.text.len() > 2 => Some(self.inner(1, 1).replace("\"\"", "\"")),
            _ => None,
        }
    }

    pub(super) fn string(&self) -> Result<Option<String>> {
        Ok(match self.kind {
            TokenKind::String => Some(self.inner(1, 1).replace("''", "'")),
            TokenKind::DollarString(tag) => Some(self.inner(tag, tag).to_owned()),
            TokenKind::EscapeString => Some(
                unescape(self.inner(2, 1))
                    .ok_or_else(|| self.start.syntax_error("this string has an escape that is not a character"))?,
            ),
            _ => None,
        })
    }

    fn inner(&self, opening: usize, closing: usize) -> &str {
        &self.text[opening..self.text.len() - closing]
    }
}

/// The first token at or after `from`.
pub(super) fn token_at(source: &str, from: Position) -> Result<Token<'_>> {
    let start = skip_blanks(source, from)?;
    let rest = &source[start.offset..];
    let unclosed = |what: &str| start.syntax_error(format_args!("this {what} is never closed"));
    let (kind, length) = match rest.chars().next() {
        None => (TokenKind::End, 0),
        Some('\'') => (TokenKind::String, quoted_length(rest, false).ok_or_else(|| unclosed("string"))?),
        Some('"') => (TokenKind::QuotedName, quoted_length(rest, false).ok_or_else(|| unclosed("quoted name"))?),
        Some('e' | 'E') if rest[1..].starts_with('\'') => {
            (TokenKind::EscapeString, 1 + quoted_length(&rest[1..], true).ok_or_else(|| unclosed("string"))?)
        }
        Some('$') => match dollar_tag(rest) {
            Some(tag) => {
                let body = rest[tag.len()..].find(tag).ok_or_else(|| unclosed("string"))?;
                (TokenKind::DollarString(tag.len()), body + 2 * tag.len())
            }
            None => (TokenKind::Symbol, 1),
        },
        Some('0'..='9') => {
            (TokenKind::Number, length_while(rest, |c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_')))
        }
        Some(first) if starts_word(first) => (TokenKind::Word, length_while(rest, continues_word)),
        Some(symbol) => (TokenKind::Symbol, symbol.len_utf8()),
    };
    Ok(Token { kind, text: &rest[..length], start, end: start.advanced(source, length) })
}

pub(super) fn is_word(text: &str) -> bool {
    text.starts_with(starts_word) && text.chars().all(continues_word)
}

/// Text pasted from web pages brings no-break and zero-width spaces along.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

fn starts_word(character: char) -> bool {
    character.is_ascii_alphabetic() || character == '_' || !(character.is_ascii() || is_blank(character))
}

fn continues_word(character: char) -> bool {
    starts_word(character) || character.is_ascii_digit() || character == '$'
}

fn length_while(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|character| !belongs(character)).unwrap_or(text.len())
}

fn skip_blanks(source: &str, mut at: Position) -> Result<Position> {
    loop {
        let rest = &source[at.offset..];
        let length = if rest.starts_with("--") {
            length_while(rest, |c| !matches!(c, '\n' | '\r'))
        } else if rest.starts_with("/*") {
            block_comment_length(rest).ok_or_else(|| at.syntax_error("this comment is never closed"))?
        } else {
            length_while(rest, is_blank)
        };
        if length == 0 {
            return Ok(at);
        }
        at = at.advanced(source, length);
    }
}

fn block_comment_length(text: &str) -> Option<usize> {
    let (mut depth, mut at) = (1_usize, 2);
    while depth > 0 {
        (depth, at) = match text.as_bytes().get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

/// `text` starts with its quote, which stands for itself when doubled.
fn quoted_length(text: &str, backslash_escapes: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let (quote, mut at) = (bytes[0], 1);
    loop {
        at += match *bytes.get(at)? {
            b'\\' if backslash_escapes => 2,
            byte if byte != quote => 1,
            _ if bytes.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

/// The `$tag$` that `text` starts with; `$1` and `$name` are parameters instead.
fn dollar_tag(text: &str) -> Option<&str> {
    let name = &text[1..][..length_while(&text[1..], |c| c != '$' && continues_word(c))];
    let is_tag = (name.is_empty() || is_word(name)) && text[1 + name.len()..].starts_with('$');
    is_tag.then(|| &text[..name.len() + 2])
}

fn unescape(mut body: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(body.len());
    while let Some(at) = body.find(['\\', '\'']) {
        bytes.extend_from_slice(&body.as_bytes()[..at]);
        // The second half of a doubled quote reads as an escaped quote.
        body = unescape_one(&body[at + 1..], &mut bytes)?;
    }
    bytes.extend_from_slice(body.as_bytes());
    String::from_utf8(bytes).ok()
}

/// Appends what the escape at the start of `text` stands for, and returns the text after it.
fn unescape_one<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let mut characters = text.chars();
    let first = characters.next()?;
    let rest = characters.as_str();
    let number = |digits: &'a str, radix: u32, most: usize| {
        let (digits, rest) = digits.split_at(digits.chars().take(most).take_while(|c| c.is_digit(radix)).count());
        Some((u32::from_str_radix(digits, radix).ok()?, rest))
    };
    let (character, rest) = match first {
        'x' | '0'..='7' => {
            let (byte, rest) = if first == 'x' { number(rest, 16, 2)? } else { number(text, 8, 3)? };
            bytes.push(u8::try_from(byte).ok()?);
            return Some(rest);
        }
        'u' | 'U' => {
            let (code, rest) = number(rest, 16, if first == 'u' { 4 } else { 8 })?;
            (char::from_u32(code)?, rest)
        }
        'b' => ('\u{8}', rest),
        'f' => ('\u{c}', rest),
        'n' => ('\n', rest),
        'r' => ('\r', rest),
        't' => ('\t', rest),
        other => (other, rest),
    };
    bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    Some(rest)
}
