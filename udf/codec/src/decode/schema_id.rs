//! How a record points at its schema in a registry.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::Payload;
use super::fault::{Decoded, Fault};
use super::path::Side;

/// How a record names its schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid([u8; 16]),
    /// Apicurio's, in eight bytes before the payload. The registry's settings say of which kind it is.
    Long(u64),
    /// Apicurio's, in a header that names its kind.
    Global(u64),
    Content(u64),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Number(id) => write!(out, "{id}"),
            Self::Long(id) | Self::Global(id) | Self::Content(id) => write!(out, "{id}"),
            Self::Guid(guid) => write!(out, "{}", uuid::Uuid::from_bytes(guid)),
        }
    }
}

/// What a schema is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SchemaLanguage {
    Avro,
    Protobuf,
    Json,
}

/// A schema as a registry gives it.
#[derive(Debug, Clone)]
pub struct RegisteredSchema {
    pub language: SchemaLanguage,
    pub text: String,
    /// Every schema it refers to, directly or not, as name and text; each comes after its own references.
    pub references: Vec<(String, String)>,
}

/// Where formats get schemas from.
pub trait SchemaSource: Send + Sync {
    /// An unknown id is the record's fault; a source that cannot answer gives a fatal one.
    fn by_id(&self, id: SchemaId, subject: &str) -> Decoded<RegisteredSchema>;

    /// The subject's newest schema, if that is to be had at once.
    fn latest(&self, subject: &str) -> Option<RegisteredSchema>;
}

/// The name under which a registry keeps a topic's schemas by default.
pub fn subject(topic: &str, side: Side) -> String {
    format!("{topic}-{}", side.name())
}

pub struct Framed<'a> {
    pub id: SchemaId,
    /// What follows the id in a header, if the id came in one.
    pub header_rest: Option<&'a [u8]>,
    pub body: &'a [u8],
}

/// A header decides, even when the payload happens to start like a prefix.
#[inline(always)]
pub fn unframe(payload: Payload<'_>) -> Decoded<Framed<'_>> {
    if let Some((kind, header)) = find_id_header(payload) {
        let long = || Some((u64::from_be_bytes(header.try_into().ok()?), &header[8..]));
        let found = match kind {
            IdHeader::Confluent => split_id(header),
            _ if is_avro_json(payload) => return Err(Fault::new("it is in Avro's JSON encoding, not the binary one")),
            IdHeader::Global => long().map(|(id, rest)| (SchemaId::Global(id), rest)),
            IdHeader::Content => long().map(|(id, rest)| (SchemaId::Content(id), rest)),
        };
        let (id, rest) = found.ok_or_else(|| Fault::new("the schema id header is malformed"))?;
        return Ok(Framed { id, header_rest: Some(rest), body: payload.bytes });
    }
    let (id, body) = split_id(payload.bytes).ok_or_else(|| no_schema_id(payload))?;
    Ok(Framed { id, header_rest: None, body })
}

#[derive(Clone, Copy)]
enum IdHeader {
    Confluent,
    Global,
    Content,
}

/// The schema's id, if a header has it.
#[inline]
pub fn id_header(payload: Payload<'_>) -> Option<&[u8]> {
    find_id_header(payload).map(|(_, header)| header)
}

/// Of several, the last counts.
#[inline(always)]
fn find_id_header(payload: Payload<'_>) -> Option<(IdHeader, &[u8])> {
    payload.headers.get(0).and_then(|_| search_headers(payload))
}

#[inline(never)]
fn search_headers(payload: Payload<'_>) -> Option<(IdHeader, &[u8])> {
    let kind = |name: &[u8]| match (payload.side, name) {
        (Side::Key, b"__key_schema_id") | (Side::Value, b"__value_schema_id") => Some(IdHeader::Confluent),
        (Side::Key, b"apicurio.key.globalId") | (Side::Value, b"apicurio.value.globalId") => Some(IdHeader::Global),
        (Side::Key, b"apicurio.key.contentId") | (Side::Value, b"apicurio.value.contentId") => Some(IdHeader::Content),
        _ => None,
    };
    let (kind, value) = payload.headers.iter().filter_map(|(name, value)| Some((kind(name)?, value))).last()?;
    Some((kind, value?))
}

fn is_avro_json(payload: Payload) -> bool {
    let name = if payload.side == Side::Key { "apicurio.key.encoding" } else { "apicurio.value.encoding" };
    payload.headers.last(name) == Some(b"JSON")
}

#[inline]
pub(crate) fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        // Four-byte ids start at 1, so four zeros are the high half of an eight-byte id. No text starts below 8.
        (0, rest @ [0, 0, 0, 0, ..8, _, _, _, ..]) => {
            rest.split_first_chunk().map(|(id, body)| (SchemaId::Long(u64::from_be_bytes(*id)), body))
        }
        (0, rest) => rest.split_first_chunk().map(|(id, body)| (SchemaId::Number(u32::from_be_bytes(*id)), body)),
        (1, rest) => rest.split_first_chunk().map(|(guid, body)| (SchemaId::Guid(*guid), body)),
        _ => None,
    }
}

