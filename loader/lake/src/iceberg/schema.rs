//! Iceberg's schemas: as the metadata spells them, as the engine's columns, and as Arrow's fields.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, SchemaRef};
use kafka_import_base::{Column, ColumnType, TimeUnit};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Schema {
    pub schema_id: i32,
    pub fields: Vec<Field>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Field {
    pub id: i32,
    pub name: String,
    pub required: bool,
    #[serde(rename = "type")]
    pub ty: Type,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Spelled", into = "Spelled")]
pub(super) enum Type {
    Plain(ColumnType),
    Fixed(usize),
    Struct(Vec<Field>),
    List(Box<Field>),
    Map(Box<[Field; 2]>),
}

const NAMED: [(&str, ColumnType); 12] = [
    ("boolean", ColumnType::Boolean),
    ("int", ColumnType::INTEGER),
    ("long", ColumnType::BIGINT),
    ("float", ColumnType::Float),
    ("double", ColumnType::Double),
    ("date", ColumnType::Date),
    ("time", ColumnType::Time(TimeUnit::Micro)),
    ("timestamp", ColumnType::TIMESTAMP),
    ("timestamptz", ColumnType::Timestamp { unit: TimeUnit::Micro, zoned: true }),
    ("string", ColumnType::Text),
    ("uuid", ColumnType::Uuid),
    ("binary", ColumnType::Blob),
];

impl Schema {
    pub(super) fn new(schema_id: i32, fields: Vec<Field>) -> Self {
        Self { schema_id, fields, other: Map::from_iter([("type".to_owned(), "struct".into())]) }
    }

    /// The field with this id, if only structs lead to it, and its place in each of them.
    pub(super) fn find(&self, id: i32) -> Option<(&Field, Vec<usize>)> {
        fn among(fields: &[Field], id: i32) -> Option<(&Field, Vec<usize>)> {
            fields.iter().enumerate().find_map(|(place, field)| match &field.ty {
                _ if field.id == id => Some((field, vec![place])),
                Type::Struct(members) => among(members, id).map(|(found, rest)| (found, [vec![place], rest].concat())),
                _ => None,
            })
        }
        among(&self.fields, id)
    }

    pub(super) fn arrow(&self) -> SchemaRef {
        Arc::new(arrow_schema::Schema::new(Vec::from_iter(self.fields.iter().map(Field::arrow))))
    }
}

impl Field {
    pub(super) fn new(id: i32, name: &str, required: bool, ty: Type) -> Self {
        Self { id, name: name.to_owned(), required, ty, other: Map::new() }
    }

    pub(super) fn column(&self) -> Column {
        Column { name: self.name.clone(), ty: self.ty.column_type(), nullable: !self.required }
    }

    /// Itself, and all inside it.
    pub(super) fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.ty.parts().iter().flat_map(Self::all)).collect()
    }

    fn arrow(&self) -> arrow_schema::Field {
        let of_type = |data_type| arrow_schema::Field::new(&self.name, data_type, true);
        let field = match &self.ty {
            Type::Plain(ColumnType::Json) => of_type(DataType::Utf8),
            Type::Plain(ty) => ty.arrow_field(&self.name),
            Type::Fixed(length) => of_type(DataType::FixedSizeBinary(*length as i32)),
            Type::Struct(members) => of_type(DataType::Struct(members.iter().map(Self::arrow).collect())),
            Type::List(element) => of_type(DataType::List(Arc::new(element.arrow()))),
            Type::Map(pair) => {
                let entries =
                    arrow_schema::Field::new_struct("key_value", pair.each_ref().map(Self::arrow).to_vec(), false);
                of_type(DataType::Map(Arc::new(entries), false))
            }
        };
        let mut metadata = HashMap::from([(parquet::arrow::PARQUET_FIELD_ID_META_KEY.to_owned(), self.id.to_string())]);
        metadata.extend(field.metadata().iter().map(|(name, value)| (name.clone(), value.clone())));
        field.with_nullable(!self.required).with_metadata(metadata)
    }
}

