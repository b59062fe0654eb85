//! The SQL of a run: a prologue, the statement that takes the rows, and an epilogue.

use kafka_import_base::{fill, quote};
use kafka_import_request::{Definition, TableName};

use super::Output;
use super::step::{Step, sql_of};

pub(super) const CREATE_TABLE: &str = include_str!("../sql/create_table.sql");
pub(super) const BOOKS: &str = include_str!("../sql/books.sql");
pub(super) const REFILE: &str = include_str!("../sql/refile.sql");
pub(super) const LOCK: &str = include_str!("../sql/lock.sql");
pub(super) const MARK_BOOKS: &str = include_str!("../sql/mark_books.sql");
pub(super) const INSERT: &str = include_str!("../sql/insert.sql");
pub(super) const STAGE: &str = include_str!("../sql/stage.sql");
pub(super) const REJECTED: &str = include_str!("../sql/rejected.sql");
pub(super) const STORE: &str = include_str!("../sql/store.sql");
pub(super) const HISTORY: &str = include_str!("../sql/history.sql");
const PLACEHOLDER: &str = include_str!("../sql/placeholder.sql");

/// Generated statements, which are run in this order in one transaction.
#[derive(Default)]
pub(super) struct Script {
    /// Looks at the tables, takes the lock, and makes room for the rows.
    pub prologue: String,
    pub statement: String,
    /// Stores the checkpoints and the rejected records.
    pub epilogue: String,
    /// What the last statement returns.
    pub report: Option<Output>,
}

impl Script {
    /// For a pragma, whose statements are one transaction by themselves.
    pub(super) fn to_sql(&self) -> String {
        self.work() + &self.report_query()
    }

    /// For a user to run.
    pub(super) fn printed(&self) -> String {
        format!("BEGIN;\n\n{}COMMIT;\n{}", self.work(), self.report_query())
    }

    fn work(&self) -> String {
        [&*self.prologue, &self.statement, &self.epilogue].concat()
    }

    fn report_query(&self) -> String {
        let query =
            |report: Output| fill(include_str!("../sql/report.sql"), &[("report", &quote::literal(report.name()))]);
        self.report.map(query).unwrap_or_default()
    }
}

/// Finds the tables, their bookkeeping and their highest offsets.
pub(super) fn inspection() -> String {
    "-- Each kafka_step takes the answer to one query and gives the next query.\n".to_owned()
        + &sql_of(&[Step::Begin, Step::Catalog, Step::Books, Step::Offsets, Step::Evidence])
}

pub(super) fn placeholder() -> String {
    Step::Placeholder.sql() + PLACEHOLDER
}

/// The query for the catalog, with the columns of `tables` and of those that `definitions` are like.
pub(super) fn catalog_query<'a>(
    tables: impl IntoIterator<Item = &'a TableName>,
    definitions: &'a [Definition],
) -> String {
    let like = definitions.iter().filter_map(|item| if let Definition::Like(name) = item { Some(name) } else { None });
    let is_it = |name: &TableName| {
        let (column, back) = if name.is_schema() { ("schema_name", 2) } else { ("table_name", 1) };
        format!("lower({column}) = lower({})", quote::literal(&name.parts[name.parts.len() - back]))
    };
    let wanted: Vec<_> = tables.into_iter().chain(like).map(is_it).chain(["false".to_owned()]).collect();
    fill(include_str!("../sql/catalog.sql").trim_end(), &[("is_wanted", &wanted.join(" OR "))])
}

/// What follows an insert, up to the history of runs. With `expires`, `RETENTION` has deleted rows since.
pub(super) fn after_insert(expires: bool, takes_fingerprint: bool) -> String {
    let second_look: &[_] = if expires { &[Step::Offsets, Step::Evidence] } else { &[] };
    let fingerprint: &[_] = if takes_fingerprint { &[Step::Fingerprint] } else { &[] };
    sql_of(&[&[Step::Scanned], second_look, fingerprint].concat()) + &storing()
}

pub(super) fn storing() -> String {
    [REJECTED, STORE, &Step::Summary.sql()].concat()
}

/// A query for the stored records in `records`, which is a table of `_kafka` with any join or condition.
pub(super) fn records_query(records: &str) -> String {
    fill(include_str!("../sql/records.sql"), &[("records", records)])
}

/// Fills a template with `values`, and with what every run's SQL has.
pub(super) fn filled(template: &str, values: &[(&str, &str)]) -> String {
    const MOVES: &str = "kafka_run_rows(getvariable('kafka_run'), 'moves')";
    let refiled = format!(
        "SET table_schema = new_schema, table_name = new_name FROM {MOVES} \
         WHERE table_schema = old_schema AND table_name = old_name"
    );
    fill(
        template,
        &[values, &[("moves", MOVES), ("refiled", &refiled), ("rows_query", &Step::RowsQuery.sql())]].concat(),
    )
}
