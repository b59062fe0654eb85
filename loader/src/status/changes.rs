//! What a change stream has done to its tables since they were last filled afresh.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kafka_import_base::stored::v1::Counts;
use kafka_import_base::{Result, quote};
use kafka_import_request::key;
use serde::{Deserialize, Serialize};

use crate::duckdb::Connection;
use crate::status::last_import::{LastImport, json_rows};

/// A part of `_kafka.tables.changes`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Changes {
    pub tables: BTreeMap<String, Replica>,
    pub held: Held,
    unreadable: u64,
    has_gap: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Replica {
    pub name: String,
    counts: Counts,
    pub rejected: u64,
    /// Why else it may differ from its source.
    #[serde(default)]
    flaws: Vec<serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Held {
    pub changes: u64,
    /// Microseconds since the epoch.
    since: Option<i64>,
}

impl Changes {
    pub(crate) fn read(connection: &Connection, database: &str, import: &LastImport) -> Result<Option<Self>> {
        if import.given(key::CDC_FORMAT).is_none() {
            return Ok(None);
        }
        let sql = format!(
            "SELECT coalesce(changes ->> 'state', changes) FROM {} WHERE {} AND changes IS NOT NULL",
            quote::qualified(&[database, "_kafka", "tables"]),
            import.filed.condition()
        );
        Ok(json_rows(connection, &sql)?.pop())
    }

    /// Whether changes were missed whose table is not known.
    fn may_lack_changes(&self) -> bool {
        self.unreadable > 0 || self.has_gap
    }

    pub(crate) fn has_diverged(&self) -> bool {
        self.may_lack_changes() || self.tables.values().any(|replica| self.is_diverged(replica))
    }

    pub(crate) fn is_diverged(&self, replica: &Replica) -> bool {
        self.may_lack_changes() || replica.rejected > 0 || !replica.flaws.is_empty()
    }

    /// The age of the oldest change that is held back.
    pub(crate) fn held_seconds(&self, now: Timestamp) -> Option<u64> {
        self.held.since.map(|since| (now.as_second() - since / 1_000_000).max(0).unsigned_abs())
    }
}

impl Replica {
    pub(crate) fn counts(&self) -> [u64; 4] {
        let Counts { inserts, updates, deletes, duplicates, .. } = self.counts;
        [inserts, updates, deletes, duplicates]
    }
}
