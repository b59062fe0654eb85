//! A column being filled: Arrow's buffers, written in place, that can give their last rows back.

mod bulk;
mod convert;
mod finish;
mod items;
mod misfit;
mod number;
mod time;

use std::collections::HashSet;
use std::sync::Arc;

pub(crate) use bulk::{CellKind, Cells, decimal_cell, text_cell};
pub(crate) use items::end_item;
use kafka_import_base::{ColumnType, TimeUnit};
pub use time::parse_iso;
pub(crate) use time::{parse_formatted, usual_micros};

use super::conversions::{BinaryEncoding, Conversions};
use super::fault::{Decoded, Fault};
use super::limits::check_value_size;
use super::scalar::{Scalar, TakesScalar, utf8};
use crate::decode::json::is_document;

/// How values are stored, with what the common conversions need at hand.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Layout {
    /// An integer or a decimal, of which `min..=max` need no further check.
    Exact {
        scale: u8,
        min: i64,
        max: i64,
    },
    Double,
    Boolean,
    Timestamp(TimeUnit),
    OtherFixed,
    Text,
    OtherVariable,
    /// A list or a map: offsets into the children.
    Repeated,
    Struct,
    Union,
}

/// Collects one column's values, and converts each to the column's type.
pub struct ColumnBuilder {
    /// The name that errors use, such as `address.city`.
    name: String,
    ty: ColumnType,
    layout: Layout,
    /// The bytes of each value in `data`; 0 where values have no fixed width.
    width: usize,
    len: usize,
    null_rows: Vec<usize>,
    data: Vec<u8>,
    offsets: Vec<i32>,
    children: Vec<ColumnBuilder>,
    labels: HashSet<String>,
    conversions: Arc<Conversions>,
    /// What `EPOCH_UNITS` gives this column.
    epoch_unit: Option<i64>,
    /// The column's number, then the way to this part of its type. Empty for one that cannot be widened.
    place: Vec<usize>,
    /// Nobody chose its type, so it takes only values that read back as they were sent.
    is_inferred: bool,
    /// For a column with a DEFAULT: those of `null_rows` whose record had no such field.
    absent_rows: Option<Vec<usize>>,
    /// Its children are the columns that `UNNEST` fills.
    is_items: bool,
}

impl ColumnBuilder {
    pub fn new(name: &str, ty: &ColumnType, conversions: &Arc<Conversions>) -> Self {
        let child = |suffix: &str, ty| Self::new(&format!("{name}{suffix}"), ty, conversions);
        let children = match ty {
            ColumnType::List { item, .. } => vec![child("[]", item)],
            ColumnType::Map { key, value } => {
                let never_null = Arc::new(Conversions { null_text: None, ..Conversions::clone(conversions) });
                vec![Self::new(&format!("{name}.key"), key, &never_null), child(".value", value)]
            }
            ColumnType::Struct(fields) | ColumnType::Union(fields) => {
                fields.iter().map(|(field, ty)| child(&format!(".{field}"), ty)).collect()
            }
            _ => Vec::new(),
        };
        let (layout, width) = match layout_of(ty) {
            // Each text must be looked at.
            (Layout::Text, _) if conversions.null_text.is_some() => (Layout::OtherVariable, 0),
            usual => usual,
        };
        Self {
            name: name.to_owned(),
            ty: ty.clone(),
            layout,
            width,
            len: 0,
            null_rows: Vec::new(),
            data: Vec::new(),
            offsets: vec![0],
            children,
            labels: if let ColumnType::Enum(labels) = ty { labels.iter().cloned().collect() } else { HashSet::new() },
            conversions: conversions.clone(),
            epoch_unit: conversions.own_epoch_unit(name),
            place: Vec::new(),
            is_inferred: false,
            absent_rows: None,
            is_items: false,
        }
    }

    /// Makes it column `number` of a row, whose misfits say where they are.
    pub fn placed(mut self, number: usize, is_inferred: bool) -> Self {
        self.set_place(vec![number], is_inferred);
        self
    }

    fn set_place(&mut self, place: Vec<usize>, is_inferred: bool) {
        for (step, child) in self.children.iter_mut().enumerate() {
            child.set_place([&place[..], &[step]].concat(), is_inferred);
        }
        (self.place, self.is_inferred) = (place, is_inferred);
    }

