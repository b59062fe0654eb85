//! A writer's schema as a flat list of nodes, in which a recursive type is just an index.

use std::collections::HashMap;

use kafka_import_base::TimeUnit;
use serde_json::Value;

use crate::decode::logical::Logical;

pub(crate) type NodeId = usize;

/// A value with no parts: how it is encoded and what it means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Leaf {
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
pub(crate) enum Node {
    Null,
    Leaf(Leaf),
    Enum(Vec<String>),
    Array(NodeId),
    Map(NodeId),
    Union(Vec<NodeId>),
    Record(Vec<Field>),
}

#[derive(Debug)]
pub(crate) struct Field {
    pub name: String,
    pub aliases: Vec<String>,
    /// `"name":`, ready to copy.
    pub json_key: Vec<u8>,
    pub node: NodeId,
    /// Null if it has none.
    pub default: Value,
}

#[derive(Debug, Default)]
pub(crate) struct WriterSchema {
    pub nodes: Vec<Node>,
    pub root: NodeId,
    /// The full name of each named type.
    pub names: HashMap<NodeId, String>,
    /// Those of Connect and Debezium.
    pub logicals: HashMap<NodeId, Logical>,
}

impl std::ops::Index<NodeId> for WriterSchema {
    type Output = Node;

    #[inline]
    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }
}

impl WriterSchema {
    /// A named type's name, without its namespace.
    pub(crate) fn short_name(&self, node: NodeId) -> Option<&str> {
        self.names.get(&node)?.rsplit('.').next()
    }

    /// The branches but null, each with the name that it goes by in a path or a column.
    pub(crate) fn named_branches(&self, branches: &[NodeId]) -> Vec<(String, NodeId)> {
        let is_shared = |name| {
            branches
                .iter()
                .filter(|&&other| self.short_name(other).is_some_and(|other| other.eq_ignore_ascii_case(name)))
                .count()
                > 1
        };
        let name = |node| match (self.short_name(node), &self[node]) {
            (Some(name), _) => Some(if is_shared(name) { &self.names[&node] } else { name }),
            (_, Node::Leaf(leaf)) => Some(leaf.primitive()),
            (_, Node::Array(_)) => Some("array"),
            (_, Node::Map(_)) => Some("map"),
            _ => None,
        };
        branches.iter().filter_map(|&node| Some((name(node)?.to_owned(), node))).collect()
    }

    /// Whether one column would not tell a union's values apart, or hold them all.
    pub(crate) fn needs_branch_names(&self, branches: &[NodeId]) -> bool {
        let count = |is_it: fn(&Node) -> bool| branches.iter().filter(|&&node| is_it(&self[node])).count();
        let bytes = count(|node| matches!(node, Node::Leaf(Leaf::Bytes | Leaf::Fixed(_))));
        let with_bytes = count(|node| matches!(node, Node::Null | Node::Leaf(Leaf::String)));
        count(|node| matches!(node, Node::Record(_))) > 1 || bytes > 0 && bytes + with_bytes < branches.len()
    }
}

impl Leaf {
    /// The size of the `fixed` that it is written as, if it is one.
    pub(crate) fn fixed_size(self) -> Option<usize> {
        match self {
            Self::Fixed(size) => Some(size),
            Self::Decimal { size, .. } | Self::UuidBytes { size } => size,
            Self::Duration => Some(12),
            _ => None,
        }
    }

    /// The type that it is written as.
    pub(crate) fn primitive(self) -> &'static str {
        match self {
            _ if self.fixed_size().is_some() => "fixed",
            Self::Boolean => "boolean",
            Self::Int | Self::Date | Self::Time(TimeUnit::Milli) => "int",
            Self::Long | Self::Time(_) | Self::Timestamp { .. } => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::String | Self::UuidString => "string",
            _ => "bytes",
        }
    }
}

impl Node {
    pub(crate) fn children(&self) -> Vec<NodeId> {
        match self {
            Self::Null | Self::Leaf(_) | Self::Enum(_) => Vec::new(),
            Self::Array(inner) | Self::Map(inner) => vec![*inner],
            Self::Union(branches) => branches.clone(),
            Self::Record(fields) => fields.iter().map(|field| field.node).collect(),
        }
    }
}
