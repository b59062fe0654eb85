//! Columns as a host holds them, and their types as a tree.

use std::ops::Range;

use kafka_import_base::{Column, ColumnType, TimeUnit};

use super::text::TextWriter;
use crate::decode::conversions::BinaryEncoding;
use crate::decode::fault::Decoded;
use crate::decode::scalar::write_json_string;

/// One value. Its column's type says what it stands for.
#[derive(Debug, Clone, PartialEq)]
pub enum Datum<'a> {
    Null,
    /// Also a boolean, a time's ticks, and a decimal without its point.
    Number(i128),
    /// A number beyond that, or bits.
    Digits(String),
    Float(f32),
    Double(f64),
    /// Also text, and an enum's label.
    Bytes(&'a [u8]),
    Uuid([u8; 16]),
    Interval {
        months: i32,
        days: i32,
        micros: i64,
    },
    TimeTz {
        micros: i64,
        offset_seconds: i32,
    },
    /// Rows of the only part. A map's are structs of a key and a value.
    Items(Range<usize>),
    /// The same row of each part.
    Members,
}

/// A column, or all of them as the members of one struct.
pub trait Cells {
    fn get(&self, row: usize) -> Datum<'_>;

    fn part(&self, place: usize) -> &Self;
}

/// A column or something inside it, with where its cells are among its parent's.
#[derive(Debug, Clone)]
pub struct Part {
    pub name: String,
    pub ty: ColumnType,
    pub place: usize,
    pub parts: Vec<Part>,
    /// `"name":`, ready to copy.
    pub(super) json_key: Vec<u8>,
}

impl Part {
    pub fn new(name: &str, ty: &ColumnType, place: usize) -> Self {
        let parts = match ty {
            ColumnType::List { item, .. } => vec![Self::new("item", item, 0)],
            ColumnType::Map { key, value } => {
                let entry = [("key", key), ("value", value)].map(|(name, ty)| (name.to_owned(), (**ty).clone()));
                vec![Self::new("entry", &ColumnType::Struct(entry.into()), 0)]
            }
            ColumnType::Struct(members) => {
                (0..).zip(members).map(|(place, (name, ty))| Self::new(name, ty, place)).collect()
            }
            _ => Vec::new(),
        };
        let mut json_key = Vec::new();
        write_json_string(name, &mut json_key);
        json_key.push(b':');
        Self { name: name.to_owned(), ty: ty.clone(), place, parts, json_key }
    }

    /// All columns, as one struct.
    pub fn of_row(columns: &[Column]) -> Self {
        let members = columns.iter().map(|column| (column.name.clone(), column.ty.clone()));
        Self::new("", &ColumnType::Struct(members.collect()), 0)
    }

    /// A struct with only the members at `places`.
    pub fn with_only(&self, places: &[usize]) -> Self {
        let parts = Vec::from_iter(places.iter().map(|&place| self.parts[place].clone()));
        let ty = ColumnType::Struct(parts.iter().map(|part| (part.name.clone(), part.ty.clone())).collect());
        Self { ty, parts, ..self.clone() }
    }

    /// Whether it is a map that formats can write as an object.
    pub(super) fn has_text_keys(&self) -> bool {
        matches!(&self.ty, ColumnType::Map { key, .. } if matches!(**key, ColumnType::Text | ColumnType::Enum(_)))
    }

    /// Appends a value as a header has it: bytes as they are, and anything else as text.
    pub fn write_raw(&self, cells: &impl Cells, row: usize, out: &mut Vec<u8>) -> Decoded {
        match cells.get(row) {
            Datum::Bytes(bytes) => out.extend_from_slice(bytes),
            _ => TextWriter(BinaryEncoding::Base64).plain(self, cells, row, out)?,
        }
        Ok(())
    }

    /// A number, date or timestamp of this type, as SQL reads it.
    pub fn text_of(ty: &ColumnType, number: i128) -> Decoded<String> {
        let mut text = Vec::new();
        TextWriter(BinaryEncoding::Text).leaf(ty, &Datum::Number(number), false, &mut text)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}

/// The length of a date's or a time's tick.
pub(super) fn tick_nanos(ty: &ColumnType) -> Option<i128> {
    match ty {
        ColumnType::Date => Some(86_400 * i128::from(TimeUnit::Second.nanos())),
        ColumnType::Time(unit) | ColumnType::Timestamp { unit, .. } => Some(unit.nanos().into()),
        _ => None,
    }
}

/// Whether it is one of DuckDB's infinite times, and if so the number that Debezium writes for it.
pub(super) fn infinity(ty: &ColumnType, ticks: i128) -> Option<i64> {
    let (largest, later, earlier) = match ty {
        ColumnType::Date => (i32::MAX.into(), i32::MAX.into(), -2_147_472_691),
        ColumnType::Timestamp { .. } => (i64::MAX.into(), 9_223_372_036_825_200_000, -9_223_372_036_832_400_000),
        _ => return None,
    };
    (ticks.unsigned_abs() as i128 == largest).then_some(if ticks > 0 { later } else { earlier })
}

/// Two's complement in as few bytes as hold it, the highest first.
pub(super) fn with_shortest<T>(number: i128, take: impl FnOnce(&[u8]) -> T) -> T {
    let repeated = if number < 0 { number.leading_ones() } else { number.leading_zeros() };
    take(&number.to_be_bytes()[(repeated as usize - 1) / 8..])
}
