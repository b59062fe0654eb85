//! Random flat records, as runs are made for, with values at every edge. The fuzz target uses this too.

use std::sync::Arc;

use fastrand::Rng;
use kafka_import_base::{ColumnType, TimeUnit};
use kafka_import_codec::{
    Avro, Decoded, Format, Json, Protobuf, RegisteredSchema, SchemaId, SchemaLanguage, SchemaSource,
};
use serde_json::{Value, json};

use crate::random::{bytes, signed, text, varint};
use crate::table::describe;

/// Its flag says whether the record may be unusual.
type Write = dyn Fn(&mut Rng, bool) -> Vec<u8>;

/// Writes records that have the fields `f0`, `f1` and so on.
pub(crate) struct Writer {
    pub format: Arc<dyn Format>,
    /// What a user would choose for each field.
    pub fields: Vec<(String, ColumnType)>,
    pub write: Box<Write>,
    pub schema: String,
}

/// Schemas by their ids, from 1.
struct Registered(SchemaLanguage, Vec<String>);

impl SchemaSource for Registered {
    fn by_id(&self, id: SchemaId, _: &str) -> Decoded<RegisteredSchema> {
        let text = self.1[usize::from(id != SchemaId::Number(1)) % self.1.len()].clone();
        Ok(RegisteredSchema { language: self.0, text, references: Vec::new(), rules: Vec::new() })
    }

    fn latest(&self, _: &str, _: bool) -> Decoded<Option<RegisteredSchema>> {
        Ok(None)
    }
}

fn described(format: &dyn Format, prefix: &[u8]) -> Vec<(String, ColumnType)> {
    let ColumnType::Struct(fields) = describe(format, prefix).unwrap().declarable() else { unreachable!() };
    fields
}

fn number(random: &mut Rng, bits: u32, is_odd: bool) -> i64 {
    match (is_odd, random.u8(..3)) {
        (false, _) => signed(random, bits),
        (true, 0) => signed(random, 64),
        (true, 1) => (1i64 << random.choice([7, 8, 15, 16, 31, 32, 62, 63]).unwrap()).wrapping_sub(random.i64(0..3)),
        _ => random.choice([-1, 1]).unwrap() * (10i64.pow(random.u32(..19)) - random.i64(0..2)),
    }
}

fn string(random: &mut Rng, is_odd: bool) -> Vec<u8> {
    match random.u8(..8) {
        0 if is_odd => bytes(random, 2),
        1 if is_odd => random.choice([&b"\xc3"[..], b"\xa9", b"NULL", b"7", b"2024-02-29"]).unwrap().to_vec(),
        2 => vec![b'x'; random.usize(28..140)],
        _ => text(random).into_bytes(),
    }
}

/// Big-endian two's complement, sometimes with more bytes than it needs.
fn unscaled(random: &mut Rng, is_odd: bool) -> Vec<u8> {
    let value = i128::from(number(random, 30, is_odd));
    let needed = (128 - value.max(!value).leading_zeros() as usize) / 8 + 1;
    value.to_be_bytes()[16 - if is_odd { random.usize(..=12) } else { needed }..].to_vec()
}

pub(crate) fn avro(random: &mut Rng) -> Writer {
    let mut field = |place| {
        let logical = |ty: &str, logical: &str| json!({"type": ty, "logicalType": logical});
        let ty = match random.u8(..14) {
            0..7 => json!(random.choice(["boolean", "int", "long", "float", "double", "bytes", "string"])),
            7 => logical("int", "date"),
            8 | 9 => logical(
                "long",
                random.choice(["timestamp-millis", "timestamp-micros", "local-timestamp-nanos"]).unwrap(),
            ),
            10 | 11 => json!({"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": random.u8(..4)}),
            12 => logical("string", "uuid"),
            _ => json!({"type": "array", "items": "long"}),
        };
        let ty = random.choice([json!(["null", ty]), json!([ty, "null"]), ty.clone(), ty]);
        json!({"name": format!("f{place}"), "type": ty})
    };
    let fields: Vec<Value> = (0..6).map(&mut field).collect();
    let versions = [fields.clone(), fields.into_iter().rev().skip(1).collect()];
    let texts = Vec::from_iter(
        versions.iter().map(|fields| json!({"type": "record", "name": "R", "fields": fields}).to_string()),
    );
    let (schema, format) = (texts[0].clone(), Avro::with_registry(Arc::new(Registered(SchemaLanguage::Avro, texts))));
    let write = move |random: &mut Rng, is_odd: bool| {
        let version = u8::from(is_odd && random.u8(..4) == 0);
        let mut out = vec![0, 0, 0, 0, 1 + version];
        for field in &versions[usize::from(version)] {
            let is_odd = is_odd && random.u8(..4) == 0;
            avro_value(random, &field["type"], is_odd, &mut out);
        }
        out
    };
    Writer { fields: described(&format, &[0, 0, 0, 0, 1]), format: Arc::new(format), write: Box::new(write), schema }
}

