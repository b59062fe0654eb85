//! A Kafka Connect schema, with Connect's and Debezium's logical types.

use std::collections::HashMap;

use serde_json::Value;

use crate::format::fault::{Decoded, Fault, excerpt};
use crate::types::{ColumnType, TimeUnit};

/// A value that JSON writes as something else than it is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Encoded {
    Bytes,
    Decimal {
        precision: usize,
        scale: i32,
    },
    /// An object of `scale` and `value`.
    VariableDecimal,
    Date,
    Time(TimeUnit),
    Timestamp {
        unit: TimeUnit,
        zoned: bool,
    },
    Duration(TimeUnit),
}

#[derive(Debug)]
pub struct Node {
    pub kind: Kind,
    has_encoded_part: bool,
}

#[derive(Debug)]
pub enum Kind {
    Plain(ColumnType),
    Encoded(Encoded),
    Array(Box<Node>),
    /// An object where the keys are text, else an array of pairs.
    Map {
        key: Box<Node>,
        value: Box<Node>,
    },
    Struct {
        fields: Vec<(String, Node)>,
        places: HashMap<String, usize>,
    },
}

impl Node {
    /// `serde_json` has bounded the schema's depth.
    pub fn parse(schema: &Value) -> Decoded<Self> {
        let part = |name: &str| Self::parse(&schema[name]).map(Box::new);
        let type_name = schema["type"].as_str().ok_or_else(|| invalid("a part has no type"))?;
        let integer = |bytes| Kind::Plain(ColumnType::Integer { bytes, signed: true });
        let kind = match (logical(schema, type_name)?, type_name) {
            (Some(kind), _) => kind,
            (_, "boolean") => Kind::Plain(ColumnType::Boolean),
            (_, "int8") => integer(1),
            (_, "int16") => integer(2),
            (_, "int32") => integer(4),
            (_, "int64") => integer(8),
            (_, "float" | "float32") => Kind::Plain(ColumnType::Float),
            (_, "double" | "float64") => Kind::Plain(ColumnType::Double),
            (_, "string") => Kind::Plain(ColumnType::Text),
            (_, "bytes") => Kind::Encoded(Encoded::Bytes),
            (_, "array") => Kind::Array(part("items")?),
            (_, "map") => Kind::Map { key: part("keys")?, value: part("values")? },
            (_, "struct") => structure(schema)?,
            (_, other) => return Err(invalid(&format!("there is no type \"{}\"", excerpt(other)))),
        };
        let has_encoded_part = match &kind {
            Kind::Plain(_) => false,
            Kind::Encoded(_) | Kind::Map { .. } => true,
            Kind::Array(item) => item.has_encoded_part,
            Kind::Struct { fields, .. } => fields.iter().any(|(_, field)| field.has_encoded_part),
        };
        Ok(Self { kind, has_encoded_part })
    }

    /// Whether reading the value as plain JSON would get some part of it wrong.
    pub fn needs_conversion(&self) -> bool {
        self.has_encoded_part
    }

