//! All that writes SQL for DuckDB: imports into tables, their bookkeeping, checks and listings.

mod check;
mod explore;
mod export;
mod history_columns;
mod hosting;
mod import;
mod listing;
mod table;

pub use check::{CheckLine, Status};
pub use explore::LISTINGS;
pub use export::{Exports, Intake, KAFKA_DATABASE, NO_FILE, attach_kafka, expand_export};
pub use hosting::{Translation, answer_host};
pub use import::{Imports, Output, RunKind, Summary, as_statement, expand, expand_statement, stores_rows};
pub use kafka_import_codec::Rows;
pub use listing::Listing;
pub use table::{FiledCheckpoint, Key};