impl Type {
    pub(super) fn parts(&self) -> &[Field] {
        match self {
            Self::Struct(members) => members,
            Self::List(element) => std::slice::from_ref(element),
            Self::Map(pair) => &pair[..],
            Self::Plain(_) | Self::Fixed(_) => &[],
        }
    }

    pub(super) fn parts_mut(&mut self) -> &mut [Field] {
        match self {
            Self::Struct(members) => members,
            Self::List(element) => std::slice::from_mut(element),
            Self::Map(pair) => &mut pair[..],
            Self::Plain(_) | Self::Fixed(_) => &mut [],
        }
    }

    pub(super) fn column_type(&self) -> ColumnType {
        match self {
            Self::Plain(ty) => ty.clone(),
            Self::Fixed(_) => ColumnType::Blob,
            Self::Struct(members) => ColumnType::Struct(
                members.iter().map(|member| (member.name.clone(), member.ty.column_type())).collect(),
            ),
            Self::List(element) => ColumnType::list(element.ty.column_type()),
            Self::Map(pair) => ColumnType::map(pair[0].ty.column_type(), pair[1].ty.column_type()),
        }
    }

    /// Whether Iceberg has this type, which has no parts.
    pub(super) fn exists(ty: &ColumnType) -> bool {
        matches!(ty, ColumnType::Json | ColumnType::Decimal { .. }) || NAMED.iter().any(|(_, known)| known == ty)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelled {
    Name(String),
    Nested(Nested),
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "kebab-case")]
enum Nested {
    Struct { fields: Vec<Field> },
    List { element_id: i32, element: Type, element_required: bool },
    Map { key_id: i32, key: Type, value_id: i32, value: Type, value_required: bool },
}

impl TryFrom<Spelled> for Type {
    type Error = String;

    fn try_from(spelled: Spelled) -> Result<Self, String> {
        Ok(match spelled {
            Spelled::Name(name) => {
                named(&name).ok_or_else(|| format!("there is no type {name} in format version 2"))?
            }
            Spelled::Nested(Nested::Struct { fields }) => Self::Struct(fields),
            Spelled::Nested(Nested::List { element_id, element, element_required }) => {
                Self::List(Box::new(Field::new(element_id, "element", element_required, element)))
            }
            Spelled::Nested(Nested::Map { key_id, key, value_id, value, value_required }) => Self::Map(Box::new([
                Field::new(key_id, "key", true, key),
                Field::new(value_id, "value", value_required, value),
            ])),
        })
    }
}

fn named(name: &str) -> Option<Type> {
    if let Some(length) = name.strip_prefix("fixed[") {
        return length.strip_suffix(']')?.trim().parse::<u16>().ok().map(|length| Type::Fixed(length.into()));
    }
    if let Some(digits) = name.strip_prefix("decimal(") {
        let (precision, scale) = digits.strip_suffix(')')?.split_once(',')?;
        let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
        let is_valid = (1..=38).contains(&precision) && scale <= precision;
        return is_valid.then_some(Type::Plain(ColumnType::Decimal { precision, scale }));
    }
    NAMED.into_iter().find(|(known, _)| *known == name).map(|(_, ty)| Type::Plain(ty))
}

impl From<Type> for Spelled {
    fn from(ty: Type) -> Self {
        Self::Nested(match ty {
            Type::Fixed(length) => return Self::Name(format!("fixed[{length}]")),
            Type::Plain(ColumnType::Decimal { precision, scale }) => {
                return Self::Name(format!("decimal({precision}, {scale})"));
            }
            Type::Plain(ty) => {
                let name = NAMED.into_iter().find(|(_, known)| *known == ty);
                return Self::Name(name.map_or("string", |(name, _)| name).to_owned());
            }
            Type::Struct(fields) => Nested::Struct { fields },
            Type::List(element) => {
                Nested::List { element_id: element.id, element_required: element.required, element: element.ty }
            }
            Type::Map(pair) => {
                let [key, value] = *pair;
                let (key_id, value_id, value_required) = (key.id, value.id, value.required);
                Nested::Map { key_id, key: key.ty, value_id, value: value.ty, value_required }
            }
        })
    }
}
