//! Decides whether the same script may succeed later.

use kafka_import_base::quote;

use crate::duckdb::{Connection, Error, ErrorKind};

/// Whether the statement lost against another transaction.
pub(super) fn is_conflict(error: &Error, connection: &Connection) -> bool {
    tells_of_conflict(error, |key| is_lock_key(connection, key))
}

pub(super) fn is_outage(error: &Error) -> bool {
    error.kind == ErrorKind::Network || error.is_locked_file()
}

fn tells_of_conflict(error: &Error, is_lock_key: impl Fn(&str) -> bool) -> bool {
    let message = error.message.to_lowercase();
    match (error.kind, duplicate_key(&error.message)) {
        // Of two first imports, the second to write its lock row loses. Any other duplicate is the user's.
        (ErrorKind::Constraint | ErrorKind::Transaction, Some(key)) => is_lock_key(&key),
        (ErrorKind::Transaction, None) => message.contains("conflict") || message.contains("another transaction has"),
        (ErrorKind::Catalog, _) => message.contains("write-write conflict"),
        _ => false,
    }
}

/// The key's values. DuckDB names their columns too, except when the violation comes to light at commit.
fn duplicate_key(message: &str) -> Option<String> {
    let (_, rest) = message.split_once("duplicate key \"").or_else(|| message.split_once("Duplicate key \""))?;
    let (key, _) = rest.rsplit_once('"')?;
    Some(match key.strip_prefix("table_schema: ") {
        Some(key) => key.replacen(", table_name: ", ", ", 1),
        None => key.to_owned(),
    })
}

/// The message does not name its table, but the winner's lock row can be looked up.
fn is_lock_key(connection: &Connection, key: &str) -> bool {
    // The failed statement may have left this connection's transaction unusable.
    let Ok(connection) = connection.another() else {
        return false;
    };
    let lock_tables =
        "SELECT database_name FROM duckdb_tables() WHERE schema_name = '_kafka' AND table_name = 'tables'";
    connection.first_column(lock_tables).unwrap_or_default().iter().any(|database| {
        let table = quote::qualified(&[database, "_kafka", "tables"]);
        let keys = connection.first_column(&format!("SELECT table_schema || ', ' || table_name FROM {table}"));
        keys.is_ok_and(|keys| keys.iter().any(|lock_key| lock_key == key))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retryable(kind: ErrorKind, message: &str) -> bool {
        let error = Error { kind, message: message.into(), bare_message: message.into() };
        is_outage(&error) || tells_of_conflict(&error, |key| key == "main, t")
    }

    #[test]
    fn outages_and_conflicts_are_retryable() {
        assert!(retryable(ErrorKind::Network, "no broker answered"));
        assert!(retryable(ErrorKind::Transaction, "Conflict on update!"));
        assert!(retryable(ErrorKind::Transaction, "Catalog write-write conflict on create with \"_kafka\""));
        assert!(retryable(ErrorKind::Transaction, "Failed to commit: constraint violation: duplicate key \"main, t\""));
        assert!(retryable(ErrorKind::Constraint, "Duplicate key \"table_schema: main, table_name: t\" violates"));
    }

    #[test]
    fn the_users_own_mistakes_are_not() {
        assert!(!retryable(ErrorKind::Constraint, "Duplicate key \"id: 1\" violates primary key constraint."));
        assert!(!retryable(ErrorKind::Transaction, "Failed to commit: duplicate key \"conflict, t\""));
        assert!(!retryable(ErrorKind::Transaction, "cannot start a transaction within a transaction"));
        assert!(!retryable(ErrorKind::Catalog, "Table with name conflict does not exist!"));
        assert!(!retryable(ErrorKind::Io, "No files found that match the pattern"));
    }
}
