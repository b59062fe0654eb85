//! Rows that `ExtractNewRecordState` has taken out of their envelopes.

use kafka_import_base::Record;
use kafka_import_codec::{Field, Fields, Scalar, Value};

use super::source::Source;
use crate::change::{Change, Operation};

/// What the transform can add to a row, after two underscores. Other such names are the source's columns.
const ADDED: &str = "deleted op ts_ms ts_us ts_ns table collection schema db name connector version snapshot lsn txId xmin \
                     sequence gtid file pos row server_id thread query scn commit_scn commit_lsn change_lsn event_serial_no";

const CONNECTOR: &str = "__debezium.context.connectorName";

fn added_name<'f>(field: &'f Field) -> Option<&'f str> {
    let name = field.name.strip_prefix("__")?;
    (name.starts_with("source_") || name.starts_with("transaction_") || ADDED.split(' ').any(|known| known == name))
        .then_some(name)
}

/// Whether a row says that Debezium wrote it.
pub(crate) fn is_marked(row: &Fields, record: &Record) -> bool {
    row.has("__deleted") || row.has("__op") || record.headers.last(CONNECTOR).is_some()
}

/// Makes a change of Debezium's out of a plain keyed row.
pub(crate) fn describe(change: &mut Change, record: &Record, wants_sending: bool) {
    let Some(mut row) = change.after.take() else { return };
    change.spare = Fields(row.0.extract_if(.., |field| added_name(field).is_some()).collect());
    let (mut envelope, mut source) = (Fields::default(), Fields::default());
    let in_headers = record
        .headers
        .iter()
        .filter_map(|(name, value)| Some((str::from_utf8(name).ok()?, str::from_utf8(value?).ok()?)));
    let in_headers = in_headers.map(|(name, value)| Field {
        name: name.into(),
        value: Value::Text(value.trim_matches('"').into()),
        declared: None,
    });
    for field in change.spare.0.iter().cloned().chain(in_headers) {
        let Some(name) = added_name(&field) else { continue };
        let block =
            if matches!(name, "deleted" | "op" | "ts_ms" | "ts_us" | "ts_ns") { &mut envelope } else { &mut source };
        block.push(name.strip_prefix("source_").unwrap_or(name).to_owned(), field.value.clone());
    }
    let is_deleted =
        envelope.get("deleted").text() == Some("true") || *envelope.get("deleted") == Value::Scalar(Scalar::Bool(true));
    change.operation = match envelope.get("op").text() {
        _ if is_deleted => Operation::Delete,
        Some("d") => Operation::Delete,
        Some("c") => Operation::Insert,
        Some("r") => Operation::Snapshot,
        _ => Operation::Update,
    };
    change.traits.may_be_new = !envelope.has("op");
    change.traits.lists_all_columns = row.0.iter().all(|field| field.declared.is_some());
    *(if change.operation == Operation::Delete { &mut change.before } else { &mut change.after }) = Some(row);

    let source = Source(&source);
    let connector = source.text("connector").or_else(|| str::from_utf8(record.headers.last(CONNECTOR)?).ok());
    source.describe(change, connector);
    change.sent = Source(&envelope).time();
    if wants_sending {
        source.describe_sending(change, &envelope, record);
    }
    // A topic may have been given the rows of several tables.
    if let Some(table) = source.text("table").filter(|table| change.table.rsplit('.').next() != Some(table)) {
        change.table = [source.text("db"), source.text("schema"), Some(table)]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(".")
            .into();
    }
}
