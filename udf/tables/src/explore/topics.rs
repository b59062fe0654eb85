//! `kafka_topics`.

use kafka_import_base::{Column, ColumnType, Result};
use kafka_import_codec::Rows;
use kafka_import_engine::Settings;
use kafka_import_kafka::{TopicLog, connect};
use kafka_import_request::{Properties, Topics, is_internal_topic, key};

use crate::listing::Listing;

pub(super) const LISTING: Listing = Listing {
    name: "kafka_topics",
    description: "A row for each topic, or each that TOPIC_PATTERN matches, with its partitions and records.",
    example: "FROM kafka_topics(BOOTSTRAP_SERVERS = 'localhost:9092')",
    columns,
    fill,
};

fn columns() -> Vec<Column> {
    let columns = [("topic", ColumnType::Text), ("partitions", ColumnType::INTEGER), ("records", ColumnType::BIGINT)];
    columns.map(|(name, ty)| Column::new(name, ty)).into()
}

fn fill(properties: &Properties, rows: &mut Rows) -> Result<()> {
    let every_topic =
        Properties::parse(properties.given(key::TOPIC_NAME).is_none().then_some(("TOPIC_PATTERN", ".*")))?;
    let settings = Settings::new(properties.clone().over(every_topic))?;
    let source = connect(&settings.broker)?;
    let names = match settings.topics {
        Topics::Named(names) => names,
        Topics::Pattern(pattern) => source
            .topic_names()?
            .into_iter()
            .filter(|name| pattern.is_match(name) && !is_internal_topic(name))
            .collect(),
    };
    for TopicLog { name, partitions, .. } in source.describe_all(&names)? {
        let records: i64 = partitions.iter().map(|log| log.high_watermark - log.earliest).sum();
        rows.push(&[(&name).into(), (partitions.len() as u64).into(), records.into()])?;
    }
    Ok(())
}
