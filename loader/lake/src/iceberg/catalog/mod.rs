//! What knows a table's current metadata, and swaps it atomically.

mod login;
mod path;
mod rest;

use kafka_import_base::{Error, Result};
pub(super) use path::PathCatalog;
pub(super) use rest::RestCatalog;

use super::metadata::{Metadata, Texts, Update};
use super::schema::Schema;
use crate::storage::Storage;

pub(super) trait Catalog: Send + Sync {
    /// `None` if there is no such table.
    fn load(&self, storage: &Storage) -> Result<Option<Metadata>>;

    /// Makes an empty table without partitions. It is no error if someone else has just done so.
    fn create(&self, storage: &Storage, schema: &Schema, properties: Texts) -> Result<()>;

    /// Succeeds only while the table's snapshot, schema and spec are those of `base`. It never rebases.
    fn commit(&self, storage: &Storage, base: &Metadata, updates: Vec<Update>) -> Answer;
}

pub(super) enum Answer {
    Committed(Box<Metadata>),
    /// It is certain that nothing was changed.
    Refused(Error),
    /// It may have been committed, or may be yet.
    Unknown(Error),
}
