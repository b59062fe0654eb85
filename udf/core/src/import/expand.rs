//! The query generator: a pragma's arguments in, the SQL that stands for it out. It has no side effects.

use super::layout::Reading;
use super::request::{Kind, Request, to_map};
use super::{Output, changes, rehearsal};
use crate::cdc::options::refuse_without_format;
use crate::properties::{Properties, Settings};
use crate::sql::{arguments, fill, quote};
use crate::statement::{Import, ImportTarget, Statement, TableName};
use crate::{Error, Result};

const BEGIN: &str = include_str!("../sql/begin.sql");
const CREATE_TABLE: &str = include_str!("../sql/create_table.sql");
pub(super) const BOOKS: &str = include_str!("../sql/books.sql");
pub(super) const REFILE: &str = include_str!("../sql/refile.sql");
pub(super) const LOCK: &str = include_str!("../sql/lock.sql");
pub(super) const PLACEHOLDER: &str = include_str!("../sql/placeholder.sql");
pub(super) const INSERT: &str = include_str!("../sql/insert.sql");
pub(super) const REJECTED: &str = include_str!("../sql/rejected.sql");
pub(super) const FINGERPRINT: &str = include_str!("../sql/fingerprint.sql");
const READ_REPLICAS: &str = include_str!("../sql/changes/begin.sql");
const FOLD: &str = include_str!("../sql/changes/fold.sql");
pub(super) const STORE: &str = include_str!("../sql/store.sql");
pub(super) const HISTORY: &str = include_str!("../sql/history.sql");
const REPORT: &str = include_str!("../sql/report.sql");
const STAGE: &str = include_str!("../sql/stage.sql");
const SPOOL_REJECTED: &str = include_str!("../sql/spool_rejected.sql");
const RESET: &str = include_str!("../sql/reset.sql");

/// Whether the import's DDL depends on its records, so that it takes `kafka_stage` and `kafka_apply`.
fn needs_staging(properties: &Properties) -> bool {
    properties.get("ON_NEW_FIELD") == Some("add") || has_changes(properties)
}

fn has_changes(properties: &Properties) -> bool {
    properties.given("CDC_FORMAT").is_some()
}

/// Whether the statement fills a table, so that a host can run it as `kafka_prepare` and `kafka_apply`.
pub fn stores_rows(import: &Import) -> bool {
    let properties = Properties::parse(import.properties.iter().cloned());
    matches!(import.target, ImportTarget::Table { .. } | ImportTarget::Schema(_))
        && !properties.is_ok_and(|properties| properties.flag("DRY_RUN"))
}

/// `kafka_statement`: a query for the `IMPORT` that does what `kafka_consumer` does with these properties.
pub fn as_statement(properties: &Properties) -> Result<String> {
    let name = TableName::parse_target(properties.required("TABLE_NAME")?).map_err(about_table_name)?;
    Ok(as_result(&statement_text(&name, None, properties)))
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
        _ if matches!(kind, Kind::Prepare | Kind::Stage) => {
            Err(Error::new("the statement has no table to import into"))
        }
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
    // What is prepared is not run, so there would be nothing to show.
    let kind = if kind == Kind::PrepareRetry && is_dry_run { Kind::Retry } else { kind };
    let properties = properties.without(&["DRY_RUN"]);
    let has_changes = has_changes(&properties);
    if (kind.is_import() || kind == Kind::Rehearsal) && !has_changes {
        if into.is_schema() {
            return Err(Error::new("IMPORT INTO SCHEMA needs CDC_FORMAT").hint("Only a change names its own table."));
        }
        refuse_without_format(&properties)?;
    }
    if kind.reuses_last_import() {
        let hint = "Give it to the import. A kafka_reset with a new source moves the table there by itself.";
        properties.refuse(&["ADD_SOURCE", "REPLACE_SOURCE"], "a reset or a retry", hint)?;
    }
    if kind.is_import() {
        let settings = Settings::new(properties.clone())?;
        if has_changes { changes::check(&settings) } else { Reading::new(&settings, None).map(drop) }?;
    }
    let kind = if kind == Kind::Prepare && needs_staging(&properties) { Kind::Stage } else { kind };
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
        Kind::Import => {
            ([BEGIN, creates, BOOKS, REFILE, LOCK, &insert(&request), STORE, HISTORY].concat(), Some(Output::Report))
        }
        Kind::Retry => (retry_template(&request), Some(Output::RetryReport)),
        Kind::Reset => ([BEGIN, RESET, BOOKS, REFILE, LOCK, STORE].concat(), Some(Output::ResetReport)),
        Kind::Prepare | Kind::PrepareRetry => (BEGIN.to_owned(), None),
        Kind::Rehearsal if has_changes => ([BEGIN, READ_REPLICAS].concat(), Some(Output::Rehearsal)),
        Kind::Stage if has_changes => ([BEGIN, READ_REPLICAS, STAGE, FOLD].concat(), None),
        Kind::Rehearsal => (BEGIN.to_owned(), Some(Output::Rehearsal)),
        Kind::Stage | Kind::Preview => ([BEGIN, STAGE].concat(), None),
    };
    let work = fill_request(&work, &request);
    let report = report.map(self::report).unwrap_or_default();
    // A pragma's statements are one transaction by themselves; printed ones are not.
    Ok(if is_dry_run { as_result(&format!("BEGIN;\n\n{work}COMMIT;\n{report}")) } else { work + &report })
}

