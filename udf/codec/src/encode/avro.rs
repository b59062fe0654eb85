//! Writes a row by its plan.

use kafka_import_base::{ColumnType, TimeUnit, excerpt, varint};
use num_bigint::BigInt;

use super::WriterOptions;
use super::avro_plan::{Member, Slot, Step, leaf_nanos};
use super::cells::{Cells, Datum, infinity, tick_nanos, with_shortest};
use super::text::TextWriter;
use crate::decode::avro::schema::Leaf;
use crate::decode::fault::{Decoded, Fault};

pub(super) fn write(slot: &Slot, cells: &impl Cells, row: usize, options: WriterOptions, out: &mut Vec<u8>) -> Decoded {
    let value = cells.get(row);
    if value == Datum::Null {
        let null = slot.null.ok_or_else(|| Fault::new("it is NULL, which the schema does not allow"))?;
        varint::write_signed(null, out);
        return Ok(());
    }
    slot.branch.inspect(|branch| varint::write_signed(*branch, out));
    match (&slot.step, value) {
        (Step::Record(members), _) => members.iter().try_for_each(|member| match member {
            Member::Column(inner) => write(inner, cells.part(inner.part.place), row, options, out)
                .map_err(|fault| fault.in_field(&inner.part.name)),
            Member::Constant(bytes) => raw(bytes, out),
        }),
        (step @ (Step::Array(item) | Step::Map(item)), Datum::Items(rows)) => {
            if !rows.is_empty() {
                varint::write_signed(rows.len() as i64, out);
            }
            for (index, row) in rows.enumerate() {
                let mut items = cells.part(0);
                if let Step::Map(_) = step
                    && let Datum::Bytes(key) = items.part(0).get(row)
                {
                    sized(key, out);
                    items = items.part(1);
                }
                write(item, items, row, options, out).map_err(|fault| fault.in_item(index))?;
            }
            out.push(0);
            Ok(())
        }
        (Step::Enum(symbols), Datum::Bytes(label)) => {
            let unknown =
                || Fault::new(format!("the schema's enum has no \"{}\"", excerpt(&String::from_utf8_lossy(label))));
            varint::write_signed(
                symbols.iter().position(|symbol| symbol.as_bytes() == label).ok_or_else(unknown)? as i64,
                out,
            );
            Ok(())
        }
        (Step::Leaf(Leaf::String | Leaf::Bytes), Datum::Bytes(bytes)) => {
            sized(bytes, out);
            Ok(())
        }
        (Step::Leaf(Leaf::String), _) => {
            let mut text = Vec::new();
            TextWriter(options.binary).plain(&slot.part, cells, row, &mut text).map(|()| sized(&text, out))
        }
        (&Step::Leaf(leaf), value) => write_leaf(leaf, &slot.part.ty, value, options, out),
        _ => unreachable!("the plan fits the column's type"),
    }
}

fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    varint::write_signed(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

fn raw(bytes: &[u8], out: &mut Vec<u8>) -> Decoded {
    out.extend_from_slice(bytes);
    Ok(())
}

fn inexact() -> Fault {
    Fault::new("the schema's type does not hold it exactly")
}

fn write_leaf(leaf: Leaf, ty: &ColumnType, value: Datum, options: WriterOptions, out: &mut Vec<u8>) -> Decoded {
    let own_scale = || ty.digits().map_or(0, |(_, scale)| i32::from(scale));
    let number = match (leaf, value) {
        (Leaf::Boolean, Datum::Number(flag)) => return raw(&[flag as u8], out),
        (Leaf::Int | Leaf::Long, Datum::Number(number)) => {
            rescaled(number, -own_scale()).and_then(|whole| whole.try_into().ok())
        }
        (Leaf::Time(unit), Datum::Number(ticks)) => Some(time_of_day(converted(ticks, ty, leaf)?, unit)?),
        (Leaf::Date | Leaf::Timestamp { .. }, Datum::Number(ticks)) => {
            Some(finite(ty, ticks, options.has_stand_ins, || converted(ticks, ty, leaf))?)
        }
        (Leaf::Decimal { precision, scale, size }, value) => {
            return decimal(value, scale - own_scale(), precision, size, out);
        }
        (Leaf::Float | Leaf::Double, value) => {
            let real = match value {
                Datum::Float(real) => real.into(),
                Datum::Double(real) => real,
                Datum::Number(number) if number as f64 as i128 == number && number != i128::MAX => number as f64,
                _ => return Err(inexact()),
            };
            match leaf {
                Leaf::Double => out.extend_from_slice(&real.to_le_bytes()),
                _ if f64::from(real as f32) == real || real.is_nan() => {
                    out.extend_from_slice(&(real as f32).to_le_bytes())
                }
                _ => return Err(inexact()),
            }
            return Ok(());
        }
        (Leaf::Fixed(size), Datum::Bytes(bytes)) if bytes.len() == size => return raw(bytes, out),
        (Leaf::UuidString | Leaf::UuidBytes { .. }, value) => {
            let uuid = match value {
                Datum::Uuid(bytes) => uuid::Uuid::from_bytes(bytes),
                Datum::Bytes(text) => uuid::Uuid::try_parse_ascii(text).map_err(|_| Fault::new("it is not a UUID"))?,
                _ => return Err(inexact()),
            };
            match leaf {
                Leaf::UuidString => sized(uuid.hyphenated().encode_lower(&mut [0; 36]).as_bytes(), out),
                Leaf::UuidBytes { size: None } => sized(uuid.as_bytes(), out),
                _ => out.extend_from_slice(uuid.as_bytes()),
            }
            return Ok(());
        }
        (Leaf::Duration, Datum::Interval { months, days, micros }) if micros % 1000 == 0 => {
            for count in [months.into(), days.into(), micros / 1000] {
                out.extend_from_slice(&u32::try_from(count).map_err(|_| inexact())?.to_le_bytes());
            }
            return Ok(());
        }
        _ => None,
    };
    let fits = |number: &i64| leaf.primitive() == "long" || i32::try_from(*number).is_ok();
    varint::write_signed(number.filter(fits).ok_or_else(inexact)?, out);
    Ok(())
}

/// Times ten to the power of `places`, if that loses no digit.
fn rescaled(number: i128, places: i32) -> Option<i128> {
    match places {
        0 => Some(number),
        1.. => number.checked_mul(10_i128.checked_pow(places as u32)?),
        _ => 10_i128.checked_pow(places.unsigned_abs()).filter(|unit| number % unit == 0).map(|unit| number / unit),
    }
}

fn converted(ticks: i128, ty: &ColumnType, leaf: Leaf) -> Decoded<i128> {
    match (tick_nanos(ty).unwrap_or(1), leaf_nanos(leaf)) {
        (own, wanted) if own == wanted => Ok(ticks),
        (own, wanted) => (ticks * own % wanted == 0).then(|| ticks * own / wanted).ok_or_else(inexact),
    }
}

/// DuckDB has 24:00:00 too, which Java's readers refuse.
pub(super) fn time_of_day(ticks: i128, unit: TimeUnit) -> Decoded<i64> {
    crate::decode::scalar::time_of_day(ticks as i64, unit).map(|_| ticks as i64)
}

/// The number for a date or a timestamp, which `convert` gives unless that is infinite.
pub(super) fn finite(
    ty: &ColumnType,
    ticks: i128,
    has_stand_ins: bool,
    convert: impl Fn() -> Decoded<i128>,
) -> Decoded<i64> {
    match infinity(ty, ticks) {
        Some(stand_in) if has_stand_ins => Ok(stand_in),
        Some(_) => Err(Fault::new("it is infinite, and this format has no such time")),
        None => convert()?.try_into().map_err(|_| inexact()),
    }
}

/// Hands over a decimal's bytes.
pub(super) fn with_unscaled(value: &Datum, take: impl FnOnce(&[u8]) -> Decoded) -> Decoded {
    match value {
        Datum::Number(number) => with_shortest(*number, take),
        Datum::Digits(digits) => take(&digits.parse::<BigInt>().map_err(|_| inexact())?.to_signed_bytes_be()),
        _ => Err(inexact()),
    }
}

fn decimal(value: Datum, places: i32, precision: usize, size: Option<usize>, out: &mut Vec<u8>) -> Decoded {
    let (value, digits) = match value {
        Datum::Number(number) => {
            let number = rescaled(number, places).ok_or_else(inexact)?;
            (Datum::Number(number), number.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1)
        }
        Datum::Digits(digits) if places == 0 => (Datum::Digits(digits.clone()), digits.len()),
        _ => return Err(inexact()),
    };
    with_unscaled(&value, |bytes| {
        match size.map(|size| size.checked_sub(bytes.len())) {
            _ if digits > precision => return Err(inexact()),
            None => sized(bytes, out),
            Some(Some(padding)) => {
                out.extend(
                    std::iter::repeat_n(if bytes[0] >= 0x80 { 0xFF } else { 0 }, padding).chain(bytes.iter().copied()),
                );
            }
            Some(None) => return Err(inexact()),
        }
        Ok(())
    })
}
