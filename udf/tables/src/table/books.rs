//! Reads schema `_kafka`: a heading for every table's entry, and in full those that may be this table's.

use kafka_import_base::stored::v2;
use kafka_import_base::{Error, Result, fill, quote};
use kafka_import_engine::Checkpoint;
use kafka_import_request::TableName;
use serde::Deserialize;
use serde_json::Value;

use super::{Stored, Table};

/// The name that an entry is filed under.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Key {
    pub table_schema: String,
    pub table_name: String,
}

impl Key {
    pub fn matches(&self, other: &Self) -> bool {
        self.table_schema.eq_ignore_ascii_case(&other.table_schema)
            && self.table_name.eq_ignore_ascii_case(&other.table_name)
    }

    pub fn parts(&self) -> [&str; 2] {
        [&self.table_schema, &self.table_name]
    }

    /// For messages.
    pub fn shown(&self) -> String {
        TableName { parts: vec![self.table_schema.clone(), self.table_name.clone()] }.to_string()
    }

    /// The SQL condition for its rows in a table of `_kafka`.
    pub fn condition(&self) -> String {
        let (schema, name) = (quote::literal(&self.table_schema), quote::literal(&self.table_name));
        format!("table_schema = {schema} AND table_name = {name}")
    }
}

/// What an import needs to know of another table's entry.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Heading {
    #[serde(flatten)]
    pub key: Key,
    pub format_version: i64,
    pub last_run: String,
    pub mark: Option<String>,
    pub row_count: Option<u64>,
}

/// A row of `_kafka.checkpoints`.
#[derive(Deserialize)]
pub struct FiledCheckpoint {
    #[serde(flatten)]
    pub key: Key,
    #[serde(flatten)]
    pub checkpoint: v2::Checkpoint,
}

/// The answer to `stored.sql`.
#[derive(Deserialize)]
pub(crate) struct Books {
    headings: Option<Vec<Heading>>,
    rows: Option<Vec<Value>>,
    checkpoints: Option<Vec<FiledCheckpoint>>,
}

impl Books {
    /// `kafka` is the schema's name in SQL. Its tables lack some columns until the first import of version 2.
    ///
    /// With `members`, the table stands for a schema, and the entries of those tables are wanted too.
    pub(crate) fn query(kafka: &str, table: &Table, members: Option<&[Table]>, has_mark_column: bool) -> String {
        let mut is_near = match members {
            Some(_) => format!("lower(table_schema) = lower({})", quote::literal(table.bookkeeping_schema())),
            None => format!("lower(table_name) = lower({})", quote::literal(&table.name)),
        };
        if has_mark_column {
            let marks = [table].into_iter().chain(members.unwrap_or_default()).flat_map(Table::marks);
            is_near += &format!(" OR list_contains({}, mark)", quote::list(marks));
        }
        let added_columns = if has_mark_column { "mark, row_count" } else { "mark := NULL" };
        fill(
            include_str!("../sql/stored.sql"),
            &[("kafka", kafka), ("is_near", &is_near), ("added_columns", added_columns)],
        )
    }

    pub(crate) fn parse(answer: &str, table: &Table) -> Result<Self> {
        let answer: Value = serde_json::from_str(answer).map_err(damaged(&table.key()))?;
        if let Some(version) = answer["format_version"].as_i64().filter(|&version| version > v2::VERSION) {
            let known = v2::VERSION;
            return Err(Error::new(format!(
                "schema _kafka has format version {version}, and this release knows only {known}"
            ))
            .hint("Upgrade kafka-import."));
        }
        serde_json::from_value(answer).map_err(damaged(&table.key()))
    }

    pub(crate) fn headings(&self) -> &[Heading] {
        self.headings.as_deref().unwrap_or_default()
    }

    /// Empty where nothing is filed under `key`.
    pub(crate) fn stored(&self, key: &Key) -> Result<Stored> {
        let is_it = |row: &&Value| row["table_schema"] == key.table_schema && row["table_name"] == key.table_name;
        let row = self.rows.iter().flatten().find(is_it).cloned();
        let row = row.map(v2::Table::read).transpose().map_err(damaged(key))?.unwrap_or_default();
        let checkpoints = self.checkpoints.iter().flatten().filter(|filed| filed.key == *key);
        Ok(Stored::new(row, checkpoints.map(|filed| Checkpoint::from(filed.checkpoint.clone())).collect()))
    }
}

fn damaged(key: &Key) -> impl Fn(serde_json::Error) -> Error {
    let table = key.shown();
    move |error| {
        Error::new(format!("the bookkeeping of {table} in schema _kafka is damaged")).detail(error.to_string()).hint(
            "Restore the database. Or delete the table's rows from _kafka.tables and _kafka.checkpoints: it then \
             resumes after its highest offsets, and so repeats any later record whose row was deleted.",
        )
    }
}
