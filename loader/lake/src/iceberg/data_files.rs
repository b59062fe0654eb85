//! A draft's Parquet files, and their statistics.

use std::fs::File;

use kafka_import_base::{ColumnType, Result};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::datum::Datum;
use super::draft::Draft;
use super::manifest::DataFile;
use super::partition::Partition;
use super::schema::{Schema, Type};
use crate::encoder::Encodings;
use crate::files::{Sink, cannot_write};

pub(super) struct DataFiles<'a> {
    pub draft: &'a Draft,
    pub folder: String,
    pub ending: String,
    /// `None` for files that no manifest lists.
    pub schema: Option<&'a Schema>,
}

impl<'a> DataFiles<'a> {
    /// The schema's id goes into their names, so that only files of one schema are ever merged.
    pub(super) fn new(draft: &'a Draft, folder: String, schema: &'a Schema) -> Self {
        Self { draft, folder, ending: format!("-s{}.parquet", schema.schema_id), schema: Some(schema) }
    }
}

/// Of a file that an export wrote.
pub(super) fn schema_id_of(location: &str) -> Option<i32> {
    location.strip_suffix(".parquet")?.rsplit_once("-s")?.1.parse().ok()
}

impl Sink for DataFiles<'_> {
    type Key = Partition;
    type Name = String;
    type Done = DataFile;

    const ENCODINGS: Encodings = Encodings::Plain;

    fn create(&self, _: &Partition) -> Result<(File, String)> {
        let location = self.draft.location(&self.folder, &self.ending);
        Ok((self.draft.storage.begin(&location)?, location))
    }

    fn complete(
        &self,
        partition: Partition,
        location: String,
        file: File,
        groups: &[RowGroupMetaData],
    ) -> Result<DataFile> {
        let bytes = file.metadata().map_err(cannot_write)?.len() as i64;
        self.draft.storage.end(&location, file)?;
        let rows = groups.iter().map(RowGroupMetaData::num_rows).sum();
        let splits = groups.iter().filter_map(|group| Some(group.columns().first()?.byte_range().0 as i64)).collect();
        let mut file = DataFile { location, partition, rows, bytes, splits, ..DataFile::default() };
        let Some((schema, first)) = self.schema.zip(groups.first()) else { return Ok(file) };
        for (place, column) in first.columns().iter().enumerate() {
            let id = column.column_descr().self_type().get_basic_info().id();
            let chunks = Vec::from_iter(groups.iter().map(|group| group.column(place)));
            file.sizes.insert(id, chunks.iter().map(|chunk| chunk.compressed_size()).sum());
            // Inside a list or a map, counts and bounds say nothing about a row.
            if column.column_descr().max_rep_level() == 0
                && let Some((field, _)) = schema.find(id)
            {
                describe(&mut file, id, &field.ty, &chunks);
            }
        }
        Ok(file)
    }
}

/// A figure that one row group lacks is left out, and readers then assume nothing.
fn describe(file: &mut DataFile, id: i32, ty: &Type, chunks: &[&ColumnChunkMetaData]) {
    let total = |count: fn(&Statistics) -> Option<u64>| {
        chunks.iter().map(|chunk| count(chunk.statistics()?)).sum::<Option<u64>>().map(|total| (id, total as i64))
    };
    file.values.insert(id, file.rows);
    file.nulls.extend(total(Statistics::null_count_opt));
    file.nans.extend(total(Statistics::nan_count_opt));
    let has_values = |chunk: &&&ColumnChunkMetaData| {
        chunk.statistics().and_then(Statistics::null_count_opt) != Some(chunk.num_values() as u64)
    };
    let spans: Option<Vec<_>> = chunks.iter().filter(has_values).map(|chunk| span(chunk.statistics()?, ty)).collect();
    let spans = spans.unwrap_or_default();
    file.lower.extend(spans.iter().map(|[lower, _]| lower).min().map(|bound| (id, bound.to_bytes(ty))));
    file.upper.extend(spans.iter().map(|[_, upper]| upper).max().map(|bound| (id, bound.to_bytes(ty))));
}

/// Parquet has cut long texts short, to values that are still bounds.
fn span<'a>(statistics: &'a Statistics, ty: &Type) -> Option<[Datum<'a>; 2]> {
    fn both<'a, T>(
        values: &'a ValueStatistics<T>,
        make: impl Fn(&'a T) -> Option<Datum<'a>>,
    ) -> Option<[Datum<'a>; 2]> {
        Some([make(values.min_opt()?)?, make(values.max_opt()?)?])
    }
    let real = |value: f64| (!value.is_nan()).then(|| Datum::real(value));
    match (statistics, ty.column_type()) {
        // Java sorts them as signed numbers, and others as bytes.
        (_, ColumnType::Uuid) | (Statistics::Int96(_), _) => None,
        (Statistics::Boolean(values), _) => both(values, |&flag| Some(Datum::Number(flag.into()))),
        (Statistics::Int32(values), _) => both(values, |&number| Some(Datum::Number(number.into()))),
        (Statistics::Int64(values), _) => both(values, |&number| Some(Datum::Number(number.into()))),
        (Statistics::Float(values), _) => both(values, |&value| real(value.into())),
        (Statistics::Double(values), _) => both(values, |&value| real(value)),
        (Statistics::ByteArray(values), _) => both(values, |bytes| Some(Datum::Bytes(bytes.data().into()))),
        (Statistics::FixedLenByteArray(values), ColumnType::Decimal { .. }) => {
            both(values, |bytes| Some(Datum::unscaled(bytes.data())))
        }
        (Statistics::FixedLenByteArray(values), _) => both(values, |bytes| Some(Datum::Bytes(bytes.data().into()))),
    }
}
