//! `--set name=value`: a variable for SQL, and `${name}` for an import's property values. A value is never parsed.

use std::str::FromStr;

use kafka_import_base::{Error, Result, quote};

use super::export::Export;
use super::import::Import;
use super::script::{Statement, StatementKind, parse_script};
use crate::properties::Properties;

/// A value that the caller gives a script, under a name.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Parameter {
    name: String,
    value: String,
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Parameter {
    /// Fails with the rule that the name breaks.
    pub fn new(name: &str, value: &str) -> Result<Self, &'static str> {
        match is_name(name) {
            _ if name.to_ascii_lowercase().starts_with("kafka_") => Err("names that start with kafka_ are reserved"),
            true => Ok(Self { name: name.to_owned(), value: value.to_owned() }),
            false => Err("write name=value, with a name of letters, digits and underscores"),
        }
    }

    /// The statement that sets its variable.
    pub fn assignment(&self) -> String {
        format!("SET VARIABLE {} = {}", quote::identifier(&self.name), quote::literal(&self.value))
    }
}

impl FromStr for Parameter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, value) = text.split_once('=').unwrap_or_default();
        Self::new(name, value)
    }
}

/// A script's statements, with the parameters in its imports. Without any parameter, `${name}` is ordinary text.
///
/// It checks the imports' properties too: DuckDB's errors and logs quote a pragma's arguments, so a secret must be
/// refused before it gets there.
pub fn parse_script_with(text: &str, parameters: &[Parameter]) -> Result<Vec<Statement>> {
    let mut script = parse_script(text)?;
    for statement in &mut script {
        let (StatementKind::Import(Import { properties, .. }) | StatementKind::Export(Export { properties, .. })) =
            &mut statement.kind
        else {
            continue;
        };
        let at_line = |error: Error| Error { fact: format!("line {}: {}", statement.line, error.fact), ..error };
        for (_, value) in properties.iter_mut().filter(|_| !parameters.is_empty()) {
            *value = fill(value, parameters).map_err(at_line)?;
        }
        Properties::parse(properties.clone()).map_err(at_line)?;
        match &statement.kind {
            StatementKind::Import(import) if !parameters.is_empty() => statement.text = import.text(),
            StatementKind::Export(export) if !parameters.is_empty() => statement.text = export.text(),
            _ => {}
        }
    }
    Ok(script)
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