    /// Makes it tell an absent field from a null.
    pub(crate) fn with_default(self, has_default: bool) -> Self {
        Self { absent_rows: has_default.then(Vec::new), ..self }
    }

    pub(crate) fn has_default(&self) -> bool {
        self.absent_rows.is_some()
    }

    pub(crate) fn is_inferred(&self) -> bool {
        self.is_inferred
    }

    pub(crate) fn binary(&self) -> BinaryEncoding {
        self.conversions.binary.unwrap_or_default()
    }

    /// The nanoseconds in the unit that the user gave its numbers.
    pub(crate) fn epoch_unit(&self) -> Option<i64> {
        self.epoch_unit.or(self.conversions.epoch_unit)
    }

    /// Whether text is read as the JSON that it holds.
    pub(crate) fn parses_text(&self) -> bool {
        self.ty.is_nested() && !self.is_inferred
    }

    /// Whether a time that is written as in ISO 8601 can mean nothing else.
    pub(crate) fn reads_iso_times(&self) -> bool {
        let Conversions { timestamp_format, date_format, null_text, .. } = &*self.conversions;
        timestamp_format.is_none() && date_format.is_none() && null_text.is_none()
    }

    /// Whether `EPOCH_UNITS` names it.
    pub fn has_epoch_unit(&self) -> bool {
        self.epoch_unit.is_some()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn ty(&self) -> &ColumnType {
        &self.ty
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.len
    }

    /// A struct's fields, a list's items, or a map's keys and values.
    pub fn children(&mut self) -> &mut [ColumnBuilder] {
        &mut self.children
    }

    pub fn last_is_null(&self) -> bool {
        self.null_rows.last().is_some_and(|row| row + 1 == self.len)
    }

    /// The first row from `first` on that would be stored as NULL.
    #[inline]
    pub(crate) fn first_null_since(&self, first: usize) -> Option<usize> {
        self.null_rows.last().filter(|last| **last >= first)?;
        let has_default =
            |row: &usize| self.absent_rows.as_ref().is_some_and(|absent| absent.binary_search(row).is_ok());
        self.null_rows[self.null_rows.partition_point(|&row| row < first)..]
            .iter()
            .copied()
            .find(|row| !has_default(row))
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        if self.children.is_empty() { self.data.len() } else { self.nested_bytes() }
    }

    fn nested_bytes(&self) -> usize {
        self.children.iter().map(|child| child.bytes() + 4 * child.len).sum()
    }

    /// Inlined so that the caller's known kind of value leaves one branch on the layout.
    #[inline(always)]
    pub fn push(&mut self, value: Scalar) -> Decoded {
        match (value, self.layout) {
            (Scalar::Int(whole), Layout::Exact { scale: 0, min, max }) if (min..=max).contains(&whole) => {
                self.push_narrow(whole);
            }
            (Scalar::Number(digits), Layout::Exact { scale, min, max }) => match number::parse_short(digits, scale) {
                Some(whole) if (min..=max).contains(&whole) => self.push_narrow(whole),
                _ => return self.push_converted(value),
            },
            (Scalar::Decimal { unscaled, scale: from }, Layout::Exact { scale, min, max })
                if from == i32::from(scale) =>
            {
                match narrow_integer(unscaled) {
                    Some(whole) if (min..=max).contains(&whole) => self.push_narrow(whole),
                    _ => return self.push_converted(value),
                }
            }
            (Scalar::Double(float), Layout::Double) => self.push_fixed(float.to_ne_bytes()),
            (Scalar::Bool(flag), Layout::Boolean) => self.push_fixed([flag.into()]),
            (Scalar::Timestamp { ticks, unit, .. }, Layout::Timestamp(wanted))
                if unit == wanted && time::holds_timestamp(ticks, unit) =>
            {
                self.push_fixed(ticks.to_ne_bytes());
            }
            (Scalar::Instant { seconds, nanos: nanos @ 0.. }, Layout::Timestamp(TimeUnit::Micro))
                if seconds.unsigned_abs() < 1 << 40 && (nanos % 1000 == 0 || !self.is_inferred) =>
            {
                self.push_fixed((seconds * 1_000_000 + i64::from(nanos / 1000)).to_ne_bytes());
            }
            (Scalar::Text(text), Layout::Text) => {
                self.data.extend_from_slice(text.as_bytes());
                self.end_variable(self.data.len())?;
            }
            _ => return self.push_converted(value),
        }
        Ok(())
    }

    #[inline(always)]
    fn push_narrow(&mut self, whole: i64) {
        match self.width {
            8 => self.push_fixed(whole.to_ne_bytes()),
            4 => self.push_fixed((whole as i32).to_ne_bytes()),
            16 => self.push_fixed(i128::from(whole).to_ne_bytes()),
            2 => self.push_fixed((whole as i16).to_ne_bytes()),
            _ => self.push_fixed([whole as u8]),
        }
    }

    #[inline(always)]
    fn push_fixed<const WIDTH: usize>(&mut self, bytes: [u8; WIDTH]) {
        self.data.extend_from_slice(&bytes);
        self.len += 1;
    }

    #[inline(always)]
    fn end_variable(&mut self, end: usize) -> Decoded {
        self.offsets.push(i32::try_from(end).map_err(|_| Fault::new("the value is too large for one batch"))?);
        self.len += 1;
        Ok(())
    }

    /// Lets `write` append one text or JSON value straight to the column's buffer.
    pub fn push_written(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Decoded) -> Decoded {
        debug_assert!(matches!(self.layout, Layout::Text | Layout::OtherVariable));
        let start = self.data.len();
        write(&mut self.data)?;
        check_value_size(self.data.len() - start)?;
        self.end_variable(self.data.len())
    }

    pub fn push_null(&mut self) {
        match self.layout {
            Layout::Text | Layout::OtherVariable | Layout::Repeated => self.offsets.push(self.offsets[self.len]),
            _ if self.width == 8 => self.data.extend_from_slice(&[0; 8]),
            _ => {
                self.data.resize(self.data.len() + self.width, 0);
                self.children.iter_mut().for_each(Self::push_null);
            }
        }
        self.null_rows.push(self.len);
        self.len += 1;
    }

    /// Gives NULL to a value that the record did not have.
    #[inline]
    pub fn fill_to(&mut self, rows: usize) {
        if self.len < rows {
            self.absent_rows.iter_mut().for_each(|absent| absent.push(self.len));
            self.push_null();
        }
    }

    /// Leaves exactly `rows` rows, of which those that are added were absent.
    pub(crate) fn resize(&mut self, rows: usize) {
        self.truncate(rows);
        (self.len..rows).for_each(|row| self.fill_to(row + 1));
    }

    /// Completes a struct from what its children were given.
    pub fn end_struct(&mut self) -> Decoded {
        self.len += 1;
        for child in &mut self.children {
            child.fill_to(self.len);
        }
        // A few bytes of a record can stand for many nulls.
        if self.len.is_multiple_of(1 << 14) { check_value_size(self.bytes()) } else { Ok(()) }
    }

    /// Completes an entry of a map that was written as a key beside a value.
    pub(crate) fn end_entry(&mut self, entries: usize) -> Decoded {
        self.children[1].fill_to(entries);
        if self.children[0].len < entries || self.children[0].last_is_null() {
            return Err(self.refuse("an entry without a key"));
        }
        Ok(())
    }

    /// Completes a list or a map from what its children were given.
    pub fn end_repeated(&mut self) -> Decoded {
        let (start, end) = (self.offsets[self.len] as usize, self.children[0].len);
        match self.ty {
            ColumnType::List { length: Some(length), .. } if end - start != length => {
                return Err(self.refuse(&format!("a list of {} items", end - start)));
            }
            ColumnType::Map { .. } if self.children[0].has_repeats(start..end) => {
                return Err(self.refuse("a map that repeats a key"));
            }
            _ => {}
        }
        self.end_variable(end)
    }

    fn has_repeats(&self, rows: std::ops::Range<usize>) -> bool {
        let bytes_of = |row: usize| match self.width {
            0 => &self.data[self.offsets[row] as usize..self.offsets[row + 1] as usize],
            width => &self.data[row * width..][..width],
        };
        // Comparing every pair is faster than hashing for the handful of keys that most maps have.
        if rows.len() <= 16 {
            return rows.clone().any(|row| (rows.start..row).any(|earlier| bytes_of(earlier) == bytes_of(row)));
        }
        let mut seen = HashSet::with_capacity(rows.len());
        !rows.into_iter().all(|row| seen.insert(bytes_of(row)))
    }

    /// Keeps the first `rows` rows, and nothing of a value that was only begun.
    pub fn truncate(&mut self, rows: usize) {
        self.len = self.len.min(rows);
        if self.null_rows.last().is_some_and(|last| *last >= self.len) {
            for nulls in [&mut self.null_rows].into_iter().chain(&mut self.absent_rows) {
                nulls.truncate(nulls.partition_point(|&row| row < self.len));
            }
        }
        self.offsets.truncate(self.len + 1);
        let (bytes, child_rows) = match self.layout {
            Layout::Text | Layout::OtherVariable => (self.offsets[self.len] as usize, 0),
            Layout::Repeated => (0, self.offsets[self.len] as usize),
            _ => (self.len * self.width, self.len),
        };
        self.data.truncate(bytes);
        self.children.iter_mut().for_each(|child| child.truncate(child_rows));
    }

    /// The fault of a value, described as `what`, that this column cannot take.
    #[cold]
    pub fn refuse(&self, what: &str) -> Fault {
        if self.is_items {
            return Fault::new(format!("it is {what}, where UNNEST needs a list"));
        }
        let fault = Fault::new(format!("{what} does not fit column \"{}\" ({})", self.name, self.ty));
        fault.of_misfit(self.misfit(self.is_inferred.then_some(ColumnType::Json)))
    }
}

impl TakesScalar for ColumnBuilder {
    #[inline(always)]
    fn take(&mut self, value: Scalar) -> Decoded {
        self.push(value)
    }

