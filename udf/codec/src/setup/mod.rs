//! Builds the formats that the properties ask for, with their registry or schema files.

mod detect;
mod options;
mod schema_files;

use std::sync::Arc;

pub use detect::detect_format;
use kafka_import_base::{Error, Result};
use kafka_import_request::{Key, Properties, key};
pub use options::{conversions, csv_separator};
pub use schema_files::read_text as read_schema_file;

use crate::decode::Format;
use crate::decode::avro::Avro;
use crate::decode::json::{ConnectJson, Json, JsonSchema};
use crate::decode::path::Side;
use crate::decode::plain::Plain;
use crate::decode::protobuf::Protobuf;
use crate::decode::schema_id::SchemaSource;

/// The names of one side's properties.
struct Names {
    format: Key,
    schema_file: Key,
    message_name: Key,
}

fn names(side: Side) -> Names {
    match side {
        Side::Key => Names {
            format: key::RECORD_KEY_FORMAT,
            schema_file: key::KEY_SCHEMA_FILE,
            message_name: key::KEY_MESSAGE_NAME,
        },
        Side::Value => Names {
            format: key::RECORD_VALUE_FORMAT,
            schema_file: key::VALUE_SCHEMA_FILE,
            message_name: key::VALUE_MESSAGE_NAME,
        },
    }
}

/// The format of the key or the value, as the properties call it.
pub fn format_name(properties: &Properties, side: Side) -> &str {
    let names = names(side);
    let older_name = || properties.given(key::RECORD_FORMAT).filter(|_| side == Side::Value);
    let of_file = || properties.given(names.schema_file).map(schema_files::format_of);
    let name = properties.given(names.format).or_else(older_name).or_else(of_file);
    name.or(properties.get(names.format)).unwrap_or_default()
}

/// Whether its records name their schemas in the registry, if there is one.
pub fn uses_registry(properties: &Properties, side: Side) -> bool {
    matches!(format_name(properties, side), "avro" | "protobuf" | "json-schema")
        && properties.given(names(side).schema_file).is_none()
}

/// The format of a side whose schema file is a Protobuf one.
pub fn protobuf_of_file(properties: &Properties, side: Side) -> Result<Option<Protobuf>> {
    let names = names(side);
    let file = properties.given(names.schema_file).filter(|_| format_name(properties, side) == "protobuf");
    file.map(|file| schema_files::protobuf(&names, file, properties.given(names.message_name))).transpose()
}

/// Uses no network.
pub fn open_format(
    properties: &Properties,
    side: Side,
    registry: Option<&Arc<dyn SchemaSource>>,
) -> Result<Arc<dyn Format>> {
    let (names, name) = (names(side), format_name(properties, side));
    let required = |language: &str| {
        registry.cloned().ok_or_else(|| {
            Error::new(format!("SCHEMA_REGISTRY_URL is missing, and the {}s are read as {language}", side.name()))
                .hint(format!("Add it or {}, or set {}.", names.schema_file, names.format))
        })
    };
    let file = properties.given(names.schema_file);
    let place = format!("{}s in the format '{name}'", side.name());
    if !matches!(name, "avro" | "protobuf") {
        properties.refuse(&[names.schema_file], &place, "Only Avro and Protobuf are read by a schema file.")?;
    }
    if name != "protobuf" || file.is_none() {
        let hint = format!("It picks a Protobuf message from {}.", names.schema_file);
        properties.refuse(&[names.message_name], &format!("these {place}"), &hint)?;
    }
    if [Side::Key, Side::Value].iter().all(|&side| format_name(properties, side) != "csv") {
        properties.refuse(options::CSV_PROPERTIES, &place, &format!("Set {} = 'csv'.", names.format))?;
    }
    Ok(match (name, file) {
        ("avro", Some(files)) => Arc::new(schema_files::avro(names.schema_file.name(), files)?),
        ("avro", None) => Arc::new(Avro::with_registry(required("Avro")?)),
        ("protobuf", Some(file)) => {
            Arc::new(schema_files::protobuf(&names, file, properties.given(names.message_name))?)
        }
        ("protobuf", None) => Arc::new(Protobuf::with_registry(required("Protobuf")?)),
        ("json-schema", _) if registry.is_some() => Arc::new(JsonSchema::new(required("JSON")?)),
        ("json" | "json-schema", _) => Arc::new(Json),
        ("connect-json", _) => Arc::new(ConnectJson),
        ("csv", _) => Arc::new(options::csv(properties)?),
        ("string", _) if side == Side::Key && properties.given(names.format).is_none() => {
            Arc::new(Plain::AssumedString)
        }
        ("string", _) => Arc::new(Plain::String),
        ("bytes", _) => Arc::new(Plain::Bytes),
        ("short", _) => Arc::new(Plain::Short),
        ("integer", _) => Arc::new(Plain::Integer),
        ("long", _) => Arc::new(Plain::Long),
        ("float", _) => Arc::new(Plain::Float),
        ("double", _) => Arc::new(Plain::Double),
        ("uuid", _) => Arc::new(Plain::Uuid),
        _ => return Err(Error::new(format!("there is no format '{name}'"))),
    })
}
