//! Avro, each record by the schema it was written with.

mod attributes;
mod cursor;
mod describe;
pub(crate) mod events;
mod fingerprint;
mod names;
mod plan;
mod read;
mod schema;
mod tidy;
mod walk;

use std::sync::Arc;

use cursor::Cursor;
use kafka_import_base::ColumnType;
use plan::Plan;
use schema::WriterSchema;

use super::fault::{Decoded, Fault};
use super::path::Side;
use super::schema_id::{PlanCache, RegisteredSchema, SchemaCache, SchemaId, SchemaLanguage, SchemaSource, unframe};
use super::selection::{FieldHistory, Selection};
use super::{Decoder, FieldNaming, Format, Payload, Row};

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
        let parse = |text: &String| {
            let schema = WriterSchema::parse(text, &[]).or_else(|alone| {
                let all: Vec<&str> = texts.iter().map(String::as_str).collect();
                let name = schema::full_name(text).ok_or_else(|| alone.clone())?;
                WriterSchema::parse(&serde_json::Value::from(name).to_string(), &all).map_err(|_| alone)
            })?;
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

    fn schema(&self, key: SchemaKey, payload: Payload) -> Decoded<Arc<WriterSchema>> {
        match (&self.0, key) {
            (Schemas::Registry(cache), SchemaKey::Registered(id)) => cache.get(id, payload),
            (Schemas::Given(schemas), SchemaKey::Given(place)) => Ok(schemas[place].1.clone()),
            _ => unreachable!("a key comes from the schemas it belongs to"),
        }
    }
}

impl Format for Avro {
    fn fields(&self) -> FieldNaming {
        FieldNaming::Declared
    }

    fn describe(&self, payload: Payload, history: &mut FieldHistory) -> Decoded<ColumnType> {
        let schema = self.schema(self.unframe(payload)?.0, payload)?;
        Ok(describe::describe(&schema, schema.root, payload.side.name(), history))
    }

    fn describe_latest(&self, topic: &str, side: Side, history: &mut FieldHistory) -> Option<ColumnType> {
        let schema = match &self.0 {
            Schemas::Registry(cache) => Arc::new(cache.latest(topic, side)?),
            Schemas::Given(schemas) => schemas[0].1.clone(),
        };
        Some(describe::describe(&schema, schema.root, side.name(), history))
    }

    fn decoder(self: Arc<Self>, selection: Arc<Selection>) -> Box<dyn Decoder> {
        Box::new(AvroDecoder { format: self, selection, plans: PlanCache::default() })
    }
}

struct AvroDecoder {
    format: Arc<Avro>,
    selection: Arc<Selection>,
    plans: PlanCache<SchemaKey, Plan>,
}

impl Decoder for AvroDecoder {
    fn decode(&mut self, payload: Payload, row: &mut Row) -> Decoded {
        let (key, body) = self.format.unframe(payload)?;
        let plan = self.plans.get(key, || {
            let plan = Plan::new(self.format.schema(key, payload)?, &self.selection, row.columns);
            plan.new_fields.0.iter().for_each(|(path, ty)| row.new_fields.add(path, ty.clone()));
            Ok(plan)
        })?;
        let mut cursor = Cursor::new(body);
        read::read(&plan.schema, &plan.root, &mut cursor, row.columns)?;
        cursor.finish()
    }
}
