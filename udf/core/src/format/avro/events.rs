//! Avro as a tree of values, for readers that have no columns to plan for.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use super::cursor::Cursor;
use super::schema::{Leaf, Node, NodeId, WriterSchema, full_name};
use super::{describe, fingerprint};
use crate::cdc::logical::Logical;
use crate::cdc::value::{Field, Fields, Value};
use crate::format::fault::Decoded;
use crate::format::limits::deeper;
use crate::format::scalar::{Scalar, TakesScalar, utf8};
use crate::types::ColumnType;

/// A writer's schema, with the logical types that Connect's converter notes in it.
pub struct Schema {
    writer: WriterSchema,
    /// By node.
    meanings: Vec<Meaning>,
}

#[derive(Clone)]
struct Meaning {
    logical: Option<Logical>,
    ty: ColumnType,
}

impl Schema {
    pub fn parse(text: &str, references: &[&str]) -> Result<Self, String> {
        let writer = WriterSchema::parse(text, references)?;
        let mut logicals = HashMap::new();
        for (place, text) in [text].iter().chain(references).enumerate() {
            let name = full_name(text);
            let named = writer.names.iter().find(|(_, known)| Some(*known) == name.as_ref()).map(|(node, _)| *node);
            if let (Some(node), Ok(json)) = (named.or((place == 0).then_some(writer.root)), serde_json::from_str(text))
            {
                find_logicals(&writer, node, &json, &mut logicals);
            }
        }
        let mut schema = Self { writer, meanings: Vec::new() };
        let (mut waiting, mut seen) = (vec![schema.writer.root], HashSet::new());
        while let Some(node) = waiting.pop() {
            if seen.insert(node) {
                let unknown = Meaning { logical: None, ty: ColumnType::Unknown };
                schema.meanings.resize(schema.meanings.len().max(node + 1), unknown);
                let ty = column_type(&schema.writer, node, &logicals, 0);
                schema.meanings[node] = Meaning { logical: logicals.get(&node).copied(), ty };
                waiting.extend(children(&schema.writer[node]));
            }
        }
        Ok(schema)
    }

    pub fn name(&self) -> &str {
        self.writer.names.get(&self.writer.root).map_or("", String::as_str)
    }

    pub fn fingerprint(&self) -> Result<i64, String> {
        fingerprint::fingerprint(&self.writer).map(i64::from_le_bytes)
    }

    /// Reads one value that takes all of `bytes`.
    pub fn read<'a>(&'a self, bytes: &'a [u8]) -> Decoded<Value<'a>> {
        let mut cursor = Cursor::new(bytes);
        let value = self.value(self.writer.root, &mut cursor, 0)?;
        cursor.finish().map(|()| value)
    }

    /// Reads one value, and gives what follows it.
    pub fn read_first<'a>(&'a self, bytes: &'a [u8]) -> Decoded<(Value<'a>, &'a [u8])> {
        let mut cursor = Cursor::new(bytes);
        let value = self.value(self.writer.root, &mut cursor, 0)?;
        Ok((value, &bytes[bytes.len() - cursor.remaining()..]))
    }

    /// Inlined, so that a field that is not nested costs no call.
    #[inline(always)]
    fn value<'a>(&'a self, mut node: NodeId, cursor: &mut Cursor<'a>, depth: usize) -> Decoded<Value<'a>> {
        if let Node::Union(branches) = &self.writer[node] {
            node = *cursor.choose(branches)?;
        }
        let value = match &self.writer[node] {
            Node::Null => return Ok(Value::Null),
            Node::Leaf(Leaf::Long) => Value::Scalar(Scalar::Int(cursor.long()?)),
            Node::Leaf(Leaf::String) => {
                let bytes = cursor.bytes()?;
                simdutf8::basic::from_utf8(bytes).map_or(Value::Bytes(bytes.into()), |text| Value::Text(text.into()))
            }
            Node::Leaf(Leaf::Bytes) => Value::Bytes(cursor.bytes()?.into()),
            Node::Leaf(Leaf::Decimal { scale, size: None, .. }) => Value::Decimal(cursor.bytes()?.into(), *scale),
            _ => self.other(node, cursor, depth)?,
        };
        match self.meanings[node].logical {
            None => Ok(value),
            Some(logical) => logical.read(value),
        }
    }

    fn other<'a>(&'a self, node: NodeId, cursor: &mut Cursor<'a>, depth: usize) -> Decoded<Value<'a>> {
        Ok(match &self.writer[node] {
            Node::Null | Node::Union(_) => self.value(node, cursor, deeper(depth)?)?,
            Node::Leaf(leaf) => {
                let mut value = Value::Null;
                cursor.leaf(*leaf, &mut value)?;
                value
            }
            Node::Enum(symbols) => Value::Text(cursor.choose(symbols)?.into()),
            Node::Array(item) => {
                let mut items = Vec::new();
                cursor.items(|cursor, _| self.value(*item, cursor, deeper(depth)?).map(|value| items.push(value)))?;
                Value::List(items)
            }
            Node::Map(item) => {
                let mut fields = Fields::default();
                cursor.entries(|cursor, key| {
                    self.value(*item, cursor, deeper(depth)?).map(|value| fields.push(key, value))
                })?;
                Value::Object(fields)
            }
            Node::Record(declared) => {
                let (before, depth) = (cursor.remaining(), deeper(depth)?);
                let mut fields = Vec::with_capacity(declared.len());
                for field in declared {
                    let value = self.value(field.node, cursor, depth).map_err(|fault| fault.in_field(&field.name))?;
                    let declared = Some(&self.meanings[field.node].ty);
                    fields.push(Field { name: field.name.as_str().into(), value, declared });
                }
                cursor.count_if_empty(before)?;
                Value::Object(Fields(fields))
            }
        })
    }
}

