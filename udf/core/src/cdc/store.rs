//! The values of a table's changes, as Arrow batches from which any cell can be picked.

use arrow_data::ArrayData;
use arrow_data::transform::MutableArrayData;
use arrow_schema::{ArrowError, DataType};

use crate::format::ColumnBuilder;
use crate::types::Column;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RowRef {
    pub batch: u32,
    pub row: u32,
}

impl RowRef {
    /// A row of nulls, which every store has.
    pub const NULL: Self = Self { batch: 0, row: 0 };
}

pub struct Store {
    types: Vec<DataType>,
    batches: Vec<Vec<ArrayData>>,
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

    pub fn fill(&mut self, batch: u32, builders: &mut [ColumnBuilder]) -> Result<()> {
        let arrays = builders.iter_mut().zip(&self.types).map(|(builder, ty)| builder.finish(ty));
        self.batches[batch as usize] = arrays.collect::<Result<_, _>>().map_err(invalid)?;
        Ok(())
    }

    pub fn gather(&self, column: usize, rows: &[RowRef]) -> Result<ArrayData> {
        let arrays = self.batches.iter().map(|batch| &batch[column]).collect();
        let mut gathered = MutableArrayData::try_new(arrays, false, rows.len()).map_err(invalid)?;
        for run in rows.chunk_by(|one, next| one.batch == next.batch && one.row + 1 == next.row) {
            let start = run[0].row as usize;
            gathered.try_extend(run[0].batch as usize, start, start + run.len()).map_err(invalid)?;
        }
        Ok(gathered.freeze())
    }

    /// Appends bytes that two rows share only if they have the same key. A key's columns are not nested.
    pub fn write_key(&self, key: &[usize], at: RowRef, out: &mut Vec<u8>) {
        let row = at.row as usize;
        for &column in key {
            let array = &self.batches[at.batch as usize][column];
            let data = array.buffers()[0].as_slice();
            match array.data_type() {
                DataType::Boolean => out.push(data[row / 8] >> (row % 8) & 1),
                DataType::Utf8 | DataType::Binary => {
                    let offsets = array.buffer::<i32>(0);
                    out.extend((offsets[row + 1] - offsets[row]).to_ne_bytes());
                    out.extend_from_slice(&array.buffers()[1][offsets[row] as usize..offsets[row + 1] as usize]);
                }
                _ => {
                    let width = data.len() / array.len();
                    out.extend_from_slice(&data[row * width..][..width]);
                }
            }
        }
    }
}

pub fn invalid(error: ArrowError) -> Error {
    Error::new("the changes do not form a valid batch").detail(error.to_string())
}
