//! `CREATE`, `ALTER` and `DROP CONNECTION`. DuckDB never sees them, and no transaction covers them.

use kafka_import_core::connection::store::{self, Change};
use kafka_import_core::{Error, Result};

use crate::duckdb::Connection;
use crate::messages;

pub fn apply(database: &Connection, name: &str, change: &Change, line: usize) -> Result<()> {
    if database.first_column("SELECT current_setting('enable_external_access')")? != ["true"] {
        return Err(Error::new("connections cannot be changed while enable_external_access is false"));
    }
    let name = name.to_uppercase();
    if store::in_environment().contains_key(&name) {
        let variable = format!("{}{name}", store::VARIABLE_PREFIX);
        messages::notice(format_args!("line {line}: the variable {variable} wins over the stored connection"));
    }
    store::apply(&name, change)
}
