//! Avro, each record by the schema it was written with.

mod columns;
mod cursor;
pub(crate) mod default;
mod describe;
pub(crate) mod events;
mod fingerprint;
mod parse;
mod plan;
mod read;
pub(crate) mod schema;
mod walk;

use std::borrow::Cow;
use std::sync::Arc;

use columns::Positions;
use cursor::Cursor;
use kafka_import_base::{ColumnType, varint};
use plan::Plan;
use read::Reading;
use schema::{Node, WriterSchema};

use super::fault::{Decoded, Fault};
use super::path::Side;
use super::run::{Payloads, Room};
use super::schema_cache::{PlanCache, SchemaCache};
use super::schema_id::{RegisteredSchema, SchemaId, SchemaLanguage, SchemaSource, other_framing, unframe};
use super::selection::{FieldHistory, Selection};
use super::{Decoder, FieldNaming, Format, Payload, Row, Survey, gzip};

/// The format `avro`.
pub struct Avro(Schemas);

enum Schemas {
    Registry(SchemaCache<WriterSchema>),
    /// The first is the schema of bare records; single-object records pick theirs by fingerprint.
    Given(Vec<([u8; 8], Arc<WriterSchema>)>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SchemaKey {
    Registered(SchemaId),
    Given(usize),
}

impl Avro {
    pub fn with_registry(source: Arc<dyn SchemaSource>) -> Self {
        fn compile(schema: &RegisteredSchema) -> Result<WriterSchema, String> {
            let references: Vec<&str> = schema.references.iter().map(|(_, text)| text.as_str()).collect();
            WriterSchema::parse(&schema.text, &references)
        }
        Self(Schemas::Registry(SchemaCache::new(source, Some(SchemaLanguage::Avro), compile)))
    }

    /// A schema may use the types that the others define.
    pub fn with_schemas(texts: &[String]) -> Result<Self, String> {
        let all: Vec<&str> = texts.iter().map(String::as_str).collect();
        let parse = |text: &String| {
            let schema = WriterSchema::parse(text, &all)?;
            Ok((fingerprint::fingerprint(&schema)?, Arc::new(schema)))
        };
        let schemas: Vec<_> = texts.iter().map(parse).collect::<Result<_, String>>()?;
        if schemas.is_empty() { Err("no schema is given".into()) } else { Ok(Self(Schemas::Given(schemas))) }
    }

    #[inline(always)]
    fn unframe<'a>(&self, payload: Payload<'a>) -> Decoded<(SchemaKey, &'a [u8])> {
        let Schemas::Given(schemas) = &self.0 else {
            return unframe(payload).map(|framed| (SchemaKey::Registered(framed.id), framed.body));
        };
        let single_object = payload.bytes.strip_prefix(&[0xc3, 0x01]).and_then(<[u8]>::split_first_chunk::<8>);
        let Some((fingerprint, body)) = single_object else { return Ok((SchemaKey::Given(0), payload.bytes)) };
        if let Some(place) = schemas.iter().position(|(known, _)| known == fingerprint) {
            return Ok((SchemaKey::Given(place), body));
        }
        // A bare record can start with the marker too: it is how the number -98 is written.
        let mut cursor = Cursor::new(payload.bytes);
        match walk::skip(&schemas[0].1, schemas[0].1.root, &mut cursor, 0).and_then(|()| cursor.finish()) {
            Ok(()) => Ok((SchemaKey::Given(0), payload.bytes)),
            Err(_) => Err(Fault::new(format!(
                "it was written with another schema, whose fingerprint is {:016x}",
                u64::from_le_bytes(*fingerprint)
            ))
            .hint(format!("Add that schema to {}_SCHEMA_FILE.", payload.side.name().to_uppercase()))),
        }
    }

    /// The schema, for one who takes `selection` of its records.
    fn schema(&self, key: SchemaKey, payload: Payload, selection: Option<&Selection>) -> Decoded<Arc<WriterSchema>> {
        let describe =
            |schema: &WriterSchema| Ok(describe::describe(schema, schema.root, "", &mut FieldHistory::default()));
        match (&self.0, key, selection) {
            (Schemas::Registry(cache), SchemaKey::Registered(id), None) => cache.to_describe(id, payload),
            (Schemas::Registry(cache), SchemaKey::Registered(id), Some(selection)) => {
                cache.to_select(id, payload, selection, describe)
            }
            (Schemas::Given(schemas), SchemaKey::Given(place), _) => Ok(schemas[place].1.clone()),
            _ => unreachable!("a key comes from the schemas it belongs to"),
        }
    }

    fn newest(&self, topic: &str, side: Side, waits: bool) -> Decoded<Vec<Arc<WriterSchema>>> {
        Ok(match &self.0 {
            Schemas::Registry(cache) => cache.latest(topic, side, waits)?.into_iter().collect(),
            Schemas::Given(schemas) => schemas.iter().map(|(_, schema)| schema.clone()).collect(),
        })
    }
}

impl Format for Avro {
    fn fields(&self) -> FieldNaming {
        FieldNaming::Declared
    }

