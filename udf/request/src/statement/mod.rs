//! Exasol's statements, and scripts that mix them with DuckDB's.
//!
//! A syntax error gives a line and a column, and none of the text there: it may be a secret.

mod connection;
mod cursor;
mod enclosing;
mod export;
mod import;
mod lexer;
mod parameters;
mod position;
mod purposes;
mod script;
mod secrets;
mod table_name;
#[cfg(test)]
mod tests;

pub use enclosing::Enclosing;
pub use export::{Export, ExportSource, column_names, copies_to_kafka, parse_export};
pub use import::{Definition, Import, ImportTarget, parse_definitions, parse_import};
use kafka_import_base::{Error, Result};
pub use parameters::{Parameter, parse_script_with};
pub use purposes::{Purpose, outlasts_its_connection, pragma, purpose};
pub use script::{Statement, StatementKind, parse_script};
pub use table_name::TableName;

/// The longest script or statement, in bytes of UTF-8.
pub const MAX_SCRIPT_BYTES: usize = 64 << 20;

/// The error for a script past [`MAX_SCRIPT_BYTES`].
pub fn script_too_large() -> Error {
    Error::new(format!("the script is larger than the limit of {} MiB", MAX_SCRIPT_BYTES >> 20))
        .hint("Split it, or move its data into a file that DuckDB can read.")
}

fn check_size(text: &str) -> Result<()> {
    if text.len() > MAX_SCRIPT_BYTES { Err(script_too_large()) } else { Ok(()) }
}

/// What `kafka_sql` runs.
pub enum Transfer {
    Import(Import),
    Export(Export),
}

impl Transfer {
    /// Parses exactly one `EXPORT`, one `IMPORT`, or one statement with an `IMPORT` in it.
    pub fn parse(text: &str) -> Result<Self> {
        parse_export(text)?.map_or_else(|| parse_import(text).map(Self::Import), |export| Ok(Self::Export(export)))
    }
}
