//! `--set name=value`: a variable for SQL, and `${name}` for an import's property values. A value is never parsed.

use std::str::FromStr;

use kafka_import_base::{Error, Result, quote};
use kafka_import_request::{Statement, StatementKind};

use super::explain;
use crate::duckdb::Connection;

/// A value that the caller gives a script, under a name.
#[derive(Clone)]
pub struct Parameter {
    name: String,
    value: String,
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl FromStr for Parameter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            Some((name, _)) if name.to_ascii_lowercase().starts_with("kafka_") => {
                Err("names that start with kafka_ are reserved")
            }
            Some((name, value)) if is_name(name) => Ok(Self { name: name.to_owned(), value: value.to_owned() }),
            _ => Err("write name=value, with a name of letters, digits and underscores"),
        }
    }
}

pub(super) fn set_variables(connection: &Connection, parameters: &[Parameter]) -> Result<()> {
    parameters.iter().try_for_each(|Parameter { name, value }| {
        Ok(connection.execute(&format!("SET VARIABLE {} = {}", quote::identifier(name), quote::literal(value)))?)
    })
}

/// Without any parameter, `${name}` is ordinary text.
pub(super) fn fill_imports(script: &mut [Statement], parameters: &[Parameter]) -> Result<()> {
    for statement in script.iter_mut().filter(|_| !parameters.is_empty()) {
        let StatementKind::Import(import) = &statement.kind else { continue };
        let mut import = import.clone();
        for (_, value) in &mut import.properties {
            *value = fill(value, parameters).map_err(|error| explain::at_line(statement, error))?;
        }
        *statement = Statement::of_import(import, statement.line);
    }
    Ok(())
}

fn fill(template: &str, parameters: &[Parameter]) -> Result<String> {
    let mut pieces = template.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let Some((name, rest)) = piece.split_once('}').filter(|(name, _)| is_name(name)) else {
            filled += &format!("${{{piece}");
            continue;
        };
        let parameter = parameters.iter().rfind(|parameter| parameter.name.eq_ignore_ascii_case(name));
        let parameter = parameter.ok_or_else(|| {
            Error::new(format!("parameter {name} has no value")).hint(format!("Add --set {name}=..."))
        })?;
        filled += &parameter.value;
        filled += rest;
    }
    Ok(filled)
}
