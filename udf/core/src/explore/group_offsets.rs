//! `kafka_commit_offsets`.

use super::Listing;
use crate::plan::{self, Place};
use crate::properties::{Properties, Settings};
use crate::rows::Rows;
use crate::types::{Column, ColumnType};
use crate::{Error, Result, source};

pub const LISTING: Listing = Listing {
    name: "kafka_commit_offsets",
    description: "Sets the offsets of consumer group GROUP_ID to those in START_AT, for lag dashboards.",
    example: "FROM kafka_commit_offsets(BOOTSTRAP_SERVERS = 'localhost:9092', TOPIC_NAME = 'sales', START_AT = '0:42')",
    columns,
    fill,
};

fn columns() -> Vec<Column> {
    let columns =
        [("topic", ColumnType::Text), ("partition", ColumnType::INTEGER), ("next_offset", ColumnType::BIGINT)];
    columns.map(|(name, ty)| Column::new(name, ty)).into()
}

fn fill(properties: &Properties, rows: &mut Rows) -> Result<()> {
    let settings = Settings::new(properties.clone())?;
    let Some(Place::Offsets(list)) = &settings.start_at else {
        return Err(Error::new("kafka_commit_offsets needs offsets in START_AT").hint("Write them as '0:42,1:17'."));
    };
    let source = source::connect(&settings.broker)?;
    for name in plan::topic_names(&*source, &settings.topics)? {
        let (topic, mut offsets) = (source.describe(&name)?, list.in_topic(&name));
        offsets.retain(|partition, _| topic.partitions.iter().any(|log| log.partition == *partition));
        if !offsets.is_empty() {
            source.commit_offsets(settings.properties.get("GROUP_ID").unwrap_or_default(), &name, &offsets)?;
        }
        offsets
            .into_iter()
            .try_for_each(|(partition, offset)| rows.push(&[(&name).into(), partition.into(), offset.into()]))?;
    }
    Ok(())
}
