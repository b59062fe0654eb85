//! JSON as a tree of values, for readers that have no columns to plan for.

use std::borrow::Cow;

use jiter::{Jiter, Peek};
use kafka_import_base::ColumnType;

use super::{document, tokens};
use crate::decode::Payload;
use crate::decode::fault::{Decoded, Fault};
use crate::decode::limits::deeper;
use crate::decode::logical::Logical;
use crate::decode::scalar::{Scalar, utf8};
use crate::decode::value::{Declared, Field, Fields, Value};

/// The payload's text, without a registry's prefix.
pub fn json_text(payload: Payload<'_>) -> Decoded<&str> {
    match document(payload)? {
        Cow::Borrowed(bytes) => utf8(bytes),
        Cow::Owned(_) => Err(Fault::new("it is UTF-16, and changes must be UTF-8")),
    }
}

/// One JSON document.
pub fn parse_json_tree(text: &str) -> Decoded<Value<'_>> {
    let mut parser = Parser { text, tokens: tokens(text.as_bytes(), Vec::new()) };
    let value = parser.next(0)?;
    parser.tokens.finish()?;
    Ok(value)
}

/// Documents that stand back to back.
pub fn parse_json_trees(text: &str) -> Decoded<Vec<Value<'_>>> {
    let text = text.trim_end();
    let mut parser = Parser { text, tokens: tokens(text.as_bytes(), Vec::new()) };
    let mut values = vec![parser.next(0)?];
    while parser.tokens.current_index() < text.len() {
        values.push(parser.next(0)?);
    }
    Ok(values)
}

struct Parser<'a> {
    text: &'a str,
    tokens: Jiter<'a>,
}

impl<'a> Parser<'a> {
    fn next(&mut self, depth: usize) -> Decoded<Value<'a>> {
        let peek = self.tokens.peek()?;
        self.value(peek, depth)
    }

    fn value(&mut self, peek: Peek, depth: usize) -> Decoded<Value<'a>> {
        let text = self.text;
        Ok(match peek {
            Peek::Null => self.tokens.known_null().map(|()| Value::Null)?,
            Peek::True | Peek::False => Value::Scalar(Scalar::Bool(self.tokens.known_bool(peek)?)),
            Peek::String => Value::Text(part_of(text, self.tokens.known_str()?)),
            Peek::Array => {
                let (mut items, mut next) = (Vec::new(), self.tokens.known_array()?);
                while let Some(peek) = next {
                    items.push(self.value(peek, deeper(depth)?)?);
                    next = self.tokens.array_step()?;
                }
                Value::List(items)
            }
            Peek::Object => {
                let mut fields = Fields::default();
                let mut next = self.tokens.known_object()?.map(|name| part_of(text, name));
                while let Some(name) = next {
                    fields.push(name, self.next(deeper(depth)?)?);
                    next = self.tokens.next_key()?.map(|name| part_of(text, name));
                }
                Value::Object(fields)
            }
            _ => {
                let start = self.tokens.current_index();
                self.tokens.known_number_bytes(peek)?;
                Value::Scalar(Scalar::Number(self.tokens.slice_to_current(start)))
            }
        })
    }
}

/// The parser lends a string only until its next token, even one that lies in the text as it is.
fn part_of<'a>(text: &'a str, part: &str) -> Cow<'a, str> {
    let start = part.as_ptr().addr().checked_sub(text.as_ptr().addr());
    start.and_then(|start| text.get(start..)?.get(..part.len())).map_or_else(|| part.to_owned().into(), Cow::Borrowed)
}

/// Reads JSON that may be in Connect's envelope of `schema` and `payload`.
#[derive(Default)]
pub struct Envelopes {
    /// Each schema, with the text that leads up to the payload. The schema is most of a record, and seldom changes.
    known: Vec<(Option<String>, Shape)>,
}

impl Envelopes {
    const MOST_KNOWN: usize = 64;

    pub fn read<'a>(&'a mut self, text: &'a str) -> Decoded<Vec<Value<'a>>> {
        let usual = self.known.iter().enumerate().find_map(|(place, (lead, _))| {
            Some((place, parse_json_tree(text.strip_prefix(lead.as_deref()?)?.strip_suffix('}')?).ok()?))
        });
        let (place, payload) = match usual {
            Some(found) => found,
            None => {
                let mut values = parse_json_trees(text)?;
                let [Value::Object(fields)] = &mut values[..] else { return Ok(values) };
                if fields.0.len() != 2 || !fields.has("schema") || !fields.has("payload") {
                    return Ok(values);
                }
                if self.known.len() == Self::MOST_KNOWN {
                    self.known.clear();
                }
                let shape = Shape::new(fields.get("schema"))?;
                self.known.push((lead(text).map(str::to_owned), shape));
                (self.known.len() - 1, fields.remove("payload"))
            }
        };
        Ok(vec![self.known[place].1.read(payload)?])
    }
}