fn avro_value(random: &mut Rng, ty: &Value, is_odd: bool, out: &mut Vec<u8>) {
    use kafka_import_base::varint::write_signed as long;
    if let Some(branches) = ty.as_array() {
        let branch = random.usize(..2);
        long(branch as i64, out);
        return avro_value(random, &branches[branch], is_odd, out);
    }
    let mut sized = |bytes: Vec<u8>| {
        long(bytes.len() as i64, out);
        out.extend(bytes);
    };
    match (ty.as_str().or(ty["type"].as_str()).unwrap(), ty["logicalType"].as_str()) {
        ("null", _) => {}
        (_, Some("decimal")) => sized(unscaled(random, is_odd)),
        (_, Some("uuid")) if !is_odd => sized(format!("{:08x}-0000-4000-8000-00000000ABCD", random.u32(..)).into()),
        ("string" | "bytes", _) => sized(string(random, is_odd)),
        ("boolean", _) => out.push(random.u8(..2 + u8::from(is_odd))),
        ("int", _) => long(number(random, 20, is_odd), out),
        ("long", _) => long(number(random, 44, is_odd), out),
        ("float", _) => out.extend(bytes(random, 4)),
        ("double", _) => out.extend(bytes(random, 8)),
        _ => [1, signed(random, 64), 0].into_iter().for_each(|number| long(number, out)),
    }
}

pub(crate) fn protobuf(random: &mut Rng) -> Writer {
    const TYPES: &str = "bool int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 float double \
        string string bytes Kind google.protobuf.Timestamp google.protobuf.Timestamp confluent.type.Decimal \
        confluent.type.Decimal google.protobuf.Int64Value";
    let all: Vec<_> = TYPES.split(' ').collect();
    let types: Vec<&str> = (0..6).map(|_| *random.choice(&all).unwrap()).collect();
    let (is_proto2, has_oneof) = (random.u8(..4) == 0, random.u8(..3) == 0);
    let mut declare = |(place, ty): (usize, &&str)| {
        let is_member = has_oneof && place < 2;
        let label = if !is_member && (is_proto2 || random.bool()) { "optional" } else { "" };
        let default = if is_proto2 && ty.ends_with("32") && random.bool() { "[default = 5]" } else { "" };
        format!("{label} {ty} f{place} = {} {default};", 1 + 4 * place)
    };
    let fields: Vec<_> = types.iter().enumerate().map(&mut declare).collect();
    let (first, rest) = (fields[..2].concat(), fields[2..].concat());
    let schema = format!(
        "syntax = 'proto{}'; import 'google/protobuf/timestamp.proto'; import 'google/protobuf/wrappers.proto';
        import 'confluent/type/decimal.proto'; message M {{ enum Kind {{ A = 0; B = 1; }} {} {rest} }}",
        3 - u8::from(is_proto2),
        if has_oneof { format!("oneof choice {{ {first} }}") } else { first },
    );
    let format = Protobuf::with_registry(Arc::new(Registered(SchemaLanguage::Protobuf, vec![schema.clone()])));
    const PREFIX: [u8; 6] = [0, 0, 0, 0, 1, 0];
    let write = move |random: &mut Rng, is_odd: bool| {
        let mut places: Vec<_> = (0..6).filter(|_| random.u8(..4) > 0).collect();
        places.retain(|place| !has_oneof || is_odd || *place != 0);
        places.extend((0..2).filter(|_| is_odd).map(|_| random.usize(..8)));
        let field = |place: usize| {
            let is_odd = is_odd && random.u8(..4) == 0;
            protobuf_field(random, 1 + 4 * place as u64, types.get(place).unwrap_or(&"string"), is_odd)
        };
        PREFIX.into_iter().chain(places.into_iter().flat_map(field)).collect()
    };
    let decimals =
        |(name, ty)| (name, if matches!(ty, ColumnType::Decimal { .. }) { ColumnType::decimal(12, 2) } else { ty });
    let fields = described(&format, &PREFIX).into_iter().map(decimals).collect();
    Writer { fields, format: Arc::new(format), write: Box::new(write), schema }
}

fn protobuf_field(random: &mut Rng, field: u64, ty: &str, is_odd: bool) -> Vec<u8> {
    let varints = |numbers: &[u64]| {
        numbers.iter().fold(Vec::new(), |mut out, number| {
            varint(*number, &mut out);
            out
        })
    };
    let sized = |field: u64, bytes: Vec<u8>| [varints(&[field << 3 | 2, bytes.len() as u64]), bytes].concat();
    let plain = |field: u64, number: i64| varints(&[field << 3, number as u64]);
    let unless_zero = |field: u64, number: i64| if number == 0 { Vec::new() } else { plain(field, number) };
    match ty {
        "string" | "bytes" => sized(field, string(random, is_odd)),
        "fixed32" | "sfixed32" | "float" => [varints(&[field << 3 | 5]), bytes(random, 4)].concat(),
        "fixed64" | "sfixed64" | "double" => [varints(&[field << 3 | 1]), bytes(random, 8)].concat(),
        "bool" | "Kind" => plain(field, if is_odd { number(random, 2, true) } else { random.i64(0..2) }),
        "int32" | "int64" => plain(field, number(random, 30, is_odd)),
        "google.protobuf.Timestamp" => {
            let nanos = if is_odd { number(random, 31, false) } else { 500 * random.i64(0..2_000_000) };
            sized(field, [unless_zero(1, number(random, 33, is_odd)), unless_zero(2, nanos)].concat())
        }
        "confluent.type.Decimal" => {
            let (precision, scale) = (random.i64(0..13), if is_odd { random.i64(-1..4) } else { 2 });
            sized(
                field,
                [sized(1, unscaled(random, is_odd)), unless_zero(2, precision), unless_zero(3, scale)].concat(),
            )
        }
        "google.protobuf.Int64Value" => sized(field, unless_zero(1, number(random, 9, is_odd))),
        _ => plain(field, if is_odd { number(random, 30, true) } else { signed(random, 30).abs() }),
    }
}

