//! How each column type is laid out in Arrow.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, IntervalUnit, Schema, SchemaRef, UnionMode};

use super::{Column, ColumnType, TimeUnit};

impl ColumnType {
    /// ENUM, BIT and BIGNUM travel as checked text and a fixed array as a checked list; the insert casts them.
    pub fn arrow_field(&self, name: &str) -> Field {
        let plain = |data_type| Field::new(name, data_type, true);
        let extension = |data_type, extension: &str, metadata: String| {
            plain(data_type).with_metadata(HashMap::from([
                ("ARROW:extension:name".to_owned(), extension.to_owned()),
                ("ARROW:extension:metadata".to_owned(), metadata),
            ]))
        };
        let opaque = |width, type_name: &str| {
            let metadata = format!(r#"{{"type_name":"{type_name}","vendor_name":"DuckDB"}}"#);
            extension(DataType::FixedSizeBinary(width), "arrow.opaque", metadata)
        };
        plain(match self {
            Self::Unknown | Self::Text | Self::Enum(_) | Self::Bit | Self::BigNum => DataType::Utf8,
            Self::Json => return extension(DataType::Utf8, "arrow.json", String::new()),
            Self::Uuid => return extension(DataType::FixedSizeBinary(16), "arrow.uuid", String::new()),
            Self::TimeTz => return opaque(8, "time_tz"),
            Self::Boolean => DataType::Boolean,
            Self::Integer { bytes, signed } => match (bytes, signed) {
                (1, true) => DataType::Int8,
                (2, true) => DataType::Int16,
                (4, true) => DataType::Int32,
                (8, true) => DataType::Int64,
                (_, true) => return opaque(16, "hugeint"),
                (1, false) => DataType::UInt8,
                (2, false) => DataType::UInt16,
                (4, false) => DataType::UInt32,
                (8, false) => DataType::UInt64,
                (_, false) => return opaque(16, "uhugeint"),
            },
            &Self::Decimal { precision, scale } => match precision {
                ..=9 => DataType::Decimal32(precision, scale as i8),
                10..=18 => DataType::Decimal64(precision, scale as i8),
                _ => DataType::Decimal128(precision, scale as i8),
            },
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Blob => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time(unit) => DataType::Time64(arrow_unit(*unit)),
            Self::Timestamp { unit, zoned } => DataType::Timestamp(arrow_unit(*unit), zoned.then(|| "UTC".into())),
            Self::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::List { item, .. } => DataType::List(Arc::new(item.arrow_field("item"))),
            Self::Map { key, value } => {
                let pair = vec![key.arrow_field("key").with_nullable(false), value.arrow_field("value")];
                DataType::Map(Arc::new(Field::new_struct("entries", pair, false)), false)
            }
            Self::Struct(fields) => DataType::Struct(fields.iter().map(|(name, ty)| ty.arrow_field(name)).collect()),
            Self::Union(members) => {
                let members = (0..).zip(members).map(|(id, (name, ty))| (id, Arc::new(ty.arrow_field(name))));
                DataType::Union(members.collect(), UnionMode::Sparse)
            }
        })
    }
}

fn arrow_unit(unit: TimeUnit) -> arrow_schema::TimeUnit {
    match unit {
        TimeUnit::Second => arrow_schema::TimeUnit::Second,
        TimeUnit::Milli => arrow_schema::TimeUnit::Millisecond,
        TimeUnit::Micro => arrow_schema::TimeUnit::Microsecond,
        TimeUnit::Nano => arrow_schema::TimeUnit::Nanosecond,
    }
}

/// The schema of batches with these columns.
pub fn arrow_schema<'a>(columns: impl IntoIterator<Item = &'a Column>) -> SchemaRef {
    Arc::new(Schema::new(columns.into_iter().map(|column| column.ty.arrow_field(&column.name)).collect::<Vec<_>>()))
}
