//! The query generator: a pragma's arguments in, the SQL that stands for it out. It has no side effects.

use kafka_import_base::{Error, Result, quote};
use kafka_import_changes::refuse_without_format;
use kafka_import_engine::{Decoding, Retention, Settings};
use kafka_import_request::{Import, ImportTarget, OnNewField, Properties, TableName, key, widens_columns};

use super::enclosed::{self, Enclosed};
use super::request::{Request, RunKind};
use super::script::{
    BOOKS, CREATE_TABLE, HISTORY, INSERT, LOCK, REFILE, STAGE, STORE, Script, after_insert, catalog_query, filled,
    inspection, placeholder, records_query,
};
use super::step::{Step, sql_of};
use super::{Output, changes, query, rehearsal, retention};

/// Whether the import's DDL depends on its records, so that it takes `kafka_stage` and `kafka_apply`.
fn needs_staging(properties: &Properties) -> bool {
    properties.given(key::ON_NEW_FIELD) == Some("add") || has_changes(properties)
}

fn has_changes(properties: &Properties) -> bool {
    properties.given(key::CDC_FORMAT).is_some()
}

/// Whether the statement fills a table, so that a host can run it as `kafka_prepare` and `kafka_apply`.
pub fn stores_rows(import: &Import) -> bool {
    let properties = Properties::parse(import.properties.iter().cloned());
    (matches!(import.target, ImportTarget::Table { .. } | ImportTarget::Schema(_))
        || import.enclosing_table().is_some())
        && !properties.is_ok_and(|properties| properties.flag(key::DRY_RUN))
}

/// Whether the import may turn out to need `kafka_stage`, since its table follows its topic.
pub(crate) fn may_alter_table(import: &Import) -> bool {
    let properties = Properties::parse(import.properties.iter().cloned());
    properties.is_ok_and(|properties| {
        let is_per_topic = matches!(import.target, ImportTarget::Schema(_)) && !has_changes(&properties);
        is_per_topic || OnNewField::of(&properties) == OnNewField::Add || widens_columns(&properties)
    })
}

/// `kafka_statement`: a query for the `IMPORT` that does what `kafka_consumer` does with these properties.
pub fn as_statement(properties: &Properties) -> Result<String> {
    let name = TableName::parse_target(properties.required(key::TABLE_NAME)?).map_err(about_table_name)?;
    Ok(as_result(&statement_text(&name, None, properties)))
}

/// For a pragma that takes properties.
pub fn expand(kind: RunKind, properties: Properties) -> Result<String> {
    let table = TableName::parse_target(properties.required(key::TABLE_NAME)?).map_err(about_table_name)?;
    if kind == RunKind::Reset {
        properties.required(key::START_AT)?;
    }
    let properties = if kind == RunKind::Rehearsal { rehearsal::properties(&properties)? } else { properties };
    expand_request(request(kind, table, None, &properties)?, properties)
}

/// For `kafka_sql`, and for `kafka_stage` with a statement.
pub fn expand_statement(kind: RunKind, import: Import) -> Result<String> {
    let mut properties = Properties::parse(import.properties.iter().cloned())?;
    if kind == RunKind::Rehearsal {
        properties = rehearsal::properties(&properties)?;
    }
    let request = match (import.enclosing_table(), import.target.clone()) {
        (Some(table), _) => {
            enclosed::check_properties(&properties)?;
            // There is no DDL for the records to decide.
            let kind = if kind == RunKind::Stage { RunKind::Prepare } else { kind };
            Request { enclosed: Enclosed::of(&import), ..request(kind, table.clone(), None, &properties)? }
        }
        (_, ImportTarget::Table { name, columns }) => request(kind, name, columns, &properties)?,
        (_, ImportTarget::Schema(parts)) => request(kind, TableName::of_schema(parts), None, &properties)?,
        _ if matches!(kind, RunKind::Prepare | RunKind::Stage) => {
            return Err(Error::new("the statement has no table to import into"));
        }
        _ => return query::expand(import, properties, kind == RunKind::Rehearsal),
    };
    expand_request(request, properties)
}