pub(crate) fn json(random: &mut Rng) -> Writer {
    let types = [
        ColumnType::BIGINT,
        ColumnType::decimal(12, 2),
        ColumnType::Double,
        ColumnType::Boolean,
        ColumnType::Text,
        ColumnType::TIMESTAMP,
        ColumnType::Timestamp { unit: TimeUnit::Micro, zoned: true },
        ColumnType::Struct(vec![("a".into(), ColumnType::BIGINT)]),
    ];
    let fields: Vec<_> = (0..6).map(|place| (format!("f{place}"), random.choice(&types).unwrap().clone())).collect();
    let (space, prefix) = (random.choice(["", " "]).unwrap(), random.choice(["", "", "\0\0\0\0\x01"]).unwrap());
    let written = fields.clone();
    let write = move |random: &mut Rng, is_odd: bool| {
        let mut members: Vec<_> = written.iter().filter(|_| random.u8(..8) > 0).cloned().collect();
        if is_odd && random.u8(..3) == 0 {
            let name = random.choice(["f0", "F1", "f3", "f", "f10", "new", "f\\u0032"]).unwrap();
            members.insert(random.usize(..=members.len()), (name.into(), random.choice(&types).unwrap().clone()));
        }
        let member = |(name, ty): &(String, _)| {
            let is_odd = is_odd && random.u8(..4) == 0;
            let around = if is_odd { random.choice(["", "", "", "  ", "\n"]).unwrap() } else { "" };
            format!("\"{name}\":{space}{around}{}{around}", json_value(random, ty, is_odd))
        };
        let members = Vec::from_iter(members.iter().map(member)).join(&format!(",{space}"));
        format!("{prefix}{{{members}}}{}", if is_odd { random.choice(["", "", "\n", "}"]).unwrap() } else { "" }).into()
    };
    Writer { schema: format!("{fields:?}"), fields, format: Arc::new(Json), write: Box::new(write) }
}

fn json_value(random: &mut Rng, ty: &ColumnType, is_odd: bool) -> String {
    const ODD: &str = r#"0 -0 -0.0 0.10 01 1. .5 - 1e2 1.5E-1 1.005 7.000 NaN nul nullx truefalse 9007199254740993
        0.1234567890123456 999999999999999999 9223372036854775808 1700000000000 "" "7" "NULL" "a\nb" "\u00e9" [1]
        {"a":1,"b":2} "2023-02-29T00:00:00" "2024-02-29" "2024-12-31T24:00:00" "2016-12-31T23:59:60Z"
        "2024-01-01T00:00:00.1234567" "2024-01-01T00:00:00.1234560Z" "2024-01-01T00:00:00+01:00" "0000-00-00T00:00:00""#;
    let digits =
        |random: &mut Rng, most: usize| String::from_iter((0..random.usize(1..=most)).map(|_| random.digit(10)));
    match ty {
        _ if is_odd && random.bool() => random.choice(Vec::from_iter(ODD.split_whitespace())).unwrap().into(),
        _ if random.u8(..8) == 0 => "null".into(),
        ColumnType::Integer { .. } => number(random, 50, is_odd).to_string(),
        ColumnType::Decimal { .. } => format!("{}.{}", number(random, 30, is_odd), digits(random, 2)),
        ColumnType::Double => format!("{}.{}", number(random, 20, is_odd), digits(random, 10)),
        ColumnType::Boolean => random.bool().to_string(),
        ColumnType::Text if is_odd => json!(text(random)).to_string(),
        ColumnType::Text => format!("\"{}\"", text(random).replace(['"', '\\', '\n', '\t'], "eleven long")),
        ColumnType::Timestamp { zoned, .. } => {
            let (year, month, day) =
                (random.u32(1900..2100), random.u32(1..13), random.u32(1..29 + 3 * u32::from(is_odd)));
            let (fraction, zone) =
                (digits(random, if is_odd { 9 } else { 6 }), if *zoned != is_odd { "Z" } else { "" });
            format!("\"{year}-{month:02}-{day:02}T{:02}:59:07.{fraction}{zone}\"", random.u32(..24))
        }
        _ => format!("{{\"a\":{}}}", number(random, 9, is_odd)),
    }
}
