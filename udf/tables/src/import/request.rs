//! What a pragma was asked to do. It travels in the generated SQL, so it holds no secret.

use std::collections::BTreeMap;

use kafka_import_base::Result;
use kafka_import_request::{Key, OnNewField, Properties, TableName, key};
use serde::{Deserialize, Serialize};

use super::enclosed::Enclosed;
use crate::table::Statement;

/// What a run is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    Import,
    /// Looks at the tables for `kafka_apply`, which then reads the records.
    Prepare,
    /// Reads the records too, since the import's DDL depends on them.
    Stage,
    /// Returns the rows that an import into the table would take, and stores nothing.
    Preview,
    /// Tries a sample of records against the table, and stores nothing.
    Rehearsal,
    Reset,
    Retry,
    /// Finds out for `kafka_apply` where the rows of a retry go.
    PrepareRetry,
}

impl RunKind {
    /// Whether it stores the records that the table lacks.
    pub fn is_import(self) -> bool {
        matches!(self, Self::Import | Self::Prepare | Self::Stage)
    }

    /// Whether it takes what it does not say from the table's last import.
    pub fn reuses_last_import(self) -> bool {
        matches!(self, Self::Reset | Self::Retry | Self::PrepareRetry)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Request {
    pub kind: RunKind,
    pub into: TableName,
    pub owner: TableName,
    pub column_list: Option<Vec<String>>,
    pub properties: BTreeMap<String, String>,
    /// For an import inside an `INSERT` or a `MERGE`, whose target is then `into` and `owner`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enclosed: Option<Enclosed>,
}

/// What made sense for one import only, or would be refused beside another start.
const NOT_REUSED: &[Key] = &[
    key::START_AT,
    key::END_AT,
    key::LAST_RECORDS.untyped(),
    key::PARTITIONS,
    key::SKIP_OFFSETS,
    key::CREATE_TABLE.untyped(),
    key::ADD_SOURCE,
    key::REPLACE_SOURCE,
];

impl Request {
    pub(super) fn own_properties(&self) -> Result<Properties> {
        Properties::parse(&self.properties)
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.properties.get(key.name()).is_some_and(|value| !value.is_empty())
    }

    pub(super) fn names_topics(&self) -> bool {
        self.has(key::TOPIC_NAME) || self.has(key::TOPIC_PATTERN)
    }

    /// Whether each topic may have a table of its own. For a reset, only the bookkeeping can tell.
    pub(super) fn may_be_per_topic(&self) -> bool {
        self.into.is_schema() && !self.has(key::CDC_FORMAT)
    }

    pub(super) fn properties_over(&self, last: &Statement) -> Result<Properties> {
        let own = self.own_properties()?;
        if !self.kind.reuses_last_import() {
            return Ok(own);
        }
        let mut last = Properties::parse(&last.properties)?;
        // A retry alters no table, and must not drop a field that an import would have given a column.
        if OnNewField::of(&last) == OnNewField::Add && last.given(key::CDC_FORMAT).is_none() {
            last = Properties::parse([(key::ON_NEW_FIELD, "fail")])?.over(last);
        }
        let last = last.without(NOT_REUSED);
        Ok(own.over(last.without(if self.names_topics() { &[key::TOPIC_NAME, key::TOPIC_PATTERN] } else { &[] })))
    }
}
