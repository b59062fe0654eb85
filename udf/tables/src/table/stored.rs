//! What schema `_kafka` holds for one table.

use std::collections::{BTreeMap, BTreeSet};

use kafka_import_base::stored::{convert_fields, convert_variants, v2};
use kafka_import_codec::FieldMap;
use kafka_import_engine::{Checkpoint, Resets};

/// The last import, for `kafka_reset` and `kafka_retry_rejected` to reuse. It holds no secret.
#[derive(Debug, Clone, Default)]
pub struct Statement {
    pub properties: BTreeMap<String, String>,
    pub column_list: Option<Vec<String>>,
    pub destination: Destination,
    pub cluster_id: Option<String>,
    pub recent: v2::RecentRecords,
    /// The statement that it stood in, with the import but without its properties.
    pub enclosing: Option<String>,
    /// Whether any import into the table has stood in a statement.
    pub was_enclosed: bool,
    /// Whether the table is one topic's in an import into a schema.
    pub is_of_schema: bool,
    pub expiry: Option<v2::Expiry>,
}

/// Where an import put its rows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Destination {
    #[default]
    Table,
    /// With the parts of that table's name, less its database unless it is temporary.
    Staging(Vec<String>),
    Unknown,
}

/// What tells a table from another where its own mark does not.
#[derive(Debug, Clone, Default)]
pub struct Identity {
    /// Hashes of some rows of the last import that had any.
    pub newest_rows: BTreeSet<u64>,
    /// The last runs into tables that were gone already at the last import.
    pub known_orphans: BTreeSet<String>,
    /// For an import into a schema: the mark of each table, by its name in lower case.
    pub member_marks: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Stored {
    pub had_rows: bool,
    pub statement: Statement,
    pub field_map: Option<FieldMap>,
    pub resets: Resets,
    pub checkpoints: Vec<Checkpoint>,
    /// A change stream's state, as JSON.
    pub changes: Option<String>,
    pub mark: Option<String>,
    /// Kept only for a table without offset columns.
    pub row_count: Option<u64>,
    pub identity: Identity,
}

impl Stored {
    pub(crate) fn new(row: v2::Table, checkpoints: Vec<Checkpoint>) -> Self {
        Self {
            had_rows: row.had_rows,
            statement: row.statement.into(),
            field_map: row.field_map.map(Into::into),
            resets: row.resets.into_iter().map(|(topic, reset)| (topic, reset.into())).collect(),
            checkpoints,
            changes: row.changes,
            mark: row.mark,
            row_count: row.row_count,
            identity: row.identity.into(),
        }
    }

    /// The columns `statement`, `field_map`, `resets` and `identity` of `_kafka.tables`.
    pub(crate) fn json_columns(&self) -> [Option<String>; 4] {
        fn json(value: impl serde::Serialize) -> String {
            serde_json::to_string(&value).expect("bookkeeping is plain data")
        }
        let resets = self.resets.iter().map(|(topic, reset)| (topic, v2::Reset::from(reset.clone())));
        [
            Some(json(v2::Statement::from(self.statement.clone()))),
            self.field_map.clone().map(v2::FieldMap::from).map(json),
            Some(json(BTreeMap::from_iter(resets))),
            Some(json(v2::Identity::from(self.identity.clone()))),
        ]
    }
}

convert_fields!(v2::Statement, Statement, {
    properties, column_list, destination, cluster_id, recent, enclosing, was_enclosed, is_of_schema, expiry
});
convert_fields!(v2::Identity, Identity, { newest_rows, known_orphans, member_marks });
convert_variants!(v2::Destination, Destination, { Table, Staging: (name), Unknown });
