//! Reads DuckDB's vectors for an export, where they lie.

use duckdb_neo::data_chunk::DataChunkRef;
use duckdb_neo::types::{BigNum, IntervalValue, ListIndex, TimeTzValue};
use duckdb_neo::vector::{DuckDBBytes, StorageKind, Unknown, Vector};
use kafka_import_base::{ColumnType, Error};
use kafka_import_codec::{Cells, Datum, Part};

use crate::guard::Outcome;

/// A flat vector, with the type that it was bound with.
pub(crate) struct Flat<'a> {
    ty: &'a ColumnType,
    data: *const u8,
    rows: usize,
    validity: Option<&'a [u64]>,
    parts: Vec<Flat<'a>>,
    /// Of a BIGNUM. Only DuckDB decodes them, and that can fail.
    digits: Vec<String>,
}

impl<'a> Flat<'a> {
    /// `row` is the struct of the chunk's columns.
    pub(crate) fn of_chunk(chunk: &'a DataChunkRef, row: &'a Part) -> Outcome<Self> {
        let parts = row.parts.iter().map(|part| Self::new(chunk.get_vector_at(part.place)?, part));
        let (parts, rows) = (parts.collect::<Outcome<_>>()?, chunk.row_count()?);
        Ok(Self { ty: &row.ty, data: std::ptr::null(), rows, validity: None, parts, digits: Vec::new() })
    }

    fn new(vector: &'a Vector<'a, Unknown>, part: &'a Part) -> Outcome<Self> {
        if part.ty == ColumnType::Unknown {
            let (parts, digits) = Default::default();
            return Ok(Self { ty: &part.ty, data: std::ptr::null(), rows: usize::MAX, validity: None, parts, digits });
        }
        let (reader, unexpected) =
            (vector.reader()?, || Error::new("DuckDB has handed over a vector that is not flat"));
        if reader.storage_kind() != StorageKind::Flat {
            return Err(unexpected().into());
        }
        let inner = |part: &'a Part| {
            Self::new(vector.children().ok_or_else(unexpected)?.get_untyped_vector_at(part.place)?, part)
        };
        let mut digits = Vec::new();
        if part.ty == ColumnType::BigNum {
            for number in vector.cast_ref::<BigNum>()?.reader()?.iter() {
                digits
                    .push(number.map(BigNum::decode).transpose()?.map(|number| number.to_string()).unwrap_or_default());
            }
        }
        let parts = part.parts.iter().map(inner).collect::<Outcome<_>>()?;
        Ok(Self {
            ty: &part.ty,
            data: reader.as_ptr().cast(),
            rows: reader.len(),
            validity: reader.validity(),
            parts,
            digits,
        })
    }

    /// # Safety
    /// DuckDB stores this vector's type as `T`, and it has the row, which is not NULL.
    unsafe fn slot<T>(&self, row: usize) -> &T {
        // SAFETY: the caller's promise.
        unsafe { &*self.data.cast::<T>().add(row) }
    }

    /// # Safety
    /// As for [`Self::slot`], with an integer of this size.
    unsafe fn integer(&self, row: usize, bytes: u8, signed: bool) -> i128 {
        // SAFETY: the caller's promise. The widest are aligned only as their halves are.
        unsafe {
            match (bytes, signed) {
                (1, true) => (*self.slot::<i8>(row)).into(),
                (1, false) => (*self.slot::<u8>(row)).into(),
                (2, true) => (*self.slot::<i16>(row)).into(),
                (2, false) => (*self.slot::<u16>(row)).into(),
                (4, true) => (*self.slot::<i32>(row)).into(),
                (4, false) => (*self.slot::<u32>(row)).into(),
                (8, true) => (*self.slot::<i64>(row)).into(),
                (8, false) => (*self.slot::<u64>(row)).into(),
                _ => i128::from_le_bytes(*self.slot(row)),
            }
        }
    }
}

impl Cells for Flat<'_> {
    #[inline]
    fn get(&self, row: usize) -> Datum<'_> {
        assert!(row < self.rows, "a vector has every row that is asked for");
        if self.validity.is_some_and(|words| words[row / 64] >> (row % 64) & 1 == 0) {
            return Datum::Null;
        }
        // SAFETY: the row is there and not NULL, and each arm reads what DuckDB stores for its type.
        unsafe {
            match self.ty {
                ColumnType::Boolean => Datum::Number((self.integer(row, 1, false) != 0).into()),
                &ColumnType::Integer { bytes, signed } => match self.integer(row, bytes, signed) {
                    wrapped @ ..0 if !signed => Datum::Digits(wrapped.cast_unsigned().to_string()),
                    number => Datum::Number(number),
                },
                ColumnType::Decimal { precision, .. } => {
                    let bytes = match precision {
                        ..=4 => 2,
                        5..=9 => 4,
                        10..=18 => 8,
                        _ => 16,
                    };
                    Datum::Number(self.integer(row, bytes, true))
                }
                ColumnType::BigNum => {
                    self.digits[row].parse().map_or_else(|_| Datum::Digits(self.digits[row].clone()), Datum::Number)
                }
                ColumnType::Float => Datum::Float(*self.slot(row)),
                ColumnType::Double => Datum::Double(*self.slot(row)),
                ColumnType::Text | ColumnType::Json | ColumnType::Blob => {
                    Datum::Bytes(self.slot::<DuckDBBytes>(row).get_data())
                }
                ColumnType::Bit => Datum::Digits(bits(self.slot::<DuckDBBytes>(row).get_data())),
                // Its top bit is flipped, so that it sorts as a signed number.
                ColumnType::Uuid => Datum::Uuid((self.integer(row, 16, true) ^ i128::MIN).to_be_bytes()),
                ColumnType::Enum(labels) => {
                    let bytes = match labels.len() {
                        ..=0xff => 1,
                        0x100..=0xffff => 2,
                        _ => 4,
                    };
                    Datum::Bytes(labels[self.integer(row, bytes, false) as usize].as_bytes())
                }
                ColumnType::Date => Datum::Number(self.integer(row, 4, true)),
                ColumnType::Time(_) | ColumnType::Timestamp { .. } => Datum::Number(self.integer(row, 8, true)),
                ColumnType::TimeTz => {
                    let time = *self.slot::<TimeTzValue>(row);
                    Datum::TimeTz { micros: time.micros(), offset_seconds: time.offset_seconds() }
                }
                ColumnType::Interval => {
                    let &IntervalValue { months, days, micros } = self.slot(row);
                    Datum::Interval { months, days, micros }
                }
                &ColumnType::List { length: Some(length), .. } => Datum::Items(row * length..(row + 1) * length),
                ColumnType::List { .. } | ColumnType::Map { .. } => {
                    let items = self.slot::<ListIndex>(row);
                    Datum::Items(items.offset() as usize..(items.offset() + items.length()) as usize)
                }
                ColumnType::Struct(_) => Datum::Members,
                ColumnType::Unknown => Datum::Null,
                ColumnType::Union(_) => unreachable!("binding refuses a union"),
            }
        }
    }

    fn part(&self, place: usize) -> &Self {
        &self.parts[place]
    }
}

/// The first byte says how many bits of the second are padding.
fn bits(stored: &[u8]) -> String {
    let all = stored[1..].iter().flat_map(|byte| (0..8).rev().map(move |bit| char::from(b'0' + (byte >> bit & 1))));
    all.skip(stored[0].into()).collect()
}
