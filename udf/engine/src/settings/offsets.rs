//! Lists of offsets, as users write them: `0:42,1:17`, or `sales:0:42` where there are several topics.

use std::ops::RangeInclusive;

use kafka_import_base::{Error, Result, excerpt};
use kafka_import_kafka::Offsets;

/// Offsets, or ranges of them, by partition.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OffsetList(Vec<Item>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Item {
    topic: Option<String>,
    partition: i32,
    offsets: RangeInclusive<i64>,
}

impl OffsetList {
    /// One offset for each partition.
    pub fn positions(text: &str) -> Option<Self> {
        let list = Self::parse(text)?;
        let mut seen = std::collections::HashSet::new();
        let is_valid = |item: &Item| {
            item.offsets.start() == item.offsets.end() && seen.insert((item.topic.clone(), item.partition))
        };
        list.0.iter().all(is_valid).then_some(list)
    }

    /// Any number of offsets and ranges for each partition.
    pub fn skipped(text: Option<&str>) -> Result<Self> {
        let Some(text) = text else { return Ok(Self::default()) };
        Self::parse(text).ok_or_else(|| {
            Error::new(format!("SKIP_OFFSETS cannot be '{}'", excerpt(text)))
                .hint("Write partitions with offsets or ranges, as in '0:42,1:17-20' or 'sales:0:42'.")
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let item = |text: &str| {
            let (place, offsets) = text.rsplit_once(':')?;
            let (topic, partition) = place.rsplit_once(':').map_or((None, place), |(topic, rest)| (Some(topic), rest));
            let (first, last) = offsets.split_once('-').unwrap_or((offsets, offsets));
            let offsets = first.trim().parse().ok()?..=last.trim().parse().ok()?;
            let item = Item {
                topic: topic.map(|topic| topic.trim().to_owned()),
                partition: partition.trim().parse().ok()?,
                offsets,
            };
            (item.partition >= 0 && !item.offsets.is_empty() && *item.offsets.end() < i64::MAX).then_some(item)
        };
        text.split(',').map(item).collect::<Option<_>>().map(Self)
    }

    /// Refuses items that do not say which one of `topics` they mean.
    pub fn check_topics(&self, property: &str, topics: &[String]) -> Result<()> {
        for item in &self.0 {
            let fact = match &item.topic {
                None if topics.len() > 1 => format!("{property} must name each offset's topic, since several are read"),
                Some(topic) if !topics.contains(topic) => {
                    format!("{property} names topic \"{}\", which is not read", excerpt(topic))
                }
                _ => continue,
            };
            return Err(Error::new(fact).hint(format!("Write partition:offset, or {}:partition:offset.", topics[0])));
        }
        Ok(())
    }

    /// Leaves the items of other topics out of a property's text. One that is no list stays as it is.
    pub fn narrowed(text: &str, topic: &str) -> String {
        let Some(list) = Self::parse(text) else { return text.to_owned() };
        let is_own = |item: &Item| item.topic.as_deref().is_none_or(|named| named == topic);
        let own = text.split(',').zip(&list.0).filter(|(_, item)| is_own(item));
        own.map(|(text, _)| text).collect::<Vec<_>>().join(",")
    }

    fn of<'a>(&'a self, topic: &'a str) -> impl Iterator<Item = &'a Item> {
        self.0.iter().filter(move |item| item.topic.as_deref().is_none_or(|named| named == topic))
    }

    pub fn in_topic(&self, topic: &str) -> Offsets {
        self.of(topic).map(|item| (item.partition, *item.offsets.start())).collect()
    }

    /// Sorted by their starts.
    pub fn ranges(&self, topic: &str, partition: i32) -> Vec<RangeInclusive<i64>> {
        let items = self.of(topic).filter(|item| item.partition == partition);
        let mut ranges: Vec<_> = items.map(|item| item.offsets.clone()).collect();
        ranges.sort_by_key(|range| *range.start());
        ranges
    }
}
