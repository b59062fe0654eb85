//! Connect's and Debezium's logical types, which JSON and Avro both carry as a name beside a plain type.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use kafka_import_base::{ColumnType, TimeUnit};

use super::scalar::TakesScalar;
use super::value::Value;
use crate::decode::fault::{Decoded, Fault};
use crate::decode::scalar::Scalar;

/// What a plain value stands for. Every format that has these types takes them from here.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Logical {
    Bytes,
    Decimal { precision: usize, scale: i32 },
    VariableDecimal,
    Date,
    Time(TimeUnit),
    Timestamp { unit: TimeUnit, zoned: bool },
    Duration(TimeUnit),
    Bits(usize),
    IsoDate,
    IsoTime,
    IsoTimestamp,
    ZonedTime,
    ZonedTimestamp,
    Interval,
    Uuid,
    Json,
}

impl Logical {
    /// The type that Connect or Debezium calls `name`.
    pub fn named(name: &str, parameter: impl Fn(&str) -> Option<i32>) -> Option<Self> {
        use TimeUnit::{Micro, Milli, Nano};
        let size = |name| parameter(name).and_then(|size| usize::try_from(size).ok());
        let short = name.strip_prefix("org.apache.kafka.connect.").or_else(|| name.strip_prefix("io.debezium."))?;
        Some(match short {
            "data.Decimal" => {
                Self::Decimal { precision: size("connect.decimal.precision").unwrap_or(38), scale: parameter("scale")? }
            }
            "data.VariableScaleDecimal" => Self::VariableDecimal,
            "data.Date" | "time.Date" => Self::Date,
            "data.Time" | "time.Time" => Self::Time(Milli),
            "time.MicroTime" => Self::Time(Micro),
            "time.NanoTime" => Self::Time(Nano),
            "data.Timestamp" => Self::Timestamp { unit: Milli, zoned: true },
            "time.Timestamp" => Self::Timestamp { unit: Milli, zoned: false },
            "time.MicroTimestamp" => Self::Timestamp { unit: Micro, zoned: false },
            "time.NanoTimestamp" => Self::Timestamp { unit: Nano, zoned: false },
            "time.MicroDuration" => Self::Duration(Micro),
            "time.NanoDuration" => Self::Duration(Nano),
            "time.IsoDate" => Self::IsoDate,
            "time.IsoTime" => Self::IsoTime,
            "time.IsoTimestamp" => Self::IsoTimestamp,
            "time.ZonedTime" => Self::ZonedTime,
            "time.ZonedTimestamp" => Self::ZonedTimestamp,
            "time.Interval" => Self::Interval,
            "data.Bits" => Self::Bits(size("length").unwrap_or(usize::MAX)),
            "data.Uuid" => Self::Uuid,
            "data.Json" => Self::Json,
            _ => return None,
        })
    }

    /// What a new table has for it.
    pub fn column_type(self) -> ColumnType {
        match self {
            Self::Bytes => ColumnType::Blob,
            Self::Decimal { precision, scale } => ColumnType::decimal(precision, scale.max(0) as usize),
            Self::VariableDecimal | Self::Bits(_) => ColumnType::Text,
            Self::Date | Self::IsoDate => ColumnType::Date,
            Self::Time(unit) => ColumnType::Time(unit.max(TimeUnit::Micro)),
            Self::IsoTime => ColumnType::Time(TimeUnit::Micro),
            Self::Timestamp { unit, .. } => ColumnType::Timestamp { unit: unit.max(TimeUnit::Micro), zoned: false },
            Self::IsoTimestamp => ColumnType::TIMESTAMP,
            Self::ZonedTime => ColumnType::TimeTz,
            Self::ZonedTimestamp => ColumnType::Timestamp { unit: TimeUnit::Micro, zoned: true },
            Self::Duration(_) | Self::Interval => ColumnType::Interval,
            Self::Uuid => ColumnType::Uuid,
            Self::Json => ColumnType::Json,
        }
    }