    fn take_document(&mut self, text: &str) -> Decoded {
        match *self.ty() == ColumnType::Json && is_document(text.as_bytes()) {
            true => self.push_written(|out| Scalar::Text(text).write_text(out)),
            false => self.push(Scalar::Text(text)),
        }
    }

    /// For short strings, looking for a byte above 127 costs a fraction of checking UTF-8.
    #[inline(always)]
    fn take_string(&mut self, bytes: &[u8]) -> Decoded {
        if self.layout == Layout::Text && bytes.is_ascii() {
            self.data.extend_from_slice(bytes);
            return self.end_variable(self.data.len());
        }
        match Scalar::text_or_bytes(bytes) {
            // It must not pass for bytes that are to be encoded.
            Scalar::Bytes(_) if self.binary() != BinaryEncoding::Text && self.ty != ColumnType::Blob => {
                utf8(bytes).map(drop)
            }
            value => self.push(value),
        }
    }
}

/// The integer in big-endian two's complement, if it is written in eight bytes or fewer.
#[inline(always)]
fn narrow_integer(bytes: &[u8]) -> Option<i64> {
    let (&first, rest) = bytes.split_first().filter(|_| bytes.len() <= 8)?;
    Some(rest.iter().fold(i64::from(first as i8), |value, &byte| value << 8 | i64::from(byte)))
}

fn layout_of(ty: &ColumnType) -> (Layout, usize) {
    let exact = |scale, min: i128, max: i128| {
        let clamp = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Layout::Exact { scale, min: clamp(min), max: clamp(max) }
    };
    match *ty {
        ColumnType::Integer { bytes, signed } => {
            let bits = u32::from(bytes.min(8)) * 8;
            let (min, max) = if signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) };
            (exact(0, min, max), bytes.into())
        }
        ColumnType::Decimal { precision, scale } => {
            let max = 10i128.pow(precision.into()) - 1;
            let width = match precision {
                ..=9 => 4,
                10..=18 => 8,
                _ => 16,
            };
            (exact(scale, -max, max), width)
        }
        ColumnType::Double => (Layout::Double, 8),
        ColumnType::Boolean => (Layout::Boolean, 1),
        ColumnType::Timestamp { unit, .. } => (Layout::Timestamp(unit), 8),
        ColumnType::Float | ColumnType::Date => (Layout::OtherFixed, 4),
        ColumnType::Time(_) | ColumnType::TimeTz => (Layout::OtherFixed, 8),
        ColumnType::Uuid | ColumnType::Interval => (Layout::OtherFixed, 16),
        ColumnType::Text | ColumnType::Unknown => (Layout::Text, 0),
        ColumnType::Json | ColumnType::Blob | ColumnType::Enum(_) | ColumnType::Bit | ColumnType::BigNum => {
            (Layout::OtherVariable, 0)
        }
        ColumnType::List { .. } | ColumnType::Map { .. } => (Layout::Repeated, 0),
        ColumnType::Struct(_) => (Layout::Struct, 0),
        ColumnType::Union(_) => (Layout::Union, 1),
    }
}