    fn content<'a>(&self, bytes: &'a [u8]) -> Decoded<Cow<'a, [u8]>> {
        gzip::unzipped_if_whole(bytes)
    }

    fn describe(&self, payload: Payload, survey: &mut Survey) -> Decoded<ColumnType> {
        let schema = self.schema(self.unframe(payload)?.0, payload, None)?;
        Ok(describe::describe(&schema, schema.root, payload.side.name(), survey.history))
    }

    fn describe_latest(&self, topic: &str, side: Side, history: &mut FieldHistory) -> Option<ColumnType> {
        let schema = self.newest(topic, side, false).ok()?.into_iter().next()?;
        Some(describe::describe(&schema, schema.root, side.name(), history))
    }

    fn decoder(self: Arc<Self>, selection: Arc<Selection>) -> Box<dyn Decoder> {
        Box::new(AvroDecoder { format: self, selection, plans: PlanCache::default(), positions: Positions::default() })
    }
}

struct AvroDecoder {
    format: Arc<Avro>,
    selection: Arc<Selection>,
    plans: PlanCache<SchemaKey, Plan>,
    positions: Positions,
}

impl Decoder for AvroDecoder {
    fn decode_run(&mut self, payloads: Payloads, room: &mut Room, row: &mut Row) -> Option<Decoded<usize>> {
        let unframe = |payload: Payload| self.format.unframe(payload).ok().map(|(key, body)| (key, body.len()));
        let key = payloads.bodies(&mut self.positions.rests, unframe)?;
        let plan = self.plans.known(payloads.topic, key)?;
        Some(self.positions.read((&plan.schema, &plan.root, plan.passes.as_ref()?), payloads.run.bytes, room, row))
    }

    fn decode(&mut self, payload: Payload, row: &mut Row) -> Decoded {
        let (key, body) = self.format.unframe(payload)?;
        let plan = self.plans.get(payload.topic, key, || {
            let schema = self.format.schema(key, payload, Some(&self.selection))?;
            let newest = || self.format.newest(payload.topic, payload.side, true);
            let plan = Plan::new(schema, &newest, &self.selection, row.columns)?;
            plan.new_fields.0.iter().for_each(|(path, ty)| row.new_fields.add(path, ty.clone()));
            Ok(plan)
        })?;
        let with_length;
        let body = match (&plan.schema[plan.schema.root], key) {
            // Confluent's serializers write top-level bytes as they are.
            (Node::Leaf(leaf), SchemaKey::Registered(SchemaId::Number(_) | SchemaId::Guid(_)))
                if leaf.primitive() == "bytes" =>
            {
                let mut length = Vec::new();
                varint::write_signed(body.len() as i64, &mut length);
                with_length = [&length, body].concat();
                &with_length
            }
            _ => body,
        };
        let mut cursor = Cursor::new(body);
        let mut reading = Reading { schema: &plan.schema, new_fields: row.new_fields, conversions: row.conversions };
        let read = read::read(&mut reading, &plan.root, &mut cursor, row.columns).and_then(|()| cursor.finish());
        read.map_err(|fault| if key == SchemaKey::Given(0) { framing_or(fault, &plan.schema, payload) } else { fault })
    }
}

/// Bytes that are no record of a schema file's may be wrapped in something.
#[cold]
fn framing_or(fault: Fault, schema: &WriterSchema, payload: Payload) -> Fault {
    let mut cursor = Cursor::new(payload.bytes);
    match walk::skip(schema, schema.root, &mut cursor, 0).and_then(|()| cursor.finish()) {
        Ok(()) => fault,
        Err(damage) => other_framing(payload).unwrap_or(if fault.misfit().is_some() { damage } else { fault }),
    }
}
