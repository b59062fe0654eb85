//! What Debezium writes for a large value that it did not read.

use base64::prelude::{BASE64_STANDARD, Engine};
use kafka_import_base::Record;
use kafka_import_codec::{Fields, Value, parse_json_tree};

use crate::change::{Change, Operation};

/// Marks those values as not sent, and finds where a row that moves to a new key has them.
pub(crate) fn find_unsent<'a>(change: &mut Change<'a>, record: &Record<'a>, placeholder: &[u8]) {
    let mut is_partial = false;
    for value in
        change.before.iter_mut().flat_map(Fields::values_mut).filter(|value| is_placeholder(value, placeholder))
    {
        *value = Value::Unsent;
    }
    for field in
        change.after.iter_mut().flat_map(|after| &mut after.0).filter(|field| is_placeholder(&field.value, placeholder))
    {
        let old = change.before.as_ref().map(|before| before.get(&field.name)).filter(|_| change.traits.is_keyless);
        field.value = old.filter(|old| old.is_given()).cloned().unwrap_or(Value::Unsent);
        is_partial = true;
    }
    let header = match change.operation {
        Operation::Delete if change.traits.may_fake_before => record.headers.last("__debezium.newkey"),
        Operation::Insert | Operation::Update if is_partial && change.before.is_none() => {
            record.headers.last("__debezium.oldkey")
        }
        _ => None,
    };
    change.other_key = header.and_then(key_in_header);
}

fn key_in_header(bytes: &[u8]) -> Option<Fields<'_>> {
    let mut key = parse_json_tree(str::from_utf8(bytes).ok()?).ok()?.into_fields().ok()?;
    if key.has("schema") && key.has("payload") { key.remove("payload").into_fields().ok() } else { Some(key) }
}

fn is_placeholder(value: &Value, placeholder: &[u8]) -> bool {
    match value {
        Value::Text(text) => {
            text.as_bytes() == placeholder
                || (text.len() == placeholder.len().div_ceil(3) * 4 && *text == BASE64_STANDARD.encode(placeholder))
        }
        Value::Bytes(bytes) => **bytes == *placeholder,
        Value::List(items) => match &items[..] {
            [item] => {
                is_placeholder(item, placeholder) || item.text().is_some_and(|text| is_uuid_of(text, placeholder))
            }
            _ => items.iter().map(Value::integer).eq(placeholder.iter().map(|&byte| Some(i64::from(byte as i8)))),
        },
        Value::Object(Fields(entries)) => {
            matches!(&entries[..], [entry] if entry.name.as_bytes() == placeholder && is_placeholder(&entry.value, placeholder))
        }
        _ => false,
    }
}

/// An array of UUIDs cannot hold the text, so it holds Java's name-based UUID of it.
fn is_uuid_of(text: &str, placeholder: &[u8]) -> bool {
    let Ok(uuid) = uuid::Uuid::try_parse(text) else { return false };
    let digest = || openssl::hash::hash(openssl::hash::MessageDigest::md5(), placeholder).ok()?[..].try_into().ok();
    uuid.get_version_num() == 3 && digest().is_some_and(|md5| uuid::Builder::from_md5_bytes(md5).into_uuid() == uuid)
}
