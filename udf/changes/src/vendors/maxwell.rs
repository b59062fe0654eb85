//! Maxwell's daemon: one row a record, with the old values of the columns that an update changed.

use std::borrow::Cow;

use kafka_import_codec::{Decoded, Fault, Scalar, Value, parse_json_tree};
use xxhash_rust::xxh3::xxh3_64;

use super::mysql::{before_image, binlog_position, gtid_position};
use super::unknown_operation;
use crate::change::{Change, Ddl, Membership, Message, Operation, Sending, Traits};

pub(super) fn read<'a>(key: Option<&[u8]>, value: Value<'a>) -> Decoded<Message<'a>> {
    let mut fields = value.into_fields()?;
    let (kind, database) = (fields.required_text("type", "Maxwell")?, fields.required_text("database", "Maxwell")?);
    let (gtid, place) = (fields.remove_text("gtid"), fields.remove_text("position"));
    let in_binlog = place
        .as_deref()
        .and_then(|place| place.rsplit_once(':'))
        .and_then(|(file, offset)| binlog_position(file, offset.parse().ok()?));
    let (position, time) = (gtid.as_deref().and_then(gtid_position).or(in_binlog), fields.get("ts").integer::<i64>());
    let operation = match &*kind {
        "insert" => Operation::Insert,
        "bootstrap-insert" => Operation::Snapshot,
        "update" => Operation::Update,
        "delete" => Operation::Delete,
        "bootstrap-start" | "bootstrap-complete" | "heartbeat" => return Ok(Message::default()),
        // These count milliseconds, and rows count seconds.
        _ if kind.starts_with("table-") || kind.starts_with("database-") => {
            let (text, time) = (
                fields.remove_text("sql").unwrap_or_default().into_owned(),
                time.and_then(|time| time.checked_mul(1000)),
            );
            return Ok(Ddl { text, qualifiers: vec![database.into_owned()], position, time, sent: None }.into());
        }
        other => return Err(unknown_operation(other)),
    };
    let mut row = fields
        .remove_image("data")?
        .ok_or_else(|| Fault::new("it has no \"data\"").hint("Encrypted records cannot be read."))?;
    let (before, after) = match (operation, fields.remove_image("old")?) {
        (Operation::Delete, _) => (Some(row), None),
        (Operation::Update, old) => (Some(before_image(&mut row, old.unwrap_or_default())), Some(row)),
        _ => (None, Some(row)),
    };
    let key_names = match fields.remove("primary_key_columns") {
        Value::List(names) => Some(names.into_iter().filter_map(Value::into_text).collect()),
        _ => key.and_then(names_in_key),
    };
    let is_last = *fields.get("commit") == Value::Scalar(Scalar::Bool(true));
    let instance = fields.get("xoffset").integer().or(is_last.then_some(u64::MAX));
    let detail = gtid
        .as_ref()
        .or(place.as_ref())
        .filter(|_| operation != Operation::Snapshot)
        .map(|text| xxh3_64(text.as_bytes()));
    let is_keyless = key_names.as_ref().is_some_and(Vec::is_empty);
    let change = Change {
        table: format!("{database}.{}", fields.required_text("table", "Maxwell")?).into(),
        operation,
        before,
        after,
        key_names: key_names.unwrap_or_default(),
        position: position.filter(|_| operation != Operation::Snapshot),
        position_text: place.or(gtid),
        time: time.and_then(|seconds| seconds.checked_mul(1_000_000)),
        transaction: fields.remove_text("xid").map(|id| Membership { id: id.into_owned(), ..Membership::default() }),
        sending: detail.map(|detail| Sending { detail, run: None, instance, is_shared: true }),
        traits: Traits { omits_unchanged: true, lists_all_columns: true, is_keyless, ..Traits::default() },
        ..Change::default()
    };
    Ok(change.into())
}

/// A key is `{"pk.id": 7, ...}` or `["db", "table", [{"id": 7}]]`. A table without one has `_uuid` in its place.
fn names_in_key(key: &[u8]) -> Option<Vec<Cow<'static, str>>> {
    let key = parse_json_tree(str::from_utf8(key).ok()?).ok()?;
    let names: Vec<String> = match &key {
        Value::Object(fields) => {
            let names = fields.0.iter().filter_map(|field| field.name.strip_prefix("pk.")).map(str::to_owned);
            Some(Vec::from_iter(names)).filter(|names| !names.is_empty() || fields.has("_uuid"))?
        }
        _ => {
            let pairs = key.items().get(2)?.items().iter().filter_map(|pair| pair.clone().into_fields().ok());
            pairs.flat_map(|pair| pair.0).map(|field| field.name.into_owned()).filter(|name| name != "_uuid").collect()
        }
    };
    Some(names.into_iter().map(Cow::Owned).collect())
}
