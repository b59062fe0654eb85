//! Table functions that take properties and answer with a few rows.

use kafka_import_base::{Column, Result};
use kafka_import_codec::Rows;
use kafka_import_request::Properties;

/// A table function that takes properties.
pub struct Listing {
    pub name: &'static str,
    pub description: &'static str,
    pub example: &'static str,
    pub columns: fn() -> Vec<Column>,
    pub fill: fn(&Properties, &mut Rows) -> Result<()>,
}
