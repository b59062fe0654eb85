//! The column type that a Protobuf type asks for.

use kafka_import_base::{ColumnType, TimeUnit};

use super::schema::{Field, Leaf, MessageId, Schema, Type};
use super::well_known::WellKnown;
use crate::decode::path::field_suffix;
use crate::decode::selection::FieldHistory;

/// Shared messages can multiply; past this many, or this deep, the rest is described as JSON.
const MAX_MESSAGES: usize = 10_000;
const MAX_DEPTH: usize = 32;

pub(super) struct Describer<'a> {
    schema: &'a Schema,
    history: &'a mut FieldHistory,
    enclosing: Vec<MessageId>,
    messages: usize,
}

impl<'a> Describer<'a> {
    pub(super) fn new(schema: &'a Schema, history: &'a mut FieldHistory) -> Self {
        Self { schema, history, enclosing: Vec::new(), messages: 0 }
    }

    pub(super) fn field(&mut self, field: &Field, path: &str) -> ColumnType {
        // As a former name, its number lets the column find the field again after a rename.
        self.history.former_names.entry(path.to_owned()).or_default().insert(field.identity.clone());
        match (&field.declared, &field.ty) {
            (Some(declared), Type::List(..)) => ColumnType::list(declared.clone()),
            (Some(declared), _) => declared.clone(),
            (None, ty) => self.describe(ty, path),
        }
    }

    pub(super) fn describe(&mut self, ty: &Type, path: &str) -> ColumnType {
        match ty {
            Type::Leaf(leaf) => leaf_type(*leaf),
            Type::List(item, _) => ColumnType::list(self.describe(item, path)),
            Type::Map(entry) => {
                let pair = &self.schema.messages[*entry].fields;
                ColumnType::map(self.describe(&pair[0].ty, path), self.describe(&pair[1].ty, path))
            }
            Type::Message(id) => self.message(*id, path),
        }
    }

    fn message(&mut self, id: MessageId, path: &str) -> ColumnType {
        let message = &self.schema.messages[id];
        match message.well_known {
            Some(WellKnown::Wrapper) => self.describe(&message.fields[0].ty, path),
            Some(WellKnown::Timestamp) => ColumnType::TIMESTAMP,
            Some(WellKnown::Duration) => ColumnType::Interval,
            // Each value has its own scale.
            Some(WellKnown::Decimal) => ColumnType::Text,
            Some(WellKnown::Date) => ColumnType::Date,
            Some(WellKnown::TimeOfDay) => ColumnType::Time(TimeUnit::Micro),
            Some(WellKnown::Document) => ColumnType::Json,
            None if self.enclosing.contains(&id) => ColumnType::Json,
            None if self.messages > MAX_MESSAGES || self.enclosing.len() > MAX_DEPTH => ColumnType::Json,
            None => {
                self.messages += 1;
                self.enclosing.push(id);
                let fields = message.fields.iter().map(|field| {
                    (field.name.clone(), self.field(field, &format!("{path}{}", field_suffix(&field.name))))
                });
                let ty = ColumnType::Struct(fields.collect());
                self.enclosing.pop();
                ty
            }
        }
    }
}

fn leaf_type(leaf: Leaf) -> ColumnType {
    match leaf {
        Leaf::Bool => ColumnType::Boolean,
        Leaf::Int32 | Leaf::Sint32 => ColumnType::INTEGER,
        Leaf::Int64 | Leaf::Sint64 => ColumnType::BIGINT,
        Leaf::Uint32 => ColumnType::Integer { bytes: 4, signed: false },
        Leaf::Uint64 => ColumnType::Integer { bytes: 8, signed: false },
        Leaf::Float => ColumnType::Float,
        Leaf::Double => ColumnType::Double,
        // Not ENUM: a later schema may add values.
        Leaf::String | Leaf::Enum(_) => ColumnType::Text,
        Leaf::Bytes => ColumnType::Blob,
    }
}
