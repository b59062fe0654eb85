//! Turns a record's bytes into a row of typed columns. A row can be undone, and nothing here does I/O.

pub(crate) mod avro;
mod column;
pub(crate) mod conversions;
pub(crate) mod csv;
pub(crate) mod fault;
pub(crate) mod gzip;
pub(crate) mod json;
mod layout;
pub(crate) mod limits;
pub(crate) mod logical;
mod metadata;
pub(crate) mod path;
pub(crate) mod plain;
pub(crate) mod protobuf;
mod rescue;
mod row;
pub(crate) mod rules;
mod run;
pub(crate) mod scalar;
pub(crate) mod schema_cache;
pub(crate) mod schema_id;
pub(crate) mod selection;
pub(crate) mod value;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use column::{ColumnBuilder, parse_iso};
use conversions::Conversions;
use fault::Decoded;
use kafka_import_base::{ColumnType, Headers};
pub use layout::{FedColumn, RowLayout, RowRules};
use path::Side;
pub use row::RowDecoder;
use run::{Payloads, Room};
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
    pub conversions: &'a Conversions,
}

impl Row<'_> {
    /// The next row of a nested column's children.
    #[inline]
    fn inside(&mut self, column: usize) -> Row<'_> {
        let columns = self.columns[column].children();
        Row {
            index: columns.first().map_or(0, ColumnBuilder::rows),
            columns,
            new_fields: self.new_fields,
            conversions: self.conversions,
        }
    }

    /// Makes a row of each of `lines`, in the columns that `UNNEST` fills.
    fn fill_from<T>(
        &mut self,
        lines: impl Iterator<Item = T>,
        mut read: impl FnMut(T, &mut Row) -> Decoded,
    ) -> Decoded {
        lines.enumerate().try_for_each(|(number, line)| {
            read(line, self).map_err(|fault| fault.in_item(number))?;
            self.end_item(number)
        })
    }

    fn end_item(&mut self, number: usize) -> Decoded {
        self.index += 1;
        column::end_item(self.columns, number)
    }
}

/// The lines that are not blank, without their ends.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    lines.filter(|line| !line.trim_ascii().is_empty())
}

/// What describing records needs, and what it finds besides their types.
pub struct Survey<'a> {
    pub conversions: &'a Conversions,
    /// Takes the renames that a schema states.
    pub history: &'a mut FieldHistory,
}

/// Fields that a wildcard or a struct would have taken if they had a column, by path.
#[derive(Debug, Default, Clone)]
pub struct NewFields(pub BTreeMap<String, ColumnType>);

impl NewFields {
    /// Those that have had a value. One that has been null throughout has no type yet, and nothing to lose.
    pub fn with_values(&self) -> impl Iterator<Item = (&String, &ColumnType)> {
        self.0.iter().filter(|(_, ty)| **ty != ColumnType::Unknown)
    }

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

    /// The bytes to decode: those given, or what gzip holds.
    fn content<'a>(&self, bytes: &'a [u8]) -> Decoded<Cow<'a, [u8]>> {
        gzip::unzipped(bytes)
    }

    /// The payload's type.
    fn describe(&self, payload: Payload, survey: &mut Survey) -> Decoded<ColumnType>;

    /// The type that holds each of its lines.
    fn describe_lines(&self, payload: Payload, survey: &mut Survey) -> Decoded<ColumnType> {
        lines(payload.bytes).try_fold(ColumnType::Unknown, |ty, bytes| {
            Ok(ty.merge(self.describe(Payload { bytes, ..payload }, survey)?))
        })
    }

    /// The type of the newest records, where that can be known without one.
    fn describe_latest(&self, _topic: &str, _side: Side, _history: &mut FieldHistory) -> Option<ColumnType> {
        None
    }

    /// A decoder for one thread, which reads the selected fields and skips the others.
    fn decoder(self: Arc<Self>, selection: Arc<Selection>) -> Box<dyn Decoder>;
}

pub trait Decoder: Send {
    fn decode(&mut self, payload: Payload, row: &mut Row) -> Decoded;

    /// Decodes the first records of a run column by column, from `row` on, and says how many. Columns may be left
    /// with more rows than that, or with none. `None`, with nothing written, leaves them all to [`Self::decode`].
    fn decode_run(&mut self, _payloads: Payloads, _room: &mut Room, _row: &mut Row) -> Option<Decoded<usize>> {
        None
    }

    /// Makes a row of each line.
    fn decode_lines(&mut self, payload: Payload, row: &mut Row) -> Decoded {
        row.fill_from(lines(payload.bytes), |bytes, row| self.decode(Payload { bytes, ..payload }, row))
    }
}