#[cold]
fn no_schema_id(payload: Payload) -> Fault {
    let side = payload.side.name().to_uppercase();
    Fault::new("it has no schema id, neither in its first bytes nor in a header")
        .hint(format!("Check RECORD_{side}_FORMAT, or give {side}_SCHEMA_FILE for records written without a registry."))
}

/// Schemas fetched and compiled once for all workers, failures included.
pub struct SchemaCache<T> {
    source: Arc<dyn SchemaSource>,
    /// `None` for any.
    language: Option<SchemaLanguage>,
    compile: fn(&RegisteredSchema) -> Result<T, String>,
    known: Mutex<HashMap<SchemaId, Decoded<Arc<T>>>>,
}

impl<T> SchemaCache<T> {
    /// Junk can name any number of ids.
    const MOST: usize = 10_000;

    pub fn new(
        source: Arc<dyn SchemaSource>,
        language: Option<SchemaLanguage>,
        compile: fn(&RegisteredSchema) -> Result<T, String>,
    ) -> Self {
        Self { source, language, compile, known: Mutex::default() }
    }

    pub fn get(&self, id: SchemaId, payload: Payload) -> Decoded<Arc<T>> {
        let mut known = kafka_import_base::lock(&self.known);
        if known.len() >= Self::MOST {
            known.retain(|_, schema| schema.is_ok());
        }
        known.entry(id).or_insert_with(|| self.fetch(id, payload)).clone()
    }

    fn fetch(&self, id: SchemaId, payload: Payload) -> Decoded<Arc<T>> {
        let schema = self.source.by_id(id, &subject(payload.topic, payload.side))?;
        if let Some(wanted) = self.language.filter(|wanted| *wanted != schema.language) {
            let hint = format!("Check RECORD_{}_FORMAT.", payload.side.name().to_uppercase());
            return Err(Fault::new(format!("schema {id} is {:?}, not {wanted:?}", schema.language)).hint(hint));
        }
        (self.compile)(&schema).map(Arc::new).map_err(|why| Fault::new(format!("schema {id} cannot be used: {why}")))
    }

    pub fn latest(&self, topic: &str, side: Side) -> Option<T> {
        let schema =
            self.source.latest(&subject(topic, side)).filter(|schema| Some(schema.language) == self.language)?;
        (self.compile)(&schema).ok()
    }
}

/// One worker's plans, by whatever tells schemas apart. Records come in runs, so the last one is tried first.
pub struct PlanCache<K, P> {
    plans: Vec<P>,
    places: HashMap<K, usize>,
    last: Option<(K, usize)>,
}

impl<K, P> Default for PlanCache<K, P> {
    fn default() -> Self {
        Self { plans: Vec::new(), places: HashMap::new(), last: None }
    }
}

impl<K: Copy + Eq + std::hash::Hash, P> PlanCache<K, P> {
    #[inline]
    pub fn get(&mut self, key: K, compile: impl FnOnce() -> Decoded<P>) -> Decoded<&P> {
        let place = match self.last {
            Some((last, place)) if last == key => place,
            _ => self.find(key, compile)?,
        };
        Ok(&self.plans[place])
    }

    #[inline(never)]
    fn find(&mut self, key: K, compile: impl FnOnce() -> Decoded<P>) -> Decoded<usize> {
        let place = self.places.get(&key).copied().unwrap_or(self.plans.len());
        if place == self.plans.len() {
            self.plans.push(compile()?);
            self.places.insert(key, place);
        }
        self.last = Some((key, place));
        Ok(place)
    }
}
