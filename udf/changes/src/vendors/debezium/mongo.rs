//! Debezium's MongoDB connector. A row is a document's `_id`, and the document as extended JSON.

use kafka_import_base::{ColumnType, TimeUnit};
use kafka_import_codec::{Declared, Decoded, Fault, Field, Fields, Scalar, Value, parse_iso, parse_json_tree};

use crate::change::{Change, Operation};

pub(crate) const DOCUMENT: &str = "document";
const ID: &str = "_id";

static TEXT: Declared = Declared::new(ColumnType::Text);
static JSON: Declared = Declared::new(ColumnType::Json);

pub(super) fn read_images<'a>(change: &mut Change<'a>, envelope: &mut Fields<'a>) -> Decoded {
    let [before, after] = ["before", "after"].map(|name| envelope.remove_text(name).filter(|text| !text.is_empty()));
    let id = match (change.key.member("id").text(), after.as_deref().or(before.as_deref())) {
        (Some(id), _) => Some(id_text(&parse_json_tree(id).map_err(|fault| fault.under("key"))?)),
        (None, Some(document)) => Some(id_text(parse_json_tree(document)?.member(ID))),
        (None, None) => None,
    };
    let id = Field {
        name: ID.into(),
        value: id.flatten().map_or(Value::Null, |id| Value::Text(id.into())),
        declared: Some(&TEXT),
    };
    let row = |document| {
        Fields(vec![id.clone(), Field { name: DOCUMENT.into(), value: Value::Text(document), declared: Some(&JSON) }])
    };
    change.traits.lacks_row = change.operation == Operation::Update && after.is_none();
    (change.before, change.after, change.key) =
        (before.map(row), after.map(row), Value::Object(Fields(vec![id.clone()])));
    (change.traits.has_document, change.traits.is_keyless, change.traits.lists_all_columns) = (true, false, false);
    Ok(())
}

/// The key of a tombstone that has lost its delete.
pub(crate) fn key_of_tombstone(key: &mut Value) -> Decoded {
    let Value::Object(fields) = key else { return Ok(()) };
    let id = fields.get("id").text().map(|id| Ok::<_, Fault>(id_text(&parse_json_tree(id)?))).transpose()?.flatten();
    *fields = Fields(vec![Field {
        name: ID.into(),
        value: id.map_or(Value::Null, |id| Value::Text(id.into())),
        declared: Some(&TEXT),
    }]);
    Ok(())
}

/// An ObjectId is its hex digits, a number its digits, and a string itself. A string that could be taken for another
/// kind keeps its quotes, so that no two ids are the same.
fn id_text(id: &Value) -> Option<String> {
    let is_like_object_id = |text: &str| text.len() == 24 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    match (id, id.member("$oid").text().or(id.member("$numberLong").text())) {
        (_, Some(digits)) => Some(digits.to_owned()),
        (Value::Text(text), _) if !is_like_object_id(text) && parse_json_tree(text).is_err() => Some(text.to_string()),
        _ => id.to_json(),
    }
}

/// A document's members, with plain values for those that extended JSON wraps.
pub(crate) fn members(document: &str) -> Decoded<Fields<'_>> {
    let mut members = parse_json_tree(document)?.into_fields()?;
    members.values_mut().for_each(unwrap);
    Ok(members)
}

fn unwrap(value: &mut Value) {
    let Value::Object(Fields(fields)) = value else { return };
    let [Field { name, value: inner, .. }] = &mut fields[..] else { return };
    match &**name {
        "$oid" | "$numberInt" | "$numberLong" | "$numberDouble" | "$numberDecimal" => *value = std::mem::take(inner),
        "$date" => {
            unwrap(inner);
            let ticks = inner.integer().or_else(|| i64::try_from(parse_iso(inner.text()?)? / 1_000_000).ok());
            ticks.into_iter().for_each(|ticks| {
                *value = Value::Scalar(Scalar::Timestamp { ticks, unit: TimeUnit::Milli, zoned: true })
            });
        }
        _ => {}
    }
}
