//! A writer's schema as a flat list of nodes, in which a recursive type is just an index.

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::schema::{InnerDecimalSchema, Name, UuidSchema};
use kafka_import_base::TimeUnit;
use serde_json::Value;

use super::attributes::{Attributes, attributes};
use super::tidy::tidied;
use crate::decode::logical::Logical;
use crate::decode::scalar::write_json_string;

pub(super) type NodeId = usize;

/// A value with no parts: how it is encoded and what it means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Leaf {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Decimal { precision: usize, scale: i32, size: Option<usize> },
    BigDecimal,
    UuidString,
    UuidBytes { size: Option<usize> },
    Date,
    Time(TimeUnit),
    Timestamp { unit: TimeUnit, zoned: bool },
    Duration,
}

#[derive(Debug)]
pub(super) enum Node {
    Null,
    Leaf(Leaf),
    Enum(Vec<String>),
    Array(NodeId),
    Map(NodeId),
    Union(Vec<NodeId>),
    Record(Vec<Field>),
}

#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    /// `"name":`, ready to copy.
    pub json_key: Vec<u8>,
    pub node: NodeId,
}

#[derive(Debug)]
pub(super) struct WriterSchema {
    nodes: Vec<Node>,
    pub root: NodeId,
    /// The full name of each named type.
    pub names: HashMap<NodeId, String>,
    /// Those of Connect and Debezium.
    pub logicals: HashMap<NodeId, Logical>,
    /// As JSON, by record and field.
    pub defaults: HashMap<(NodeId, String), String>,
}

impl std::ops::Index<NodeId> for WriterSchema {
    type Output = Node;

    #[inline]
    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }
}

impl WriterSchema {
    pub(super) fn parse(text: &str, references: &[&str]) -> Result<Self, String> {
        super::names::accept_any();
        let given = references;
        let references = references.iter().map(|text| tidied(text)).collect::<Result<Vec<_>, _>>()?;
        let (root, references) =
            Schema::parse_str_with_list(&tidied(text)?, &references).map_err(|error| error.to_string())?;
        let mut flattener = Flattener::default();
        for reference in &references {
            flattener.add(reference);
        }
        let root_node = flattener.add(&root);
        let nodes: Option<Vec<Node>> = flattener.nodes.into_iter().collect();
        let names = flattener.named.into_iter().map(|(name, node)| (node, name.to_string())).collect();
        let nodes = nodes.ok_or("it refers to a type that it does not define")?;
        let schema = Self { nodes, root: root_node, names, logicals: HashMap::new(), defaults: HashMap::new() };
        let Attributes { logicals, defaults } = attributes(&schema, text, given);
        Ok(Self { logicals, defaults, ..schema })
    }
}

/// The name of the type that a schema's text defines.
pub(super) fn full_name(text: &str) -> Option<String> {
    let schema: Value = serde_json::from_str(text).ok()?;
    let name = schema.get("name")?.as_str()?;
    let namespace = schema["namespace"].as_str().filter(|namespace| !namespace.is_empty() && !name.contains('.'));
    Some(namespace.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}.{name}")))
}

#[derive(Default)]
struct Flattener {
    /// `None` until a named type that was only referred to is defined.
    nodes: Vec<Option<Node>>,
    named: HashMap<Name, NodeId>,
}

impl Flattener {
    fn add(&mut self, schema: &Schema) -> NodeId {
        let next = self.nodes.len();
        let id = schema.name().map_or(next, |name| *self.named.entry(name.clone()).or_insert(next));
        if id == next {
            self.nodes.push(None);
        }
        let timestamp = |unit, zoned| Node::Leaf(Leaf::Timestamp { unit, zoned });
        let node = match schema {
            Schema::Ref { .. } => return id,
            Schema::Null => Node::Null,
            Schema::Boolean => Node::Leaf(Leaf::Boolean),
            Schema::Int => Node::Leaf(Leaf::Int),
            Schema::Long => Node::Leaf(Leaf::Long),
            Schema::Float => Node::Leaf(Leaf::Float),
            Schema::Double => Node::Leaf(Leaf::Double),
            Schema::Bytes => Node::Leaf(Leaf::Bytes),
            Schema::String => Node::Leaf(Leaf::String),
            Schema::Fixed(fixed) => Node::Leaf(Leaf::Fixed(fixed.size)),
            Schema::Decimal(decimal) => Node::Leaf(Leaf::Decimal {
                precision: decimal.precision.get(),
                scale: decimal.scale.try_into().unwrap_or(i32::MAX),
                size: match &decimal.inner {
                    InnerDecimalSchema::Bytes => None,
                    InnerDecimalSchema::Fixed(fixed) => Some(fixed.size),
                },
            }),
            Schema::BigDecimal => Node::Leaf(Leaf::BigDecimal),
            Schema::Uuid(UuidSchema::String) => Node::Leaf(Leaf::UuidString),
            Schema::Uuid(UuidSchema::Bytes) => Node::Leaf(Leaf::UuidBytes { size: None }),
            Schema::Uuid(UuidSchema::Fixed(fixed)) => Node::Leaf(Leaf::UuidBytes { size: Some(fixed.size) }),
            Schema::Date => Node::Leaf(Leaf::Date),
            Schema::TimeMillis => Node::Leaf(Leaf::Time(TimeUnit::Milli)),
            Schema::TimeMicros => Node::Leaf(Leaf::Time(TimeUnit::Micro)),
            Schema::TimestampMillis => timestamp(TimeUnit::Milli, true),
            Schema::TimestampMicros => timestamp(TimeUnit::Micro, true),
            Schema::TimestampNanos => timestamp(TimeUnit::Nano, true),
            Schema::LocalTimestampMillis => timestamp(TimeUnit::Milli, false),
            Schema::LocalTimestampMicros => timestamp(TimeUnit::Micro, false),
            Schema::LocalTimestampNanos => timestamp(TimeUnit::Nano, false),
            Schema::Duration(_) => Node::Leaf(Leaf::Duration),
            Schema::Enum(labels) => Node::Enum(labels.symbols.clone()),
            Schema::Array(array) => Node::Array(self.add(&array.items)),
            Schema::Map(map) => Node::Map(self.add(&map.types)),
            Schema::Union(union) => Node::Union(union.variants().iter().map(|branch| self.add(branch)).collect()),
            Schema::Record(record) => Node::Record(record.fields.iter().map(|field| self.field(field)).collect()),
        };
        self.nodes[id] = Some(node);
        id
    }

    fn field(&mut self, field: &apache_avro::schema::RecordField) -> Field {
        let mut json_key = Vec::new();
        write_json_string(&field.name, &mut json_key);
        json_key.push(b':');
        Field { name: field.name.clone(), aliases: field.aliases.clone(), json_key, node: self.add(&field.schema) }
    }
}
