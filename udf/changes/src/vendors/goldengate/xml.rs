//! `xml`: an `operation` element for each change, with a `col` for each column.

use std::collections::HashMap;

use kafka_import_codec::{Decoded, Fault, Fields, Value, deeper};
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

#[derive(Default)]
struct Element {
    name: String,
    attributes: HashMap<String, String>,
    text: String,
    children: Vec<Element>,
}

pub(super) fn read(text: &str) -> Decoded<Vec<Value<'static>>> {
    let mut operations = Vec::new();
    collect(&parse(text)?, &mut operations)?;
    if operations.is_empty() { Err(Fault::new("its XML has no <operation>")) } else { Ok(operations) }
}

/// Operations may stand back to back, or inside an outer element.
fn collect(element: &Element, operations: &mut Vec<Value<'static>>) -> Decoded {
    if element.name != "operation" {
        return element.children.iter().try_for_each(|child| collect(child, operations));
    }
    let mut fields = Fields::default();
    for (name, value) in &element.attributes {
        let name = match name.as_str() {
            "type" => "op_type",
            "ts" => "op_ts",
            other => other,
        };
        fields.push(name.to_owned(), Value::Text(value.clone().into()));
    }
    for side in ["before", "after"] {
        let mut image = Fields::default();
        for column in element.all("col") {
            let name = column.attributes.get("name").ok_or_else(|| Fault::new("a <col> has no name"))?;
            image.push(name.clone(), column.all(side).next().map_or(Value::Unsent, Element::value));
        }
        fields.push(side, Value::Object(image));
    }
    let mut tokens = Fields::default();
    for token in element.all("tokens").flat_map(|tokens| tokens.all("token")) {
        if let (Some(name), Some(value)) = (token.all("Name").next(), token.all("Value").next()) {
            tokens.push(name.text.clone(), value.value());
        }
    }
    fields.push("tokens", Value::Object(tokens));
    operations.push(Value::Object(fields));
    Ok(())
}

impl Element {
    fn new(tag: &BytesStart) -> Decoded<Self> {
        let attributes = tag.attributes().map(|attribute| {
            let attribute = attribute.map_err(invalid)?;
            Ok((attribute.key.as_ref().to_owned(), unescape(&attribute.value).map_err(invalid)?.into_owned()))
        });
        Ok(Self {
            name: tag.name().as_ref().to_owned(),
            attributes: attributes.collect::<Decoded<_>>()?,
            ..Self::default()
        })
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    fn value(&self) -> Value<'static> {
        let is = |flag: &str| self.attributes.get(flag).is_some_and(|value| value == "true");
        match (is("missing"), is("isNull")) {
            (true, _) => Value::Unsent,
            (_, true) => Value::Null,
            _ => Value::Text(self.text.clone().into()),
        }
    }
}

/// The root that it gives has no name. Control characters pass, since GoldenGate writes them.
fn parse(text: &str) -> Decoded<Element> {
    let mut reader = Reader::from_str(text);
    let (mut outer, mut element, mut has_data) = (Vec::new(), Element::default(), false);
    loop {
        match reader.read_event().map_err(invalid)? {
            Event::Start(tag) => {
                deeper(outer.len())?;
                outer.push(std::mem::replace(&mut element, Element::new(&tag)?));
                has_data = false;
            }
            Event::Empty(tag) => element.children.push(Element::new(&tag)?),
            Event::End(_) => {
                let parent = outer.pop().ok_or_else(|| invalid("an element ends that did not start"))?;
                let child = std::mem::replace(&mut element, parent);
                element.children.push(child);
            }
            // White space around CDATA is layout.
            Event::CData(data) => {
                if !std::mem::replace(&mut has_data, true) && element.text.trim().is_empty() {
                    element.text.clear();
                }
                element.text.push_str(&data.into_inner());
            }
            Event::Text(text) if has_data && text.trim().is_empty() => {}
            Event::Text(text) => element.text.push_str(&text.into_inner()),
            Event::GeneralRef(name) => {
                element.text.push_str(&unescape(&format!("&{};", name.into_inner())).map_err(invalid)?);
            }
            Event::Eof if outer.is_empty() => return Ok(element),
            Event::Eof => return Err(invalid("it is cut off")),
            _ => {}
        }
    }
}

fn invalid(why: impl std::fmt::Display) -> Fault {
    Fault::new(format!("it is not valid XML: {}", kafka_import_base::excerpt(&why.to_string())))
}
