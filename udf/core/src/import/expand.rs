//! The query generator: a pragma's arguments in, the SQL that stands for it out. It has no side effects.

use super::layout::Reading;
use super::request::{Kind, Request, to_map};
use super::{Imports, Output, changes, rehearsal};
use crate::cdc::options::refuse_without_format;
use crate::properties::{Properties, Settings};
use crate::sql::{arguments, fill, quote};
use crate::statement::{Import, ImportTarget, TableName};
use crate::{Error, Result};

const BEGIN: &str = include_str!("../sql/begin.sql");
const CREATE_TABLE: &str = include_str!("../sql/create_table.sql");
const LOCK: &str = include_str!("../sql/lock.sql");
const INSERT: &str = concat!(include_str!("../sql/insert.sql"), include_str!("../sql/rejected.sql"));
const REJECTED: &str = include_str!("../sql/rejected.sql");
const READ_REPLICAS: &str = include_str!("../sql/changes/begin.sql");
const FOLD: &str = include_str!("../sql/changes/fold.sql");
const STORE: &str = include_str!("../sql/store.sql");
const HISTORY: &str = include_str!("../sql/history.sql");
const REPORT: &str = include_str!("../sql/report.sql");
const STAGE: &str = include_str!("../sql/stage.sql");
const RESUME_STAGED: &str = include_str!("../sql/resume_staged.sql");
const SPOOL_REJECTED: &str = include_str!("../sql/spool_rejected.sql");
const RESET: &str = include_str!("../sql/reset.sql");

/// Whether the import's DDL depends on its records, so that it takes `kafka_stage` and `kafka_apply`.
fn needs_staging(properties: &Properties) -> bool {
    properties.get("ON_NEW_FIELD") == Some("add") || has_changes(properties)
}

fn has_changes(properties: &Properties) -> bool {
    properties.given("CDC_FORMAT").is_some()
}

/// Whether a host must run the statement as `kafka_stage` and `kafka_apply`, rather than as `kafka_sql`.
pub fn is_staged(import: &Import) -> bool {
    let properties = Properties::parse(import.properties.iter().cloned());
    matches!(import.target, ImportTarget::Table { .. } | ImportTarget::Schema(_))
        && properties.is_ok_and(|properties| needs_staging(&properties) && !properties.flag("DRY_RUN"))
}

/// For a pragma that takes properties.
pub fn expand(kind: Kind, properties: Properties) -> Result<String> {
    let table = TableName::parse_target(properties.required("TABLE_NAME")?).map_err(about_table_name)?;
    if kind == Kind::Reset {
        properties.required("START_AT")?;
    }
    let properties = if kind == Kind::Rehearsal { rehearsal::properties(&properties)? } else { properties };
    expand_request(kind, table, None, properties)
}

/// For `kafka_sql`, and for `kafka_stage` with a statement.
pub fn expand_statement(kind: Kind, import: Import) -> Result<String> {
    let mut properties = Properties::parse(import.properties)?;
    let rehearsed = (kind == Kind::Rehearsal).then_some(rehearsal::WITHOUT_TABLE);
    if rehearsed.is_some() {
        properties = rehearsal::properties(&properties)?;
    }
    match import.target {
        ImportTarget::Table { name, columns } => expand_request(kind, name, columns, properties),
        ImportTarget::Schema(parts) => expand_request(kind, TableName::of_schema(parts), None, properties),
        _ if kind == Kind::Stage => Err(Error::new("the statement has no table to import into")),
        ImportTarget::Rows => select(rehearsed.unwrap_or("*"), properties),
        ImportTarget::Definitions(definitions) => {
            properties.refuse(&["COLUMNS"], "IMPORT INTO (definitions)", "Keep one of them.")?;
            let names: Vec<_> = definitions.iter().map(|(name, _)| quote::identifier(name)).collect();
            let columns: Vec<_> =
                names.iter().zip(&definitions).map(|(name, (_, ty))| format!("{name} {ty}")).collect();
            select(
                rehearsed.unwrap_or(&names.join(", ")),
                properties.over(Properties::parse([("COLUMNS", columns.join(", "))])?),
            )
        }
    }
}

pub fn expand_apply(imports: &Imports, id: &str) -> Result<String> {
    imports.with_run(id, |run| {
        let kafka = quote::qualified(&[&run.database, "_kafka"]);
        let (id, database, into) = (quote::literal(id), quote::literal(&run.database), run.into.sql_name());
        let (literal, rest, report) = match (&run.staged, run.change_statements()) {
            (_, Some(statements)) => (statements.to_owned(), REJECTED, Output::ChangeReport),
            (Some(staged), _) => {
                (staged.ddl.iter().map(|statement| format!("{statement};\n")).collect(), INSERT, Output::Report)
            }
            _ => return Err(Error::new("that run has not been staged").hint("Run PRAGMA kafka_stage first.")),
        };
        let report = quote::literal(report.name());
        let values = [("run", &*id), ("database", &database), ("kafka", &kafka), ("into", &into), ("report", &report)];
        Ok(fill(&[RESUME_STAGED, LOCK].concat(), &values)
            + &literal
            + &fill(&[rest, STORE, HISTORY, REPORT].concat(), &values))
    })
}

