//! Where an import has left its partitions, as the bookkeeping has it.

use std::collections::BTreeMap;

use kafka_import_core::Result;
use kafka_import_core::properties::Properties;
use kafka_import_core::sql::{self, quote};
use kafka_import_core::statement::Import;

use crate::duckdb::{self, Connection};

/// For a checkpoint beside its entry: whether it says how far the last import's cluster has been read.
const IS_POSITION: &str = "doubt IS NULL AND coalesce(cluster_id = (statement::JSON ->> 'cluster_id'), true)";

/// An offset for each topic and partition.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Positions(pub BTreeMap<(String, i32), i64>);

impl Positions {
    /// From a query's topic, partition and offset.
    pub fn query(connection: &Connection, sql: &str) -> duckdb::Result<Self> {
        let (_, rows) = connection.fetch_all(sql)?;
        let position = |row: &duckdb::Row| {
            Some(((row[0].text()?.to_owned(), row[1].text()?.parse().ok()?), row[2].text()?.parse().ok()?))
        };
        Ok(Self(rows.iter().filter_map(position).collect()))
    }

    /// Call straight after the import: a later one into the same table takes its place.
    pub fn after(connection: &Connection, run: &str) -> duckdb::Result<Self> {
        let mut positions = Self::default();
        for kafka in bookkeeping(connection)? {
            let sql = format!(
                "SELECT topic, partition, next_offset FROM {kafka}.checkpoints JOIN {kafka}.tables \
                 USING (table_schema, table_name) WHERE last_run = {} AND {IS_POSITION}",
                quote::literal(run)
            );
            positions.0.extend(Self::query(connection, &sql)?.0);
        }
        Ok(positions)
    }

    /// As `START_AT` and `END_AT` take them.
    pub fn to_property(&self) -> String {
        let items = self.0.iter().map(|((topic, partition), offset)| format!("{topic}:{partition}:{offset}"));
        items.collect::<Vec<_>>().join(",")
    }
}

/// The `_kafka` schemas of all attached databases that an import of this release has written to.
fn bookkeeping(connection: &Connection) -> duckdb::Result<Vec<String>> {
    let databases = connection.first_column(
        "SELECT database_name FROM duckdb_columns() \
         WHERE schema_name = '_kafka' AND table_name = 'checkpoints' AND column_name = 'doubt'",
    )?;
    Ok(databases.iter().map(|database| quote::qualified(&[database, "_kafka"])).collect())
}

/// Call when no transaction is open.
pub fn was_committed(connection: &Connection, run: &str) -> duckdb::Result<bool> {
    for kafka in bookkeeping(connection)? {
        if !connection
            .first_column(&format!("SELECT run FROM {kafka}.runs WHERE run = {}", quote::literal(run)))?
            .is_empty()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The id of the import that ran last on this connection.
pub fn last_run(connection: &Connection) -> duckdb::Result<String> {
    Ok(connection.first_column("SELECT coalesce(getvariable('kafka_run')::VARCHAR, '')")?.concat())
}

/// The import's properties for a table function that only talks to its brokers, with `more` in place of a start.
pub fn broker_arguments(import: &Import, more: Option<(&str, String)>) -> Result<String> {
    let properties =
        Properties::parse(import.properties.iter().cloned())?.without(&["TABLE_NAME", "START_AT", "LAST_RECORDS"]);
    Ok(sql::arguments(&Properties::parse(more)?.over(properties)).join(", "))
}
