//! Oracle GoldenGate. Each formatter's output becomes the object that `json` or `json_row` would have written.

mod avro;
mod delimited;
mod xml;

pub use avro::is_schema;
use kafka_import_base::Result;
use kafka_import_codec::{Decoded, Fault, Field, Fields, Payload, Scalar, Value, utf8};
use kafka_import_request::{Properties, key};
use xxhash_rust::xxh3::xxh3_64;

use super::unknown_operation;
use crate::change::{Change, Membership, Message, Operation, Sending};
use crate::options::Options;
use crate::payload::Payloads;
use crate::stamp::Position;
use crate::time::source_time;

/// Those of its fields that a source may have columns named after.
const OWN_FIELDS: [&str; 6] = ["tokens", "xid", "txid", "txind", "opseqno", "csn"];

pub(super) enum GoldenGate {
    /// JSON, XML, or what a Connect converter writes. Without a schema, only the user can say that it is the last.
    SelfDescribing {
        is_connect: bool,
    },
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
            format => Self::SelfDescribing { is_connect: format == Some("connect") },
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
            Self::SelfDescribing { .. } if bytes.trim_ascii_start().starts_with(b"<") => xml::read(utf8(bytes)?)?,
            Self::SelfDescribing { .. } => values.all(payload)?,
        };
        let is_json_schema = |operation: &Value| operation.member("$schema").is_given();
        let changes = operations.into_iter().filter(|operation| !is_json_schema(operation));
        let is_connect = matches!(self, Self::SelfDescribing { is_connect: true });
        let changes = changes.map(|operation| change(operation.into_fields()?, is_connect, options));
        changes.collect::<Decoded<Vec<_>>>().map(Message::from)
    }
}

fn change<'a>(mut fields: Fields<'a>, is_connect: bool, options: &Options) -> Decoded<Change<'a>> {
    let operation = match options.code(&fields.required_text(options.field("op_type"), "GoldenGate")?) {
        "I" => Operation::Insert,
        "R" => Operation::Snapshot,
        "U" => Operation::Update,
        "D" => Operation::Delete,
        "T" => Operation::Truncate,
        other => return Err(unknown_operation(other).hint("Name it in OPERATION_CODES, as in 'I = INS'.")),
    };
    let key_names = fields.remove(options.field("primary_keys"));
    let is_image = |name| matches!(fields.get(name), Value::Object(_));
    let has_images = is_image("before") || is_image("after");
    let own_names = OWN_FIELDS.map(|name| options.field(name));
    let mut is_taken = [false; OWN_FIELDS.len()];
    // Of two fields with one name, the first is GoldenGate's.
    let is_own = |field: &mut Field| {
        own_names
            .iter()
            .position(|name| *name == field.name)
            .is_some_and(|place| !std::mem::replace(&mut is_taken[place], true))
    };
    let own = Fields(fields.0.extract_if(.., is_own).collect());
    let mut change = Change {
        table: fields.required_text(options.field("table"), "GoldenGate")?,
        operation,
        key_names: key_names.items().iter().filter_map(|name| name.clone().into_text()).collect(),
        time: fields.remove_text(options.field("op_ts")).and_then(|time| source_time(&time, &options.zone)),
        position_text: fields.remove_text(options.field("pos")),
        transaction: membership(&own, options)?,
        spare: if has_images { Fields::default() } else { own },
        ..Change::default()
    };
    fields.remove(options.field("current_ts"));
    let digits = change.position_text.as_ref().filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
    change.position = digits.and_then(|digits| digits.parse().ok()).filter(|&place| place > 0).map(Position::at);
    change.sending =
        change.position_text.as_ref().map(|text| Sending { detail: xxh3_64(text.as_bytes()), ..Sending::default() });
    // An initial load has no real position.
    if change.position.is_none() && change.position_text.is_some() && operation == Operation::Insert {
        change.operation = Operation::Snapshot;
    }
    change.position.take_if(|_| change.operation == Operation::Snapshot);
    change.traits.is_keyless = matches!(&key_names, Value::List(names) if names.is_empty());
    change.traits.splits_key_change = !has_images;

    if has_images {
        (change.before, change.after) = (fields.remove_image("before")?, fields.remove_image("after")?);
    } else if operation == Operation::Delete {
        change.before = Some(fields);
    } else if operation != Operation::Truncate {
        change.after = Some(fields);
    }
    let has_flags =
        change.before.iter_mut().chain(&mut change.after).map(apply_flags).fold(false, |any, has| any | has);
    if operation != Operation::Update && has_images {
        let values = change.after.iter_mut().flat_map(Fields::values_mut);
        values.filter(|value| **value == Value::Unsent).for_each(|value| *value = Value::Null);
    }
    // A schema lists every column, so one that it lacks was dropped.
    let has_schema = change.after.iter().flat_map(|after| &after.0).any(|field| field.declared.is_some());
    (change.traits.omits_unchanged, change.traits.lists_all_columns) = (!has_schema, has_schema);
    if !has_flags && (has_schema || is_connect || options.keeps_nulls == Some(true)) {
        change.doubt_nulls(options.keeps_nulls);
    }
    Ok(change)
}

/// The transaction's fields are meta columns or tokens, as the replicat was set up.
fn membership(own: &Fields, options: &Options) -> Decoded<Option<Membership>> {
    let text = |name| {
        [own.get(options.field("tokens")).member(name), own.get(name)]
            .into_iter()
            .find_map(|value| value.clone().into_text())
    };
    let [xid, txid, indicator, number] = ["xid", "txid", "txind", "opseqno"].map(|name| text(options.field(name)));
    let ends = match indicator.as_deref().map(str::to_ascii_uppercase).as_deref() {
        None => None,
        Some("0" | "B" | "BEGIN") => Some((true, false)),
        Some("1" | "M" | "MIDDLE") => Some((false, false)),
        Some("2" | "E" | "END") => Some((false, true)),
        Some("3" | "W" | "WHOLE") => Some((true, true)),
        Some(_) if options.whole_transactions => {
            return Err(Fault::new("its \"txind\" is not one of 0, 1, 2, 3, B, M, E and W"));
        }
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