fn expand_request(
    kind: Kind,
    into: TableName,
    column_list: Option<Vec<String>>,
    properties: Properties,
) -> Result<String> {
    properties.refuse(
        &["COLUMNS", "STORED_OFFSETS"],
        "an import into a table",
        "The table gives the columns and the offsets.",
    )?;
    let is_dry_run = properties.flag("DRY_RUN");
    let properties = properties.without(&["DRY_RUN"]);
    let has_changes = has_changes(&properties);
    if matches!(kind, Kind::Import | Kind::Stage | Kind::Rehearsal) && !has_changes {
        if into.is_schema() {
            return Err(Error::new("IMPORT INTO SCHEMA needs CDC_FORMAT").hint("Only a change names its own table."));
        }
        refuse_without_format(&properties)?;
    }
    if matches!(kind, Kind::Import | Kind::Stage) {
        let settings = Settings::new(properties.clone())?;
        if has_changes { changes::check(&settings) } else { Reading::new(&settings, None).map(drop) }?;
    }
    let request = request(kind, into, column_list, &properties)?;
    if kind == Kind::Import && needs_staging(&properties) {
        let statements = two_statements(&request, &properties);
        return if is_dry_run {
            Ok(as_result(&statements))
        } else {
            let cause = if has_changes { "CDC_FORMAT" } else { "ON_NEW_FIELD = 'add'" };
            Err(Error::new(format!("{cause} takes two statements, since its DDL depends on the records"))
                .hint(format!("Run:\n{statements}")))
        };
    }
    let creates = if properties.flag("CREATE_TABLE") { CREATE_TABLE } else { "" };
    let (work, report) = match kind {
        Kind::Import => ([BEGIN, creates, LOCK, INSERT, STORE, HISTORY].concat(), Some(Output::Report)),
        Kind::Retry => ([BEGIN, LOCK, SPOOL_REJECTED, INSERT, STORE].concat(), Some(Output::RetryReport)),
        Kind::Reset => ([BEGIN, RESET, LOCK, STORE].concat(), Some(Output::ResetReport)),
        Kind::Rehearsal if has_changes => ([BEGIN, READ_REPLICAS].concat(), Some(Output::Rehearsal)),
        Kind::Stage if has_changes => ([BEGIN, READ_REPLICAS, STAGE, FOLD].concat(), None),
        Kind::Rehearsal => (BEGIN.to_owned(), Some(Output::Rehearsal)),
        Kind::Stage | Kind::Preview => ([BEGIN, STAGE].concat(), None),
    };
    let work = fill_request(&work, &request);
    let report = report.map(|report| fill(REPORT, &[("report", &quote::literal(report.name()))])).unwrap_or_default();
    // A pragma's statements are one transaction by themselves; printed ones are not.
    Ok(if is_dry_run { as_result(&format!("BEGIN;\n\n{work}COMMIT;\n{report}")) } else { work + &report })
}

fn request(kind: Kind, into: TableName, column_list: Option<Vec<String>>, properties: &Properties) -> Result<Request> {
    let owner = properties.given("TABLE_NAME").map(TableName::parse_target).transpose().map_err(about_table_name)?;
    if properties.flag("CREATE_TABLE") && column_list.is_some() {
        return Err(
            Error::new("CREATE_TABLE does not go with a list of columns").hint("Choose the fields with RECORD_FIELDS.")
        );
    }
    Ok(Request {
        kind,
        owner: owner.unwrap_or_else(|| into.clone()),
        into,
        column_list,
        properties: to_map(properties),
    })
}

fn about_table_name(error: Error) -> Error {
    Error { fact: format!("TABLE_NAME {}", error.fact), ..error }
}

fn fill_request(template: &str, request: &Request) -> String {
    let database = request.owner.database().into_iter();
    let kafka = quote::qualified(&database.chain(["_kafka"]).collect::<Vec<_>>());
    let names = [&request.into, &request.owner]
        .map(|name| format!("lower({})", quote::literal(&name.parts[name.parts.len() - 1])));
    let json = quote::literal(&serde_json::to_string(request).expect("a request is plain data"));
    let into = quote::qualified(&request.into.parts);
    fill(template, &[("request", &json), ("names", &names.join(", ")), ("kafka", &kafka), ("into", &into)])
}

/// An `IMPORT` that returns rows. With `TABLE_NAME`, they are those that the table lacks.
fn select(columns: &str, properties: Properties) -> Result<String> {
    let is_dry_run = properties.flag("DRY_RUN");
    let owner = properties.given("TABLE_NAME").map(TableName::parse).transpose().map_err(about_table_name)?;
    let properties = properties.without(&["DRY_RUN", "TABLE_NAME"]);
    super::bare::check(&properties)?;
    let mut arguments = arguments(&properties);
    let mut sql = String::new();
    if let Some(owner) = owner {
        sql = fill_request(BEGIN, &request(Kind::Preview, owner, None, &properties)?);
        arguments.push("RUN = getvariable('kafka_run')".to_owned());
    }
    sql += &format!("SELECT {columns} FROM kafka_import({});\n", arguments.join(", "));
    Ok(if is_dry_run { as_result(&sql) } else { sql })
}

fn two_statements(request: &Request, properties: &Properties) -> String {
    let arguments =
        if request.into == request.owner && request.column_list.is_none() && properties.given("TABLE_NAME").is_some() {
            arguments(properties).join(", ")
        } else {
            let names = request.column_list.iter().flatten().map(|name| quote::identifier(name)).collect::<Vec<_>>();
            let list = if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
            let (into, with) = (quote::qualified(&request.into.parts), arguments(properties).join(" "));
            let into = match request.into.parts.split_last() {
                Some((_, schema)) if request.into.is_schema() => format!("SCHEMA {}", quote::qualified(schema)),
                _ => into,
            };
            quote::literal(&format!("IMPORT INTO {into}{list} FROM SCRIPT KAFKA_CONSUMER WITH {with}"))
        };
    format!("PRAGMA kafka_stage({arguments});\nPRAGMA kafka_apply(RUN = getvariable('kafka_run'));")
}

fn as_result(sql: &str) -> String {
    format!("SELECT {} AS sql", quote::literal(sql))
}
