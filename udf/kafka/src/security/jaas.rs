//! JAAS login entries: a bare one, as Kafka and Exasol take it, or the `KafkaClient` section of a Java login file.

use std::collections::BTreeMap;

use Token::{Mark, Text};
use kafka_import_base::{Error, Result};

#[derive(Default)]
pub(super) struct LoginEntry {
    /// The login module's class, without its package.
    pub module: String,
    pub options: BTreeMap<String, String>,
}

impl LoginEntry {
    pub(super) fn option(&self, name: &str) -> Option<&str> {
        let found = self.options.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }
}

#[derive(PartialEq)]
enum Token {
    Text(String),
    Mark(char),
}

/// An error gives a line, and none of its text.
pub(super) fn parse(text: &str) -> Result<LoginEntry> {
    let (tokens, lines): (Vec<_>, Vec<_>) = tokenize(text)?.into_iter().unzip();
    let expected = |rest: &[Token], what: &str| {
        let line = lines.get(tokens.len() - rest.len()).or(lines.last()).unwrap_or(&1);
        syntax_error(*line, &format!("expected {what}"))
    };
    let mut rest = tokens.as_slice();
    if rest.get(1) == Some(&Mark('{')) {
        let is_start =
            |pair: &[Token]| matches!(pair, [Text(name), Mark('{')] if name.eq_ignore_ascii_case("KafkaClient"));
        let start = rest.windows(2).position(is_start).ok_or_else(|| Error::new("it has no KafkaClient section"))?;
        rest = &rest[start + 2..];
    }
    const FLAGS: [&str; 4] = ["required", "requisite", "sufficient", "optional"];
    let mut entry = match rest {
        [Text(class), Text(flag), ..] if FLAGS.iter().any(|known| known.eq_ignore_ascii_case(flag)) => {
            LoginEntry { module: class.rsplit('.').next().unwrap_or_default().to_owned(), ..LoginEntry::default() }
        }
        _ => return Err(expected(rest, "a login module's class and \"required\"")),
    };
    rest = &rest[2..];
    while let [Text(name), Mark('='), Text(value), more @ ..] = rest {
        entry.options.insert(name.clone(), value.clone());
        rest = more;
    }
    match rest {
        [] | [Mark(';')] | [Mark('}'), ..] | [Mark(';'), Mark('}'), ..] => Ok(entry),
        [Mark(';'), more @ ..] => Err(expected(more, "nothing after the \";\" that ends the one login module")),
        _ => Err(expected(rest, "name=\"value\" or \";\"")),
    }
}

fn syntax_error(line: usize, problem: &str) -> Error {
    Error::new(format!("line {line}: {problem}")).hint(
        "An entry looks like: org.apache.kafka.common.security.plain.PlainLoginModule required \
         username=\"...\" password=\"...\";",
    )
}

fn tokenize(text: &str) -> Result<Vec<(Token, usize)>> {
    const MARKS: [char; 4] = ['=', ';', '{', '}'];
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut rest, mut line, mut tokens) = (text.as_str(), 1, Vec::new());
    while let Some(first) = rest.chars().next() {
        let length = if first.is_whitespace() {
            first.len_utf8()
        } else if rest.starts_with("//") || first == '#' {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/").ok_or_else(|| syntax_error(line, "this comment is never closed"))? + 4
        } else if MARKS.contains(&first) {
            tokens.push((Mark(first), line));
            1
        } else if matches!(first, '"' | '\'') {
            let (value, length) =
                quoted(rest, first).ok_or_else(|| syntax_error(line, "this quote is never closed"))?;
            tokens.push((Text(value), line));
            length
        } else if "“”‘’„".contains(first) {
            return Err(syntax_error(line, "it has curly quotes where straight ones belong"));
        } else {
            let length = rest.find(|c: char| c.is_whitespace() || MARKS.contains(&c)).unwrap_or(rest.len());
            tokens.push((Text(rest[..length].to_owned()), line));
            length
        };
        line += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    Ok(tokens)
}

/// The value, and its length with both quotes.
fn quoted(text: &str, quote: char) -> Option<(String, usize)> {
    let mut value = String::new();
    let mut characters = text.char_indices().skip(1);
    loop {
        value.push(match characters.next()? {
            (at, character) if character == quote => return Some((value, at + 1)),
            (_, '\n') => return None,
            (_, '\\') => match characters.next()?.1 {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            },
            (_, character) => character,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn reads_a_bare_entry_and_the_clients_section() {
        let entry =
            "a.b.PlainLoginModule required // who\n username='u;{' /* and */ password=\"p\\\"\\\\//\" debug=true";
        let sections = format!("Client {{ x required a=\"}}\"; }};\r\nKafkaClient {{\r\n{entry};\r\n}};");
        for text in [entry.to_owned(), format!("{entry};"), sections] {
            let entry = parse(&text).unwrap();
            assert_eq!(entry.module, "PlainLoginModule");
            let options = ["username", "password", "debug"].map(|name| entry.option(name).unwrap());
            assert_eq!(options, ["u;{", "p\"\\//", "true"]);
        }
    }

    #[test]
    fn errors_give_a_line_and_no_text() {
        for (text, expected) in [
            ("", "line 1: expected a login module"),
            ("M required\npassword=\"hunter2;", "line 2: this quote is never closed"),
            ("M required\n\npassword \"hunter2\";", "line 3: expected name="),
            ("M required password=“hunter2”;", "curly quotes"),
            ("M required;\nN required password=hunter2;", "line 2: expected nothing after"),
            ("KafkaServer { M required password=hunter2; };", "no KafkaClient section"),
        ] {
            let message = parse(text).err().unwrap().to_string();
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
