//! Protobuf, by the schema that each record names in a registry, or by one message of a file.

mod built_in;
mod columns;
mod describe;
mod events;
mod files;
mod index;
mod message_path;
mod plan;
mod read;
mod schema;
mod to_json;
mod well_known;
mod wire;

use std::sync::Arc;

use columns::Found;
use describe::Describer;
pub use events::ProtobufTrees;
pub(crate) use files::compile_set;
pub use files::{ProtoFile, compile_proto};
use index::Index;
use kafka_import_base::{ColumnType, Error, Span};
use message_path::MessagePath;
use plan::Plan;
use prost_reflect::{FileDescriptor, MessageDescriptor};
use schema::Schema;
use wire::Occurrence;

use super::fault::{Decoded, Fault};
use super::path::Side;
use super::run::{Payloads, Room};
use super::schema_cache::{PlanCache, SchemaCache};
use super::schema_id::{RegisteredSchema, SchemaId, SchemaLanguage, SchemaSource, id_header, other_framing, unframe};
use super::selection::{FieldHistory, Selection};
use super::{Decoder, FieldNaming, Format, Payload, Row, Survey};

/// The format `protobuf`.
pub struct Protobuf(Schemas);

enum Schemas {
    Registry(SchemaCache<RegisteredFile>),
    Given(MessageDescriptor, Arc<Schema>),
}

struct RegisteredFile {
    file: FileDescriptor,
    /// A descriptor shows its map entries, and so does text that was printed from one.
    shows_map_entries: bool,
}

/// `None` for a record without a schema id.
type MessageKey = Option<(SchemaId, MessagePath)>;

impl RegisteredFile {
    fn compile(schema: &RegisteredSchema) -> Result<Self, String> {
        let imports = |wanted: &str| {
            Ok(schema.references.iter().find(|(name, _)| name == wanted).map(|(_, text)| ProtoFile::registered(text)))
        };
        let source = ProtoFile::registered(&schema.text);
        let shows_map_entries = matches!(source, ProtoFile::Descriptor(_)) || schema.text.contains("option map_entry");
        Ok(Self { file: compile_proto("registered schema", source, &imports)?, shows_map_entries })
    }

    fn message(&self, path: MessagePath, side: Side) -> Decoded<Schema> {
        let without_entries = path.follow(&self.file, false).filter(|_| !self.shows_map_entries);
        match (path.follow(&self.file, true), without_entries) {
            (Some(one), Some(other)) if one != other => {
                let side = side.name().to_uppercase();
                Err(Fault::new(format!("its message indexes can mean {} or {}", one.full_name(), other.full_name()))
                    .hint(format!("Say which with {side}_SCHEMA_FILE and {side}_MESSAGE_NAME.")))
            }
            (Some(message), _) | (_, Some(message)) => Schema::new(&message)
                .map_err(|why| Fault::fatal(Error::new(format!("the records' schema cannot be used: {why}")))),
            (None, None) => Err(Fault::new(format!("its schema has no message at the indexes {:?}", path.steps()))),
        }
    }
}

/// Each field that Confluent's options give a tag, with that tag.
pub(super) fn tagged_fields(schema: &RegisteredSchema) -> Vec<(String, String)> {
    let Ok(RegisteredFile { file, .. }) = RegisteredFile::compile(schema) else { return Vec::new() };
    let fields = file.parent_pool().all_messages().flat_map(|message| message.fields().collect::<Vec<_>>());
    let tags = |field: prost_reflect::FieldDescriptor| {
        let tags = schema::field_meta(&field, "tags")?;
        Some(
            tags.as_list()?
                .iter()
                .filter_map(|tag| Some((field.name().to_owned(), tag.as_str()?.to_owned())))
                .collect::<Vec<_>>(),
        )
    };
    fields.filter_map(tags).flatten().collect()
}

impl Protobuf {
    pub fn with_registry(source: Arc<dyn SchemaSource>) -> Self {
        Self(Schemas::Registry(SchemaCache::new(source, Some(SchemaLanguage::Protobuf), RegisteredFile::compile)))
    }

    pub fn with_message(message: MessageDescriptor) -> Result<Self, String> {
        let schema = Arc::new(Schema::new(&message)?);
        Ok(Self(Schemas::Given(message, schema)))
    }

