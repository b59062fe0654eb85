//! DuckDB's types as the engine's.

use duckdb_neo::connection::Context;
use duckdb_neo::logical_type::{LogicalType, LogicalTypeID as Id};
use duckdb_neo::types::FromValue;
use duckdb_neo::value::Value;
use kafka_import_base::{ColumnType, Error, Result, TimeUnit};

pub(crate) fn read(context: &Context, text: &str) -> Result<ColumnType> {
    let ty = LogicalType::from_text(context, text).and_then(|ty| convert(context, &ty, false));
    ty.map_err(|error| Error::new(format!("records cannot be imported as type {text}")).detail(error.message))
}

pub(crate) fn exported(context: &Context, name: &str, ty: &LogicalType) -> Result<ColumnType> {
    convert(context, ty, true).map_err(|error| {
        Error::new(format!("column \"{name}\" cannot be exported: {}", error.message))
            .hint("Cast it in a query: a UNION or a VARIANT to JSON, and a GEOMETRY to VARCHAR.")
    })
}

fn convert(context: &Context, ty: &LogicalType, is_exported: bool) -> duckdb_neo::Result<ColumnType> {
    let integer = |bytes, signed| ColumnType::Integer { bytes, signed };
    let timestamp = |unit, zoned| ColumnType::Timestamp { unit, zoned };
    let inner = |value: &Value| convert(context, &required::<LogicalType>(value)?, is_exported);
    let child = |index| inner(&ty.get_param(index)?.1);
    let number =
        |index| required::<i64>(&ty.get_param(index)?.1.cast(context, &LogicalType::from_text(context, "BIGINT")?)?);
    let members = || {
        ty.get_params()?.into_iter().map(|(name, value)| Ok((name, inner(&value)?))).collect::<duckdb_neo::Result<_>>()
    };
    Ok(match ty.id()? {
        Id::SqlNull if is_exported => ColumnType::Unknown,
        other @ (Id::Union | Id::Variant | Id::Geometry) if is_exported => return Err(unsupported(other)),
        Id::Boolean => ColumnType::Boolean,
        Id::TinyInt => integer(1, true),
        Id::SmallInt => integer(2, true),
        Id::Integer => integer(4, true),
        Id::BigInt => integer(8, true),
        Id::HugeInt => integer(16, true),
        Id::UTinyInt => integer(1, false),
        Id::USmallInt => integer(2, false),
        Id::UInteger => integer(4, false),
        Id::UBigInt => integer(8, false),
        Id::UHugeInt => integer(16, false),
        Id::BigNum => ColumnType::BigNum,
        Id::Decimal => ColumnType::decimal(number(0)? as usize, number(1)? as usize),
        Id::Float => ColumnType::Float,
        Id::Double => ColumnType::Double,
        Id::Varchar if ty.name()?.eq_ignore_ascii_case("JSON") => ColumnType::Json,
        // The insert casts these two.
        Id::Variant => ColumnType::Json,
        Id::Varchar | Id::Geometry => ColumnType::Text,
        Id::Blob => ColumnType::Blob,
        Id::Bit => ColumnType::Bit,
        Id::Uuid => ColumnType::Uuid,
        Id::Enum => {
            ColumnType::Enum(ty.get_params()?.iter().map(|(_, label)| required(label)).collect::<Result<_, _>>()?)
        }
        Id::Date => ColumnType::Date,
        Id::Time => ColumnType::Time(TimeUnit::Micro),
        Id::TimeNs => ColumnType::Time(TimeUnit::Nano),
        Id::TimeTz => ColumnType::TimeTz,
        Id::TimestampSec => timestamp(TimeUnit::Second, false),
        Id::TimestampMs => timestamp(TimeUnit::Milli, false),
        Id::Timestamp => timestamp(TimeUnit::Micro, false),
        Id::TimestampNs => timestamp(TimeUnit::Nano, false),
        Id::TimestampTz => timestamp(TimeUnit::Micro, true),
        Id::TimestampTzNs => timestamp(TimeUnit::Nano, true),
        Id::Interval => ColumnType::Interval,
        Id::List => ColumnType::list(child(0)?),
        Id::Array => ColumnType::List { item: Box::new(child(0)?), length: Some(number(1)? as usize) },
        Id::Map => ColumnType::map(child(0)?, child(1)?),
        Id::Struct => ColumnType::Struct(members()?),
        Id::Union => ColumnType::Union(members()?),
        other => return Err(unsupported(other)),
    })
}

fn unsupported(id: Id) -> duckdb_neo::Error {
    duckdb_neo::Error::invalid_input(format!("{id:?} is not supported"))
}

fn required<T: FromValue>(value: &Value) -> duckdb_neo::Result<T> {
    value.get()?.ok_or_else(|| duckdb_neo::Error::invalid_input("a type has a null parameter"))
}
