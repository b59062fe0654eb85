//! The words that all layers share: errors, records, types, quoting, and the shapes of what users store.

mod cancel;
mod error;
pub mod files;
mod observer;
pub mod quote;
mod record;
mod run;
mod shelf;
mod spool;
pub mod stored;
mod template;
pub mod text;
mod threads;
mod types;
pub mod varint;

pub use cancel::Cancel;
pub use error::{Error, ErrorKind, LossKind, Result};
pub use observer::{Fraction, Observer};
pub use record::{Header, Headers, MAX_RECORD_BYTES, OwnedHeaders, OwnedRecord, PartitionId, Record, TOO_LARGE_HEADER};
pub use run::{RecordPlace, RecordRun, Span, word_at};
pub use shelf::{Scratch, Shelf, ShelfReader};
pub use spool::{Reason, Spool, SpoolReader, SpoolWriter};
pub use template::fill;
pub use text::{excerpt, nearest};
pub use threads::{lock, side_by_side, within};
pub use types::arrow::arrow_schema;
pub use types::{Column, ColumnType, MAX_STRUCT_FIELDS, ReadType, TimeUnit};
