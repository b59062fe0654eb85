//! `CREATE`, `ALTER` and `DROP CONNECTION`. DuckDB never sees them, and no transaction covers them.

use std::path::Path;

use kafka_import_base::{Error, Result};
use kafka_import_request::{ConnectionChange, VARIABLE_PREFIX, change_connection, connections_in_environment};

use crate::duckdb::Connection;
use crate::host::Host;

/// Changes `file`, by default the user's own.
pub(super) fn apply(
    database: &Connection,
    name: &str,
    change: &ConnectionChange,
    file: Option<&Path>,
    line: usize,
    host: &Host,
) -> Result<()> {
    let has_access = "SELECT current_setting('enable_external_access') OR current_setting('kafka_import_job') <> ''";
    if database.first_column(has_access)? != ["true"] {
        return Err(Error::new("connections cannot be changed while enable_external_access is false"));
    }
    let name = name.to_uppercase();
    if connections_in_environment().contains_key(&name) {
        let variable = format!("{}{name}", VARIABLE_PREFIX);
        host.notice(format!("line {line}: the variable {variable} wins over the stored connection"));
    }
    change_connection(&name, change, file)
}
