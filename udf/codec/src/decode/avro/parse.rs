//! Reads a schema's text as registries hold it. `apache-avro` refuses much that Java takes, and drops a decimal whose
//! parameters it dislikes, so that its bytes would be misread.

use std::collections::{HashMap, HashSet};

use kafka_import_base::{TimeUnit, excerpt};
use serde_json::Value;

use super::schema::{Field, Leaf, Node, NodeId, WriterSchema};
use crate::decode::logical::Logical;
use crate::decode::scalar::write_json_string;

type Parsed<T> = Result<T, String>;

impl WriterSchema {
    /// It may use the types that `references` define, in any order.
    pub(crate) fn parse(text: &str, references: &[&str]) -> Parsed<Self> {
        let texts = [text].into_iter().chain(references.iter().copied());
        let json = |text: &str| serde_json::from_reader(json_comments::StripComments::new(text.as_bytes()));
        let files: Vec<Value> =
            texts.map(json).collect::<Result<_, _>>().map_err(|error| format!("it is not JSON: {error}"))?;
        let mut parser = Parser::default();
        files.iter().enumerate().try_for_each(|(number, file)| parser.declare(file, "", number))?;
        parser.schema.root = parser.node(&files[0], "", &Value::Null)?;
        while let Some(Definition { node, text, name, field, .. }) = parser.waiting.pop() {
            parser.schema.nodes[node] = parser.define(node, text, &name, field)?;
            parser.schema.names.insert(node, name);
        }
        Ok(parser.schema)
    }
}

#[derive(Default)]
struct Parser<'a> {
    schema: WriterSchema,
    /// Each named type's definition, and the number of the file that has it.
    declared: HashMap<String, (&'a Value, usize)>,
    nodes: HashMap<String, NodeId>,
    /// Named types that are used and not yet read, so that a long chain of them takes no stack.
    waiting: Vec<Definition<'a>>,
}

struct Definition<'a> {
    node: NodeId,
    text: &'a Value,
    name: String,
    /// The field whose type it is, if it is defined there.
    field: &'a Value,
}

impl<'a> Parser<'a> {
    /// Finds the named types. Of two files that define one, the first counts.
    fn declare(&mut self, text: &'a Value, namespace: &str, file: usize) -> Parsed<()> {
        let name = defined_name(text, namespace)?;
        if let Some(name) = &name {
            let (known, known_file) = *self.declared.entry(name.clone()).or_insert((text, file));
            if known_file == file && !std::ptr::eq(known, text) && known != text {
                return Err(format!("it defines {} twice", excerpt(name)));
            }
        }
        let fields = text["fields"].as_array().into_iter().flatten().map(|field| &field["type"]);
        let parts = ["type", "items", "values"].into_iter().filter_map(|part| text.get(part));
        let mut parts = text.as_array().into_iter().flatten().chain(fields).chain(parts);
        parts.try_for_each(|part| self.declare(part, name.as_deref().map_or(namespace, namespace_of), file))
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.schema.nodes.push(node);
        self.schema.nodes.len() - 1
    }

    /// `field` is the field that has this type. Many schemas state a logical type there.
    fn node(&mut self, text: &'a Value, namespace: &str, field: &'a Value) -> Parsed<NodeId> {
        if let Some(name) = defined_name(text, namespace)? {
            return self.named(name, field);
        }
        let attribute = |name: &str| if text[name].is_null() { &field[name] } else { &text[name] };
        let node = match (text, text.as_str().or(text["type"].as_str())) {
            (Value::Array(branches), _) => {
                let branches =
                    branches.iter().map(|branch| self.node(branch, namespace, field)).collect::<Parsed<Vec<_>>>()?;
                if branches.iter().any(|&branch| matches!(self.schema[branch], Node::Union(_))) {
                    return Err("it has a union directly in a union".into());
                }
                Node::Union(branches)
            }
            (Value::Object(members), None) if members.contains_key("type") => {
                return self.node(&text["type"], namespace, text);
            }
            (_, None) => return Err(format!("{} is not a type", excerpt(&text.to_string()))),
            (_, Some("null")) => Node::Null,
            (Value::Object(_), Some("array")) => Node::Array(self.node(&text["items"], namespace, &Value::Null)?),
            (Value::Object(_), Some("map")) => Node::Map(self.node(&text["values"], namespace, &Value::Null)?),
            (_, Some(name)) => match primitive(name) {
                Some(leaf) => Node::Leaf(meant(leaf, &attribute)?),
                None => {
                    let full = format!("{namespace}.{name}");
                    let is_near = !name.contains('.') && self.declared.contains_key(&full);
                    return self
                        .named(if is_near { full } else { name.trim_start_matches('.').to_owned() }, &Value::Null);
                }
            },
        };
        let logical = connect_type(&attribute, None).filter(|_| matches!(node, Node::Leaf(_)));
        let node = self.add(node);
        self.schema.logicals.extend(logical.map(|logical| (node, logical)));
        Ok(node)
    }

    fn named(&mut self, name: String, field: &'a Value) -> Parsed<NodeId> {
        if let Some(&node) = self.nodes.get(&name) {
            return Ok(node);
        }
        let (text, _) = *self
            .declared
            .get(&name)
            .ok_or_else(|| format!("it refers to {}, which it does not define", excerpt(&name)))?;
        let node = self.add(Node::Null);
        self.nodes.insert(name.clone(), node);
        self.waiting.push(Definition { node, text, name, field });
        Ok(node)
    }

