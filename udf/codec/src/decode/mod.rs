//! Turns a record's bytes into a row of typed columns. A row can be undone, and nothing here does I/O.

pub(crate) mod avro;
mod column;
pub(crate) mod csv;
pub(crate) mod fault;
pub(crate) mod json;
pub(crate) mod limits;
pub(crate) mod logical;
pub(crate) mod path;
pub(crate) mod plain;
pub(crate) mod protobuf;
mod row;
pub(crate) mod scalar;
pub(crate) mod schema_id;
pub(crate) mod selection;
pub(crate) mod value;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use column::{ColumnBuilder, TimeOptions, parse_iso};
use fault::Decoded;
use kafka_import_base::{ColumnType, Headers};
use path::Side;
pub use row::{RowDecoder, RowLayout};
use selection::{FieldHistory, Selection};

/// A key or a value that is not null.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub side: Side,
    pub topic: &'a str,
    pub bytes: &'a [u8],
    pub headers: &'a dyn Headers,
}

/// The row being written. A decoder gives each column at most one value and leaves absent ones alone.
pub struct Row<'a> {
    pub columns: &'a mut [ColumnBuilder],
    pub index: usize,
    pub new_fields: &'a mut NewFields,
}

impl Row<'_> {
    /// The next row of a nested column's children.
    #[inline]
    fn inside(&mut self, column: usize) -> Row<'_> {
        let columns = self.columns[column].children();
        Row { index: columns.first().map_or(0, ColumnBuilder::rows), columns, new_fields: self.new_fields }
    }
}

/// FieldNaming that a wildcard or a struct would have taken if they had a column, by path.
#[derive(Debug, Default, Clone)]
pub struct NewFields(pub BTreeMap<String, ColumnType>);

impl NewFields {
    /// Bounds what a topic with keys that never repeat can cost.
    const MOST: usize = 1000;

    pub fn add(&mut self, path: &str, ty: ColumnType) {
        if let Some(known) = self.0.get_mut(path) {
            *known = std::mem::replace(known, ColumnType::Unknown).merge(ty);
        } else if self.0.len() < Self::MOST {
            self.0.insert(path.to_owned(), ty);
        }
    }
}

/// How a format's records name their parts, which decides how columns can match them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldNaming {
    /// A schema names and orders them.
    Declared,
    /// Each record names its own, in any order.
    SelfNamed,
    /// A record is one value.
    None,
}

/// One way of writing keys or values.
pub trait Format: Send + Sync {
    /// How its records name their parts.
    fn fields(&self) -> FieldNaming;

    /// The payload's type. Renames that its schema states go into `history`.
    fn describe(&self, payload: Payload, history: &mut FieldHistory) -> Decoded<ColumnType>;

    /// The type of the newest records, where that can be known without one.
    fn describe_latest(&self, _topic: &str, _side: Side, _history: &mut FieldHistory) -> Option<ColumnType> {
        None
    }

    /// A decoder for one thread, which reads the selected fields and skips the others.
    fn decoder(self: Arc<Self>, selection: Arc<Selection>) -> Box<dyn Decoder>;
}

pub trait Decoder: Send {
    fn decode(&mut self, payload: Payload, row: &mut Row) -> Decoded;
}
