//! `kafka_metadata`.

use kafka_import_base::{Column, ColumnType, Error, Result, excerpt};
use kafka_import_codec::Rows;
use kafka_import_engine::{History, OffsetList, PartitionPlan, Session, Settings, TableOffsets, topic_names};
use kafka_import_request::{Properties, key};

use crate::listing::Listing;

pub(super) const LISTING: Listing = Listing {
    name: "kafka_metadata",
    description: "A row for each partition of a topic: its offsets and, given STORED_OFFSETS, where to resume.",
    example: "FROM kafka_metadata(BOOTSTRAP_SERVERS = 'localhost:9092', TOPIC_NAME = 'sales')",
    columns,
    fill,
};

fn columns() -> Vec<Column> {
    let offsets = ["earliest_offset", "end_offset", "high_watermark", "resume_offset"]
        .map(|name| Column::new(name, ColumnType::BIGINT));
    [Column::new("topic", ColumnType::Text), Column::new("partition", ColumnType::INTEGER)]
        .into_iter()
        .chain(offsets)
        .collect()
}

fn fill(properties: &Properties, rows: &mut Rows) -> Result<()> {
    properties.refuse(&[key::TABLE_NAME], "kafka_metadata", "Give the table's highest offsets in STORED_OFFSETS.")?;
    let stored = match properties.given(key::STORED_OFFSETS) {
        Some(text) => OffsetList::positions(text).ok_or_else(|| {
            Error::new(format!("STORED_OFFSETS cannot be '{}'", excerpt(text)))
                .hint("Write partitions with offsets, as in '0:41,1:16'.")
        })?,
        None => OffsetList::default(),
    };
    let session = Session::open(Settings::new(properties.clone())?)?;
    let settings = session.settings();
    let names = topic_names(session.source(), &settings.topics)?;
    stored.check_topics("STORED_OFFSETS", &names)?;
    let offsets = TableOffsets::ByTopic(names.into_iter().map(|name| (name.clone(), stored.in_topic(&name))).collect());
    for topic in session.plan(&History { offsets, ..History::default() })?.plan.topics {
        for PartitionPlan { log, offsets, .. } in topic.partitions {
            let end = if settings.end_at.is_some() { offsets.end } else { log.stable_end };
            let ends = [log.earliest, end, log.high_watermark, offsets.start].map(Into::into);
            rows.push(&[&[(&topic.log.name).into(), log.partition.into()], &ends[..]].concat())?;
        }
    }
    Ok(())
}