fn expand_request(mut request: Request, properties: Properties) -> Result<String> {
    let is_dry_run = properties.flag(key::DRY_RUN);
    let properties = properties.without(&[*key::DRY_RUN]);
    request.properties = properties.to_map();
    check(&request, &properties)?;
    request.kind = match request.kind {
        // What is prepared is not run, so there would be nothing to show.
        RunKind::PrepareRetry if is_dry_run => RunKind::Retry,
        RunKind::Prepare if needs_staging(&properties) => RunKind::Stage,
        kind => kind,
    };
    if request.kind == RunKind::Import && (needs_staging(&properties) || request.into.is_schema()) {
        let statements = two_statements(&request, &properties);
        let cause = match has_changes(&properties) {
            _ if is_dry_run => return Ok(as_result(&statements)),
            true => "CDC_FORMAT",
            false if request.into.is_schema() => "IMPORT INTO SCHEMA",
            false => "ON_NEW_FIELD = 'add'",
        };
        return Err(Error::new(format!("{cause} takes two statements, since its DDL depends on the records"))
            .hint(format!("Run:\n{statements}")));
    }
    let script = script(&request);
    Ok(if is_dry_run { as_result(&script.printed()) } else { script.to_sql() })
}

/// Refuses what is wrong with a request, with no network and no table.
fn check(request: &Request, properties: &Properties) -> Result<()> {
    let (kind, has_changes) = (request.kind, has_changes(properties));
    properties.refuse(
        &[key::COLUMNS, key::STORED_OFFSETS],
        "an import into a table",
        "The table gives the columns and the offsets.",
    )?;
    if (kind.is_import() || kind == RunKind::Rehearsal) && !has_changes {
        refuse_without_format(properties)?;
        if !request.into.is_schema() {
            let hint = "It names the tables of IMPORT INTO SCHEMA, or of a change stream.";
            properties.refuse(&[key::SOURCE_TOPIC_PREFIX], "an import into one table", hint)?;
        } else if request.into != request.owner {
            properties.refuse(&[key::TABLE_NAME], "IMPORT INTO SCHEMA", "Each table keeps its own checkpoint.")?;
        }
    }
    if kind.reuses_last_import() {
        let hint = "Give it to the import. A kafka_reset with a new source moves the table there by itself.";
        properties.refuse(&[key::ADD_SOURCE, key::REPLACE_SOURCE], "a reset or a retry", hint)?;
        Retention::refuse(properties, "a reset or a retry", "Give it to the import.")?;
    }
    if has_changes {
        Retention::refuse(properties, "a change stream", "Its tables keep what the source keeps.")?;
    }
    Retention::of(properties)?;
    if kind.is_import() {
        let settings = Settings::new(properties.clone())?;
        if has_changes { changes::check_properties(&settings) } else { Decoding::new(&settings, None).map(drop) }?;
    }
    Ok(())
}

/// The statements that can be written before anything is known of the tables.
pub(super) fn script(request: &Request) -> Script {
    let creates = request.properties.get(key::CREATE_TABLE.name()).is_some_and(|flag| flag == "true");
    let (creates, expires) = (if creates { CREATE_TABLE } else { "" }, request.has(key::RETENTION));
    let lock = [BOOKS, REFILE, LOCK].concat();
    let is_direct = request.into == request.owner && request.enclosed.is_none();
    let placeholder = if is_direct { String::new() } else { placeholder() };
    let replicas = || sql_of(&[Step::Tables, Step::TablesWithRows, Step::HeldRecord]);
    let (nothing, insert, stored) = (String::new, "${insert}", after_insert(expires, true));
    let (prologue, statement, epilogue, report) = match (request.kind, request.has(key::CDC_FORMAT)) {
        (RunKind::Import, _) => {
            ([creates, &lock, &placeholder].concat(), insert, stored + HISTORY, Some(Output::Report))
        }
        (RunKind::Retry, _) => {
            (lock + &Step::RejectedRecord.sql() + &placeholder, insert, stored, Some(Output::RetryReport))
        }
        (RunKind::Reset, _) => (nothing(), STAGE, Step::Scanned.sql() + &lock + STORE, Some(Output::ResetReport)),
        (RunKind::Stage, true) => {
            (replicas(), STAGE, sql_of(&[Step::Scanned, Step::Known]) + STAGE + &Step::Scanned.sql(), None)
        }
        (RunKind::Stage, false) => {
            (nothing(), STAGE, sql_of(&[Step::Scanned, Step::Verdicts]) + STAGE + &Step::Scanned.sql(), None)
        }
        (RunKind::Rehearsal, true) => (replicas(), "", nothing(), Some(Output::Rehearsal)),
        (RunKind::Rehearsal, false) => (nothing(), "", nothing(), Some(Output::Rehearsal)),
        (RunKind::Prepare | RunKind::PrepareRetry | RunKind::Preview, _) => (nothing(), "", nothing(), None),
    };
    let [prologue, statement, epilogue] =
        [&(inspection() + &prologue), statement, &epilogue].map(|template| fill_request(template, request));
    Script { prologue, statement, epilogue, report }
}