    /// The type of Connect's that carries it.
    pub fn carrier(self) -> &'static str {
        match self {
            Self::Bytes | Self::Decimal { .. } | Self::Bits(_) => "bytes",
            Self::VariableDecimal => "struct",
            Self::Date | Self::Time(TimeUnit::Milli) => "int32",
            Self::Time(_) | Self::Timestamp { .. } | Self::Duration(_) => "int64",
            Self::IsoDate | Self::IsoTime | Self::IsoTimestamp | Self::ZonedTime | Self::ZonedTimestamp => "string",
            Self::Interval | Self::Uuid | Self::Json => "string",
        }
    }

    /// Avro's own name for it, where it has one with no parameters.
    pub fn avro_name(self) -> Option<&'static str> {
        use TimeUnit::{Micro, Milli, Nano};
        Some(match self {
            Self::Date => "date",
            Self::Time(Milli) => "time-millis",
            Self::Time(Micro) => "time-micros",
            Self::Timestamp { unit: Milli, zoned: true } => "timestamp-millis",
            Self::Timestamp { unit: Milli, .. } => "local-timestamp-millis",
            Self::Timestamp { unit: Micro, .. } => "local-timestamp-micros",
            Self::Timestamp { unit: Nano, .. } => "local-timestamp-nanos",
            _ => return None,
        })
    }

    /// Whether a column of rows takes what the value stands for. Any other takes the plain value.
    pub fn is_read_for(self, column: &ColumnType) -> bool {
        use ColumnType::{Bit, Date, Interval, Json, Text, Time, TimeTz, Timestamp};
        match self {
            Self::Time(_) | Self::Duration(_) => matches!(column, Time(_) | TimeTz | Interval),
            Self::IsoDate => matches!(column, Date | Timestamp { .. }),
            Self::Bits(_) => matches!(column, Text | Bit),
            Self::Json => *column == Json,
            Self::VariableDecimal => !column.is_nested() && *column != Json,
            Self::Decimal { .. } => {
                column.is_exact_number() || matches!(column, Text | ColumnType::Float | ColumnType::Double)
            }
            _ => false,
        }
    }

    /// Hands `take` what a plain value stands for.
    pub fn hand_over(self, value: Value<'_>, take: &mut impl TakesScalar) -> Decoded {
        match (self, self.read(value)?) {
            (Self::Json, Value::Text(text)) => take.take_document(&text),
            (_, value) => take.take(value.scalar().ok_or_else(not_as_declared)?),
        }
    }

    /// What a plain value of this type stands for.
    pub fn read(self, value: Value<'_>) -> Decoded<Value<'_>> {
        let ticks = || value.integer::<i64>().ok_or_else(not_as_declared);
        Ok(match (self, &value) {
            (_, Value::Null) => value,
            (Self::Bytes, _) => Value::Bytes(bytes_of(value)?),
            // Connect's `decimal.format = NUMERIC` writes a number under the same schema.
            (Self::Decimal { .. }, Value::Scalar(_) | Value::Decimal(..)) => value,
            (Self::Decimal { scale, .. }, _) => decimal(value, scale)?,
            (Self::VariableDecimal, _) => {
                let mut parts = value.into_fields()?;
                decimal(parts.remove("value"), parts.get("scale").integer().ok_or_else(not_as_declared)?)?
            }
            (_, Value::Scalar(Scalar::Date(_) | Scalar::Time(..) | Scalar::Timestamp { .. })) => value,
            (Self::Date, _) => Value::Scalar(Scalar::Date(ticks()?)),
            (Self::Time(unit), _) => Value::Scalar(Scalar::Time(ticks()?, unit)),
            (Self::Timestamp { unit, zoned }, _) => Value::Scalar(Scalar::Timestamp { ticks: ticks()?, unit, zoned }),
            (Self::Duration(unit), _) => {
                let (ticks, per_second) = (ticks()?, 1_000_000_000 / unit.nanos());
                let nanos = (ticks % per_second * unit.nanos()) as i32;
                Value::Scalar(Scalar::Interval { months: 0, days: 0, seconds: ticks / per_second, nanos })
            }
            (Self::Bits(length), _) => Value::Text(bits(&bytes_of(value)?, length).into()),
            (Self::IsoDate | Self::IsoTimestamp, Value::Text(text)) => {
                Value::Text(text.trim_end_matches('Z').to_owned().into())
            }
            _ => value,
        })
    }
}

/// Whether it is one of Debezium's stand-ins for PostgreSQL's infinite times, and if so whether the earlier one. They
/// differ between its versions, and no real time is near them.
pub fn infinity(value: &Value, column: &ColumnType) -> Option<bool> {
    let (number, is_days) = match value {
        Value::Text(text) => return ["infinity", "-infinity"].contains(&&**text).then(|| text.starts_with('-')),
        Value::Scalar(Scalar::Timestamp { ticks, .. }) => (*ticks, false),
        Value::Scalar(Scalar::Date(days)) => (*days, true),
        _ => (value.integer()?, *column == ColumnType::Date),
    };
    match (number, is_days) {
        (i64::MAX | 9_223_372_036_825_200_000, _) | (2_146_000_000..=2_147_483_647 | -2_147_472_692, true) => {
            Some(false)
        }
        (i64::MIN | -9_223_372_036_832_400_000, _) | (-2_147_472_691, true) => Some(true),
        _ => None,
    }
}

/// JSON writes bytes as base64.
pub fn bytes_of(value: Value<'_>) -> Decoded<Cow<'_, [u8]>> {
    match value {
        Value::Bytes(bytes) => Ok(bytes),
        Value::Text(text) => {
            BASE64_STANDARD.decode(&*text).map(Cow::Owned).map_err(|_| Fault::new("it should be base64, but is not"))
        }
        _ => Err(not_as_declared()),
    }
}

fn decimal(value: Value<'_>, scale: i32) -> Decoded<Value<'_>> {
    let unscaled = bytes_of(value)?;
    if unscaled.is_empty() { Err(Fault::new("the decimal has no bytes")) } else { Ok(Value::Decimal(unscaled, scale)) }
}

/// The bytes are little-endian, and may lack their leading zeros.
fn bits(bytes: &[u8], length: usize) -> String {
    const LONGEST_FIXED: usize = 1 << 16;
    let length = if length <= LONGEST_FIXED { length } else { bytes.len() * 8 };
    let bit = |place: usize| bytes.get(place / 8).is_some_and(|byte| byte >> (place % 8) & 1 == 1);
    (0..length).rev().map(|place| if bit(place) { '1' } else { '0' }).collect()
}

fn not_as_declared() -> Fault {
    Fault::new("it is not of the type that its schema gives")
}
