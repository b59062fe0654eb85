//! Any keyed topic: the last value wins, and a tombstone deletes.

use kafka_import_codec::{Decoded, Fields, Value};

use crate::change::{Change, Operation};

pub(super) fn read<'a>(table: &'a str, key: Value<'a>, value: Value<'a>) -> Decoded<Change<'a>> {
    let after = match value {
        Value::Null => None,
        Value::Object(fields) => Some(fields),
        single => {
            let mut fields = Fields::default();
            fields.push("value", single);
            Some(fields)
        }
    };
    let operation = if after.is_some() { Operation::Update } else { Operation::Delete };
    Ok(Change { table: table.into(), operation, after, key, ..Change::default() })
}
