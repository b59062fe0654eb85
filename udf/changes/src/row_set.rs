//! Rows for a generated statement to read. They wait in a scratch file, so there can be any number.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray, TimestampMicrosecondArray, UInt64Array};
use kafka_import_base::{Column, ColumnType, Result, Scratch, Shelf, TimeUnit, arrow_schema};
use kafka_import_codec::Batches;

use crate::entry::KeyHash;
use crate::layout::{RowFormat, invalid};
use crate::packed::{append, take};

const CHUNK_BYTES: usize = 256 << 10;

/// Rows for a generated statement to read. Its columns have names of its own, so none of the user's can clash.
#[derive(Clone)]
pub struct RowSet {
    parts: Vec<Part>,
    shelf: Shelf,
    /// Whether several threads may read it, which mixes its rows.
    pub is_unordered: bool,
}

/// Some of a row set's columns.
#[derive(Clone)]
pub(crate) enum Part {
    /// They are called by this letter and their place.
    Row(char, Arc<RowFormat>),
    /// One for each of these names, which spaces separate.
    Numbers(&'static str),
    Text(&'static str),
    /// It is given as a number.
    Time(&'static str),
    /// A number that is replaced as it is read.
    Mapped(&'static str, Arc<dyn Fn(u64) -> u64 + Send + Sync>),
}

/// The values for a [`Part`].
#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Row(&'a [u8]),
    Number(u64),
    Optional(Option<u64>),
    /// Two numbers.
    Hash(KeyHash),
    Text(Option<&'a str>),
}

impl RowSet {
    pub(crate) fn new(scratch: &Arc<Scratch>, parts: impl Into<Vec<Part>>) -> Self {
        Self { parts: parts.into(), shelf: Shelf::new(scratch, CHUNK_BYTES), is_unordered: false }
    }

    pub fn is_empty(&self) -> bool {
        self.shelf.is_empty()
    }

    pub fn len(&self) -> u64 {
        self.shelf.len()
    }

    pub fn columns(&self) -> Vec<Column> {
        const NUMBER: ColumnType = ColumnType::Integer { bytes: 8, signed: false };
        let columns = |part: &Part| match part {
            Part::Row(letter, format) => {
                let columns = format.columns.iter().enumerate();
                columns.map(|(place, column)| Column::new(format!("{letter}{place}"), column.ty.clone())).collect()
            }
            Part::Numbers(names) | Part::Mapped(names, _) => {
                names.split(' ').map(|name| Column::new(name, NUMBER)).collect()
            }
            Part::Text(name) => vec![Column::new(*name, ColumnType::Text)],
            Part::Time(name) => vec![Column::new(*name, ColumnType::Timestamp { unit: TimeUnit::Micro, zoned: true })],
        };
        self.parts.iter().flat_map(columns).collect()
    }

    /// Rows are read roughly in the order of their ranks, so that a table's rows lie as their source wrote them.
    #[inline]
    pub(crate) fn push(&mut self, rank: u64, cells: &[Cell]) -> Result<()> {
        self.shelf.push(rank, |out| cells.iter().for_each(|cell| cell.write(out)))
    }

    /// Takes the rows of a set with the same columns in the same file.
    pub(crate) fn append(&mut self, other: Self) -> Result<()> {
        self.shelf.append(other.shelf)
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.shelf.flush()
    }

    pub(crate) fn sort(&mut self) {
        self.shelf.sort();
    }

    pub fn batches(self: Arc<Self>) -> Batches {
        let (schema, mut reader) = (arrow_schema(&self.columns()), self.shelf.reader());
        let mut next = move || {
            let mut items = reader.next_chunk()?;
            if items.is_empty() {
                return Ok(None);
            }
            let arrays = self.parts.iter().map(|part| part.read(&mut items)).collect::<Result<Vec<_>>>()?;
            RecordBatch::try_new(schema.clone(), arrays.concat()).map(Some).map_err(invalid)
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }
}

impl Cell<'_> {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        match self {
            Self::Row(bytes) => {
                append(out, &bytes.len());
                out.extend_from_slice(bytes);
            }
            Self::Number(number) => append(out, &Some(number)),
            Self::Optional(number) => append(out, &number),
            Self::Hash(KeyHash(hash)) => append(out, &(Some((hash >> 64) as u64), Some(hash as u64))),
            Self::Text(text) => append(out, &text),
        }
    }
}

impl Part {
    /// Takes its values from the front of each item.
    fn read(&self, items: &mut [&[u8]]) -> Result<Vec<ArrayRef>> {
        let mut numbers = || items.iter_mut().map(take::<Option<u64>>).collect::<UInt64Array>();
        let array: ArrayRef = match self {
            Self::Numbers(names) => return Ok(names.split(' ').map(|_| Arc::new(numbers()) as ArrayRef).collect()),
            Self::Mapped(_, map) => Arc::new(numbers().unary::<_, arrow_array::types::UInt64Type>(&**map)),
            Self::Time(_) => {
                let times: TimestampMicrosecondArray = numbers().unary(|micros| micros as i64);
                Arc::new(times.with_timezone("UTC"))
            }
            Self::Text(_) => Arc::new(items.iter_mut().map(take::<Option<&str>>).collect::<StringArray>()),
            Self::Row(_, format) => return format.decode(&Vec::from_iter(items.iter_mut().map(take::<&[u8]>))),
        };
        Ok(vec![array])
    }
}
