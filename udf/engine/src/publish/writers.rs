//! Chooses the writer of a key or a value, and for Avro its schema.

use kafka_import_base::{Error, Result};
use kafka_import_codec::{
    BinaryEncoding, Part, RegisteredSchema, SchemaLanguage, Side, Writer, WriterOptions, avro_schema, conversions,
    csv_separator, format_name, subject,
};
use kafka_import_request::key;

use super::request::Publish;
use crate::registry::Subjects;

pub(super) fn format(request: &Publish, side: Side) -> &str {
    // Debezium's keys are structs too.
    let is_as_value = request.is_changes() && request.properties.given(key::RECORD_KEY_FORMAT).is_none();
    format_name(&request.properties, if is_as_value { Side::Value } else { side })
}

/// `name` is what a schema calls the struct `root`.
pub(super) fn writer(request: &Publish, topic: &str, side: Side, name: &str, root: Part) -> Result<Writer> {
    let properties = &request.properties;
    let options = WriterOptions {
        binary: if properties.given(key::BINARY_ENCODING).is_some() {
            conversions(properties)?.binary.unwrap_or(BinaryEncoding::Base64)
        } else {
            BinaryEncoding::Base64
        },
        separator: csv_separator(properties.get(key::CSV_SEPARATOR).unwrap_or_default())?,
        has_header: properties.flag(key::CSV_HEADER),
        has_stand_ins: request.is_changes(),
    };
    match format(request, side) {
        "avro" => avro(request, topic, side, name, root, options),
        format => Writer::new(format, root, &format!("{topic}.{name}"), options).map_err(|error| {
            let side = side.name().to_uppercase();
            Error { fact: format!("RECORD_{side}_FORMAT: {}", error.fact), ..error }.hint(format!(
                "Any columns can be written as json, avro, connect-json or csv. One that {side}_COLUMNS names can also \
                 be string, bytes, short, integer or long."
            ))
        }),
    }
}

/// The subject's newest schema wins, since others rely on it.
fn avro(request: &Publish, topic: &str, side: Side, name: &str, root: Part, options: WriterOptions) -> Result<Writer> {
    let (registry, subject) =
        (Subjects::open(&request.properties, request.broker.stall_timeout)?, subject(topic, side));
    if let Some((id, schema)) = registry.newest(&subject)? {
        match Writer::avro(root.clone(), &schema, id, options) {
            Err(_) if request.properties.get(key::ON_NEW_FIELD) == Some("add") => {}
            fitted => {
                return fitted.map_err(|error| {
                    Error::new(format!("the rows do not fit the newest schema of subject \"{subject}\": {}", error.fact)).hint(
                        "Choose, rename or cast the columns in a query. Or let ON_NEW_FIELD = 'add' register their schema as the next version.",
                    )
                });
            }
        }
    }
    let text = avro_schema(&root, topic, name)?;
    let id = registry.register(&subject, &text)?;
    Writer::avro(
        root,
        &RegisteredSchema { language: SchemaLanguage::Avro, text, references: Vec::new(), rules: Vec::new() },
        id,
        options,
    )
}
