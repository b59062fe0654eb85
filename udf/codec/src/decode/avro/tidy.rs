//! Rewrites a schema as registries hold it into one that a strict parser reads as it was meant.

use serde_json::{Map, Value};

use crate::decode::logical::Logical;

pub(super) fn tidied(text: &str) -> Result<String, String> {
    let mut schema = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
    tidy(&mut schema);
    Ok(schema.to_string())
}

fn tidy(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(members) => {
            // Defaults play no part in reading, and many do not fit their type.
            members.remove("default");
            unquote_numbers(members);
            if let Some(logical) = members.get("connect.name").and_then(Value::as_str).and_then(avro_name) {
                members.entry("logicalType").or_insert(logical.into());
            }
            members.values_mut().for_each(tidy);
        }
        _ => {}
    }
}

/// With `"scale": "2"`, the parser would take a decimal for plain bytes.
fn unquote_numbers(members: &mut Map<String, Value>) {
    for name in ["precision", "scale", "size"] {
        if let Some(number) = members.get(name).and_then(|value| value.as_str()?.parse::<u32>().ok()) {
            members[name] = number.into();
        }
    }
}

/// Debezium marks its times by name only. As plain numbers, they would all count milliseconds.
fn avro_name(name: &str) -> Option<&'static str> {
    Logical::named(name, |_| None)?.avro_name()
}