fn insert(request: &Request) -> String {
    [if request.into == request.owner { "" } else { PLACEHOLDER }, INSERT, REJECTED, FINGERPRINT].concat()
}

fn retry_template(request: &Request) -> String {
    [BEGIN, BOOKS, REFILE, LOCK, SPOOL_REJECTED, &insert(request), STORE].concat()
}

pub(super) fn retry(request: &Request) -> String {
    fill_request(&retry_template(request), request) + &report(Output::RetryReport)
}

pub(super) fn report(report: Output) -> String {
    fill(REPORT, &[("report", &quote::literal(report.name()))])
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
    let [into, owner] = [&request.into, &request.owner].map(|name| quote::qualified(&name.parts));
    let names = names.join(", ");
    fill_with(template, &[("request", &json), ("names", &names), ("kafka", &kafka), ("into", &into), ("owner", &owner)])
}

/// Adds to `values` what every run's SQL has.
pub(super) fn fill_with(template: &str, values: &[(&str, &str)]) -> String {
    const MOVES: &str = "kafka_run_rows(getvariable('kafka_run'), 'moves')";
    let refiled = format!(
        "SET table_schema = new_schema, table_name = new_name FROM {MOVES} \
         WHERE table_schema = old_schema AND table_name = old_name"
    );
    fill(template, &[values, &[("moves", MOVES), ("refiled", &refiled)]].concat())
}

/// An `IMPORT` that returns rows. With `TABLE_NAME`, they are those that the table lacks.
fn select(columns: &str, properties: Properties) -> Result<String> {
    let is_dry_run = properties.flag("DRY_RUN");
    let owner = properties.given("TABLE_NAME").map(TableName::parse).transpose().map_err(about_table_name)?;
    let properties = properties.without(&["DRY_RUN", "TABLE_NAME"]);
    super::bare::check(&properties, owner.is_some())?;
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
            quote::literal(&statement_text(&request.into, request.column_list.clone(), properties))
        };
    format!("PRAGMA kafka_stage({arguments});\nPRAGMA kafka_apply(RUN = getvariable('kafka_run'));")
}

fn statement_text(into: &TableName, columns: Option<Vec<String>>, properties: &Properties) -> String {
    let target = match into.parts.split_last() {
        Some((_, schema)) if into.is_schema() => ImportTarget::Schema(schema.to_vec()),
        _ => ImportTarget::Table { name: into.clone(), columns },
    };
    Statement::of_import(Import { target, properties: to_map(properties).into_iter().collect() }, 1).text
}

fn as_result(sql: &str) -> String {
    format!("SELECT {} AS sql", quote::literal(sql))
}
