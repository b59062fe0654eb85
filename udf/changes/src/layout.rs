//! The columns that a table's changes fill, and their values as bytes that can be set aside.

use std::sync::Arc;

use arrow_array::{ArrayRef, make_array, new_null_array};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::{ArrowError, DataType};
use kafka_import_base::{Column, Error, Result};
use kafka_import_codec::ColumnBuilder;

use crate::stamp::Stamp;

/// How a table takes changes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout {
    pub name: String,
    /// For messages.
    pub shown: String,
    /// The source table, if it is known.
    pub source: Option<String>,
    pub columns: Vec<Column>,
    /// In a bag, which has no key and counts its equal rows, these are all the source's columns.
    pub key: Vec<usize>,
    pub is_bag: bool,
    /// The columns that the source has ever sent.
    pub fed: Vec<usize>,
    pub backfills: Vec<Backfill>,
    /// The columns whose source has gone from FLOAT to DOUBLE.
    pub widened_floats: Vec<usize>,
    /// When the stream first named a key that has more columns than its earlier one.
    pub key_grew_at: Option<u64>,
}

/// The value that a column has in rows from before it was added.
#[derive(Debug, Clone, PartialEq)]
pub struct Backfill {
    pub column: usize,
    /// As JSON.
    pub default: String,
    /// The first change that had the column.
    pub added: Stamp,
}

/// Arrow's row format for some columns: equal values give equal bytes.
pub(crate) struct RowFormat {
    pub columns: Vec<Column>,
    types: Vec<DataType>,
    converter: RowConverter,
}

/// The formats of a layout's rows and of their keys.
#[derive(Clone)]
pub(crate) struct Formats {
    pub row: Arc<RowFormat>,
    pub key: Arc<RowFormat>,
    pub null_row: Arc<[u8]>,
}

impl Formats {
    pub(crate) fn new(layout: &Layout) -> Result<Self> {
        let row = RowFormat::new(layout.columns.clone())?;
        let key = RowFormat::new(layout.key.iter().map(|&place| layout.columns[place].clone()).collect())?;
        let nulls = row.encode(&Vec::from_iter(row.types.iter().map(|ty| new_null_array(ty, 1))))?;
        Ok(Self { null_row: nulls.get(0).into(), row: row.into(), key: key.into() })
    }
}

/// The bytes of some rows.
pub(crate) struct Encoded(Rows);

impl Encoded {
    /// A row of no columns has no bytes.
    pub(crate) fn get(&self, row: usize) -> &[u8] {
        if self.0.num_rows() == 0 { &[] } else { self.0.row(row).data() }
    }
}

impl RowFormat {
    pub(crate) fn new(columns: Vec<Column>) -> Result<Self> {
        let types: Vec<_> =
            columns.iter().map(|column| column.ty.arrow_field(&column.name).data_type().clone()).collect();
        let converter = RowConverter::new(types.iter().cloned().map(SortField::new).collect()).map_err(invalid)?;
        Ok(Self { columns, types, converter })
    }

    /// Takes the builders' rows.
    pub(crate) fn finish(&self, builders: &mut [ColumnBuilder]) -> Result<Vec<ArrayRef>> {
        let arrays = builders.iter_mut().zip(&self.types).map(|(builder, ty)| builder.finish(ty).map(make_array));
        arrays.collect::<Result<_, _>>().map_err(invalid)
    }

    pub(crate) fn encode(&self, arrays: &[ArrayRef]) -> Result<Encoded> {
        self.converter.convert_columns(arrays).map(Encoded).map_err(invalid)
    }

    pub(crate) fn decode(&self, rows: &[&[u8]]) -> Result<Vec<ArrayRef>> {
        let parser = self.converter.parser();
        self.converter.convert_rows(rows.iter().map(|row| parser.parse(row))).map_err(invalid)
    }
}

pub(crate) fn invalid(error: ArrowError) -> Error {
    Error::new("the changes do not form a valid batch").detail(error.to_string())
}
