//! What the bookkeeping says of a table's last import: enough to find its topics again.

use std::collections::BTreeMap;

use kafka_import_base::stored::v2::{Checkpoint, Expiry};
use kafka_import_base::{Error, Result, fill, quote};
use kafka_import_request::{Properties, TableName};
use kafka_import_tables::{FiledCheckpoint, Key};
use serde::{Deserialize, Serialize};

use crate::duckdb::{self, Connection, ErrorKind};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct LastImport {
    pub schema: String,
    pub name: String,
    /// The name that its rows in `_kafka` stand under.
    #[serde(default, skip_serializing)]
    pub filed: Key,
    pub run: String,
    /// The statement's own, which are never secret.
    pub properties: BTreeMap<String, String>,
    /// Topic, partition and next offset.
    pub positions: Vec<(String, i32, i64)>,
    #[serde(skip)]
    pub contents: Contents,
}

/// Which records the table should have. The status file does without.
#[derive(Clone, Default)]
pub(crate) struct Contents {
    /// Those of the positions, in their order.
    pub checkpoints: Vec<Checkpoint>,
    /// Whether a statement has decided which records became rows.
    pub was_enclosed: bool,
    pub expiry: Option<Expiry>,
}

/// The answer to `last_import.sql`.
#[derive(Deserialize)]
struct Books {
    entries: Option<Vec<TablesRow>>,
    checkpoints: Option<Vec<FiledCheckpoint>>,
    /// Each with its comment.
    tables: Vec<(Key, Option<String>)>,
}

#[derive(Deserialize)]
struct TablesRow {
    #[serde(flatten)]
    key: Key,
    last_run: String,
    statement: Option<String>,
    mark: Option<String>,
}

#[derive(Default, Deserialize)]
struct Statement {
    properties: BTreeMap<String, String>,
    cluster_id: Option<String>,
    #[serde(default)]
    was_enclosed: bool,
    expiry: Option<Expiry>,
}

impl TablesRow {
    fn carrier<'a>(&self, comments: &'a [(Key, Option<String>)]) -> Option<&'a Key> {
        let mark = self.mark.as_ref()?;
        let carriers = comments.iter().filter(|(_, comment)| comment.as_ref().is_some_and(|text| text.contains(mark)));
        carriers.map(|(table, _)| table).max_by_key(|table| **table == self.key)
    }

    fn last_import(&self, table: &Key, checkpoints: &[FiledCheckpoint]) -> Result<LastImport> {
        let statement = self.statement.as_deref().map(serde_json::from_str).transpose().map_err(damaged)?;
        let Statement { properties, cluster_id, was_enclosed, expiry } = statement.unwrap_or_default();
        let own = checkpoints.iter().filter(|filed| filed.key == self.key && filed.checkpoint.doubt.is_none());
        let is_here = |at: &Option<String>| cluster_id.is_none() || at.is_none() || *at == cluster_id;
        let mut own: Vec<_> =
            own.map(|filed| filed.checkpoint.clone()).filter(|at| is_here(&at.place.cluster_id)).collect();
        own.sort_by_key(|at| (at.place.topic.clone(), at.place.partition));
        let positions = own
            .iter()
            .filter_map(|Checkpoint { place: at, .. }| Some((at.topic.clone(), at.partition, at.next_offset?)));
        let Key { table_schema: schema, table_name: name } = table.clone();
        Ok(LastImport {
            schema,
            name,
            filed: self.key.clone(),
            run: self.last_run.clone(),
            properties,
            positions: positions.collect(),
            contents: Contents { checkpoints: own, was_enclosed, expiry },
        })
    }
}

impl LastImport {
    /// Of each table in an attached database.
    pub(crate) fn all(connection: &Connection, database: &str) -> Result<Vec<Self>> {
        if !has_bookkeeping(connection, database, "tables")? {
            return Ok(Vec::new());
        }
        let (kafka, database) = (quote::qualified(&[database, "_kafka"]), quote::literal(database));
        let query = fill(include_str!("last_import.sql"), &[("kafka", &kafka), ("database", &database)]);
        let Some(Books { entries, checkpoints, mut tables }) = json_rows(connection, &query)?.pop() else {
            return Ok(Vec::new());
        };
        let (mut entries, checkpoints) = (entries.unwrap_or_default(), checkpoints.unwrap_or_default());
        if entries.iter().any(|entry| entry.mark.is_some() && entry.carrier(&tables).is_none()) {
            let of_columns = format!(
                "SELECT json_array([schema_name, table_name], comment)::VARCHAR FROM duckdb_columns() \
                 WHERE database_name = {database} AND comment IS NOT NULL AND NOT internal"
            );
            tables.extend(json_rows(connection, &of_columns)?);
        }
        // A renamed table's entry stays under the old name until its next import, and wins over one under the new.
        entries.sort_by_cached_key(|entry| entry.carrier(&tables).is_some());
        let mut imports = BTreeMap::new();
        for entry in &entries {
            // Bookkeeping outlasts a dropped table.
            let is_there = |(table, _): &(Key, _)| {
                table.table_schema == entry.key.table_schema
                    && [&*table.table_name, "*"].contains(&&*entry.key.table_name)
            };
            if let Some(table) = entry.carrier(&tables).or(tables.iter().any(is_there).then_some(&entry.key)) {
                imports.insert(table, entry.last_import(table, &checkpoints)?);
            }
        }
        Ok(imports.into_values().collect())
    }

    /// A property of the statement, unless it is blank.
    pub(crate) fn given(&self, key: impl Into<kafka_import_request::Key>) -> Option<&str> {
        self.properties.get(key.into().name()).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(crate) fn table_name(&self) -> TableName {
        TableName { parts: vec![self.schema.clone(), self.name.clone()] }
    }

    /// Whether a user who types `parts` may mean this table.
    pub(crate) fn is_called(&self, parts: &[String]) -> bool {
        parts.iter().rev().zip([&self.name, &self.schema]).all(|(typed, own)| typed.eq_ignore_ascii_case(own))
    }

    /// A table function's arguments: `own`, and those of the import that say how to reach its brokers.
    pub(crate) fn arguments(
        &self,
        own: impl IntoIterator<Item = (&'static str, String)>,
        also: &[&str],
    ) -> Result<String> {
        let kept = Properties::parse(&self.properties)?.for_brokers(also)?;
        Ok(Properties::parse(own)?.over(kept).as_arguments().join(", "))
    }
}

pub(crate) fn has_bookkeeping(connection: &Connection, database: &str, table: &str) -> Result<bool> {
    let (database, table) = (quote::literal(database), quote::literal(table));
    let found = connection.first_column(&format!(
        "SELECT 1 FROM duckdb_tables() WHERE database_name = {database} AND schema_name = '_kafka' AND table_name = {table}"
    ))?;
    Ok(!found.is_empty())
}

/// Runs a query of the bookkeeping whose rows are JSON.
pub(crate) fn json_rows<T: serde::de::DeserializeOwned>(connection: &Connection, sql: &str) -> Result<Vec<T>> {
    let rows = connection.first_column(sql).map_err(query_error)?;
    rows.iter().map(|row| serde_json::from_str(row).map_err(damaged)).collect()
}

fn damaged(error: serde_json::Error) -> Error {
    Error::new("schema _kafka is damaged").detail(error.to_string())
}

/// For SQL that the user did not write.
pub(crate) fn query_error(error: duckdb::Error) -> Error {
    Error { retryable: error.kind == ErrorKind::Network, ..Error::new(error.without_excerpt()) }
}
