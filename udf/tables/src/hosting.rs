//! What a host runs for a script's statements. The program calls this, and Python asks through `kafka_external`.

use kafka_import_base::{Error, Result, quote};
use kafka_import_request::{
    Import, ImportTarget, Parameter, Properties, Statement, StatementKind, TableName, change_connection,
    copies_to_kafka, parse_script_with, pragma,
};
use serde::{Deserialize, Serialize};

use crate::export::claim_transaction;
use crate::import::{may_alter_table, stores_rows};

const APPLY: &str = "PRAGMA kafka_apply(RUN = getvariable('kafka_run'))";

/// The statements that DuckDB runs for one of a script's. One that gives a result is the last to run.
#[derive(Serialize)]
pub struct Translation {
    pub direct: Vec<String>,
    /// For an import that may alter its table. They take the others' place if those fail with `NeedsStaging`, and in
    /// an open transaction, where such a failure could not be undone.
    pub staged: Option<Vec<String>>,
}

impl Translation {
    pub fn of(statement: &Statement) -> Self {
        let text = quote::literal(&statement.text);
        let in_two_steps = |first: &str| vec![format!("PRAGMA {first}({text})"), APPLY.to_owned()];
        let direct = match &statement.kind {
            StatementKind::Import(import) if stores_rows(import) => {
                let staged = may_alter_table(import).then(|| in_two_steps("kafka_stage"));
                return Self { direct: in_two_steps("kafka_prepare"), staged };
            }
            StatementKind::Import(_) | StatementKind::Export(_) => vec![format!("PRAGMA kafka_sql({text})")],
            StatementKind::OpenSchema(name) => {
                vec![format!("SET schema = {}", quote::literal(&quote::identifier(name)))]
            }
            StatementKind::CloseSchema => vec!["SET schema = 'main'".to_owned()],
            StatementKind::Connection { .. } | StatementKind::ConnectionRight | StatementKind::CreateScript(_) => {
                Vec::new()
            }
            StatementKind::Commit | StatementKind::CreateSchema(_) | StatementKind::Sql => {
                match pragma(&statement.text) {
                    Some((name, arguments)) if name == "kafka_retry_rejected" => {
                        vec![format!("PRAGMA kafka_prepare_retry{arguments}"), APPLY.to_owned()]
                    }
                    _ if copies_to_kafka(&statement.text) => {
                        claim_transaction().into_iter().chain([statement.text.clone()]).collect()
                    }
                    _ => vec![statement.text.clone()],
                }
            }
        };
        Self { direct, staged: None }
    }
}

/// What Python asks about.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    /// The steps of an import into a table.
    Load { table: String, properties: Vec<(String, String)> },
    /// The steps of a script.
    Run { script: String, parameters: Vec<(String, String)> },
    /// Makes the change to a connection that the script asks for after `place` others.
    Connection { script: String, place: usize },
}

/// One statement, for Python to run.
#[derive(Serialize)]
struct HostStep {
    #[serde(flatten)]
    sql: Translation,
    /// Whether its result is an import's, an export's, or that of one of the extension's pragmas.
    reports: bool,
    is_commit: bool,
    /// If it changes a connection, how many statements before it do.
    connection: Option<usize>,
}

/// `kafka_external('host', ...)`: the question and the answer are JSON.
pub fn answer_host(question: &str) -> Result<String> {
    // The parser's own message can quote a secret.
    let question =
        serde_json::from_str(question).map_err(|_| Error::new("the extension cannot read what its client sent"))?;
    let statements = match question {
        Question::Load { table, properties } => vec![Statement::of_import(import_into(&table, properties)?, 1)],
        Question::Run { script, parameters } => {
            let parameter = |(name, value): (String, String)| {
                Parameter::new(&name, &value).map_err(|rule| Error::new(format!("parameter {name}: {rule}")))
            };
            let parameters = parameters.into_iter().map(parameter).collect::<Result<Vec<_>>>()?;
            let assignment =
                |parameter: &Parameter| Statement { text: parameter.assignment(), line: 0, kind: StatementKind::Sql };
            parameters.iter().map(assignment).chain(parse_script_with(&script, &parameters)?).collect()
        }
        Question::Connection { script, place } => {
            let mut changes =
                parse_script_with(&script, &[])?.into_iter().filter_map(|statement| match statement.kind {
                    StatementKind::Connection { name, change } => Some((name, change)),
                    _ => None,
                });
            changes.nth(place).map(|(name, change)| change_connection(&name, &change, None)).transpose()?;
            Vec::new()
        }
    };
    let mut places = 0..;
    let steps = statements.iter().map(|statement| HostStep {
        sql: Translation::of(statement),
        reports: matches!(statement.kind, StatementKind::Import(_) | StatementKind::Export(_))
            || pragma(&statement.text).is_some_and(|(name, _)| name.starts_with("kafka_")),
        is_commit: statement.kind == StatementKind::Commit,
        connection: matches!(statement.kind, StatementKind::Connection { .. }).then(|| places.next()).flatten(),
    });
    Ok(serde_json::to_string(&steps.collect::<Vec<_>>()).expect("steps are plain data"))
}

fn import_into(table: &str, properties: Vec<(String, String)>) -> Result<Import> {
    let name = TableName::parse_target(table)?;
    let properties = Properties::parse(properties)?.to_map().into_iter().collect();
    Ok(Import { target: ImportTarget::of_table(name, None), properties, enclosing: None })
}
