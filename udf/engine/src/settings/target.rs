//! What a scan needs to know of the table that gets its rows.

use kafka_import_base::stored::v2::RecentRecords;
use kafka_import_base::{Error, ErrorKind};

/// The table that an import fills.
#[derive(Debug, Clone)]
pub struct Target {
    /// As the user would write it.
    pub name: String,
    /// The columns that have a DEFAULT.
    pub with_default: Vec<String>,
    /// Whether the rows go to a statement, which decides what the table gets.
    pub is_behind_statement: bool,
    pub recent: RecentRecords,
    /// The bytes that the database may use.
    pub memory_limit: Option<u64>,
    /// The same import in the two statements that can alter the table.
    pub two_statements: String,
}

impl Target {
    /// For an import that cannot go on in one statement.
    pub fn needs_staging(&self, cause: &str) -> Error {
        needs_staging(cause, &self.two_statements)
    }
}

/// For an import whose DDL has turned out to depend on its records.
pub fn needs_staging(cause: &str, two_statements: &str) -> Error {
    Error::new(format!("{cause}, so this import takes two statements"))
        .of_kind(ErrorKind::NeedsStaging)
        .hint(format!("Run:\n{two_statements}"))
}
