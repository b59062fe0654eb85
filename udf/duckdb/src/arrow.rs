//! Hands Arrow batches to DuckDB. Only texts are copied.

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, RecordBatch, StringArray, StructArray};
use arrow_schema::Schema;
use duckdb_neo::arrow::{ArrowArray, ArrowImporter, ArrowSchema};
use duckdb_neo::connection::Context;
use duckdb_neo::data_chunk::{DataChunk, DataChunkRef};
use duckdb_neo::ffi;
use duckdb_neo::logical_type::LogicalType;
use duckdb_neo::vector::Unknown;
use kafka_import_base::{Column, Error, arrow_schema};

use crate::guard::Outcome;
use crate::texts;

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
    columns: Vec<Held>,
    /// `None` if DuckDB has imported no column.
    vectors: Option<DataChunk<'static>>,
}

/// Where a chunk has a column.
enum Held {
    Vector(usize),
    Texts(StringArray),
}

pub(crate) fn chunks(context: &Context, batch: RecordBatch) -> Outcome<Vec<Chunk>> {
    let (rows, schema) = (batch.num_rows(), batch.schema());
    let texts = |column: usize| {
        batch.column(column).as_string_opt().filter(|_| schema.field(column).extension_type_name().is_none())
    };
    let others: Vec<_> = (0..batch.num_columns()).filter(|column| texts(*column).is_none()).collect();
    let imported = batch.project(&others).expect("they are its own columns");
    let mut importer = (!others.is_empty()).then(|| import(context, imported)).transpose()?;
    let chunk = |start: usize| {
        let rows = (rows - start).min(CHUNK_ROWS);
        let vectors = importer.as_mut().map(|importer| next_vectors(importer, rows)).transpose()?;
        let held = |column| match texts(column) {
            Some(texts) => Held::Texts(texts.slice(start, rows)),
            None => Held::Vector(others.partition_point(|other| *other < column)),
        };
        Ok(Chunk { rows, columns: (0..batch.num_columns()).map(held).collect(), vectors })
    };
    (0..rows).step_by(CHUNK_ROWS).map(chunk).collect()
}

fn import<'a>(context: &'a Context, batch: RecordBatch) -> Outcome<ArrowImporter<'a>> {
    let mut importer = importer(context, &batch.schema())?;
    let array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
    // SAFETY: both types are the array struct of Arrow's C data interface, and this one is valid and owned.
    let array = unsafe { ArrowArray::from_raw(std::mem::transmute::<FFI_ArrowArray, ffi::ArrowArray>(array)) };
    importer.append_consumed(array, true)?;
    Ok(importer)
}

fn next_vectors(importer: &mut ArrowImporter, rows: usize) -> Outcome<DataChunk<'static>> {
    match importer.next_chunk()? {
        Some(vectors) if vectors.row_count()? == rows => Ok(vectors),
        _ => Err(Error::new("DuckDB did not cut a batch into full chunks").into()),
    }
}

impl Chunk {
    /// Makes each vector of `output` the column that `wanted` names for it, if any.
    pub(crate) fn hand_over(&self, wanted: &[Option<usize>], output: &mut DataChunkRef) -> Outcome<()> {
        for (place, column) in wanted.iter().enumerate().filter_map(|(place, column)| Some((place, (*column)?))) {
            let vector = output.get_vector_at_mut::<Unknown>(place)?;
            match &self.columns[column] {
                Held::Texts(texts) => texts::write(texts, vector)?,
                Held::Vector(at) => {
                    let vectors = self.vectors.as_ref().expect("the column was imported");
                    // SAFETY: a reference shares ownership of the source's buffers, which nothing changes afterwards.
                    unsafe { vector.reference(vectors.get_vector_at::<Unknown>(*at)?) }?;
                }
            }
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
