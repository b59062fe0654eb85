//! A message's definition and those it refers to, as flat lists in which a recursive type is just an index.

use std::collections::HashMap;

use kafka_import_base::ColumnType;
use prost_reflect::{FieldDescriptor, Kind, MapKey, MessageDescriptor, Value};

use super::well_known::WellKnown;
use super::wire::{Occurrence, WireType};
use crate::decode::scalar::write_json_string;

pub(super) type MessageId = usize;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Leaf {
    Bool,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Float,
    Double,
    String,
    Bytes,
    /// An index into [`Schema::enums`].
    Enum(usize),
}

#[derive(Debug)]
pub(super) enum Type {
    Leaf(Leaf),
    Message(MessageId),
    /// The items, and how each is written when they are packed.
    List(Box<Type>, WireType),
    /// The message of an entry, whose fields are the key and the value.
    Map(MessageId),
}

#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    /// `package.Message#3`, which stays the same when the field is renamed.
    pub identity: String,
    /// `"name":`, ready to copy.
    pub json_key: Vec<u8>,
    pub ty: Type,
    pub wire_type: WireType,
    pub oneof: Option<usize>,
    /// What the field holds when a record leaves it out; `None` for NULL.
    pub default: Option<Occurrence>,
    /// The column type that Confluent's options ask for.
    pub declared: Option<ColumnType>,
}

#[derive(Debug, Default)]
pub(super) struct Message {
    pub fields: Vec<Field>,
    pub oneofs: usize,
    pub well_known: Option<WellKnown>,
    /// Each field number with its place in `fields`, sorted.
    numbers: Vec<(u32, usize)>,
}

impl Message {
    /// Whether `bytes` are fields of this message and nothing else.
    pub(super) fn knows_all_of(&self, bytes: &[u8]) -> bool {
        let mut cursor = super::wire::Cursor::new(bytes, 0..bytes.len());
        while !cursor.is_done() {
            let Ok((number, found)) = cursor.field() else { return false };
            let Some(declared) = self.place(number).map(|place| self.fields[place].wire_type) else { return false };
            if found.wire_type != declared && !(declared.can_be_packed() && found.wire_type == WireType::Sized) {
                return false;
            }
        }
        true
    }

    /// In rising order.
    pub(super) fn numbers(&self) -> impl Iterator<Item = u32> {
        self.numbers.iter().map(|(number, _)| *number)
    }

