use std::ptr;

use super::api::{Owned, Str, call, get, own};
use super::column::{ColumnReader, Shape};
use super::{Cell, Connection, Nesting, Result};

const RESULT_TYPE_QUERY: u32 = 0;

/// One row of a result.
pub type Row = Vec<Cell>;

/// A running statement.
pub struct Rows<'a> {
    connection: &'a Connection,
    result: Owned,
    nesting: Nesting,
    /// `None` until the first fetch: a pragma's columns are not known before its last statement has started.
    columns: Option<Vec<(String, Shape)>>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(connection: &'a Connection, result: Owned, nesting: Nesting) -> Self {
        Self { connection, result, nesting, columns: None }
    }

    /// Known after the first `next_chunk`. Empty if the statement gives only a status, as DDL and `INSERT` do.
    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().flatten().map(|(name, _)| name.clone()).collect()
    }

    /// `None` once the statement has ended and, outside a transaction, committed.
    pub fn next_chunk(&mut self) -> Result<Option<Vec<Row>>> {
        // SAFETY: the result is alive.
        let chunk = unsafe { own!(result_fetch_chunk(self.result.handle), data_chunk_destroy) }?.non_null();
        if self.columns.is_none() {
            self.columns = Some(self.describe()?);
        }
        chunk.map(|chunk| self.read(&chunk)).transpose()
    }

    fn describe(&self) -> Result<Vec<(String, Shape)>> {
        // SAFETY: the result is alive, and each name and type is used only while its schema is.
        unsafe {
            if get!(result_get_result_type(self.result.handle))? != RESULT_TYPE_QUERY {
                return Ok(Vec::new());
            }
            let schema = own!(result_get_schema(self.result.handle), schema_destroy)?;
            let describe_column = |index| {
                let (mut name, mut column_type) = (Str::EMPTY, ptr::null_mut());
                call!(schema_get_field(schema.handle, index, &mut name, &mut column_type))?;
                Ok((name.to_owned(), Shape::of(column_type)?))
            };
            (0..get!(schema_get_count(schema.handle))?).map(describe_column).collect()
        }
    }

    fn read(&self, chunk: &Owned) -> Result<Vec<Row>> {
        let Some(columns) = self.columns.as_ref().filter(|columns| !columns.is_empty()) else {
            return Ok(Vec::new());
        };
        let reader = ColumnReader::new(self.connection, self.nesting)?;
        // SAFETY: the chunk is alive, and has a vector of `count` rows for each column.
        unsafe {
            let count = get!(data_chunk_get_size(chunk.handle))?;
            let mut rows: Vec<Row> = (0..count).map(|_| Vec::with_capacity(columns.len())).collect();
            for (index, (_, shape)) in (0..).zip(columns) {
                let cells = reader.read(get!(data_chunk_get_vector(chunk.handle, index))?, *shape, count)?;
                rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
            }
            Ok(rows)
        }
    }
}
