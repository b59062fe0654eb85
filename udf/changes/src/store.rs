//! The values of a table's changes, as Arrow batches from which any cell can be picked.

use arrow_array::{ArrayRef, make_array};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::{ArrowError, DataType};
use arrow_select::interleave::interleave;
use kafka_import_base::{Column, Error, Result};
use kafka_import_codec::ColumnBuilder;

/// A row of a [`Store`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RowRef {
    pub batch: u32,
    pub row: u32,
}

impl RowRef {
    /// A row of nulls, which every store has.
    pub const NULL: Self = Self { batch: 0, row: 0 };
}

/// The values of one table's changes.
pub struct Store {
    types: Vec<DataType>,
    batches: Vec<Vec<ArrayRef>>,
}

impl Store {
    pub fn new(columns: &[Column]) -> Result<Self> {
        let types = columns.iter().map(|column| column.ty.arrow_field(&column.name).data_type().clone());
        let mut store = Self { types: types.collect(), batches: Vec::new() };
        let builder = |column: &Column| ColumnBuilder::new(&column.name, &column.ty, &Default::default());
        let mut builders: Vec<_> = columns.iter().map(builder).collect();
        builders.iter_mut().for_each(ColumnBuilder::push_null);
        let batch = store.reserve();
        store.fill(batch, &mut builders)?;
        Ok(store)
    }

    /// The number of a batch that is yet to be filled.
    pub fn reserve(&mut self) -> u32 {
        self.batches.push(Vec::new());
        self.batches.len() as u32 - 1
    }

    /// Moves the builders' rows into a batch that was reserved.
    pub fn fill(&mut self, batch: u32, builders: &mut [ColumnBuilder]) -> Result<()> {
        let arrays = builders.iter_mut().zip(&self.types).map(|(builder, ty)| builder.finish(ty).map(make_array));
        self.batches[batch as usize] = arrays.collect::<Result<_, _>>().map_err(invalid)?;
        Ok(())
    }

    /// The cells of one column in these rows.
    pub fn gather(&self, column: usize, rows: &[RowRef]) -> Result<ArrayRef> {
        let arrays: Vec<_> = self.batches.iter().map(|batch| &*batch[column]).collect();
        let places: Vec<_> = rows.iter().map(|at| (at.batch as usize, at.row as usize)).collect();
        interleave(&arrays, &places).map_err(invalid)
    }

    /// For each batch, bytes that two of the store's rows share only if they have the same key.
    pub(crate) fn keys(&self, key: &[usize]) -> Result<Vec<Rows>> {
        let fields = key.iter().map(|&column| SortField::new(self.types[column].clone()));
        let converter = RowConverter::new(fields.collect()).map_err(invalid)?;
        let of_batch = |batch: &Vec<ArrayRef>| {
            converter.convert_columns(&Vec::from_iter(key.iter().map(|&column| batch[column].clone())))
        };
        self.batches.iter().map(of_batch).collect::<Result<_, _>>().map_err(invalid)
    }
}

/// For an error of Arrow's.
pub fn invalid(error: ArrowError) -> Error {
    Error::new("the changes do not form a valid batch").detail(error.to_string())
}