    /// The place in `fields` of a field number. Numbers nearly always count up from 1.
    #[inline]
    pub(super) fn place(&self, number: u32) -> Option<usize> {
        match self.numbers.get((number as usize).wrapping_sub(1)) {
            Some(&(found, place)) if found == number => Some(place),
            _ => self.numbers.binary_search_by_key(&number, |&(number, _)| number).ok().map(|at| self.numbers[at].1),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Schema {
    pub messages: Vec<Message>,
    /// Names by number.
    pub enums: Vec<HashMap<i32, String>>,
    /// The bytes of the text defaults that proto2 fields declare.
    pub default_bytes: Vec<u8>,
}

impl Schema {
    pub(super) const ROOT: Type = Type::Message(0);

    pub(super) fn new(root: &MessageDescriptor) -> Result<Self, String> {
        let mut flattener = Flattener::default();
        flattener.message_id(root);
        while let Some(next) = flattener.found.get(flattener.schema.messages.len()).cloned() {
            let message = flattener.message(&next)?;
            flattener.schema.messages.push(message);
        }
        Ok(flattener.schema)
    }
}

#[derive(Default)]
struct Flattener {
    schema: Schema,
    found: Vec<MessageDescriptor>,
    ids: HashMap<String, usize>,
}

impl Flattener {
    fn message_id(&mut self, message: &MessageDescriptor) -> MessageId {
        *self.ids.entry(message.full_name().to_owned()).or_insert_with(|| {
            self.found.push(message.clone());
            self.found.len() - 1
        })
    }

    fn message(&mut self, message: &MessageDescriptor) -> Result<Message, String> {
        let mut declared: Vec<FieldDescriptor> = message.fields().collect();
        if message.is_map_entry() {
            let shape: Vec<_> =
                declared.iter().map(|field| (field.number(), field.is_list() || field.is_map())).collect();
            if shape != [(1, false), (2, false)] || declared[0].kind().as_message().is_some() {
                return Err(format!("{} is not a valid map entry", message.full_name()));
            }
        } else {
            declared.sort_by_key(|field| field.path().last().copied());
        }
        let mut numbers: Vec<_> = declared.iter().map(FieldDescriptor::number).zip(0..).collect();
        numbers.sort_unstable();
        let fields: Vec<Field> = declared.iter().map(|field| self.field(field)).collect();
        Ok(Message { well_known: WellKnown::of(message), fields, oneofs: message.oneofs().len(), numbers })
    }

    fn field(&mut self, field: &FieldDescriptor) -> Field {
        let (single, wire_type) = self.single(field);
        let ty = match single {
            Type::Message(entry) if field.is_map() => Type::Map(entry),
            item if field.is_list() => Type::List(Box::new(item), wire_type),
            single => single,
        };
        let default = match ty {
            Type::Leaf(leaf) if field.field_descriptor_proto().default_value.is_some() => {
                Some(self.declared_default(leaf, field.default_value()))
            }
            _ if field.supports_presence() && !field.parent_message().is_map_entry() => None,
            _ => Some(Occurrence::ABSENT),
        };
        let oneof = field.containing_oneof().filter(|oneof| !oneof.is_synthetic());
        let oneof = oneof.and(field.field_descriptor_proto().oneof_index).map(|index| index as usize);
        let mut json_key = Vec::new();
        write_json_string(field.name(), &mut json_key);
        json_key.push(b':');
        Field {
            name: field.name().to_owned(),
            identity: format!("{}#{}", field.parent_message().full_name(), field.number()),
            json_key,
            ty,
            wire_type,
            oneof,
            default: default.filter(|_| oneof.is_none()),
            declared: declared_decimal(field),
        }
    }

    fn single(&mut self, field: &FieldDescriptor) -> (Type, WireType) {
        let (leaf, wire_type) = match field.kind() {
            Kind::Message(message) => {
                let wire_type = if field.is_group() { WireType::Group } else { WireType::Sized };
                return (Type::Message(self.message_id(&message)), wire_type);
            }
            Kind::Enum(labels) => {
                let enums = &mut self.schema.enums;
                let id = *self.ids.entry(labels.full_name().to_owned()).or_insert_with(|| {
                    // Of several names for one number, the first counts.
                    let values = labels.enum_descriptor_proto().value.iter().rev();
                    enums.push(values.map(|value| (value.number(), value.name().to_owned())).collect());
                    enums.len() - 1
                });
                (Leaf::Enum(id), WireType::Varint)
            }
            Kind::Bool => (Leaf::Bool, WireType::Varint),
            Kind::Int32 => (Leaf::Int32, WireType::Varint),
            Kind::Int64 => (Leaf::Int64, WireType::Varint),
            Kind::Uint32 => (Leaf::Uint32, WireType::Varint),
            Kind::Uint64 => (Leaf::Uint64, WireType::Varint),
            Kind::Sint32 => (Leaf::Sint32, WireType::Varint),
            Kind::Sint64 => (Leaf::Sint64, WireType::Varint),
            Kind::Sfixed32 => (Leaf::Int32, WireType::Fixed32),
            Kind::Fixed32 => (Leaf::Uint32, WireType::Fixed32),
            Kind::Float => (Leaf::Float, WireType::Fixed32),
            Kind::Sfixed64 => (Leaf::Int64, WireType::Fixed64),
            Kind::Fixed64 => (Leaf::Uint64, WireType::Fixed64),
            Kind::Double => (Leaf::Double, WireType::Fixed64),
            Kind::String => (Leaf::String, WireType::Sized),
            Kind::Bytes => (Leaf::Bytes, WireType::Sized),
        };
        (Type::Leaf(leaf), wire_type)
    }

    /// The default as a record would have written it.
    fn declared_default(&mut self, leaf: Leaf, value: Value) -> Occurrence {
        let signed = |value: i64| match leaf {
            Leaf::Sint32 | Leaf::Sint64 => ((value << 1) ^ (value >> 63)) as u64,
            _ => value as u64,
        };
        let mut sized = |bytes: &[u8]| {
            let start = self.schema.default_bytes.len();
            self.schema.default_bytes.extend_from_slice(bytes);
            Occurrence::range_bits(start..start + bytes.len())
        };
        let bits = match value {
            Value::Bool(flag) => flag.into(),
            Value::I32(value) | Value::EnumNumber(value) => signed(value.into()),
            Value::I64(value) => signed(value),
            Value::U32(value) => value.into(),
            Value::U64(value) => value,
            Value::F32(value) => value.to_bits().into(),
            Value::F64(value) => value.to_bits(),
            Value::String(text) => sized(text.as_bytes()),
            Value::Bytes(bytes) => sized(&bytes),
            Value::Message(_) | Value::List(_) | Value::Map(_) => 0,
        };
        Occurrence::new(WireType::Absent, bits)
    }
}

/// A member of Confluent's options for a field.
pub(super) fn field_meta(field: &FieldDescriptor, member: &str) -> Option<Value> {
    let extension = field.parent_pool().get_extension_by_name("confluent.field_meta")?;
    let options = field.options();
    let meta = options.has_extension(&extension).then(|| options.get_extension(&extension))?;
    Some(meta.as_message()?.get_field_by_name(member)?.into_owned())
}

/// Confluent's converter states a decimal's precision and scale as parameters of the field.
fn declared_decimal(field: &FieldDescriptor) -> Option<ColumnType> {
    field.kind().as_message().filter(|message| message.full_name() == "confluent.type.Decimal")?;
    let parameters = field_meta(field, "params")?;
    let number = |name: &str| parameters.as_map()?.get(&MapKey::String(name.to_owned()))?.as_str()?.parse().ok();
    Some(ColumnType::decimal(number("precision").unwrap_or(38), number("scale")?))
}
