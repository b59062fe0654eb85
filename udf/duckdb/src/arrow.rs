//! Hands Arrow batches to DuckDB without copying them.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::Schema;
use duckdb_neo::arrow::{ArrowArray, ArrowImporter, ArrowSchema};
use duckdb_neo::connection::Context;
use duckdb_neo::data_chunk::{DataChunk, DataChunkRef};
use duckdb_neo::ffi;
use duckdb_neo::logical_type::LogicalType;
use duckdb_neo::vector::Unknown;
use kafka_import_base::{Column, Error, arrow_schema};

use crate::guard::Outcome;

/// The most rows that fit in one of DuckDB's chunks.
pub(crate) const CHUNK_ROWS: usize = 2048;

fn importer<'a>(context: &'a Context, schema: &Schema) -> Outcome<ArrowImporter<'a>> {
    let schema = FFI_ArrowSchema::try_from(schema)
        .map_err(|error| Error::new(format!("the columns have no Arrow form: {error}")))?;
    // SAFETY: both types are the schema struct of Arrow's C data interface, and this one is valid and owned.
    let schema = unsafe { ArrowSchema::from_raw(std::mem::transmute::<FFI_ArrowSchema, ffi::ArrowSchema>(schema)) };
    Ok(ArrowImporter::new(context, schema, Some(CHUNK_ROWS))?)
}

/// The types that DuckDB gives batches of these columns.
pub(crate) fn types(context: &Context, columns: &[Column]) -> Outcome<Vec<LogicalType>> {
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    Ok(importer(context, &arrow_schema(columns))?.schema()?.get_all()?.into_iter().map(|(_, ty)| ty).collect())
}

/// Up to [`CHUNK_ROWS`] rows of a batch.
pub(crate) struct Chunk {
    pub rows: usize,
    /// `None` for a batch without columns.
    vectors: Option<DataChunk<'static>>,
}

pub(crate) fn chunks(context: &Context, batch: RecordBatch) -> Outcome<Vec<Chunk>> {
    let rows = batch.num_rows();
    let sizes = (0..rows).step_by(CHUNK_ROWS).map(|start| (rows - start).min(CHUNK_ROWS));
    if batch.num_columns() == 0 {
        return Ok(sizes.map(|rows| Chunk { rows, vectors: None }).collect());
    }
    let mut importer = importer(context, &batch.schema())?;
    let array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
    // SAFETY: both types are the array struct of Arrow's C data interface, and this one is valid and owned.
    let array = unsafe { ArrowArray::from_raw(std::mem::transmute::<FFI_ArrowArray, ffi::ArrowArray>(array)) };
    importer.append_consumed(array, true)?;
    let chunk = |rows| match importer.next_chunk()? {
        Some(vectors) if vectors.row_count()? == rows => Ok(Chunk { rows, vectors: Some(vectors) }),
        _ => Err(Error::new("DuckDB did not cut a batch into full chunks").into()),
    };
    sizes.map(chunk).collect()
}

impl Chunk {
    /// Makes each vector of `output` the column that `wanted` names for it, if any.
    pub(crate) fn hand_over(&self, wanted: &[Option<usize>], output: &mut DataChunkRef) -> Outcome<()> {
        let Some(vectors) = &self.vectors else { return Ok(()) };
        for (place, column) in wanted.iter().enumerate().filter_map(|(place, column)| Some((place, (*column)?))) {
            // SAFETY: a reference shares ownership of the source's buffers, which nothing changes afterwards.
            unsafe {
                output.get_vector_at_mut::<Unknown>(place)?.reference(vectors.get_vector_at::<Unknown>(column)?)?
            };
        }
        Ok(())
    }
}

/// For a batch of [`CHUNK_ROWS`] at most.
pub(crate) fn hand_over(
    context: &Context,
    batch: RecordBatch,
    wanted: &[Option<usize>],
    output: &mut DataChunkRef,
) -> Outcome<()> {
    match chunks(context, batch)?.as_slice() {
        [] => Ok(()),
        [chunk] => chunk.hand_over(wanted, output),
        _ => Err(Error::new("a batch has too many rows for one chunk").into()),
    }
}
