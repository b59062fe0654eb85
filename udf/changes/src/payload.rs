//! A record's key or value as a tree, in the encoding that the user named or that its first byte shows.

use std::sync::Arc;

use kafka_import_base::{Error, Result};
use kafka_import_codec::{
    Decoded, Envelopes, Fault, MAX_RECORD_BYTES, Payload, PlanCache, Scalar, SchemaCache, SchemaId, Side, TreeSchema,
    Value, id_header, json_text, unframe, utf8,
};

#[derive(Clone)]
pub(crate) struct Encoding {
    kind: PayloadFormat,
    registry: Option<Arc<SchemaCache<TreeSchema>>>,
    /// For Avro without a registry.
    file: Option<Arc<TreeSchema>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PayloadFormat {
    Any,
    Avro,
    Json,
    Text,
    Bytes,
    Integer(usize),
    Uuid,
}

impl Encoding {
    pub(crate) fn new(
        name: Option<&str>,
        registry: Option<Arc<SchemaCache<TreeSchema>>>,
        file: Option<Arc<TreeSchema>>,
    ) -> Result<Self> {
        let kind = match name {
            None if file.is_none() => PayloadFormat::Any,
            None | Some("avro") => PayloadFormat::Avro,
            Some("json" | "json-schema" | "connect-json") => PayloadFormat::Json,
            Some("string") => PayloadFormat::Text,
            Some("bytes") => PayloadFormat::Bytes,
            Some("short") => PayloadFormat::Integer(2),
            Some("integer") => PayloadFormat::Integer(4),
            Some("long") => PayloadFormat::Integer(8),
            Some("uuid") => PayloadFormat::Uuid,
            Some(other) => {
                return Err(Error::new(format!("a change stream cannot be read in the format '{other}'"))
                    .hint("It takes Avro, JSON, strings, bytes, whole numbers and UUIDs."));
            }
        };
        Ok(Self { kind, registry, file })
    }
}

/// One thread's reader of keys, or of values.
pub(crate) struct Payloads {
    encoding: Encoding,
    schemas: PlanCache<SchemaId, Arc<TreeSchema>>,
    envelopes: Envelopes,
}

impl Payloads {
    pub(crate) fn new(encoding: Encoding) -> Self {
        Self { encoding, schemas: PlanCache::default(), envelopes: Envelopes::default() }
    }

    pub(crate) fn one<'a>(&'a mut self, payload: Payload<'a>) -> Decoded<Value<'a>> {
        let bytes = payload.bytes;
        match self.kind(payload)? {
            PayloadFormat::Avro => self.avro(payload),
            PayloadFormat::Text => Ok(Value::Text(utf8(bytes)?.into())),
            PayloadFormat::Bytes => Ok(Value::Bytes(bytes.into())),
            PayloadFormat::Integer(width) if bytes.len() == width => {
                let sign = -i64::from(bytes[0] >> 7);
                Ok(Value::Scalar(Scalar::Int(bytes.iter().fold(sign, |number, &byte| number << 8 | i64::from(byte)))))
            }
            PayloadFormat::Integer(width) => {
                Err(Fault::new(format!("it has {} bytes where the format has {width}", bytes.len())))
            }
            PayloadFormat::Uuid => (uuid::Uuid::from_slice(bytes).or_else(|_| uuid::Uuid::try_parse_ascii(bytes)))
                .map(|uuid| Value::Scalar(Scalar::Uuid(uuid.into_bytes())))
                .map_err(|_| Fault::new("it is not a UUID")),
            PayloadFormat::Json | PayloadFormat::Any => {
                match <[_; 1]>::try_from(self.envelopes.read(json_text(payload)?)?) {
                    Ok([value]) => Ok(value),
                    Err(_) => Err(Fault::new("it holds several JSON documents")),
                }
            }
        }
    }

    /// JSON documents may stand back to back.
    pub(crate) fn all<'a>(&'a mut self, payload: Payload<'a>) -> Decoded<Vec<Value<'a>>> {
        match self.kind(payload)? {
            PayloadFormat::Json => self.envelopes.read(json_text(payload)?),
            _ => Ok(vec![self.one(payload)?]),
        }
    }

    /// Of a payload that is registered Avro.
    pub(crate) fn schema_id(&self, payload: Payload) -> Option<SchemaId> {
        let is_registered = self.encoding.file.is_none() && self.kind(payload).ok()? == PayloadFormat::Avro;
        is_registered.then(|| Some(unframe(payload).ok()?.id))?
    }

    fn kind(&self, payload: Payload) -> Decoded<PayloadFormat> {
        if payload.bytes.len() > MAX_RECORD_BYTES {
            return Err(Fault::new(format!("it is larger than {} MiB", MAX_RECORD_BYTES >> 20)));
        }
        Ok(match (self.encoding.kind, payload.bytes.trim_ascii_start()) {
            (PayloadFormat::Any, _) if id_header(payload).is_some() => PayloadFormat::Avro,
            (PayloadFormat::Any, [0 | 1, ..]) => PayloadFormat::Avro,
            (PayloadFormat::Any, [b'{', ..]) => PayloadFormat::Json,
            (PayloadFormat::Any, _) if payload.side == Side::Key => PayloadFormat::Text,
            (PayloadFormat::Any, _) => PayloadFormat::Json,
            (kind, _) => kind,
        })
    }

    fn avro<'a>(&'a mut self, payload: Payload<'a>) -> Decoded<Value<'a>> {
        let registry = match (&self.encoding.file, &self.encoding.registry) {
            (Some(schema), _) => return schema.read(payload.bytes),
            (None, Some(registry)) => registry,
            (None, None) => {
                let side = payload.side.name().to_uppercase();
                return Err(Fault::new("it looks like Avro, and SCHEMA_REGISTRY_URL is missing")
                    .hint(format!("Add it or {side}_SCHEMA_FILE, or set RECORD_{side}_FORMAT.")));
            }
        };
        let framed = unframe(payload)?;
        let schema = self.schemas.get(framed.id, || registry.get(framed.id, payload))?;
        // A capture that went through a file may have gained a line end. The id rules out that it is a field.
        schema.read(framed.body).or_else(|fault| match schema.read_first(framed.body) {
            Ok((value, b"\n")) => Ok(value),
            _ => Err(fault),
        })
    }
}
