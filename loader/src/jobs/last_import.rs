//! What the bookkeeping says of a table's last import: enough to find its topics again.

use std::collections::BTreeMap;

use kafka_import_core::properties::Properties;
use kafka_import_core::sql::{self, quote};
use kafka_import_core::statement::TableName;
use kafka_import_core::table::Key;
use kafka_import_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::duckdb::{self, Connection, ErrorKind};

const BROKER_PREFIXES: [&str; 9] =
    ["BOOTSTRAP_", "CONNECTION_", "CLIENT_", "SECURITY_", "SSL_", "SASL_", "AWS_", "STALL_", "POLL_"];

/// For a row of `checkpoints` beside its entry: whether it says how far the last import's cluster has been read.
pub const IS_POSITION: &str = "next_offset IS NOT NULL AND doubt IS NULL \
    AND coalesce(cluster_id = (statement::JSON ->> 'cluster_id'), true)";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LastImport {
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
}

impl LastImport {
    /// Of each table in an attached database.
    pub fn all(connection: &Connection, database: &str) -> Result<Vec<Self>> {
        if !has_bookkeeping(connection, database, "tables")? {
            return Ok(Vec::new());
        }
        let values = [
            ("kafka", &*quote::qualified(&[database, "_kafka"])),
            ("database", &*quote::literal(database)),
            ("is_position", IS_POSITION),
        ];
        json_rows(connection, &sql::fill(include_str!("last_import.sql"), &values))
    }

    pub fn table_name(&self) -> TableName {
        TableName { parts: vec![self.schema.clone(), self.name.clone()] }
    }

    /// Whether a user who types `parts` may mean this table.
    pub fn is_called(&self, parts: &[String]) -> bool {
        parts.iter().rev().zip([&self.name, &self.schema]).all(|(typed, own)| typed.eq_ignore_ascii_case(own))
    }

    /// A table function's arguments: `own`, and those of the import that say how to reach its brokers.
    pub fn arguments(&self, own: impl IntoIterator<Item = (&'static str, String)>) -> Result<String> {
        let reaches_brokers = |name: &str| BROKER_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        let kept = Properties::parse(self.properties.iter().filter(|(name, _)| reaches_brokers(name)))?;
        Ok(sql::arguments(&Properties::parse(own)?.over(kept)).join(", "))
    }
}

pub fn has_bookkeeping(connection: &Connection, database: &str, table: &str) -> Result<bool> {
    let (database, table) = (quote::literal(database), quote::literal(table));
    let found = connection.first_column(&format!(
        "SELECT 1 FROM duckdb_tables() WHERE database_name = {database} AND schema_name = '_kafka' AND table_name = {table}"
    ))?;
    Ok(!found.is_empty())
}

/// Runs a query of the bookkeeping whose rows are JSON.
pub fn json_rows<T: serde::de::DeserializeOwned>(connection: &Connection, sql: &str) -> Result<Vec<T>> {
    let damaged = |error: serde_json::Error| Error::new("schema _kafka is damaged").detail(error.to_string());
    let rows = connection.first_column(sql).map_err(query_error)?;
    rows.iter().map(|row| serde_json::from_str(row).map_err(damaged)).collect()
}

/// For SQL that the user did not write.
pub fn query_error(error: duckdb::Error) -> Error {
    Error { retryable: error.kind == ErrorKind::Network, ..Error::new(error.without_excerpt()) }
}
