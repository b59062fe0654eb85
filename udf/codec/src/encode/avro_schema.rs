//! The Avro schema that holds some columns exactly.

use std::collections::HashSet;

use kafka_import_base::{ColumnType, Error, Result, TimeUnit};
use serde_json::{Value, json};

use super::cells::Part;
use super::connect::decimal_of;

/// A record for the struct `root`, called `name` in the namespace of `topic`. Every field may be null.
pub fn avro_schema(root: &Part, topic: &str, name: &str) -> Result<String> {
    let label = |text: &str| {
        if text.starts_with(|first: char| first.is_ascii_alphabetic()) { "" } else { "_" }.to_owned() + text
    };
    let namespace = Vec::from_iter(topic.replace('-', "_").split('.').map(label)).join(".");
    let mut schema = derive(root, name, &mut HashSet::new())?;
    schema["namespace"] = namespace.into();
    Ok(schema.to_string())
}

fn derive(part: &Part, name: &str, taken: &mut HashSet<String>) -> Result<Value> {
    let nullable = |part: &Part, name: &str, taken: &mut _| Ok::<_, Error>(json!(["null", derive(part, name, taken)?]));
    Ok(match &part.ty {
        ColumnType::Map { .. } if part.has_text_keys() => {
            json!({ "type": "map", "values": nullable(&part.parts[0].parts[1], name, taken)? })
        }
        ColumnType::Map { .. } => json!({ "type": "array", "items": derive(&part.parts[0], name, taken)? }),
        ColumnType::List { .. } => json!({ "type": "array", "items": nullable(&part.parts[0], name, taken)? }),
        ColumnType::Struct(_) => {
            let mut own = name.to_owned();
            while !taken.insert(own.clone()) {
                own.push('_');
            }
            let field = |member: &Part| {
                let is_valid = member.name.starts_with(|first: char| !first.is_ascii_digit())
                    && member.name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
                if !is_valid {
                    return Err(Error::new(format!("\"{}\" cannot be the name of an Avro field", member.name))
                        .hint("Rename it in a query: it may have ASCII letters, digits and _, and no digit first."));
                }
                let ty = nullable(member, &format!("{own}_{}", member.name), taken)?;
                Ok(json!({ "name": member.name, "type": ty, "default": null }))
            };
            let fields = part.parts.iter().map(field).collect::<Result<Vec<_>>>()?;
            json!({ "type": "record", "name": own, "fields": fields })
        }
        ty => leaf(ty),
    })
}

pub(super) fn leaf(ty: &ColumnType) -> Value {
    use ColumnType::*;
    let logical = |ty: &str, name: &str| json!({ "type": ty, "logicalType": name });
    // Connect's name tells an import what the text stands for.
    let text = |name: &str| json!({ "type": "string", "connect.name": name });
    if let Some((precision, scale)) = decimal_of(ty) {
        return json!({ "type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale });
    }
    match *ty {
        Boolean => "boolean".into(),
        Integer { bytes: ..=2, .. } | ColumnType::INTEGER => "int".into(),
        Integer { .. } => "long".into(),
        Float => "float".into(),
        Double => "double".into(),
        Blob => "bytes".into(),
        Uuid => logical("string", "uuid"),
        Date => logical("int", "date"),
        Time(TimeUnit::Micro) => logical("long", "time-micros"),
        Timestamp { unit, zoned } => {
            let unit = match unit {
                TimeUnit::Second | TimeUnit::Milli => "millis",
                TimeUnit::Micro => "micros",
                TimeUnit::Nano => "nanos",
            };
            logical("long", &format!("{}timestamp-{unit}", if zoned { "" } else { "local-" }))
        }
        Json => text("io.debezium.data.Json"),
        TimeTz => text("io.debezium.time.ZonedTime"),
        Interval => text("io.debezium.time.Interval"),
        _ => "string".into(),
    }
}
