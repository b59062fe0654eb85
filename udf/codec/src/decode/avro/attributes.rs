//! Finds the logical types that Connect's converter notes in a schema, and its fields' defaults.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::schema::{Node, NodeId, WriterSchema, full_name};
use crate::decode::logical::Logical;

#[derive(Default)]
pub(super) struct Attributes {
    pub logicals: HashMap<NodeId, Logical>,
    pub defaults: HashMap<(NodeId, String), String>,
}

/// `writer` was parsed from `text` and its `references`.
pub(super) fn attributes(writer: &WriterSchema, text: &str, references: &[&str]) -> Attributes {
    let mut found = Attributes::default();
    for (place, text) in [text].iter().chain(references).enumerate() {
        let name = full_name(text);
        let named = writer.names.iter().find(|(_, known)| Some(*known) == name.as_ref()).map(|(node, _)| *node);
        if let (Some(node), Ok(json)) = (named.or((place == 0).then_some(writer.root)), serde_json::from_str(text)) {
            find(writer, node, &json, &mut found);
        }
    }
    found
}

/// Walks the schema's text beside its nodes, which keep no custom attributes.
fn find(writer: &WriterSchema, node: NodeId, json: &Json, found: &mut Attributes) {
    let parameter = |name: &str| json["connect.parameters"][name].as_str()?.parse().ok();
    let name = json["connect.name"].as_str().or(writer.names.get(&node).map(String::as_str));
    found.logicals.extend(name.and_then(|name| Logical::named(name, parameter)).map(|logical| (node, logical)));
    for field in json["fields"].as_array().into_iter().flatten().filter(|field| !field["default"].is_null()) {
        let name = field["name"].as_str().unwrap_or_default();
        found.defaults.insert((node, name.to_owned()), field["default"].to_string());
    }
    let parts: Vec<&Json> = match &writer[node] {
        _ if json.is_string() => return,
        Node::Array(_) => vec![&json["items"]],
        Node::Map(_) => vec![&json["values"]],
        Node::Union(_) => json.as_array().into_iter().flatten().collect(),
        _ => json["fields"].as_array().into_iter().flatten().map(|field| &field["type"]).collect(),
    };
    for (child, part) in children(&writer[node]).into_iter().zip(parts).filter(|(_, part)| !part.is_null()) {
        find(writer, child, part, found);
    }
}

pub(super) fn children(node: &Node) -> Vec<NodeId> {
    match node {
        Node::Null | Node::Leaf(_) | Node::Enum(_) => Vec::new(),
        Node::Array(inner) | Node::Map(inner) => vec![*inner],
        Node::Union(branches) => branches.clone(),
        Node::Record(fields) => fields.iter().map(|field| field.node).collect(),
    }
}
