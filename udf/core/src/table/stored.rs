//! One table's row of `_kafka.tables`, with its checkpoints.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::matching::FieldMap;
use crate::plan::Resets;
use crate::resume::Checkpoint;
use crate::{Error, Result};

pub const FORMAT_VERSION: i64 = 1;

/// The last import, for `kafka_reset` and `kafka_retry_rejected` to reuse. It holds no secret.
#[derive(Debug, Clone, Default, Deserialize, serde::Serialize)]
pub struct Statement {
    pub properties: BTreeMap<String, String>,
    pub column_list: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default)]
pub struct Stored {
    pub last_run: Option<String>,
    pub had_rows: bool,
    pub statement: Statement,
    pub field_map: Option<FieldMap>,
    pub resets: Resets,
    pub checkpoints: Vec<Checkpoint>,
    /// A change stream's state, as JSON.
    pub changes: Option<String>,
}

#[derive(Deserialize)]
struct Answer {
    row: Option<Row>,
    checkpoints: Option<Vec<Checkpoint>>,
}

#[derive(Deserialize)]
struct Row {
    last_run: Option<String>,
    had_rows: Option<bool>,
    statement: Option<String>,
    field_map: Option<String>,
    resets: Option<String>,
    changes: Option<String>,
}

impl Stored {
    /// Reads the answer to `stored.sql`.
    pub fn parse(answer: &str, table: &str) -> Result<Self> {
        let damaged = |error: serde_json::Error| {
            Error::new(format!("the bookkeeping of {table} in schema _kafka is damaged"))
                .detail(error.to_string())
                .hint(
                    "Delete the table's rows from _kafka.tables and _kafka.checkpoints to resume from its own offsets.",
                )
        };
        let answer: serde_json::Value = serde_json::from_str(answer).map_err(damaged)?;
        if let Some(version) = answer["format_version"].as_i64().filter(|&version| version > FORMAT_VERSION) {
            return Err(Error::new(format!(
                "schema _kafka has format version {version}, and this release knows only {FORMAT_VERSION}"
            ))
            .hint("Upgrade kafka-import."));
        }
        let Answer { row, checkpoints } = serde_json::from_value(answer).map_err(damaged)?;
        let checkpoints = checkpoints.unwrap_or_default();
        let Some(row) = row else { return Ok(Self { checkpoints, ..Self::default() }) };
        Ok(Self {
            last_run: row.last_run,
            had_rows: row.had_rows.unwrap_or(false),
            statement: json_or_default(row.statement).map_err(damaged)?,
            field_map: json_or_default(row.field_map).map_err(damaged)?,
            resets: json_or_default(row.resets).map_err(damaged)?,
            checkpoints,
            changes: row.changes,
        })
    }
}

fn json_or_default<T: DeserializeOwned + Default>(text: Option<String>) -> serde_json::Result<T> {
    text.map_or_else(|| Ok(T::default()), |text| serde_json::from_str(&text))
}
