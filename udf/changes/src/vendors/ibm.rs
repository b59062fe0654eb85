//! IBM Data Replication: plain rows with tombstones, or audit records with one image or both.

use kafka_import_codec::{Decoded, Fault, Field, Fields, Value};

use super::{unknown_operation, upsert};
use crate::change::{Change, Membership, Message, Operation, Traits};
use crate::options::Options;
use crate::time::source_time;

/// The journal control fields, less their prefix. They fill only a column that the table has.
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
        Value::Null => return Ok(upsert::read(table, key, value).into()),
        _ => return plain_row(table, key, value.into_fields()?),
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
    let prefix = entry_type.strip_suffix("ENTTYP").unwrap_or("A_");
    let journal = |name: &str| match (format!("A_{name}"), format!("{prefix}{name}")) {
        (usual, own) if options.field(&usual) == usual => own,
        (usual, _) => options.field(&usual).to_owned(),
    };
    let time = fields.remove_text(&journal("TIMSTAMP")).and_then(|time| source_time(&time, &options.zone));
    let transaction = fields.remove_text(&journal("CCID"));
    let transaction = transaction.map(|id| Membership { id: id.into_owned(), ..Membership::default() });
    let is_of_journal =
        |field: &mut Field| field.name.strip_prefix(prefix).is_some_and(|name| JOURNAL_FIELDS.contains(&name));
    let is_twinned = |field: &Field| fields.has(&format!("{}{}", options.before_prefix, field.name));
    let twinned: Vec<_> = fields.0.iter().filter(|field| is_twinned(field)).map(|field| field.name.clone()).collect();
    let spare =
        Fields(fields.0.extract_if(.., |field| is_of_journal(field) && !twinned.contains(&field.name)).collect());

    let (before, after) = match (operation, split_images(fields, &key, &options.before_prefix, prefix)) {
        (Operation::Update, images) => (images.0, Some(images.1)),
        (Operation::Insert | Operation::Snapshot, (_, row)) => (None, Some(row)),
        // Which side a delete fills is not documented.
        (_, (before, row)) => (before.or(Some(row)), None),
    };
    let traits = Traits { key_is_column: true, may_be_new: true, ..Traits::default() };
    Ok(Change {
        table: table.into(),
        operation,
        before,
        after,
        spare,
        key,
        time,
        transaction,
        traits,
        ..Change::default()
    }
    .into())
}

/// An audit record that was taken for a plain row would bring its deletes in as rows.
fn plain_row<'a>(table: &'a str, key: Value<'a>, row: Fields<'a>) -> Decoded<Message<'a>> {
    match row.0.iter().find(|field| field.name.to_ascii_uppercase().ends_with("ENTTYP")) {
        Some(field) => Err(Fault::new("it looks like the operation of an audit record")
            .hint(format!(
                "Name it in METADATA_FIELDS, as in 'A_ENTTYP = {}'.",
                kafka_import_base::excerpt(&field.name)
            ))
            .in_field(&field.name)),
        None => Ok(upsert::read(table, key, Value::Object(row)).into()),
    }
}

/// In a single-row record each column has a twin with `prefix`. A table may also have one such pair of names itself,
/// so the twins count only if the key has them, or half of the fields that are not the journal's.
fn split_images<'a>(
    fields: Fields<'a>,
    key: &Value,
    prefix: &str,
    of_journal: &str,
) -> (Option<Fields<'a>>, Fields<'a>) {
    let is_twin = |field: &Field| field.name.strip_prefix(prefix).is_some_and(|name| fields.has(name));
    let has_twin = |field: &Field| fields.has(&format!("{prefix}{}", field.name));
    let twins: Vec<bool> = fields.0.iter().map(is_twin).collect();
    let pairs = twins.iter().filter(|is_twin| **is_twin).count();
    let lone =
        fields.0.iter().filter(|field| !is_twin(field) && !has_twin(field) && !field.name.starts_with(of_journal));
    if pairs == 0 || pairs < lone.count() && !matches!(key, Value::Object(key) if key.0.iter().all(has_twin)) {
        return (None, fields);
    }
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
