//! Finds the highest offsets in a table's rows, for when its checkpoints cannot be trusted alone.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;

use bytes::Bytes;
use kafka_import_base::{Cancel, Error, Result};
use kafka_import_engine::{OriginColumn, TableOffsets};
use kafka_import_kafka::Offsets;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::metadata::{FooterTail, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::datum::{Datum, values};
use super::manifest::{ByField, DataFile};
use super::schema::{Field, Type};
use super::table::Table;
use crate::batches::interrupted;
use crate::storage::Storage;

/// By topic. Without a column for that, all are under the empty name.
type Highest = BTreeMap<String, Offsets>;

/// `fields` are the table's, under the names that the engine knows.
pub(super) fn highest_offsets(table: &Table, fields: &[Field], cancel: &Cancel) -> Result<TableOffsets> {
    let column = |origin| fields.iter().find(|field| OriginColumn::named(&field.name) == Some(origin));
    let number = |origin| {
        column(origin).filter(|field| matches!(field.ty, Type::Plain(kafka_import_base::ColumnType::Integer { .. })))
    };
    let (Some(partition), Some(offset)) = (number(OriginColumn::Partition), number(OriginColumn::Offset)) else {
        return Ok(TableOffsets::NoColumns);
    };
    let columns = Vec::from_iter([partition, offset].into_iter().chain(column(OriginColumn::Topic)));
    let mut files = Vec::new();
    for manifest in table.manifests.iter().filter(|manifest| !manifest.has_deletes) {
        for file in table.entries(manifest)?.into_iter().filter(|entry| entry.is_live()).map(|entry| entry.file) {
            let partitions = bound(&file.lower, partition).zip(bound(&file.upper, partition));
            files.push((
                bound(&file.upper, offset),
                partitions,
                DataFile { location: file.location, bytes: file.bytes, ..DataFile::default() },
            ));
        }
    }
    // The newest come first, and spare most of the others.
    files.sort_by_key(|(last, ..)| std::cmp::Reverse(last.unwrap_or(i64::MAX)));
    let mut highest = Highest::new();
    for (last, partitions, file) in files {
        let known = |partition: i64| highest.get("")?.get(&partition.try_into().ok()?).copied();
        if cancel.is_cancelled() {
            return Err(interrupted());
        } else if !last
            .zip(partitions)
            .is_some_and(|(last, (low, high))| (low..=high).all(|at| known(at) >= Some(last)))
        {
            raise(&mut highest, &table.storage, &file, &columns)?;
        }
    }
    Ok(match columns.len() {
        2 => TableOffsets::OneSource(highest.remove("").unwrap_or_default()),
        _ => TableOffsets::ByTopic(highest),
    })
}

fn bound(bounds: &ByField<Vec<u8>>, field: &Field) -> Option<i64> {
    let bytes = &bounds.get(&field.id)?[..];
    bytes.try_into().map(i64::from_le_bytes).or(bytes.try_into().map(|bytes| i32::from_le_bytes(bytes).into())).ok()
}

/// Fetches only the footer and `columns`: the partition, the offset and any topic.
fn raise(highest: &mut Highest, storage: &Storage, file: &DataFile, columns: &[&Field]) -> Result<()> {
    let unreadable = |error: ParquetError| Error::new(format!("cannot read the offsets in {}: {error}", file.location));
    let from_end = |bytes: usize| {
        storage.read_range(&file.location, (file.bytes as u64).saturating_sub(bytes as u64)..file.bytes as u64)
    };
    let length = FooterTail::try_from(&from_end(8)?[..]).map_err(unreadable)?.metadata_length();
    let footer = Arc::new(ParquetMetaDataReader::decode_metadata(&from_end(length + 8)?).map_err(unreadable)?);
    let schema = footer.file_metadata().schema_descr();
    let place = |field: &&Field| {
        schema.columns().iter().position(|column| match column.self_type().get_basic_info() {
            info if info.has_id() => info.id() == field.id,
            _ => column.path().string().eq_ignore_ascii_case(&field.name),
        })
    };
    // The file is older than the columns.
    let Some(places) = columns.iter().map(place).collect::<Option<Vec<_>>>() else { return Ok(()) };
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let about = ArrowReaderMetadata::try_new(footer.clone(), options).map_err(unreadable)?;
    for (number, group) in footer.row_groups().iter().enumerate() {
        let chunks = places.iter().map(|&place| group.column(place).byte_range());
        let chunks =
            chunks.map(|(start, length)| Ok((start, storage.read_range(&file.location, start..start + length)?)));
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(Chunks(chunks.collect::<Result<_>>()?), about.clone())
                .with_projection(ProjectionMask::leaves(schema, places.iter().copied()))
                .with_row_groups(vec![number]);
        for batch in reader.build().map_err(unreadable)? {
            let batch = batch.map_err(|error| unreadable(error.into()))?;
            // A batch has them in the file's order.
            let column = |place: &usize| values(batch.column(places.iter().filter(|other| *other < place).count()));
            let columns = Vec::from_iter(places.iter().map(column));
            for row in 0..batch.num_rows() {
                let topic = match columns.get(2).map(|topics| &topics[row]) {
                    Some(Datum::Bytes(topic)) => String::from_utf8_lossy(topic).into_owned(),
                    Some(_) => continue,
                    None => String::new(),
                };
                if let (&Datum::Number(partition), &Datum::Number(offset)) = (&columns[0][row], &columns[1][row]) {
                    let known = highest.entry(topic).or_default().entry(partition as i32).or_insert(i64::MIN);
                    *known = (offset as i64).max(*known);
                }
            }
        }
    }
    Ok(())
}

/// Some parts of a file, each with where it starts.
struct Chunks(Vec<(u64, Bytes)>);

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.iter().map(|(start, bytes)| start + bytes.len() as u64).max().unwrap_or(0)
    }
}

impl ChunkReader for Chunks {
    type T = Cursor<Bytes>;

    fn get_read(&self, from: u64) -> Result<Self::T, ParquetError> {
        let chunk = self.0.iter().find(|(start, bytes)| (*start..start + bytes.len() as u64).contains(&from));
        let (start, bytes) = chunk.ok_or_else(|| ParquetError::EOF("a page lies outside its column".to_owned()))?;
        Ok(Cursor::new(bytes.slice((from - start) as usize..)))
    }

    fn get_bytes(&self, from: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.get_read(from)?.into_inner().get_bytes(0, length)
    }
}
