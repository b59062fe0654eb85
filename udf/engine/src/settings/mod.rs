//! Properties as typed settings. Whatever is wrong with them shows here, before any network is used.

mod kept;
mod offsets;
mod place;
mod reject_limit;
mod retention;
mod target;

use std::collections::BTreeSet;
use std::sync::Arc;

use kafka_import_base::{Error, Result, excerpt};
use kafka_import_codec::{
    Conversions, Feed, FieldPath, MatchColumns, RecordField, SchemaSource, Side, Unnest, parse_record_fields,
};
use kafka_import_kafka::BrokerSettings;
use kafka_import_request::{Key, OnNewField, Properties, Topics, key, widens_columns};
pub use kept::KeptClients;
pub use offsets::OffsetList;
pub use place::Place;
pub use reject_limit::RejectLimit;
pub use retention::Retention;
pub use target::{Target, needs_staging};

use crate::clients::Clients;
use crate::resume::{NewSource, OnLoss, ResumeFrom};

/// All that an import's properties and its connection say.
#[derive(Debug, Clone)]
pub struct Settings {
    pub properties: Properties,
    pub broker: BrokerSettings,
    pub clients: Clients,
    pub topics: Topics,
    pub partitions: Option<BTreeSet<i32>>,
    /// `None` for the default, which depends on the format and the columns.
    pub record_fields: Option<Vec<RecordField>>,
    pub match_columns: MatchColumns,
    pub on_new_field: OnNewField,
    pub widens_columns: bool,
    pub unnest: Option<Unnest>,
    pub conversions: Conversions,
    /// `None` unless the user said where.
    pub start_at: Option<Place>,
    pub last_records: Option<u64>,
    pub end_at: Option<Place>,
    pub resume_from: ResumeFrom,
    pub new_source: Option<NewSource>,
    pub on_loss: OnLoss,
    pub reject_limit: RejectLimit,
    pub skip_offsets: OffsetList,
    /// `None` for rows that go to no table.
    pub target: Option<Target>,
}

impl Settings {
    pub fn new(properties: Properties) -> Result<Self> {
        properties.check_for_reading()?;
        let properties = kafka_import_request::with_connection(&properties)?;
        let unnest = properties.given(key::UNNEST).map(Unnest::parse).transpose()?;
        let root = Unnest::root(unnest.as_ref());
        let of_items = |item| {
            if item == RecordField::Wildcard(FieldPath::whole(Side::Value)) {
                RecordField::Wildcard(root.clone())
            } else {
                item
            }
        };
        let record_fields = match properties.given(key::RECORD_FIELDS) {
            Some(list) => Some(parse_record_fields(list)?.into_iter().map(of_items).collect()),
            None if properties.flag(key::AS_JSON_DOC) => Some(vec![RecordField::Named(Feed::Field(root.clone()))]),
            None => None,
        };
        if properties.given(key::START_AT).is_some() {
            properties.refuse(&[*key::LAST_RECORDS], "an import with START_AT", "Keep one of them.")?;
        }
        if properties.given(key::ADD_SOURCE).is_some() {
            properties.refuse(&[key::REPLACE_SOURCE], "an import with ADD_SOURCE", "Keep one of them.")?;
        }
        let named = |key: Key| properties.given(key).map(str::to_owned);
        let place = |key: Key| properties.given(key).map(|text| Place::parse(key.name(), text)).transpose();
        Ok(Self {
            broker: BrokerSettings::new(&properties)?,
            clients: Clients::default(),
            topics: Topics::new(&properties)?,
            partitions: properties.given(key::PARTITIONS).map(partitions).transpose()?,
            record_fields,
            match_columns: match properties.get(key::MATCH_COLUMNS) {
                Some("name") => MatchColumns::Name,
                Some("position") => MatchColumns::Position,
                _ => MatchColumns::Auto,
            },
            on_new_field: OnNewField::of(&properties),
            widens_columns: widens_columns(&properties),
            unnest,
            conversions: kafka_import_codec::conversions(&properties)?,
            start_at: place(key::START_AT)?,
            last_records: properties.count(key::LAST_RECORDS),
            end_at: place(key::END_AT)?,
            resume_from: match properties.get(key::RESUME_FROM) {
                Some("table") => ResumeFrom::Table,
                Some("checkpoint") => ResumeFrom::Checkpoint,
                _ => ResumeFrom::Auto,
            },
            new_source: named(key::ADD_SOURCE)
                .map(NewSource::Adds)
                .or(named(key::REPLACE_SOURCE).map(NewSource::Replaces)),
            on_loss: match properties.get(key::AUTO_OFFSET_RESET) {
                Some("earliest") => OnLoss::Earliest,
                Some("latest") => OnLoss::Latest,
                _ => OnLoss::Stop,
            },
            reject_limit: RejectLimit::parse(properties.get(key::REJECT_LIMIT).unwrap_or_default())?,
            skip_offsets: OffsetList::skipped(properties.given(key::SKIP_OFFSETS))?,
            target: None,
            properties,
        })
    }

    /// The registry that the properties name, if any. Uses no network.
    pub fn registry(&self) -> Result<Option<Arc<dyn SchemaSource>>> {
        Ok(self.clients.registry(&self.properties, self.broker.stall_timeout)?.map(|registry| registry as _))
    }

    /// Refuses offsets that do not say which one of `topics` they mean.
    pub fn check_topics(&self, topics: &[String]) -> Result<()> {
        for (property, place) in [("START_AT", &self.start_at), ("END_AT", &self.end_at)] {
            place.iter().try_for_each(|place| place.check_topics(property, topics))?;
        }
        self.skip_offsets.check_topics("SKIP_OFFSETS", topics)
    }

    /// Without a report to say that a cap was reached, only a cap that the user gave applies.
    pub fn record_cap(&self, has_report: bool) -> Option<u64> {
        let applies = has_report || self.properties.given(key::MAX_RECORDS_PER_RUN).is_some();
        self.properties
            .count(key::MAX_RECORDS_PER_RUN)
            .filter(|_| applies && !self.properties.flag(key::CONSUME_ALL_OFFSETS))
    }
}

fn partitions(list: &str) -> Result<BTreeSet<i32>> {
    const HIGHEST: i32 = 1_000_000;
    let span = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last): (i32, i32) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first <= last && last <= HIGHEST).then_some((first, last))
    };
    let mut spans = list.split(',').map(span).collect::<Option<Vec<_>>>().ok_or_else(|| {
        Error::new(format!("PARTITIONS cannot be '{}'", excerpt(list)))
            .hint("Write numbers and ranges, as in '0,2,5-7'.")
    })?;
    spans.sort_unstable();
    let mut partitions = BTreeSet::new();
    for (first, last) in spans {
        partitions.extend(partitions.last().map_or(first, |taken| first.max(taken + 1))..=last);
    }
    Ok(partitions)
}
