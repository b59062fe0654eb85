//! Oracle GoldenGate. Each formatter's output becomes the object that `json` or `json_row` would have written.

mod avro;
mod delimited;
mod xml;

pub use avro::is_schema;
use kafka_import_base::Result;
use kafka_import_codec::{Decoded, Fault, Field, Fields, Payload, Scalar, Value, utf8};
use kafka_import_request::{Properties, key};

use super::unknown_operation;
use crate::change::{Change, Membership, Message, Operation, Order};
use crate::options::Options;
use crate::payload::Payloads;
use crate::time::source_time;

pub(super) enum GoldenGate {
    /// JSON, XML, or what a Connect converter writes.
    SelfDescribing,
    Avro(avro::Schemas),
    Delimited(delimited::Layout),
}

impl GoldenGate {
    pub(super) fn new(properties: &Properties, schemas: &[String]) -> Result<Self> {
        let has_schemas = !schemas.is_empty() || properties.given(key::SCHEMA_TOPIC).is_some();
        Ok(match properties.get(key::GOLDENGATE_FORMAT) {
            Some("delimitedtext") => Self::Delimited(delimited::Layout::new(properties)?),
            Some("avro_op" | "avro_row") => Self::Avro(avro::Schemas::new(schemas)?),
            Some("auto") if has_schemas => Self::Avro(avro::Schemas::new(schemas)?),
            _ => Self::SelfDescribing,
        })
    }

    pub(super) fn read<'a>(
        &'a self,
        payload: Payload<'a>,
        values: &'a mut Payloads,
        options: &Options,
    ) -> Decoded<Message<'a>> {
        let bytes = payload.bytes;
        let operations = match self {
            Self::Avro(_) if is_schema(bytes) => Vec::new(),
            Self::Avro(schemas) => schemas.read(bytes)?,
            Self::Delimited(layout) => layout.read(utf8(bytes)?, options)?,
            Self::SelfDescribing if bytes.trim_ascii_start().starts_with(b"<") => xml::read(utf8(bytes)?)?,
            Self::SelfDescribing => values.all(payload)?,
        };
        let is_json_schema = |operation: &Value| operation.member("$schema").is_given();
        let changes = operations.into_iter().filter(|operation| !is_json_schema(operation));
        let changes = changes.map(|operation| change(operation.into_fields()?, options));
        changes.collect::<Decoded<Vec<_>>>().map(Message::from)
    }
}

fn change<'a>(mut fields: Fields<'a>, options: &Options) -> Decoded<Change<'a>> {
    let operation = match options.code(&fields.required_text(options.field("op_type"), "GoldenGate")?) {
        "I" => Operation::Insert,
        "R" => Operation::Snapshot,
        "U" => Operation::Update,
        "D" => Operation::Delete,
        "T" => Operation::Truncate,
        other => return Err(unknown_operation(other).hint("Name it in OPERATION_CODES, as in 'I = INS'.")),
    };
    let key_names = fields.remove(options.field("primary_keys"));
    let mut change = Change {
        table: fields.required_text(options.field("table"), "GoldenGate")?,
        operation,
        key_names: key_names.items().iter().filter_map(|name| name.clone().into_text()).collect(),
        time: fields.remove_text(options.field("op_ts")).and_then(|time| source_time(&time, &options.zone)),
        position_text: fields.remove_text(options.field("pos")),
        transaction: membership(&mut fields, options)?,
        ..Change::default()
    };
    fields.remove(options.field("current_ts"));
    let digits = change.position_text.as_ref().filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
    if let Some(position) = digits.and_then(|digits| digits.parse().ok()).filter(|&position| position > 0) {
        change.place_at(position, 0);
    } else if change.position_text.is_some() && matches!(operation, Operation::Insert | Operation::Snapshot) {
        // An initial load has no real position, and comes before everything that has one.
        (change.operation, change.order) = (Operation::Snapshot, Order::Snapshot);
    }

    let is_image = |name| matches!(fields.get(name), Value::Object(_));
    if is_image("before") || is_image("after") {
        (change.before, change.after) = (fields.remove_image("before")?, fields.remove_image("after")?);
    } else if operation == Operation::Delete {
        change.before = Some(fields);
    } else if operation != Operation::Truncate {
        change.after = Some(fields);
    }
    let has_flags =
        change.before.iter_mut().chain(&mut change.after).map(apply_flags).fold(false, |any, has| any | has);
    if operation != Operation::Update {
        let values = change.after.iter_mut().flat_map(Fields::values_mut);
        values.filter(|value| **value == Value::Unsent).for_each(|value| *value = Value::Null);
    }
    // A schema lists every column, so one that it lacks was dropped.
    change.omits_unchanged = change.after.iter().flat_map(|after| &after.0).all(|field| field.declared.is_none());
    if options.keeps_nulls == Some(true) && !has_flags {
        change.keep_nulls();
    }
    Ok(change)
}

/// The transaction's fields are meta columns or tokens, as the replicat was set up.
fn membership(fields: &mut Fields, options: &Options) -> Decoded<Option<Membership>> {
    let mut tokens = fields.remove(options.field("tokens")).into_fields().unwrap_or_default();
    let [xid, txid, indicator, number, _] = ["xid", "txid", "txind", "opseqno", "csn"]
        .map(|name| fields.remove_text(options.field(name)).or_else(|| tokens.remove_text(options.field(name))));
    let ends = match indicator.as_deref().map(str::to_ascii_uppercase).as_deref() {
        None => None,
        Some("0" | "BEGIN") => Some((true, false)),
        Some("1" | "MIDDLE") => Some((false, false)),
        Some("2" | "END") => Some((false, true)),
        Some("3" | "WHOLE") => Some((true, true)),
        Some(_) if options.whole_transactions => return Err(Fault::new("its \"txind\" is not 0, 1, 2 or 3")),
        Some(_) => None,
    };
    let number = number.and_then(|number| number.parse().ok());
    Ok(xid.or(txid).map(|id| Membership { id: id.into_owned(), number, ends }))
}

/// `avro_op` follows each column `X` with `X_isMissing`. Says whether the image had such flags.
fn apply_flags(image: &mut Fields) -> bool {
    let count = image.0.len();
    image.0.dedup_by(|flag: &mut Field, column: &mut Field| {
        let is_flag = flag.name.strip_suffix("_isMissing") == Some(&column.name);
        if is_flag && flag.value == Value::Scalar(Scalar::Bool(true)) {
            column.value = Value::Unsent;
        }
        is_flag
    });
    image.0.len() < count
}
