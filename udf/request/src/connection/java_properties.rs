//! The syntax of `.properties` files: Java's, and librdkafka's, which has no escapes.

use kafka_import_base::{Error, Result};

pub(super) struct JavaProperty {
    pub line: usize,
    pub key: String,
    pub value: String,
}

/// `is_literal` tells the keys that only librdkafka has, in whose values a backslash stands for itself.
pub(super) fn parse(text: &str, is_literal: impl Fn(&str) -> bool) -> Result<Vec<JavaProperty>> {
    let text = text.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(str::trim).zip(1..);
    let mut entries = Vec::new();
    while let Some((first, line)) = lines.next() {
        if first.is_empty() || first.starts_with(['#', '!']) {
            continue;
        }
        let (key, rest) =
            first.split_at(first.find(|c: char| c.is_whitespace() || "=:".contains(c)).unwrap_or(first.len()));
        let rest = rest.trim_start();
        let mut value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start().to_owned();
        if !is_literal(key) {
            while value.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1 {
                value.pop();
                value.push_str(lines.next().map_or("", |(next, _)| next));
            }
            value = unescape(&value).ok_or_else(|| {
                Error::new(format!("line {line} has a \\u that is not a character")).hint("Write a backslash as \\\\.")
            })?;
        }
        entries.push(JavaProperty { line, key: key.to_owned(), value });
    }
    Ok(entries)
}

fn unescape(text: &str) -> Option<String> {
    let mut units = Vec::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        let character = match character {
            '\\' => match characters.next()? {
                'u' => {
                    units.push(u16::from_str_radix(&characters.by_ref().take(4).collect::<String>(), 16).ok()?);
                    continue;
                }
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\u{c}',
                other => other,
            },
            other => other,
        };
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_separators_continuations_and_escapes() {
        let text =
            "# note \\\n! note\n a = 1 \r\nb:2\rc 3\nd=one \\\n    two\\\\\ne=\\u00e9\\:\\ud83d\\ude00\nraw=a\\n\\\nf";
        let entries = super::parse(text, |key| key == "raw").unwrap();
        let pairs: Vec<_> = entries.iter().map(|entry| (entry.key.as_str(), entry.value.as_str())).collect();
        assert_eq!(
            pairs,
            [("a", "1"), ("b", "2"), ("c", "3"), ("d", "one two\\"), ("e", "é:😀"), ("raw", "a\\n\\"), ("f", "")]
        );
        assert!(super::parse("\npath=C:\\users", |_| false).is_err_and(|error| error.fact.starts_with("line 2")));
    }
}