    #[inline]
    fn unframe<'a>(&self, payload: Payload<'a>) -> Decoded<(MessageKey, &'a [u8])> {
        // No message starts with the byte 0 or 1, so a registry's prefix is never mistaken.
        let is_bare = || !matches!(payload.bytes, [0 | 1, ..]) && id_header(payload).is_none();
        if matches!(self.0, Schemas::Given(..)) && is_bare() {
            return Ok((None, payload.bytes));
        }
        let framed = unframe(payload)?;
        let (path, body) = match framed.header_rest {
            Some([]) => (MessagePath::FIRST, framed.body),
            Some(indexes) => (MessagePath::split(indexes)?.0, framed.body),
            None => MessagePath::split(framed.body)?,
        };
        Ok((Some((framed.id, path)), body))
    }

    /// With a given message the id plays no part, and junk must not get a plan for each one that it names.
    #[inline]
    fn plan_key(&self, key: MessageKey) -> MessageKey {
        key.map(|(id, path)| (if matches!(self.0, Schemas::Given(..)) { SchemaId::Number(0) } else { id }, path))
    }

    /// The schema, for one who takes `selection` of its records.
    fn schema(&self, key: MessageKey, payload: Payload, selection: Option<&Selection>) -> Decoded<Arc<Schema>> {
        match (&self.0, key) {
            (Schemas::Registry(cache), Some((id, path))) => {
                let describe = |file: &RegisteredFile| {
                    Ok(Describer::new(&file.message(path, payload.side)?, &mut FieldHistory::default())
                        .describe(&Schema::ROOT, ""))
                };
                let file = selection.map_or_else(
                    || cache.to_describe(id, payload),
                    |selection| cache.to_select(id, payload, selection, describe),
                );
                file?.message(path, payload.side).map(Arc::new)
            }
            (Schemas::Given(message, _), Some((_, path)))
                if [true, false]
                    .iter()
                    .all(|&way| path.follow(&message.parent_file(), way).as_ref() != Some(message)) =>
            {
                Err(Fault::new(format!(
                    "its message indexes {:?} do not lead to {}",
                    path.steps(),
                    message.full_name()
                )))
            }
            (Schemas::Given(_, schema), _) => Ok(schema.clone()),
            (Schemas::Registry(_), None) => unreachable!("a registry's records always have an id"),
        }
    }
}

impl Format for Protobuf {
    fn fields(&self) -> FieldNaming {
        FieldNaming::Declared
    }

    fn describe(&self, payload: Payload, survey: &mut Survey) -> Decoded<ColumnType> {
        let schema = self.schema(self.unframe(payload)?.0, payload, None)?;
        Ok(Describer::new(&schema, survey.history).describe(&Schema::ROOT, payload.side.name()))
    }

    fn describe_latest(&self, topic: &str, side: Side, history: &mut FieldHistory) -> Option<ColumnType> {
        let schema = match &self.0 {
            Schemas::Registry(cache) => {
                // Of several messages, only a record can say which one the topic has.
                let latest = cache.latest(topic, side, false).ok()?.filter(|latest| {
                    let pool = latest.file.parent_pool();
                    let own = pool.all_messages().filter(|message| message.parent_file() == latest.file);
                    own.filter(|message| !message.is_map_entry()).count() == 1
                })?;
                Arc::new(latest.message(MessagePath::FIRST, side).ok()?)
            }
            Schemas::Given(_, schema) => schema.clone(),
        };
        Some(Describer::new(&schema, history).describe(&Schema::ROOT, side.name()))
    }

    fn decoder(self: Arc<Self>, selection: Arc<Selection>) -> Box<dyn Decoder> {
        Box::new(ProtobufDecoder {
            format: self,
            selection,
            plans: PlanCache::default(),
            slots: Vec::new(),
            found: Found::default(),
        })
    }
}

struct ProtobufDecoder {
    format: Arc<Protobuf>,
    selection: Arc<Selection>,
    plans: PlanCache<MessageKey, Plan>,
    slots: Vec<Occurrence>,
    found: Found,
}

impl Decoder for ProtobufDecoder {
    fn decode_run(&mut self, payloads: Payloads, room: &mut Room, row: &mut Row) -> Option<Decoded<usize>> {
        let unframe = |payload: Payload| self.format.unframe(payload).ok().map(|(key, body)| (key, body.len()));
        let (key, bytes) = (payloads.bodies(&mut self.found.bodies, unframe)?, payloads.run.bytes);
        let plan = self.plans.known(payloads.topic, self.format.plan_key(key))?;
        let is_delimited = |body: &Span| body.of(bytes).is_some_and(|body| follows_its_length(body, &plan.schema));
        let passes = plan.passes.as_ref().filter(|_| key.is_some() || !self.found.bodies.iter().any(is_delimited))?;
        Some(self.found.read((&plan.schema, &plan.root, passes), bytes, room, row))
    }

    fn decode(&mut self, payload: Payload, row: &mut Row) -> Decoded {
        let (key, body) = self.format.unframe(payload)?;
        let plan = self.plans.get(payload.topic, self.format.plan_key(key), || {
            let plan =
                Plan::new(self.format.schema(key, payload, Some(&self.selection))?, &self.selection, row.columns);
            plan.new_fields.0.iter().for_each(|(path, ty)| row.new_fields.add(path, ty.clone()));
            Ok(plan)
        })?;
        if key.is_none() && follows_its_length(body, &plan.schema) {
            return Err(Fault::new("it is a message after its length, as writeDelimitedTo writes it")
                .hint("Have the producer send the message alone."));
        }
        let (mut index, whole) = Index::new(&plan.schema, body, &mut self.slots);
        let read = read::read(&mut index, &plan.root, &Schema::ROOT, whole, row);
        read.map_err(|fault| key.map_or_else(|| other_framing(payload), |_| None).unwrap_or(fault))
    }
}

/// Read as a bare message, such bytes may pass for unknown fields. So it counts which reading suits the schema.
#[inline]
fn follows_its_length(bytes: &[u8], schema: &Schema) -> bool {
    let mut cursor = wire::Cursor::new(bytes, 0..bytes.len());
    let has_length = cursor.varint().is_ok_and(|length| length == cursor.rest().len() as u64);
    has_length && schema.messages[0].knows_all_of(cursor.rest()) && !schema.messages[0].knows_all_of(bytes)
}