impl TakesScalar for Value<'static> {
    #[inline]
    fn take(&mut self, value: Scalar) -> Decoded {
        *self = value.into();
        Ok(())
    }
}

fn children(node: &Node) -> Vec<NodeId> {
    match node {
        Node::Null | Node::Leaf(_) | Node::Enum(_) => Vec::new(),
        Node::Array(inner) | Node::Map(inner) => vec![*inner],
        Node::Union(branches) => branches.clone(),
        Node::Record(fields) => fields.iter().map(|field| field.node).collect(),
    }
}

/// Walks the schema's text beside its nodes, which keep no custom attributes.
fn find_logicals(writer: &WriterSchema, node: NodeId, json: &Json, found: &mut HashMap<NodeId, Logical>) {
    let parameter = |name: &str| json["connect.parameters"][name].as_str()?.parse().ok();
    let name = json["connect.name"].as_str().or(writer.names.get(&node).map(String::as_str));
    found.extend(name.and_then(|name| Logical::named(name, parameter)).map(|logical| (node, logical)));
    let parts: Vec<&Json> = match &writer[node] {
        _ if json.is_string() => return,
        Node::Array(_) => vec![&json["items"]],
        Node::Map(_) => vec![&json["values"]],
        Node::Union(_) => json.as_array().into_iter().flatten().collect(),
        _ => json["fields"].as_array().into_iter().flatten().map(|field| &field["type"]).collect(),
    };
    for (child, part) in children(&writer[node]).into_iter().zip(parts).filter(|(_, part)| !part.is_null()) {
        find_logicals(writer, child, part, found);
    }
}

fn column_type(writer: &WriterSchema, node: NodeId, logicals: &HashMap<NodeId, Logical>, depth: usize) -> ColumnType {
    const DEEPEST: usize = 8;
    let inner = |node| column_type(writer, node, logicals, depth + 1);
    match (logicals.get(&node), &writer[node]) {
        (Some(logical), _) => logical.column_type(),
        (_, Node::Array(item)) if depth < DEEPEST => ColumnType::list(inner(*item)),
        (_, Node::Union(branches))
            if branches.len() == 2 && branches.iter().any(|&at| matches!(writer[at], Node::Null)) =>
        {
            inner(branches[0]).merge(inner(branches[1]))
        }
        _ => describe::describe(writer, node, "", &mut Default::default()),
    }
}

/// GoldenGate's generic wrapper, and what follows it.
pub struct Wrapped<'a> {
    pub schema_id: i64,
    pub payload: &'a [u8],
    pub rest: &'a [u8],
}

pub fn unwrap(bytes: &[u8]) -> Decoded<Wrapped<'_>> {
    let mut cursor = Cursor::new(bytes);
    cursor.bytes()?;
    let (schema_id, payload) = (cursor.long()?, cursor.bytes()?);
    Ok(Wrapped { schema_id, payload, rest: &bytes[bytes.len() - cursor.remaining()..] })
}

pub fn leading_string(bytes: &[u8]) -> Decoded<&str> {
    utf8(Cursor::new(bytes).bytes()?)
}

pub fn leading_strings(bytes: &[u8]) -> Decoded<[&str; 2]> {
    let mut cursor = Cursor::new(bytes);
    Ok([utf8(cursor.bytes()?)?, utf8(cursor.bytes()?)?])
}
