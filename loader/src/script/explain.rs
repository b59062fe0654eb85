//! Puts DuckDB's errors in terms of the user's script.

use kafka_import_base::Error;
use kafka_import_request::Statement;
use kafka_import_tables::KAFKA_DATABASE;

use crate::duckdb;

pub(super) fn error(statement: &Statement, error: &duckdb::Error) -> Error {
    if error.without_excerpt().contains(KAFKA_DATABASE) {
        let refusal = Error::new("one transaction cannot both write to the database and export to Kafka")
            .detail("Kafka's commit cannot be rolled back with DuckDB's.")
            .hint("Put a COMMIT between the two.");
        return at_line(statement, refusal);
    }
    match statement.kind.is_for_duckdb() {
        true => in_own_text(statement, error),
        false => at_line(statement, Error::new(error.without_excerpt().trim_end())),
    }
}

/// For an error that quotes the statement's own lines.
pub(super) fn in_own_text(statement: &Statement, error: &duckdb::Error) -> Error {
    at_line(statement, Error::new(with_script_line(&error.message, statement.line).trim_end()))
}

pub(super) fn at_line(statement: &Statement, error: Error) -> Error {
    Error { fact: format!("line {}: {}", statement.line, error.fact), ..error }
}

impl duckdb::Error {
    /// For SQL that the user did not write.
    pub fn without_excerpt(&self) -> &str {
        split_excerpt(&self.bare_message).map_or(self.bare_message.as_str(), |excerpt| excerpt.message)
    }
}

/// A message that ends in `LINE 2: some SQL`, with carets on the line below.
struct Excerpt<'a> {
    message: &'a str,
    line: usize,
    sql: &'a str,
    carets: &'a str,
}

fn split_excerpt(text: &str) -> Option<Excerpt<'_>> {
    let (message, excerpt) = text.rsplit_once("\n\nLINE ")?;
    let (line, excerpt) = excerpt.split_once(':')?;
    let (sql, carets) = excerpt.rsplit_once('\n')?;
    Some(Excerpt { message, line: line.parse().ok()?, sql, carets })
}

/// DuckDB counts lines from the statement's start.
fn with_script_line(text: &str, first_line: usize) -> String {
    let Some(Excerpt { message, line, sql, carets }) = split_excerpt(text) else {
        return text.to_owned();
    };
    let script_line = (first_line - 1).saturating_add(line).to_string();
    let indent = " ".repeat(script_line.len() - line.to_string().len());
    format!("{message}\n\nLINE {script_line}:{sql}\n{indent}{carets}")
}

#[cfg(test)]
mod tests {
    use super::with_script_line;

    #[test]
    fn an_excerpt_gets_the_scripts_line_and_keeps_its_caret() {
        assert_eq!(with_script_line("bad\n\nLINE 2: a b\n          ^", 9), "bad\n\nLINE 10: a b\n           ^");
        assert_eq!(with_script_line("bad\n\nLINE of text", 9), "bad\n\nLINE of text");
    }
}
