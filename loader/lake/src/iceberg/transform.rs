//! Iceberg's partition transforms.

use std::borrow::Cow;
use std::fmt;

use kafka_import_base::ColumnType;

use super::datum::{Datum, shortest};
use super::schema::Type;

const MICROS_AN_HOUR: i128 = 3_600_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Transform {
    Identity,
    Bucket(i32),
    Truncate(i32),
    Year,
    Month,
    Day,
    Hour,
    Void,
}

impl Transform {
    /// By the metadata's name for it or Spark's, with its number if it takes one.
    pub(super) fn named(name: &str, number: Option<&str>) -> Option<Self> {
        let number = number.map(|number| number.trim().parse().ok().filter(|number| *number > 0));
        Some(match (&*name.trim().to_ascii_lowercase(), number) {
            ("identity", None) => Self::Identity,
            ("bucket", Some(count)) => Self::Bucket(count?),
            ("truncate", Some(width)) => Self::Truncate(width?),
            ("year" | "years", None) => Self::Year,
            ("month" | "months", None) => Self::Month,
            ("day" | "days", None) => Self::Day,
            ("hour" | "hours", None) => Self::Hour,
            ("void", None) => Self::Void,
            _ => return None,
        })
    }

    /// As in `bucket[16]`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        match text.split_once('[') {
            Some((name, rest)) => Self::named(name, Some(rest.strip_suffix(']')?)),
            None => Self::named(text, None),
        }
    }

    /// `None` if it does not apply to `source`.
    pub(super) fn result_type(self, source: &Type) -> Option<Type> {
        use ColumnType::*;
        let (ty, int) = (source.column_type(), Type::Plain(ColumnType::INTEGER));
        match (self, ty) {
            _ if !source.parts().is_empty() => None,
            (Self::Identity | Self::Void, _) => Some(source.clone()),
            (Self::Bucket(_), Boolean | Float | Double) => None,
            (Self::Bucket(_), _) => Some(int),
            (Self::Truncate(_), Integer { .. } | Decimal { .. } | Text | Blob) if matches!(source, Type::Plain(_)) => {
                Some(source.clone())
            }
            (Self::Year | Self::Month, Date | Timestamp { .. }) | (Self::Hour, Timestamp { .. }) => Some(int),
            (Self::Day, Date | Timestamp { .. }) => Some(Type::Plain(Date)),
            _ => None,
        }
    }

    pub(super) fn apply<'a>(self, value: Datum<'a>, source: &ColumnType) -> Datum<'a> {
        let days = |ticks: i128| if *source == ColumnType::Date { ticks } else { floor(ticks, 24 * MICROS_AN_HOUR) };
        Datum::Number(match (self, value) {
            (Self::Void, _) => return Datum::Null,
            (Self::Bucket(count), Datum::Number(number)) => match source {
                ColumnType::Decimal { .. } => bucket(&shortest(number), count),
                _ => bucket(&(number as i64).to_le_bytes(), count),
            },
            (Self::Bucket(count), Datum::Bytes(bytes)) => bucket(&bytes, count),
            (Self::Truncate(width), Datum::Number(number)) => number - number.rem_euclid(width.into()),
            (Self::Truncate(width), Datum::Bytes(Cow::Borrowed(bytes))) => {
                let is_start = |place: &usize| *source == ColumnType::Blob || bytes[*place] & 0xC0 != 0x80;
                let end = (0..bytes.len()).filter(is_start).nth(width as usize).unwrap_or(bytes.len());
                return Datum::Bytes(bytes[..end].into());
            }
            (Self::Year, Datum::Number(ticks)) => floor(months(days(ticks)), 12),
            (Self::Month, Datum::Number(ticks)) => months(days(ticks)),
            (Self::Day, Datum::Number(ticks)) => days(ticks),
            (Self::Hour, Datum::Number(ticks)) => floor(ticks, MICROS_AN_HOUR),
            (_, value) => return value,
        })
    }
}

/// Times fit 64 bits, which divide far sooner.
fn floor(ticks: i128, unit: i128) -> i128 {
    (ticks as i64).div_euclid(unit as i64).into()
}

fn bucket(mut bytes: &[u8], count: i32) -> i128 {
    let hash = murmur3::murmur3_32(&mut bytes, 0).expect("a slice can be read");
    ((hash as i32 & i32::MAX) % count).into()
}

/// Since January 1970. The calendar repeats every 400 years, and jiff's ends at 9999.
fn months(days: i128) -> i128 {
    const DAYS_A_CYCLE: i128 = 146_097;
    let cycles = floor(days, DAYS_A_CYCLE);
    let date = jiff::civil::date(1970, 1, 1) + jiff::Span::new().days((days - cycles * DAYS_A_CYCLE) as i64);
    (cycles * 400 + i128::from(date.year() - 1970)) * 12 + i128::from(date.month() - 1)
}

impl fmt::Display for Transform {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket(count) => write!(out, "bucket[{count}]"),
            Self::Truncate(width) => write!(out, "truncate[{width}]"),
            other => out.write_str(&format!("{other:?}").to_ascii_lowercase()),
        }
    }
}
