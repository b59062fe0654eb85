//! Recognises the products whose records say what they are. Plain keyed rows say nothing, unless they are in a
//! topic that IBM has named.

use std::sync::Arc;

use kafka_import_base::{OwnedRecord, Result};
use kafka_import_codec::{Payload, SchemaSource, Side, Value, leading_strings, unwrap_goldengate};

use crate::payload::{Encoding, Payloads, Registry};
use crate::vendors::is_schema;

pub(crate) type Found = Vec<(&'static str, &'static str)>;

/// The properties that most of the records ask for, if most are changes.
pub fn detect_changes(
    records: &[OwnedRecord],
    topic: &str,
    registry: Option<&Arc<dyn SchemaSource>>,
) -> Result<Option<Found>> {
    let mut values = Payloads::new(Encoding::new(None, registry.cloned().map(Registry::new), None)?);
    let mut votes: Vec<Found> = Vec::new();
    for record in records {
        let Some(bytes) = record.value.as_deref().filter(|bytes| !is_schema(bytes)) else { continue };
        match values.all(Payload { side: Side::Value, topic, bytes, headers: &record.headers }) {
            Ok(documents) => {
                let by_topic = (record.key.is_some() && topic.contains(".sourcedb.")).then_some("ibm_cdc");
                let headers: &dyn kafka_import_base::Headers = &record.headers;
                let by_header = headers.last("__debezium.context.connectorName").map(|_| "debezium");
                votes.extend(
                    documents
                        .first()
                        .and_then(product)
                        .or(by_header)
                        .or(by_topic)
                        .map(|name| vec![("CDC_FORMAT", name)]),
                );
            }
            Err(fault) if fault.is_bad_record() => votes.extend(goldengate(bytes)),
            Err(fault) => return Err(fault.error().clone()),
        }
    }
    let count = |found: &Found| votes.iter().filter(|vote| *vote == found).count();
    Ok(votes.iter().find(|found| count(found) * 2 > records.len()).cloned())
}

fn product(value: &Value) -> Option<&'static str> {
    let Value::Object(fields) = value.items().first().unwrap_or(value) else { return None };
    let signs: [(&str, &[&str]); 11] = [
        ("baidu_dts", &["GLOBAL_ID", "TABLE", "TYPE"]),
        ("canal", &["isDdl", "es", "database", "type"]),
        ("maxwell", &["database", "table", "type", "ts", "data"]),
        ("debezium", &["__deleted"]),
        ("debezium", &["ddl", "source", "tableChanges"]),
        ("dbvisit", &["XID", "TYPE", "CHANGE_ID"]),
        ("dbvisit", &["XID", "SCHEMA_CHANGE_COUNT_ARRAY"]),
        ("debezium", &["op", "source", "after"]),
        ("debezium", &["status", "id", "data_collections"]),
        ("goldengate", &["op_type", "table"]),
        ("ibm_cdc", &["A_ENTTYP"]),
    ];
    signs.into_iter().find(|(_, names)| names.iter().all(|name| fields.has(name))).map(|(product, _)| product)
}

/// Its formats that are neither JSON nor registered Avro.
fn goldengate(bytes: &[u8]) -> Option<Found> {
    let is_code = |code: &[u8]| matches!(code, b"I" | b"U" | b"D" | b"T");
    let is_avro =
        |bytes| leading_strings(bytes).is_ok_and(|[table, code]| table.contains('.') && is_code(code.as_bytes()));
    let delimited = |delimiter: u8| {
        let fields: Vec<_> = bytes.splitn(4, |byte| *byte == delimiter).collect();
        matches!(fields[..], [code, table, [_, _, _, _, b'-', ..], _] if is_code(code) && table.contains(&b'.'))
    };
    let mut found = vec![("CDC_FORMAT", "goldengate")];
    if is_avro(bytes) || unwrap_goldengate(bytes).is_ok_and(|wrapped| is_avro(wrapped.payload)) {
        found.push(("GOLDENGATE_FORMAT", "avro_op"));
    } else if let Some((_, name)) =
        [(1, "\\x01"), (b'|', "|"), (b',', ","), (b'\t', "\\t")].into_iter().find(|(byte, _)| delimited(*byte))
    {
        found.extend([("GOLDENGATE_FORMAT", "delimitedtext"), ("FIELD_DELIMITER", name)]);
    } else if !bytes.trim_ascii_start().starts_with(b"<") || memchr::memmem::find(bytes, b"<operation table=").is_none()
    {
        return None;
    }
    Some(found)
}