    fn define(&mut self, node: NodeId, text: &'a Value, name: &str, field: &Value) -> Parsed<Node> {
        let lacks = |what: &str| format!("{} has no valid {what}", excerpt(name));
        let attribute = |name: &str| if text[name].is_null() { &field[name] } else { &text[name] };
        self.schema.logicals.extend(connect_type(&|name| &text[name], Some(name)).map(|logical| (node, logical)));
        Ok(match text["type"].as_str() {
            Some("enum") => Node::Enum(texts(&text["symbols"]).ok_or_else(|| lacks("symbols"))?),
            Some("fixed") => {
                Node::Leaf(meant(Leaf::Fixed(number(&text["size"]).ok_or_else(|| lacks("size"))?), &attribute)?)
            }
            _ => {
                let (mut fields, mut names) = (Vec::new(), HashSet::new());
                for field in text["fields"].as_array().ok_or_else(|| lacks("fields"))? {
                    let field_name = field["name"].as_str().filter(|name| names.insert(*name));
                    let field_name =
                        field_name.ok_or_else(|| format!("{} has a field without a name of its own", excerpt(name)))?;
                    let mut json_key = Vec::new();
                    write_json_string(field_name, &mut json_key);
                    json_key.push(b':');
                    fields.push(Field {
                        name: field_name.to_owned(),
                        aliases: texts(&field["aliases"]).unwrap_or_default(),
                        json_key,
                        node: self.node(&field["type"], namespace_of(name), field)?,
                        default: field["default"].clone(),
                    });
                }
                Node::Record(fields)
            }
        })
    }
}

/// The full name of the type that `text` defines, if it is one that has a name.
fn defined_name(text: &Value, namespace: &str) -> Parsed<Option<String>> {
    let Some(kind @ ("record" | "error" | "enum" | "fixed")) = text["type"].as_str() else { return Ok(None) };
    let name = text["name"].as_str().ok_or_else(|| format!("it has a type \"{kind}\" without a name"))?;
    Ok(Some(match text["namespace"].as_str().unwrap_or(namespace) {
        namespace if namespace.is_empty() || name.contains('.') => name.trim_start_matches('.').to_owned(),
        namespace => format!("{namespace}.{name}"),
    }))
}

fn namespace_of(full_name: &str) -> &str {
    full_name.rsplit_once('.').map_or("", |(namespace, _)| namespace)
}

fn texts(list: &Value) -> Option<Vec<String>> {
    list.as_array()?.iter().map(|text| text.as_str().map(str::to_owned)).collect()
}

/// Also `"2"` and `2.0`.
fn number<T: TryFrom<i64>>(value: &Value) -> Option<T> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (number.fract() == 0.0).then(|| (number as i64).try_into().ok())?
}

fn primitive(name: &str) -> Option<Leaf> {
    let all = [Leaf::Boolean, Leaf::Int, Leaf::Long, Leaf::Float, Leaf::Double, Leaf::Bytes, Leaf::String];
    all.into_iter().find(|leaf| leaf.primitive() == name)
}

type Attributes<'a, 'b> = &'a dyn Fn(&str) -> &'b Value;

fn connect_type(attribute: Attributes, full_name: Option<&str>) -> Option<Logical> {
    let parameter = |name: &str| number(&attribute("connect.parameters")[name]);
    Logical::named(attribute("connect.name").as_str().or(full_name)?, parameter)
}

/// What a plain type stands for, by Avro's name for it or by Connect's. An unknown name leaves it plain.
fn meant(plain: Leaf, attribute: Attributes) -> Parsed<Leaf> {
    use TimeUnit::{Micro, Milli, Nano};
    let is_decimal = attribute("connect.name") == "org.apache.kafka.connect.data.Decimal";
    let connects = || connect_type(attribute, None).and_then(Logical::avro_name).or(is_decimal.then_some("decimal"));
    let Some(name) = attribute("logicalType").as_str().or_else(connects) else { return Ok(plain) };
    let timestamp = |unit| Leaf::Timestamp { unit, zoned: !name.starts_with("local-") };
    Ok(match (plain, name.trim_start_matches("local-")) {
        (Leaf::Bytes | Leaf::Fixed(_), "decimal") => {
            let parameter = |own: &str, connects: &str| {
                [attribute(own), &attribute("connect.parameters")[connects]].into_iter().find(|value| !value.is_null())
            };
            let scale = parameter("scale", "scale").map_or((!is_decimal).then_some(0), number);
            let precision =
                parameter("precision", "connect.decimal.precision").and_then(number).filter(|digits| *digits > 0);
            let scale = scale.ok_or("it has a decimal whose scale is not a whole number")?;
            Leaf::Decimal { precision: precision.unwrap_or(38), scale, size: plain.fixed_size() }
        }
        (Leaf::Bytes, "big-decimal") => Leaf::BigDecimal,
        (Leaf::String, "uuid") => Leaf::UuidString,
        (Leaf::Bytes | Leaf::Fixed(16), "uuid") => Leaf::UuidBytes { size: plain.fixed_size() },
        (Leaf::Int, "date") => Leaf::Date,
        (Leaf::Int, "time-millis") => Leaf::Time(Milli),
        (Leaf::Long, "time-micros") => Leaf::Time(Micro),
        (Leaf::Long, "timestamp-millis") => timestamp(Milli),
        (Leaf::Long, "timestamp-micros") => timestamp(Micro),
        (Leaf::Long, "timestamp-nanos") => timestamp(Nano),
        (Leaf::Fixed(12), "duration") => Leaf::Duration,
        _ => plain,
    })
}
