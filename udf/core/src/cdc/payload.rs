//! A record's key or value as a tree, in the encoding that the user named or that its first byte shows.

use std::sync::Arc;

use super::value::Value;
use crate::format::Payload;
use crate::format::avro::events::Schema;
use crate::format::fault::{Decoded, Fault};
use crate::format::json::events::{self as json, Envelopes};
use crate::format::limits::MAX_RECORD_BYTES;
use crate::format::path::Side;
use crate::format::scalar::{Scalar, utf8};
use crate::format::schema_id::{PlanCache, SchemaCache, SchemaId, id_header, unframe};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Encoding {
    kind: Kind,
    registry: Option<Arc<SchemaCache<Schema>>>,
    /// For Avro without a registry.
    file: Option<Arc<Schema>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Any,
    Avro,
    Json,
    Text,
    Bytes,
    Integer(usize),
    Uuid,
}

impl Encoding {
    pub fn new(
        name: Option<&str>,
        registry: Option<Arc<SchemaCache<Schema>>>,
        file: Option<Arc<Schema>>,
    ) -> Result<Self> {
        let kind = match name {
            None if file.is_none() => Kind::Any,
            None | Some("avro") => Kind::Avro,
            Some("json" | "json-schema" | "connect-json") => Kind::Json,
            Some("string") => Kind::Text,
            Some("bytes") => Kind::Bytes,
            Some("short") => Kind::Integer(2),
            Some("integer") => Kind::Integer(4),
            Some("long") => Kind::Integer(8),
            Some("uuid") => Kind::Uuid,
            Some(other) => {
                return Err(Error::new(format!("a change stream cannot be read in the format '{other}'"))
                    .hint("It takes Avro, JSON, strings, bytes, whole numbers and UUIDs."));
            }
        };
        Ok(Self { kind, registry, file })
    }
}

/// One thread's reader of keys, or of values.
pub struct Payloads {
    encoding: Encoding,
    schemas: PlanCache<SchemaId, Arc<Schema>>,
    envelopes: Envelopes,
}

impl Payloads {
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, schemas: PlanCache::default(), envelopes: Envelopes::default() }
    }

    pub fn one<'a>(&'a mut self, payload: Payload<'a>) -> Decoded<Value<'a>> {
        let bytes = payload.bytes;
        match self.kind(payload)? {
            Kind::Avro => self.avro(payload),
            Kind::Text => Ok(Value::Text(utf8(bytes)?.into())),
            Kind::Bytes => Ok(Value::Bytes(bytes.into())),
            Kind::Integer(width) if bytes.len() == width => {
                let sign = -i64::from(bytes[0] >> 7);
                Ok(Value::Scalar(Scalar::Int(bytes.iter().fold(sign, |number, &byte| number << 8 | i64::from(byte)))))
            }
            Kind::Integer(width) => {
                Err(Fault::new(format!("it has {} bytes where the format has {width}", bytes.len())))
            }
            Kind::Uuid => (uuid::Uuid::from_slice(bytes).or_else(|_| uuid::Uuid::try_parse_ascii(bytes)))
                .map(|uuid| Value::Scalar(Scalar::Uuid(uuid.into_bytes())))
                .map_err(|_| Fault::new("it is not a UUID")),
            Kind::Json | Kind::Any => match <[_; 1]>::try_from(self.envelopes.read(json::text(payload)?)?) {
                Ok([value]) => Ok(value),
                Err(_) => Err(Fault::new("it holds several JSON documents")),
            },
        }
    }

    /// JSON documents may stand back to back.
    pub fn all<'a>(&'a mut self, payload: Payload<'a>) -> Decoded<Vec<Value<'a>>> {
        match self.kind(payload)? {
            Kind::Json => self.envelopes.read(json::text(payload)?),
            _ => Ok(vec![self.one(payload)?]),
        }
    }

    /// Of a payload that is registered Avro.
    pub fn schema_id(&self, payload: Payload) -> Option<SchemaId> {
        let is_registered = self.encoding.file.is_none() && self.kind(payload).ok()? == Kind::Avro;
        is_registered.then(|| Some(unframe(payload).ok()?.id))?
    }

    fn kind(&self, payload: Payload) -> Decoded<Kind> {
        if payload.bytes.len() > MAX_RECORD_BYTES {
            return Err(Fault::new(format!("it is larger than {} MiB", MAX_RECORD_BYTES >> 20)));
        }
        Ok(match (self.encoding.kind, payload.bytes.trim_ascii_start()) {
            (Kind::Any, _) if id_header(payload).is_some() => Kind::Avro,
            (Kind::Any, [0 | 1, ..]) => Kind::Avro,
            (Kind::Any, [b'{', ..]) => Kind::Json,
            (Kind::Any, _) if payload.side == Side::Key => Kind::Text,
            (Kind::Any, _) => Kind::Json,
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
