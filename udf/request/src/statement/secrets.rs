//! Keeps secrets out of the text that DuckDB gets, since its errors and its log quote that text.

use kafka_import_base::{Error, Result};

use super::Transfer;
use super::cursor::Cursor;
use super::export::copies_to_kafka;
use super::lexer::TokenKind;
use crate::properties::Properties;

/// Refuses a secret among the arguments of a `kafka_...(` call in one of DuckDB's statements.
pub(super) fn refuse_in_call(mut cursor: Cursor) -> Result<()> {
    let call = cursor.take()?;
    let is_ours = call.name().is_some_and(|name| name.to_ascii_lowercase().starts_with("kafka_"));
    if !is_ours || !cursor.accept("(")? {
        return Ok(());
    }
    let at_call = |error: Error| Error { fact: call.start.refusal(&error.fact).fact, ..error };
    let takes_statement = ["kafka_sql", "kafka_prepare", "kafka_stage", "kafka_rehearse", "kafka_statement"]
        .iter()
        .any(|name| call.is(name));
    if let Some(text) = cursor.peek()?.string()?.filter(|_| takes_statement) {
        let pairs = match Transfer::parse(&text).map_err(at_call)? {
            Transfer::Import(import) => import.properties,
            Transfer::Export(export) => export.properties,
        };
        return pairs.iter().try_for_each(|(name, value)| Properties::refuse_secret(name, value)).map_err(at_call);
    }
    let mut depth = 1;
    while depth > 0 && !cursor.peek()?.ends_statement() {
        let token = cursor.take()?;
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if let Some(name) = token.name().filter(|_| depth == 1)
            && (cursor.accept("= >")? || cursor.accept("=")? || cursor.accept(": =")?)
        {
            Properties::refuse_secret(&name, &cursor.peek()?.string()?.unwrap_or_default()).map_err(at_call)?;
        }
    }
    Ok(())
}

/// Refuses a secret among the options of a `COPY` to Kafka, which stand in its last parentheses.
pub(super) fn refuse_in_copy(statement: &str) -> Result<()> {
    let (mut cursor, mut depth, mut outcome) = (Cursor::new(statement), 0, Ok(()));
    let is_ours = copies_to_kafka(statement);
    while is_ours && !cursor.peek()?.ends_statement() {
        let token = cursor.take()?;
        if token.is("(") && depth == 0 {
            outcome = Ok(());
        }
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if let Some((name, value)) = token.name().zip(cursor.peek()?.string()?) {
            outcome = outcome.and(Properties::refuse_secret(&name, &value));
        }
    }
    outcome
}

/// An `IMPORT` or `EXPORT` with the passwords of its `AT` clause blanked. The clause is ignored, as Exasol's connector ignores it.
pub(super) fn without_passwords(import: &str) -> Result<String> {
    let (mut cursor, mut clean, mut copied) = (Cursor::new(import), String::new(), 0);
    while cursor.peek()?.kind != TokenKind::End {
        if cursor.accept("IDENTIFIED BY")? || cursor.accept("SESSION TOKEN")? {
            let password = cursor.take()?;
            if password.string()?.is_some() || password.kind == TokenKind::QuotedName {
                clean.extend([&import[copied..password.start.offset], "''"]);
                copied = password.end.offset;
            }
        } else {
            cursor.take()?;
        }
    }
    Ok(clean + &import[copied..])
}