    /// The schema of an object's member.
    pub fn field(&self, name: &str) -> Option<&Self> {
        match &self.kind {
            Kind::Struct { fields, places } => places.get(name).map(|&place| &fields[place].1),
            Kind::Map { value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn item(&self) -> Option<&Self> {
        if let Kind::Array(item) = &self.kind { Some(item) } else { None }
    }

    pub fn column_type(&self) -> ColumnType {
        match &self.kind {
            Kind::Plain(ty) => ty.clone(),
            Kind::Array(item) => ColumnType::list(item.column_type()),
            Kind::Map { key, .. } if !matches!(key.kind, Kind::Plain(_) | Kind::Encoded(_)) => ColumnType::Json,
            Kind::Map { key, value } => ColumnType::map(key.column_type(), value.column_type()),
            Kind::Struct { fields, .. } => {
                ColumnType::Struct(fields.iter().map(|(name, field)| (name.clone(), field.column_type())).collect())
            }
            Kind::Encoded(encoded) => match *encoded {
                Encoded::Bytes => ColumnType::Blob,
                Encoded::Decimal { precision, scale } => ColumnType::decimal(precision, scale.max(0) as usize),
                Encoded::VariableDecimal => ColumnType::Text,
                Encoded::Date => ColumnType::Date,
                Encoded::Time(unit) => ColumnType::Time(unit.max(TimeUnit::Micro)),
                Encoded::Timestamp { unit, .. } => {
                    ColumnType::Timestamp { unit: unit.max(TimeUnit::Micro), zoned: false }
                }
                Encoded::Duration(_) => ColumnType::Interval,
            },
        }
    }
}

fn structure(schema: &Value) -> Decoded<Kind> {
    let field = |field: &Value| {
        let name = field["field"].as_str().ok_or_else(|| invalid("a field has no name"))?;
        Ok((name.to_owned(), Node::parse(field)?))
    };
    let fields = schema["fields"].as_array().ok_or_else(|| invalid("a struct has no fields"))?;
    let fields: Vec<_> = fields.iter().map(field).collect::<Decoded<_>>()?;
    let places: HashMap<_, _> = fields.iter().map(|(name, _)| name.clone()).zip(0..).collect();
    if places.len() < fields.len() {
        return Err(invalid("a struct repeats a field"));
    }
    Ok(Kind::Struct { fields, places })
}

fn logical(schema: &Value, type_name: &str) -> Decoded<Option<Kind>> {
    use TimeUnit::{Micro, Milli, Nano};
    let name = schema["name"].as_str().unwrap_or_default();
    let parameter = |name: &str| {
        let value = &schema["parameters"][name];
        value.as_i64().or_else(|| value.as_str()?.parse().ok()).and_then(|number| i32::try_from(number).ok())
    };
    let encoded = match (name, type_name) {
        ("org.apache.kafka.connect.data.Decimal", "bytes") => Encoded::Decimal {
            precision: parameter("connect.decimal.precision").map_or(38, |digits| digits.unsigned_abs() as usize),
            scale: parameter("scale").ok_or_else(|| invalid("a decimal has no scale"))?,
        },
        ("io.debezium.data.VariableScaleDecimal", "struct") => Encoded::VariableDecimal,
        ("org.apache.kafka.connect.data.Date" | "io.debezium.time.Date", "int32") => Encoded::Date,
        ("org.apache.kafka.connect.data.Time" | "io.debezium.time.Time", "int32") => Encoded::Time(Milli),
        ("io.debezium.time.MicroTime", "int64") => Encoded::Time(Micro),
        ("io.debezium.time.NanoTime", "int64") => Encoded::Time(Nano),
        ("org.apache.kafka.connect.data.Timestamp", "int64") => Encoded::Timestamp { unit: Milli, zoned: true },
        ("io.debezium.time.Timestamp", "int64") => Encoded::Timestamp { unit: Milli, zoned: false },
        ("io.debezium.time.MicroTimestamp", "int64") => Encoded::Timestamp { unit: Micro, zoned: false },
        ("io.debezium.time.NanoTimestamp", "int64") => Encoded::Timestamp { unit: Nano, zoned: false },
        ("io.debezium.time.MicroDuration", "int64") => Encoded::Duration(Micro),
        ("io.debezium.time.NanoDuration", "int64") => Encoded::Duration(Nano),
        ("io.debezium.time.ZonedTimestamp", "string") => return Ok(Some(Kind::Plain(ColumnType::TIMESTAMP))),
        ("io.debezium.time.ZonedTime", "string") => return Ok(Some(Kind::Plain(ColumnType::TimeTz))),
        ("io.debezium.data.Uuid", "string") => return Ok(Some(Kind::Plain(ColumnType::Uuid))),
        _ => return Ok(None),
    };
    Ok(Some(Kind::Encoded(encoded)))
}

fn invalid(why: &str) -> Fault {
    Fault::new(format!("its Connect schema is not valid: {why}"))
}
