//! Debezium's envelope, and the records of its transaction topic.

use base64::prelude::{BASE64_STANDARD, Engine};
use kafka_import_base::Record;
use kafka_import_codec::{Decoded, Fault, Fields, Value, parse_json_tree};

use super::unknown_operation;
use crate::change::{Change, Commit, Membership, Message, Operation, Order, Position};
use crate::options::{Mode, Options};

pub(super) fn read<'a>(value: Value<'a>, record: &Record<'a>, options: &Options) -> Decoded<Message<'a>> {
    let mut fields = value.into_fields()?;
    let operation = match fields.get("op").text() {
        Some("c") => Operation::Insert,
        Some("r") => Operation::Snapshot,
        Some("u") => Operation::Update,
        Some("d") => Operation::Delete,
        Some("t") => Operation::Truncate,
        Some("m") => return Ok(Message::default()),
        Some(other) => return Err(unknown_operation(other)),
        None => return without_operation(&fields),
    };
    let mut source = fields.remove_image("source")?.unwrap_or_default();
    let mut change = Change {
        table: table_name(&source).into(),
        operation,
        before: fields.remove_image("before")?,
        after: fields.remove_image("after")?,
        time: (source.get("ts_us").integer()).or_else(|| source.get("ts_ms").integer::<i64>()?.checked_mul(1000)),
        transaction: fields.get("transaction").member("id").text().map(|id| Membership {
            id: transaction_id(id),
            number: fields.get("transaction").member("total_order").integer(),
            ends: None,
        }),
        ..Change::default()
    };
    place(&mut change, &source, options.mode == Mode::History);
    change.database = source.remove_text("db");

    let mut is_partial = false;
    for value in change.before.iter_mut().chain(&mut change.after).flat_map(Fields::values_mut) {
        if is_placeholder(value, &options.placeholder) {
            (*value, is_partial) = (Value::Unsent, true);
        }
    }
    // A row that moves to a new key takes along the large values that neither half carries.
    let header = match change.operation {
        Operation::Delete => record.headers.last("__debezium.newkey"),
        Operation::Insert if is_partial => record.headers.last("__debezium.oldkey"),
        _ => None,
    };
    change.other_key = header.and_then(key_in_header);
    Ok(change.into())
}

fn key_in_header(bytes: &[u8]) -> Option<Fields<'_>> {
    let mut key = parse_json_tree(str::from_utf8(bytes).ok()?).ok()?.into_fields().ok()?;
    if key.has("schema") && key.has("payload") { key.remove("payload").into_fields().ok() } else { Some(key) }
}

fn without_operation<'a>(fields: &Fields) -> Decoded<Message<'a>> {
    let is_heartbeat = fields.0.len() == 1 && fields.has("ts_ms");
    match (fields.get("status").text(), fields.get("id").text()) {
        (Some("END"), Some(id)) => {
            let counts = fields.get("data_collections").items().iter().map(|count| {
                Some((count.member("data_collection").text()?.to_owned(), count.member("event_count").integer()?))
            });
            let counts = counts.collect::<Option<_>>().ok_or_else(|| Fault::new("a table's count is missing"))?;
            Ok(Commit { id: transaction_id(id), counts }.into())
        }
        (Some("BEGIN"), Some(_)) => Ok(Message::default()),
        _ if is_heartbeat || (fields.has("ddl") && fields.has("source")) => Ok(Message::default()),
        _ => Err(Fault::new("it has no \"op\", so it is not a change as Debezium writes it")
            .hint("For rows that a transform has flattened, use CDC_FORMAT = 'upsert'.")),
    }
}

/// PostgreSQL's is `txId:LSN`, with another LSN in each event.
fn transaction_id(id: &str) -> String {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    id.split_once(':').filter(|(id, lsn)| is_number(id) && is_number(lsn)).map_or(id, |(id, _)| id).to_owned()
}

/// As the transaction topic spells it.
fn table_name(source: &Fields) -> String {
    let database = source.get("db").text().filter(|_| source.get("connector").text() != Some("postgresql"));
    let mut name = String::with_capacity(64);
    for part in [database, source.get("schema").text(), source.get("table").text()].into_iter().flatten() {
        if !name.is_empty() {
            name.push('.');
        }
        name.push_str(part);
    }
    name
}

fn place(change: &mut Change, source: &Fields, wants_text: bool) {
    let number = |name| source.get(name).integer::<u64>().map(u128::from);
    let hex =
        |name| u128::from_str_radix(&source.get(name).text()?.replace(':', ""), 16).ok().filter(|lsn| lsn >> 96 == 0);
    let binlog = || {
        let file: u32 = source.get("file").text()?.rsplit('.').next()?.parse().ok()?;
        Some((u128::from(file) << 64 | number("pos")?, number("row").unwrap_or(0)))
    };
    let sql_server = || {
        let serial = number("event_serial_no").unwrap_or(0).min(0xffff);
        Some((hex("commit_lsn")?, hex("change_lsn").unwrap_or(0) << 16 | serial))
    };
    let snapshot = source.get("snapshot").text().unwrap_or("false");
    if snapshot != "false" && change.operation == Operation::Insert {
        change.operation = Operation::Snapshot;
    }
    match (number("lsn").map(|lsn| (lsn, 0)).or_else(binlog).or_else(sql_server), number("scn")) {
        // Such a row is current where it stands in its partition, whatever position it repeats.
        _ if snapshot == "incremental" => {}
        (Some((major, _)), _) | (None, Some(major)) if change.operation == Operation::Snapshot => {
            (change.order, change.position) = (Order::Snapshot, Position { major, minor: 0 });
        }
        (Some((major, minor)), _) => change.place_at(major, minor),
        (None, Some(major)) => (change.order, change.position) = (Order::Coarse, Position { major, minor: 1 }),
        (None, None) => {}
    }
    if wants_text {
        let names = ["lsn", "file", "pos", "row", "commit_lsn", "change_lsn", "event_serial_no", "scn"];
        let parts: Vec<_> = names.into_iter().filter_map(|name| source.get(name).clone().into_text()).collect();
        change.position_text = (!parts.is_empty()).then(|| parts.join("/").into());
    }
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
