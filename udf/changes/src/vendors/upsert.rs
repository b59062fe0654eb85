//! Any keyed topic: the last value wins, and a tombstone deletes.

use kafka_import_codec::{Fields, Value};

use crate::change::{Change, Operation, Traits};

pub(super) fn read<'a>(table: &'a str, key: Value<'a>, value: Value<'a>) -> Change<'a> {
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
    let lists_all_columns = after.as_ref().is_some_and(|row| row.0.iter().all(|field| field.declared.is_some()));
    let traits = Traits { key_is_column: true, may_be_new: true, lists_all_columns, ..Traits::default() };
    Change { table: table.into(), operation, after, key, traits, ..Change::default() }
}
