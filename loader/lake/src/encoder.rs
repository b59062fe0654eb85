//! Arrow batches to Parquet row groups, with the columns encoded side by side.

use std::fs::File;
use std::io;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding, LogicalType, ZstdLevel};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};
use rayon::prelude::*;

pub(crate) type FileWriter = SerializedFileWriter<File>;

/// Which of Parquet's encodings a file may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encodings {
    WithDeltas,
    /// Older vectorised readers of Iceberg know only plain values and dictionaries.
    Plain,
}

pub(crate) struct RowGroup(Vec<ArrowColumnChunk>);

pub(crate) struct Encoder {
    schema: SchemaRef,
    parquet_schema: TypePtr,
    properties: Arc<WriterProperties>,
    factory: ArrowRowGroupWriterFactory,
}

impl Encoder {
    pub(crate) fn new(schema: SchemaRef, encodings: Encodings) -> Result<Self> {
        // Coercing gives lists and maps the inner names that the format prescribes.
        let converted = ArrowSchemaConverter::new().with_coerce_types(true).convert(&schema)?;
        let leaves: Vec<_> = schema.fields().iter().flat_map(|field| leaves(field)).collect();
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
            .set_statistics_enabled(EnabledStatistics::Chunk);
        for (column, leaf) in converted.columns().iter().zip(&leaves) {
            // These rise and hardly repeat, so differences are smaller and quicker than a dictionary.
            if leaf.name() == "kafka_offset" && *leaf.data_type() == DataType::Int64
                || matches!(leaf.data_type(), DataType::Timestamp(..))
            {
                properties = properties.set_column_dictionary_enabled(column.path().clone(), false);
                if encodings == Encodings::WithDeltas {
                    properties = properties.set_column_encoding(column.path().clone(), Encoding::DELTA_BINARY_PACKED);
                }
            }
        }
        let properties = Arc::new(properties.build());
        let parquet_schema = annotated(&converted.root_schema_ptr(), &mut leaves.into_iter())?;
        let model = SerializedFileWriter::new(io::sink(), parquet_schema.clone(), properties.clone())?;
        let factory = ArrowRowGroupWriterFactory::try_new(&model, schema.clone())?;
        Ok(Self { schema, parquet_schema, properties, factory })
    }

    pub(crate) fn start_file(&self, file: File) -> Result<FileWriter> {
        SerializedFileWriter::new(file, self.parquet_schema.clone(), self.properties.clone())
    }

    pub(crate) fn encode(&self, batches: &[RecordBatch]) -> Result<RowGroup> {
        let mut writers = self.factory.create_column_writers(0)?.into_iter();
        let columns: Vec<(_, Vec<_>)> = self
            .schema
            .fields()
            .iter()
            .map(|field| (field, writers.by_ref().take(leaves(field).len()).collect()))
            .collect();
        let chunks = columns.into_par_iter().enumerate().map(|(column, (field, mut writers))| {
            for batch in batches {
                for (writer, leaf) in writers.iter_mut().zip(compute_leaves(field, batch.column(column))?) {
                    writer.write(&leaf)?;
                }
            }
            writers.into_iter().map(|writer| writer.close()).collect()
        });
        Ok(RowGroup(chunks.collect::<Result<Vec<Vec<_>>>>()?.into_iter().flatten().collect()))
    }
}

impl RowGroup {
    pub(crate) fn append_to(self, file: &mut FileWriter) -> Result<()> {
        let mut group = file.next_row_group()?;
        self.0.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }
}

/// In the order of Parquet's columns.
fn leaves(field: &Field) -> Vec<&Field> {
    match field.data_type() {
        DataType::List(inner) | DataType::Map(inner, _) => leaves(inner),
        DataType::Struct(fields) => fields.iter().flat_map(|field| leaves(field)).collect(),
        _ => vec![field],
    }
}

/// Marks UUIDs and JSON, which readers would otherwise take for bytes and text.
fn annotated<'a>(ty: &TypePtr, leaves: &mut impl Iterator<Item = &'a Field>) -> Result<TypePtr> {
    Ok(Arc::new(match &**ty {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(|field| annotated(field, leaves)).collect::<Result<_>>()?,
        },
        Type::PrimitiveType { basic_info, physical_type, type_length, .. } => {
            let logical_type = match leaves.next().and_then(Field::extension_type_name) {
                Some("arrow.uuid") => LogicalType::Uuid,
                Some("arrow.json") => LogicalType::Json,
                _ => return Ok(ty.clone()),
            };
            Type::primitive_type_builder(basic_info.name(), *physical_type)
                .with_repetition(basic_info.repetition())
                .with_length(*type_length)
                .with_id(basic_info.has_id().then(|| basic_info.id()))
                .with_logical_type(Some(logical_type))
                .build()?
        }
    }))
}
