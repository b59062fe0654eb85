//! IBM Data Replication: plain rows with tombstones, or audit records with one image or both.

use kafka_import_codec::{Decoded, Field, Fields, Value};

use super::{unknown_operation, upsert};
use crate::change::{Change, Membership, Message, Operation};
use crate::options::Options;
use crate::time::source_time;

/// The journal control fields, less their prefix. They are not the table's columns.
const JOURNAL_FIELDS: [&str; 15] = [
    "ENTTYP", "CCID", "TIMSTAMP", "CNTRRN", "CODE", "JOB", "JOBNO", "JOBUSER", "JOURNAL", "LIBRARY", "MEMBER",
    "OBJECT", "PROGRAM", "SEQNO", "USER",
];

pub(super) fn read<'a>(
    table: &'a str,
    mut key: Value<'a>,
    mut value: Value<'a>,
    options: &Options,
) -> Decoded<Message<'a>> {
    for side in [&mut key, &mut value] {
        if let Value::Object(fields) = side {
            fields.values_mut().filter(|value| matches!(value, Value::Object(_))).for_each(Value::unbox);
        }
    }
    let entry_type = options.field("A_ENTTYP");
    let mut fields = match value {
        Value::Object(fields) if fields.has(entry_type) => fields,
        Value::Null => return upsert::read(table, key, value).map(Message::from),
        _ => return upsert::read(table, key, Value::Object(value.into_fields()?)).map(Message::from),
    };
    let operation = match options.code(fields.required_text(entry_type, "IBM CDC")?.trim()) {
        "PT" | "PX" | "FI" => Operation::Insert,
        "RR" => Operation::Snapshot,
        "UP" | "UR" | "FP" => Operation::Update,
        "UB" | "BR" => Operation::Before,
        "DL" | "DR" | "FD" => Operation::Delete,
        "CR" | "RS" | "MD" => Operation::Truncate,
        // The row was outside the filter, so it is not in the table.
        "FB" => return Ok(Message::default()),
        other => return Err(unknown_operation(other).hint("Name it in OPERATION_CODES, as in 'PT = I'.")),
    };
    let time = fields.remove_text(options.field("A_TIMSTAMP")).and_then(|time| source_time(&time, &options.zone));
    let transaction = fields.remove_text(options.field("A_CCID"));
    let transaction = transaction.map(|id| Membership { id: id.into_owned(), ..Membership::default() });
    fields.0.retain(|field| !field.name.strip_prefix("A_").is_some_and(|name| JOURNAL_FIELDS.contains(&name)));

    let (before, after) = match (operation, split_images(fields, &options.before_prefix)) {
        (Operation::Update, images) => (images.0, Some(images.1)),
        (Operation::Insert | Operation::Snapshot, (_, row)) => (None, Some(row)),
        // Which side a delete fills is not documented.
        (_, (before, row)) => (before.or(Some(row)), None),
    };
    Ok(Change { table: table.into(), operation, before, after, key, time, transaction, ..Change::default() }.into())
}

/// In a single-row record every column has its prefixed twin; a table with just one such pair of names has not.
fn split_images<'a>(fields: Fields<'a>, prefix: &str) -> (Option<Fields<'a>>, Fields<'a>) {
    let prefixed = fields.0.iter().filter(|field| field.name.starts_with(prefix)).count();
    if prefixed * 2 < fields.0.len() {
        return (None, fields);
    }
    let is_twin = |field: &Field| field.name.strip_prefix(prefix).is_some_and(|name| fields.has(name));
    let twins: Vec<bool> = fields.0.iter().map(is_twin).collect();
    let (mut before, mut after) = (Fields::default(), Fields::default());
    for (field, is_twin) in fields.0.into_iter().zip(twins) {
        if is_twin {
            before.0.push(Field { name: field.name[prefix.len()..].to_owned().into(), ..field });
        } else {
            after.0.push(field);
        }
    }
    (Some(before).filter(|before| before.0.iter().any(|field| field.value.is_given())), after)
}
