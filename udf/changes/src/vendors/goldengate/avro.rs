//! `avro_op` and `avro_row`: Avro without a registry, bare or in the generic wrapper.

use std::collections::HashMap;

use kafka_import_base::{Result, excerpt};
use kafka_import_codec::{Decoded, Fault, TreeSchema, Value, leading_string, unwrap_goldengate};

use crate::vendors::unusable;

pub(crate) struct Schemas {
    /// Oldest first.
    all: Vec<TreeSchema>,
    /// By fingerprint, and by Java's hash of the text: the wrapper has either.
    places: HashMap<i64, usize>,
}

/// The schema topic may be the data topic. No Avro record starts with a brace, which is a negative length.
pub fn is_schema(value: &[u8]) -> bool {
    value.starts_with(b"{")
        && serde_json::from_slice::<serde_json::Value>(value).is_ok_and(|schema| schema["type"] == "record")
}

impl Schemas {
    pub(crate) fn new(texts: &[String]) -> Result<Self> {
        let mut schemas = Self { all: Vec::new(), places: HashMap::new() };
        for text in texts {
            let schema = TreeSchema::parse(text, &[]).map_err(unusable)?;
            let next = schemas.all.len();
            let place = *schemas.places.entry(schema.fingerprint().map_err(unusable)?).or_insert(next);
            schemas.places.extend([text.as_str(), text.trim_end()].map(|text| (java_hash(text).into(), place)));
            if place == next {
                schemas.all.push(schema);
            }
        }
        Ok(schemas)
    }

    pub(crate) fn read<'a>(&'a self, mut bytes: &'a [u8]) -> Decoded<Vec<Value<'a>>> {
        let mut operations = Vec::new();
        loop {
            let wrapped =
                unwrap_goldengate(bytes).ok().and_then(|wrapped| Some((self.places.get(&wrapped.schema_id)?, wrapped)));
            let (operation, rest) = match wrapped {
                Some((&place, wrapped)) => (self.all[place].read(wrapped.payload)?, wrapped.rest),
                None => self.bare(bytes)?,
            };
            operations.push(operation);
            if rest.is_empty() {
                return Ok(operations);
            }
            bytes = rest;
        }
    }

    /// A bare operation starts with its table's name, and says nothing of the schema's version.
    fn bare<'a>(&'a self, bytes: &'a [u8]) -> Decoded<(Value<'a>, &'a [u8])> {
        let table = leading_string(bytes)?;
        let ends_well =
            |rest: &[u8]| rest.is_empty() || leading_string(rest).is_ok_and(|next| self.of(next).next().is_some());
        let mut readings =
            self.of(table).filter_map(|schema| schema.read_first(bytes).ok()).filter(|(_, rest)| ends_well(rest));
        match (readings.next(), readings.next()) {
            (Some(reading), None) => Ok(reading),
            (Some(_), Some(_)) => Err(Fault::new(format!("several schemas of {} fit it", excerpt(table)))
                .hint("Give only the one that it was written with, or have GoldenGate wrap its messages.")),
            (None, _) => Err(Fault::new(format!("no known schema of {} fits it", excerpt(table)))
                .hint("Add the one that it was written with to VALUE_SCHEMA_FILE, or set SCHEMA_TOPIC.")),
        }
    }

    fn of(&self, table: &str) -> impl Iterator<Item = &TreeSchema> {
        // GoldenGate replaces the characters that Avro's names cannot have.
        let plain = |byte: u8| if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase() } else { b'_' };
        self.all.iter().filter(move |schema| schema.name().bytes().map(plain).eq(table.bytes().map(plain)))
    }
}

fn java_hash(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}
