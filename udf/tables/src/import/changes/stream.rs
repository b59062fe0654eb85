//! Opens a stream's format, with the schemas that come from files or from a topic.

use std::path::{Path, PathBuf};

use kafka_import_base::{Error, Result};
use kafka_import_changes::{GivenSchemas, Options, Product, Stream, is_schema};
use kafka_import_codec::{Side, format_name, read_schema_file};
use kafka_import_engine::Settings;
use kafka_import_kafka::{Next, OffsetRange, RangeReader, Source};
use kafka_import_request::{Key, Properties, key};

const MOST_SCHEMAS: usize = 10_000;

/// Finds whatever is wrong with the properties. Uses no network.
pub(crate) fn check_properties(settings: &Settings) -> Result<()> {
    open(settings, None).map(drop)
}

pub(super) fn open(settings: &Settings, source: Option<&dyn Source>) -> Result<Stream> {
    let properties = &settings.properties;
    if Options::new(properties)?.product != Product::GoldenGate {
        properties.refuse(
            &[key::SCHEMA_TOPIC, key::GOLDENGATE_FORMAT, key::DELIMITED_COLUMNS],
            "this CDC_FORMAT",
            "Leave it out.",
        )?;
    }
    let of_avro = |side, property| {
        if format_name(properties, side) == "protobuf" { Ok(Vec::new()) } else { files(properties, property) }
    };
    let mut given = GivenSchemas {
        keys: of_avro(Side::Key, key::KEY_SCHEMA_FILE)?,
        values: of_avro(Side::Value, key::VALUE_SCHEMA_FILE)?,
    };
    if let (Some(topic), Some(source)) = (properties.given(key::SCHEMA_TOPIC), source) {
        read_topic(source, settings, topic, &mut given.values)?;
    }
    Stream::new(properties, settings.registry()?, &given)
}

/// A folder stands for its `.avsc` files.
fn files(properties: &Properties, property: Key) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for path in
        properties.given(property).into_iter().flat_map(|list| list.split(',')).map(|path| Path::new(path.trim()))
    {
        let unusable = |why: String| Error::new(format!("{property} '{}' cannot be used: {why}", path.display()));
        let mut paths = vec![path.to_owned()];
        if path.is_dir() {
            let entries = path
                .read_dir()
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>, _>>());
            paths = entries.map_err(|error| unusable(error.to_string()))?;
            paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("avsc")));
            paths.sort();
        }
        for path in paths {
            texts.push(read_schema_file(&path).map_err(unusable)?);
        }
    }
    Ok(texts)
}

/// All of it, each time: a change may have been written with any schema that was ever published.
fn read_topic(source: &dyn Source, settings: &Settings, topic: &str, texts: &mut Vec<String>) -> Result<()> {
    let logs = source.describe(topic)?.partitions;
    let ranges: Vec<_> =
        logs.iter().map(|log| OffsetRange::new(topic, log.partition, log.earliest..log.stable_end)).collect();
    let mut reader = RangeReader::alone(source, ranges.clone(), settings.broker.stall_timeout)?;
    for range in ranges {
        reader.open(topic, range.partition, range.offsets)?;
        loop {
            let value = match reader.advance()? {
                Next::Record(record) => record.value.filter(|value| is_schema(value)).map(String::from_utf8_lossy),
                Next::Waiting => continue,
                Next::End => break,
                Next::Gone => return Err(Error::outage(format!("topic \"{topic}\" lost records while it was read"))),
            };
            if let Some(text) = value.filter(|text| !texts.iter().any(|known| known == text)) {
                texts.push(text.into_owned());
            }
            if texts.len() > MOST_SCHEMAS {
                return Err(Error::new(format!("SCHEMA_TOPIC has more than {MOST_SCHEMAS} schemas")));
            }
        }
    }
    Ok(())
}
