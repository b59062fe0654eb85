use std::ptr;

use super::api::{Handle, Owned, Str, call, get, own};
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
            fields(&schema, |ty| Shape::of(ty))
        }
    }

    /// Each column's name and type. For a query, they are known before its first row.
    pub(crate) fn column_types(&self) -> Result<Vec<(String, String)>> {
        // SAFETY: the result is alive.
        unsafe { fields(&own!(result_get_schema(self.result.handle), schema_destroy)?, |ty| type_text(ty)) }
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

/// Each field's name, and what `describe` makes of its type.
///
/// # Safety
/// `schema` must be a live schema.
pub(super) unsafe fn fields<T>(schema: &Owned, describe: impl Fn(Handle) -> Result<T>) -> Result<Vec<(String, T)>> {
    // SAFETY: each name and type is used only while the schema is alive.
    unsafe {
        let field = |index| {
            let (mut name, mut ty) = (Str::EMPTY, ptr::null_mut());
            call!(schema_get_field(schema.handle, index, &mut name, &mut ty))?;
            Ok((name.to_owned(), describe(ty)?))
        };
        (0..get!(schema_get_count(schema.handle))?).map(field).collect()
    }
}

/// As SQL writes it.
///
/// # Safety
/// `ty` must be a live type.
pub(super) unsafe fn type_text(ty: Handle) -> Result<String> {
    // SAFETY: without a buffer the call only measures, and the buffer then has room for the text and its final zero.
    unsafe {
        let length = get!(logical_type_to_text(ty, ptr::null_mut(), 0))?;
        let mut text = vec![0; length as usize + 1];
        get!(logical_type_to_text(ty, text.as_mut_ptr(), length + 1))?;
        Ok(String::from_utf8_lossy(&text[..length as usize]).into_owned())
    }
}