fn lead(text: &str) -> Option<&str> {
    let schema = text.strip_prefix("{\"schema\":")?;
    let mut tokens = tokens(schema.as_bytes(), Vec::new());
    tokens.next_skip().ok()?;
    let payload = schema.get(tokens.current_index()..)?.strip_prefix(",\"payload\":")?;
    Some(&text[..text.len() - payload.len()])
}

/// A Connect schema.
struct Shape {
    declared: Declared,
    parts: Parts,
}

enum Parts {
    None,
    Logical(Logical),
    /// An array's items, or a map's values.
    Each(Box<Shape>),
    Fields(Vec<(String, Shape)>),
}

impl Shape {
    /// As deep as the parser allowed the schema to be.
    fn new(schema: &Value) -> Decoded<Self> {
        let name = schema.member("name").text().unwrap_or_default();
        let logical = Logical::named(name, |parameter| schema.member("parameters").member(parameter).integer());
        let plain = |ty| (ty, Parts::None);
        let (ty, parts) = match (logical, schema.member("type").text()) {
            (Some(logical), _) => (logical.column_type(), Parts::Logical(logical)),
            (_, None) if *schema == Value::Null => plain(ColumnType::Unknown),
            (_, Some("boolean")) => plain(ColumnType::Boolean),
            (_, Some("int8" | "int16")) => plain(ColumnType::Integer { bytes: 2, signed: true }),
            (_, Some("int32")) => plain(ColumnType::INTEGER),
            (_, Some("int64")) => plain(ColumnType::BIGINT),
            (_, Some("float" | "float32")) => plain(ColumnType::Float),
            (_, Some("double" | "float64")) => plain(ColumnType::Double),
            (_, Some("string")) => plain(ColumnType::Text),
            (_, Some("bytes")) => (ColumnType::Blob, Parts::Logical(Logical::Bytes)),
            (_, Some("array")) => {
                let item = Self::new(schema.member("items"))?;
                (ColumnType::list(item.declared.ty.clone()), Parts::Each(item.into()))
            }
            (_, Some("map")) if schema.member("keys").member("type").text() == Some("string") => {
                let value = Self::new(schema.member("values"))?;
                (ColumnType::map(ColumnType::Text, value.declared.ty.clone()), Parts::Each(value.into()))
            }
            (_, Some("map")) => plain(ColumnType::Json),
            (_, Some("struct")) => {
                let fields = schema.member("fields").items().iter();
                let fields = fields
                    .map(|field| Ok((field.member("field").text().unwrap_or_default().to_owned(), Self::new(field)?)));
                let fields: Vec<_> = fields.collect::<Decoded<_>>()?;
                let types = fields.iter().map(|(name, shape)| (name.clone(), shape.declared.ty.clone()));
                (ColumnType::structure(types.collect()), Parts::Fields(fields))
            }
            _ => return Err(Fault::new("its Connect schema is not valid: a part has no known type")),
        };
        let is_required = *schema.member("optional") == Value::Scalar(Scalar::Bool(false));
        let mut shape = Self { declared: Declared { is_required, ..Declared::new(ty) }, parts };
        shape.declared.default = shape.read(schema.member("default").clone()).ok().and_then(|value| value.to_json());
        Ok(shape)
    }

    fn read<'a>(&'a self, mut value: Value<'a>) -> Decoded<Value<'a>> {
        match (&self.parts, &mut value) {
            (Parts::Logical(logical), _) => return logical.read(value),
            (Parts::Each(shape), Value::List(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    *item = shape.read(std::mem::take(item)).map_err(|fault| fault.in_item(index))?;
                }
            }
            (Parts::Each(shape), Value::Object(fields)) => {
                fields.0.iter_mut().try_for_each(|field| shape.read_field(field))?;
            }
            (Parts::Fields(shapes), Value::Object(fields)) => {
                for (place, field) in fields.0.iter_mut().enumerate() {
                    let mut candidates = shapes.get(place).into_iter().chain(shapes);
                    if let Some((_, shape)) = candidates.find(|(name, _)| *name == field.name) {
                        shape.read_field(field)?;
                    }
                }
            }
            _ => {}
        }
        Ok(value)
    }

    fn read_field<'a>(&'a self, field: &mut Field<'a>) -> Decoded {
        field.value = self.read(std::mem::take(&mut field.value)).map_err(|fault| fault.in_field(&field.name))?;
        field.declared = Some(&self.declared);
        Ok(())
    }
}
