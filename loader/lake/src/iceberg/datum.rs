//! Single values, as partitions and bounds have them.

use std::borrow::Cow;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{self, ArrowPrimitiveType};
use arrow_schema::DataType;
use kafka_import_base::ColumnType;

use super::schema::Type;

/// Two of one type compare as Iceberg orders them.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Datum<'a> {
    Null,
    /// Also a boolean, a time's ticks, and a decimal without its point.
    Number(i128),
    /// A float's bits, in a form that sorts.
    Real(i64),
    Bytes(Cow<'a, [u8]>),
}

/// Turns bits into the form that sorts, and back.
fn flipped(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Datum<'_> {
    pub(super) fn real(value: f64) -> Self {
        Self::Real(flipped(if value.is_nan() { f64::NAN } else { value }.to_bits() as i64))
    }

    pub(super) fn float(sorted: i64) -> f64 {
        f64::from_bits(flipped(sorted) as u64)
    }

    /// Of a decimal's bytes, the highest first.
    pub(super) fn unscaled(bytes: &[u8]) -> Self {
        let sign = -i128::from(bytes.first().is_some_and(|first| *first >= 0x80));
        Self::Number(bytes.iter().fold(sign, |number, &byte| number << 8 | i128::from(byte)))
    }

    pub(super) fn owned(&self) -> Datum<'static> {
        match self {
            Self::Null => Datum::Null,
            Self::Number(number) => Datum::Number(*number),
            Self::Real(real) => Datum::Real(*real),
            Self::Bytes(bytes) => Datum::Bytes(bytes.to_vec().into()),
        }
    }

    /// As a bound is stored.
    pub(super) fn to_bytes(&self, ty: &Type) -> Vec<u8> {
        use ColumnType::*;
        match (self, ty) {
            (Self::Null, _) => Vec::new(),
            (Self::Bytes(bytes), _) => bytes.to_vec(),
            (&Self::Real(real), Type::Plain(Float)) => (Self::float(real) as f32).to_le_bytes().into(),
            (&Self::Real(real), _) => Self::float(real).to_le_bytes().into(),
            (&Self::Number(number), Type::Plain(Decimal { .. })) => shortest(number),
            (Self::Number(number), Type::Plain(Boolean)) => number.to_le_bytes()[..1].into(),
            (Self::Number(number), Type::Plain(Date | ColumnType::INTEGER)) => number.to_le_bytes()[..4].into(),
            (Self::Number(number), _) => number.to_le_bytes()[..8].into(),
        }
    }
}

/// Two's complement, the highest byte first.
pub(super) fn shortest(number: i128) -> Vec<u8> {
    let repeated = if number < 0 { number.leading_ones() } else { number.leading_zeros() };
    number.to_be_bytes()[(repeated as usize - 1) / 8..].into()
}

/// Those of an array without parts. One of another type gives nulls.
pub(super) fn values(array: &dyn Array) -> Vec<Datum<'_>> {
    fn each<T: ArrowPrimitiveType>(array: &dyn Array, make: impl Fn(T::Native) -> Datum<'static>) -> Vec<Datum<'_>> {
        array.as_primitive::<T>().iter().map(|value| value.map_or(Datum::Null, &make)).collect()
    }
    fn number(value: impl Into<i128>) -> Datum<'static> {
        Datum::Number(value.into())
    }
    fn bytes<'a>(values: impl Iterator<Item = Option<&'a [u8]>>) -> Vec<Datum<'a>> {
        values.map(|value| value.map_or(Datum::Null, |bytes| Datum::Bytes(bytes.into()))).collect()
    }
    match array.data_type() {
        DataType::Boolean => array.as_boolean().iter().map(|value| value.map_or(Datum::Null, number)).collect(),
        DataType::Int32 => each::<types::Int32Type>(array, number),
        DataType::Int64 => each::<types::Int64Type>(array, number),
        DataType::Date32 => each::<types::Date32Type>(array, number),
        DataType::Time64(_) => each::<types::Time64MicrosecondType>(array, number),
        DataType::Timestamp(..) => each::<types::TimestampMicrosecondType>(array, number),
        DataType::Decimal32(..) => each::<types::Decimal32Type>(array, number),
        DataType::Decimal64(..) => each::<types::Decimal64Type>(array, number),
        DataType::Decimal128(..) => each::<types::Decimal128Type>(array, number),
        DataType::Float32 => each::<types::Float32Type>(array, |value| Datum::real(value.into())),
        DataType::Float64 => each::<types::Float64Type>(array, Datum::real),
        DataType::Utf8 => bytes(array.as_string::<i32>().iter().map(|text| text.map(str::as_bytes))),
        DataType::Binary => bytes(array.as_binary::<i32>().iter()),
        DataType::FixedSizeBinary(_) => bytes(array.as_fixed_size_binary().iter()),
        _ => vec![Datum::Null; array.len()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_sort_and_decimals_come_back() {
        let floats = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 1e-300, 2.0, f64::INFINITY];
        assert!(floats.map(Datum::real).is_sorted_by(|one, next| one < next));
        for (number, length) in [(0, 1), (127, 1), (128, 2), (-128, 1), (-129, 2), (i128::MAX, 16), (i128::MIN, 16)] {
            assert_eq!((Datum::unscaled(&shortest(number)), shortest(number).len()), (Datum::Number(number), length));
        }
    }
}
