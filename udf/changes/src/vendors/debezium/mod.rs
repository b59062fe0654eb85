//! Debezium's envelope, and the records of its other topics.

pub(super) mod flat;
pub(super) mod mongo;
mod placeholder;
mod source;

use kafka_import_base::Record;
use kafka_import_codec::{Decoded, Fault, Fields, Value};
pub(super) use placeholder::find_unsent;
use source::Source;

use super::{unknown_operation, upsert};
use crate::change::{Change, Commit, Ddl, Membership, Message, Operation, Traits};
use crate::options::Options;

/// What a record is read with, besides its value.
pub(super) struct Context<'c, 'a> {
    pub record: &'c Record<'a>,
    /// For a record that names no table.
    pub table: &'a str,
    pub options: &'c Options,
    pub wants_sending: bool,
}

/// A flattened row may have a column called `op`.
pub(super) fn is_envelope(fields: &Fields) -> bool {
    fields.get("op").text().is_some()
        && ["before", "after", "source"].iter().any(|name| matches!(fields.get(name), Value::Object(_)))
}

/// `key` is needed only where the value has no image.
pub(super) fn read<'a>(key: Decoded<Value<'a>>, value: Value<'a>, context: &Context<'_, 'a>) -> Decoded<Message<'a>> {
    let mut fields = value.into_fields()?;
    let operation = match fields.get("op").text() {
        _ if !is_envelope(&fields) => return without_envelope(key, fields, context),
        Some("c") => Operation::Insert,
        Some("r") => Operation::Snapshot,
        Some("u") => Operation::Update,
        Some("d") => Operation::Delete,
        Some("t") => Operation::Truncate,
        Some("m") => return Ok(Message::default()),
        other => return Err(unknown_operation(other.unwrap_or_default())),
    };
    let mut block = fields.remove_image("source")?.unwrap_or_default();
    let (source, transaction) = (Source(&block), fields.get("transaction"));
    let connector = source.text("connector");
    let is_keyless = key.as_ref().is_ok_and(|key| !key.is_given()) && operation != Operation::Truncate;
    let mut change = Change {
        table: source.table_name().into(),
        operation,
        sent: Source(&fields).time(),
        transaction: transaction.member("id").text().map(|id| Membership {
            id: transaction_id(id),
            number: transaction.member("total_order").integer(),
            ends: None,
        }),
        traits: Traits { is_keyless, lists_all_columns: true, ..Traits::default() },
        ..Change::default()
    };
    source.describe(&mut change, connector);
    let key_fault = key.map(|key| change.key = key).err();
    if connector == Some("mongodb") {
        mongo::read_images(&mut change, &mut fields)?;
    } else {
        (change.before, change.after) = (fields.remove_image("before")?, fields.remove_image("after")?);
    }
    if let Some(fault) =
        key_fault.filter(|fault| !fault.is_bad_record() || change.before.is_none() && change.after.is_none())
    {
        return Err(fault);
    }
    if context.wants_sending {
        source.describe_sending(&mut change, &fields, context.record);
    }
    change.database = block.remove_text("db");
    find_unsent(&mut change, context.record, &context.options.placeholder);
    Ok(change.into())
}

/// It deletes its key, unless it follows the delete that it belongs to.
pub(super) fn tombstone<'a>(mut key: Value<'a>, context: &Context<'_, 'a>) -> Decoded<Message<'a>> {
    if context.record.headers.last("__debezium.context.connectorName") == Some(b"mongodb") {
        mongo::key_of_tombstone(&mut key)?;
    }
    let traits = Traits { is_incidental: true, is_debezium: true, key_is_column: true, ..Traits::default() };
    let change = Change { table: context.table.into(), operation: Operation::Delete, key, traits, ..Change::default() };
    Ok(if change.key.is_given() { change.into() } else { Message::default() })
}

fn without_envelope<'a>(
    key: Decoded<Value<'a>>,
    fields: Fields<'a>,
    context: &Context<'_, 'a>,
) -> Decoded<Message<'a>> {
    let is_heartbeat = fields.0.len() == 1 && fields.has("ts_ms");
    let is_of_transaction = fields.has("data_collections")
        || fields.has("event_count")
        || fields.0.len() == 2 && context.record.key.is_none();
    match (fields.get("status").text().filter(|_| is_of_transaction), fields.get("id").text(), fields.get("source")) {
        (Some("END"), Some(id), _) => {
            let counts = fields.get("data_collections").items().iter().map(|count| {
                Some((count.member("data_collection").text()?.to_owned(), count.member("event_count").integer()?))
            });
            let counts = counts.collect::<Option<_>>().ok_or_else(|| Fault::new("a table's count is missing"))?;
            return Ok(Commit { id: transaction_id(id), counts, time: Source(&fields).time() }.into());
        }
        (Some("BEGIN"), Some(_), _) => return Ok(Message::default()),
        (_, _, Value::Object(source)) if fields.has("ddl") => return Ok(ddl(&fields, &Source(source)).into()),
        _ if is_heartbeat => return Ok(Message::default()),
        _ => {}
    }
    let key = key?;
    let has_its_key = matches!(&key, Value::Object(key) if key.0.iter().all(|field| fields.has(&field.name)));
    if !has_its_key && !flat::is_marked(&fields, context.record) {
        return Err(Fault::new(
            "it has no \"op\", nor the fields of its key, so it is not a change as Debezium writes it",
        )
        .hint("Check CDC_FORMAT. For any other keyed rows, use CDC_FORMAT = 'upsert'."));
    }
    let mut change = upsert::read(context.table, key, Value::Object(fields));
    change.traits.is_keyless = !change.key.is_given();
    flat::describe(&mut change, context.record, context.wants_sending);
    find_unsent(&mut change, context.record, &context.options.placeholder);
    Ok(change.into())
}

fn ddl(fields: &Fields, source: &Source) -> Ddl {
    let envelope = Source(fields);
    Ddl {
        // A snapshot begins with statements that drop and make each table, though the source has run none.
        text: envelope.text("ddl").filter(|_| !source.is_snapshot()).unwrap_or_default().to_owned(),
        qualifiers: ["databaseName", "schemaName"]
            .iter()
            .filter_map(|name| envelope.text(name))
            .map(str::to_owned)
            .collect(),
        position: source.commit_position().filter(|_| !source.is_snapshot()),
        time: source.time(),
        sent: envelope.time(),
    }
}

/// PostgreSQL's is `txId:LSN`, with another LSN in each event.
fn transaction_id(id: &str) -> String {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    id.split_once(':').filter(|(id, lsn)| is_number(id) && is_number(lsn)).map_or(id, |(id, _)| id).to_owned()
}