/// The statements that take the rows, between those of `RETENTION`.
fn insertion(request: &Request) -> String {
    let into = quote::qualified(&request.into.parts);
    let insert = match &request.enclosed {
        Some(enclosed) if request.kind == RunKind::Retry => enclosed.variables_check() + &enclosed.sql(&into),
        Some(enclosed) => enclosed.sql(&into),
        None => filled(INSERT, &[("into", &into)]),
    };
    match request.properties.get(key::RETENTION_COLUMN.name()).filter(|_| request.has(key::RETENTION)) {
        Some(column) => {
            let deletion = retention::deletion(&into, column.trim(), "getvariable('kafka_cutoff')");
            [&*Step::Cutoff.sql(), &deletion, &insert, &deletion].concat()
        }
        None => insert,
    }
}

/// The statements that find where the table called `owner` would resume.
pub(super) fn preview(owner: &str, properties: &Properties) -> Result<String> {
    let owner = TableName::parse(owner).map_err(about_table_name)?;
    Ok(script(&request(RunKind::Preview, owner, None, properties)?).to_sql())
}

fn request(
    kind: RunKind,
    into: TableName,
    column_list: Option<Vec<String>>,
    properties: &Properties,
) -> Result<Request> {
    let owner = properties.given(key::TABLE_NAME).map(TableName::parse_target).transpose().map_err(about_table_name)?;
    if properties.flag(key::CREATE_TABLE) && column_list.is_some() {
        return Err(
            Error::new("CREATE_TABLE does not go with a list of columns").hint("Choose the fields with RECORD_FIELDS.")
        );
    }
    let owner = owner.unwrap_or_else(|| into.clone());
    Ok(Request { kind, owner, into, column_list, properties: properties.to_map(), enclosed: None })
}

fn about_table_name(error: Error) -> Error {
    Error { fact: format!("TABLE_NAME {}", error.fact), ..error }
}

fn fill_request(template: &str, request: &Request) -> String {
    let database = request.owner.database().into_iter();
    let kafka = quote::qualified(&database.chain(["_kafka"]).collect::<Vec<_>>());
    // A change stream looks at its tables itself.
    let tables =
        [&request.into, &request.owner].into_iter().filter(|name| !name.is_schema() || request.may_be_per_topic());
    let definitions = request.enclosed.as_ref().and_then(|enclosed| enclosed.definitions.as_deref());
    let catalog = catalog_query(tables, definitions.unwrap_or_default());
    let json = quote::literal(&serde_json::to_string(request).expect("a request is plain data"));
    let [into, owner] = [&request.into, &request.owner].map(|name| quote::qualified(&name.parts));
    let rejected = records_query(&format!(
        "{kafka}.rejected JOIN kafka_run_rows(getvariable('kafka_run'), 'lock') USING (table_schema, table_name)"
    ));
    let values = [
        ("request", &*json),
        ("catalog", &catalog),
        ("insert", &insertion(request)),
        ("kafka", &kafka),
        ("into", &into),
        ("owner", &owner),
        ("rejected_records", &rejected),
    ];
    filled(template, &values)
}

pub(super) fn two_statements(request: &Request, properties: &Properties) -> String {
    let arguments = if let Some(enclosed) = &request.enclosed {
        quote::literal(&enclosed.with(properties).text())
    } else if request.into == request.owner
        && request.column_list.is_none()
        && properties.given(key::TABLE_NAME).is_some()
    {
        properties.as_arguments().join(", ")
    } else {
        quote::literal(&statement_text(&request.into, request.column_list.clone(), properties))
    };
    format!("PRAGMA kafka_stage({arguments});\nPRAGMA kafka_apply(RUN = getvariable('kafka_run'));")
}

fn statement_text(into: &TableName, columns: Option<Vec<String>>, properties: &Properties) -> String {
    let target = ImportTarget::of_table(into.clone(), columns);
    Import { target, properties: properties.to_map().into_iter().collect(), enclosing: None }.text()
}

pub(super) fn as_result(sql: &str) -> String {
    format!("SELECT {} AS sql", quote::literal(sql))
}
