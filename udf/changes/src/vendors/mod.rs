//! A record in, its changes out: a module for each product.

mod baidu;
mod dbvisit;
mod debezium;
mod goldengate;
mod ibm;
mod upsert;

use std::sync::Arc;

use goldengate::GoldenGate;
pub use goldengate::is_schema;
use kafka_import_base::{Error, Record, Result, excerpt};
use kafka_import_codec::{
    Decoded, Fault, Payload, RegisteredSchema, SchemaCache, SchemaId, SchemaLanguage, SchemaSource, Side, TreeSchema,
    Value,
};
use kafka_import_request::{Properties, key};

use crate::change::Message;
use crate::options::{Options, Product};
use crate::payload::{Encoding, Payloads};

/// The texts of Avro schemas that come from no registry, oldest first.
#[derive(Default)]
pub struct GivenSchemas {
    pub keys: Vec<String>,
    pub values: Vec<String>,
}

/// How a stream's records are written.
pub struct Stream {
    pub options: Options,
    keys: Encoding,
    values: Encoding,
    goldengate: GoldenGate,
}

impl Stream {
    pub fn new(properties: &Properties, registry: Option<Arc<dyn SchemaSource>>, given: &GivenSchemas) -> Result<Self> {
        let options = Options::new(properties)?;
        let registry = registry.map(registry_schemas);
        let encoding = |name, texts: &[String]| {
            let file = texts.split_first().map(|(text, others)| {
                TreeSchema::parse(text, &others.iter().map(String::as_str).collect::<Vec<_>>()).map_err(unusable)
            });
            Encoding::new(name, registry.clone(), file.transpose()?.map(Arc::new))
        };
        let (of_goldengate, of_values): (&[String], &[String]) =
            if options.product == Product::GoldenGate { (&given.values, &[]) } else { (&[], &given.values) };
        Ok(Self {
            keys: encoding(properties.given(key::RECORD_KEY_FORMAT), &given.keys)?,
            values: encoding(
                properties.given(key::RECORD_VALUE_FORMAT).or(properties.given(key::RECORD_FORMAT)),
                of_values,
            )?,
            goldengate: GoldenGate::new(properties, of_goldengate)?,
            options,
        })
    }

    /// With `names_keys`, a record's key is read even where the value says all that a change needs.
    pub fn reader(&self, names_keys: bool) -> Reader<'_> {
        let (keys, values) = (Payloads::new(self.keys.clone()), Payloads::new(self.values.clone()));
        Reader { stream: self, keys, values, names_keys }
    }
}

pub(super) fn registry_schemas(source: Arc<dyn SchemaSource>) -> Arc<SchemaCache<TreeSchema>> {
    fn compile(schema: &RegisteredSchema) -> Result<TreeSchema, String> {
        TreeSchema::parse(&schema.text, &schema.references.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>())
    }
    Arc::new(SchemaCache::new(source, SchemaLanguage::Avro, compile))
}

fn unusable(why: String) -> Error {
    Error::new(format!("an Avro schema cannot be used: {why}")).hint("Check the schema files, or SCHEMA_TOPIC.")
}

pub struct Reader<'s> {
    stream: &'s Stream,
    keys: Payloads,
    values: Payloads,
    names_keys: bool,
}

impl Reader<'_> {
    /// Records for which this is the same have the same columns.
    pub fn schema_id(&self, topic: &str, record: &Record) -> Option<SchemaId> {
        let bytes = record.value.filter(|_| self.stream.options.product == Product::Debezium)?;
        self.values.schema_id(Payload { side: Side::Value, topic, bytes, headers: record.headers })
    }

    pub fn read<'a>(&'a mut self, topic: &'a str, record: &Record<'a>) -> Decoded<Message<'a>> {
        let options = &self.stream.options;
        let payload = |side, bytes| Payload { side, topic, bytes, headers: record.headers };
        let (keys, values) = (&mut self.keys, &mut self.values);
        let key = move || match record.key {
            Some(bytes) => { keys }.one(payload(Side::Key, bytes)).map_err(|fault| fault.under("key")),
            None => Ok(Value::Null),
        };
        let value = record.value.map(|bytes| payload(Side::Value, bytes));
        let table = || options.table_of_topic(topic);
        let message = match (options.product, value) {
            (Product::Upsert | Product::Ibm, _) => {
                let key = key()?;
                value.map_or(Ok(Value::Null), |value| values.one(value)).and_then(|value| match options.product {
                    Product::Ibm => ibm::read(table(), key, value, options),
                    _ => upsert::read(table(), key, value).map(Message::from),
                })
            }
            // The delete before a tombstone has said it all.
            (_, None) => return Ok(Message::default()),
            (Product::Baidu, Some(value)) => values.one(value).and_then(|value| baidu::read(value, options)),
            (Product::GoldenGate, Some(value)) => self.stream.goldengate.read(value, values, options),
            (Product::Dbvisit | Product::Debezium, Some(value)) => {
                let mut message = (values.one(value))
                    .and_then(|value| match options.product {
                        Product::Dbvisit => dbvisit::read(table(), value, options),
                        _ => debezium::read(value, record, options),
                    })
                    .map_err(|fault| fault.under("value"))?;
                if let [change] = &mut message.changes[..]
                    && (self.names_keys || (change.after.is_none() && change.before.is_none()))
                {
                    change.key = key()?;
                }
                Ok(message)
            }
        };
        let mut message = message.map_err(|fault| fault.under("value"))?;
        if let Some(null) = &options.null_text {
            let images =
                message.changes.iter_mut().flat_map(|change| change.before.iter_mut().chain(&mut change.after));
            let values = images.flat_map(|image| image.values_mut());
            values.filter(|value| value.text() == Some(null)).for_each(|value| *value = Value::Null);
        }
        Ok(message)
    }
}

fn unknown_operation(code: &str) -> Fault {
    Fault::new(format!("\"{}\" is not a known operation", excerpt(code)))
}
