//! JSON with Kafka Connect's schema in each record. Debezium's logical types stand in where Connect has none.

use kafka_import_base::{ColumnType, TimeUnit};
use serde_json::{Value, json};

use super::avro::{finite, time_of_day, with_unscaled};
use super::cells::{Cells, Datum, Part};
use super::text::{TextWriter, nested};
use crate::decode::conversions::BinaryEncoding;
use crate::decode::fault::Decoded;
use crate::decode::scalar::{Scalar, close_json};

const TEXT: TextWriter = TextWriter(BinaryEncoding::Base64);

/// All of a record before its payload.
pub(super) fn head(root: &Part, name: &str) -> Vec<u8> {
    let mut schema = schema(root);
    (schema["optional"], schema["name"]) = (false.into(), name.into());
    format!("{{\"schema\":{schema},\"payload\":").into()
}

/// The precision and scale of a number that no integer type holds.
pub(super) fn decimal_of(ty: &ColumnType) -> Option<(u8, u8)> {
    match *ty {
        ColumnType::Integer { bytes: 16, .. }
        | ColumnType::Integer { bytes: 8, signed: false }
        | ColumnType::Decimal { .. } => ty.digits().map(|(whole, scale)| (whole + scale, scale)),
        _ => None,
    }
}

fn schema(part: &Part) -> Value {
    use ColumnType::*;
    let plain = |ty: &str| json!({ "type": ty, "optional": true });
    let named = |ty: &str, name: &str| json!({ "type": ty, "optional": true, "name": name, "version": 1 });
    if let Some((precision, scale)) = decimal_of(&part.ty) {
        let mut decimal = named("bytes", "org.apache.kafka.connect.data.Decimal");
        decimal["parameters"] =
            json!({ "scale": scale.to_string(), "connect.decimal.precision": precision.to_string() });
        return decimal;
    }
    match part.ty {
        Boolean => plain("boolean"),
        Integer { bytes, signed } => plain(&format!("int{}", if signed { 8 * bytes } else { 16 * bytes })),
        Float => plain("float"),
        Double => plain("double"),
        Blob => plain("bytes"),
        Json => named("string", "io.debezium.data.Json"),
        Uuid => named("string", "io.debezium.data.Uuid"),
        Date => named("int32", "org.apache.kafka.connect.data.Date"),
        Time(TimeUnit::Nano) => named("int64", "io.debezium.time.NanoTime"),
        Time(_) => named("int64", "io.debezium.time.MicroTime"),
        TimeTz => named("string", "io.debezium.time.ZonedTime"),
        Timestamp { zoned: true, .. } => named("string", "io.debezium.time.ZonedTimestamp"),
        Timestamp { unit: TimeUnit::Nano, .. } => named("int64", "io.debezium.time.NanoTimestamp"),
        Timestamp { unit: TimeUnit::Micro, .. } => named("int64", "io.debezium.time.MicroTimestamp"),
        Timestamp { .. } => named("int64", "org.apache.kafka.connect.data.Timestamp"),
        Interval => named("string", "io.debezium.time.Interval"),
        List { .. } => json!({ "type": "array", "items": schema(&part.parts[0]), "optional": true }),
        Map { .. } => {
            let [keys, values] = [0, 1].map(|place| schema(&part.parts[0].parts[place]));
            json!({ "type": "map", "keys": keys, "values": values, "optional": true })
        }
        Struct(_) => {
            let field = |member: &Part| {
                let mut field = schema(member);
                field["field"] = member.name.clone().into();
                field
            };
            json!({ "type": "struct", "fields": Vec::from_iter(part.parts.iter().map(field)), "optional": true })
        }
        _ => plain("string"),
    }
}

pub(super) fn write<C: Cells>(part: &Part, cells: &C, row: usize, has_stand_ins: bool, out: &mut Vec<u8>) -> Decoded {
    use ColumnType::*;
    let inner = |part: &Part, cells: &C, row, out: &mut Vec<u8>| write(part, cells, row, has_stand_ins, out);
    match (cells.get(row), &part.ty) {
        (Datum::Null, _) => out.extend_from_slice(b"null"),
        (Datum::Items(rows), Map { .. }) if !part.has_text_keys() => {
            out.push(b'[');
            for row in rows {
                for (side, opening) in part.parts[0].parts.iter().zip(*b"[,") {
                    out.push(opening);
                    inner(side, cells.part(0).part(side.place), row, out)?;
                }
                out.extend_from_slice(b"],");
            }
            close_json(out, b']');
        }
        (value @ (Datum::Items(_) | Datum::Members), _) => nested(part, cells, (row, value), out, inner)?,
        (value, ty) if decimal_of(ty).is_some() => {
            with_unscaled(&value, |bytes| TEXT.leaf(&Blob, &Datum::Bytes(bytes), true, out))?;
        }
        (Datum::Digits(digits), _) => Scalar::Text(&digits).write_json(out)?,
        (Datum::Number(ticks), &Time(unit)) => Scalar::Int(time_of_day(ticks, unit)?).write_json(out)?,
        (Datum::Number(ticks), ty @ (Date | Timestamp { zoned: false, .. })) => {
            let per_tick = if matches!(ty, Timestamp { unit: TimeUnit::Second, .. }) { 1000 } else { 1 };
            Scalar::Int(finite(ty, ticks, has_stand_ins, || Ok(ticks * per_tick))?).write_json(out)?;
        }
        (value, ty) => TEXT.leaf(ty, &value, true, out)?,
    }
    Ok(())
}
