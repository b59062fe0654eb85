//! Avro files, as manifests and their lists are.

use std::collections::HashMap;

use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{Codec, DeflateSettings, Reader, Schema, Writer};
use kafka_import_base::{Error, Result};
use serde_json::{Value as Json, json};

/// A field of a record's schema, with its Iceberg id.
pub(super) fn required(id: i32, name: &str, ty: impl Into<Json>) -> Json {
    json!({ "name": name, "type": ty.into(), "field-id": id })
}

pub(super) fn optional(id: i32, name: &str, ty: impl Into<Json>) -> Json {
    json!({ "name": name, "type": ["null", ty.into()], "default": null, "field-id": id })
}

pub(super) fn record_type(name: &str, fields: Vec<Json>) -> Json {
    json!({ "type": "record", "name": name, "fields": fields })
}

pub(super) fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Record(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// The header gets `schema` letter for letter, since the library would drop what it does not know of it.
pub(super) fn write(schema: &Json, about: &[(&str, String)], rows: impl Iterator<Item = Value>) -> Result<Vec<u8>> {
    let own = [("avro.schema", schema.to_string()), ("avro.codec", "deflate".to_owned())];
    let header = own.iter().chain(about).map(|(name, text)| (name.to_string(), Value::Bytes(text.clone().into())));
    let (header, marker) = (Value::Map(HashMap::from_iter(header)), uuid::Uuid::new_v4().into_bytes());
    let write = || {
        let (mut file, of_header) = (b"Obj\x01".to_vec(), Schema::map(Schema::Bytes).build());
        GenericDatumWriter::builder(&of_header).build()?.write_value_ref(&mut file, &header)?;
        file.extend(marker);
        let schema = Schema::parse(without_logical_types(schema.clone()))?;
        let mut writer =
            Writer::append_to_with_codec(&schema, file, Codec::Deflate(DeflateSettings::default()), marker)?;
        for row in rows {
            writer.append_value(row)?;
        }
        writer.into_inner()
    };
    write().map_err(|error: apache_avro::Error| Error::new(format!("cannot write a manifest: {error}")))
}

fn without_logical_types(schema: Json) -> Json {
    match schema {
        Json::Array(items) => items.into_iter().map(without_logical_types).collect(),
        Json::Object(members) => {
            let kept = members.into_iter().filter(|(name, _)| name != "logicalType");
            kept.map(|(name, value)| (name, without_logical_types(value))).collect()
        }
        other => other,
    }
}

/// `row` gives `None` for a record that lacks something.
pub(super) fn read<T>(file: &[u8], location: &str, row: impl Fn(Part) -> Option<T>) -> Result<Vec<T>> {
    let damaged = |cause: String| Error::new(format!("cannot read {location}")).detail(cause);
    let rows = Reader::new(file).map_err(|error| damaged(error.to_string()))?.map(|value| {
        let value = value.map_err(|error| damaged(error.to_string()))?;
        row(Part::of(&value)).ok_or_else(|| damaged("A record lacks a field that Iceberg requires.".to_owned()))
    });
    rows.collect()
}

/// A part of a record that was read. One that is missing is null.
#[derive(Clone, Copy)]
pub(super) struct Part<'a>(pub &'a Value);

impl<'a> Part<'a> {
    fn of(value: &'a Value) -> Self {
        if let Value::Union(_, inner) = value { Self(inner) } else { Self(value) }
    }

    pub(super) fn get(self, name: &str) -> Self {
        let Value::Record(fields) = self.0 else { return Self(&Value::Null) };
        Self::of(fields.iter().find(|(own, _)| own == name).map_or(&Value::Null, |(_, value)| value))
    }

    /// An array's items, or a record's fields.
    pub(super) fn parts(self) -> Option<Vec<Self>> {
        match self.0 {
            Value::Array(items) => Some(items.iter().map(Self::of).collect()),
            Value::Record(fields) => Some(fields.iter().map(|(_, value)| Self::of(value)).collect()),
            _ => None,
        }
    }

    pub(super) fn long(self) -> Option<i64> {
        match *self.0 {
            Value::Boolean(flag) => Some(flag.into()),
            Value::Int(number) | Value::Date(number) => Some(number.into()),
            Value::Long(number)
            | Value::TimeMicros(number)
            | Value::TimestampMicros(number)
            | Value::LocalTimestampMicros(number) => Some(number),
            _ => None,
        }
    }

    pub(super) fn int(self) -> Option<i32> {
        self.long()?.try_into().ok()
    }

    pub(super) fn bytes(self) -> Option<Vec<u8>> {
        match self.0 {
            Value::Bytes(bytes) | Value::Fixed(_, bytes) => Some(bytes.clone()),
            Value::String(text) => Some(text.clone().into()),
            Value::Uuid(uuid) => Some(uuid.as_bytes().into()),
            _ => None,
        }
    }

    pub(super) fn text(self) -> Option<String> {
        String::from_utf8(self.bytes()?).ok()
    }
}
