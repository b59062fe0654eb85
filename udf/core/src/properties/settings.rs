//! Properties as typed settings. Whatever is wrong with them shows here, before any network is used.

use std::collections::BTreeSet;

use super::{BrokerSettings, Properties, Topics};
use crate::format::TimeOptions;
use crate::format::fault::excerpt;
use crate::format::path::{Feed, FieldPath, RecordField, Side, parse_record_fields};
use crate::matching::MatchColumns;
use crate::plan::{OffsetList, Place};
use crate::resume::{NewSource, OnLoss, ResumeFrom};
use crate::scan::RejectLimit;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnNewField {
    Warn,
    Fail,
    Add,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub properties: Properties,
    pub broker: BrokerSettings,
    pub topics: Topics,
    pub partitions: Option<BTreeSet<i32>>,
    /// `None` for the default, which depends on the format and the columns.
    pub record_fields: Option<Vec<RecordField>>,
    pub match_columns: MatchColumns,
    pub on_new_field: OnNewField,
    pub times: TimeOptions,
    /// `None` unless the user said where.
    pub start_at: Option<Place>,
    pub last_records: Option<u64>,
    pub end_at: Option<Place>,
    pub resume_from: ResumeFrom,
    pub new_source: Option<NewSource>,
    pub on_loss: OnLoss,
    pub reject_limit: RejectLimit,
    pub skip_offsets: OffsetList,
}

impl Settings {
    pub fn new(properties: Properties) -> Result<Self> {
        let properties = crate::connection::resolve(&properties)?;
        let record_fields = match properties.given("RECORD_FIELDS") {
            Some(list) => Some(parse_record_fields(list)?),
            None if properties.flag("AS_JSON_DOC") => {
                Some(vec![RecordField::Named(Feed::Field(FieldPath::whole(Side::Value)))])
            }
            None => None,
        };
        if properties.given("START_AT").is_some() {
            properties.refuse(&["LAST_RECORDS"], "an import with START_AT", "Keep one of them.")?;
        }
        if properties.given("ADD_SOURCE").is_some() {
            properties.refuse(&["REPLACE_SOURCE"], "an import with ADD_SOURCE", "Keep one of them.")?;
        }
        let named = |property| properties.given(property).map(str::to_owned);
        let place = |name| properties.given(name).map(|text| Place::parse(name, text)).transpose();
        Ok(Self {
            broker: BrokerSettings::new(&properties)?,
            topics: Topics::new(&properties)?,
            partitions: properties.given("PARTITIONS").map(partitions).transpose()?,
            record_fields,
            match_columns: match properties.get("MATCH_COLUMNS") {
                Some("name") => MatchColumns::Name,
                Some("position") => MatchColumns::Position,
                _ => MatchColumns::Auto,
            },
            on_new_field: match properties.get("ON_NEW_FIELD") {
                Some("fail") => OnNewField::Fail,
                Some("add") => OnNewField::Add,
                _ => OnNewField::Warn,
            },
            times: crate::formats::time_options(&properties)?,
            start_at: place("START_AT")?,
            last_records: properties.count("LAST_RECORDS"),
            end_at: place("END_AT")?,
            resume_from: match properties.get("RESUME_FROM") {
                Some("table") => ResumeFrom::Table,
                Some("checkpoint") => ResumeFrom::Checkpoint,
                _ => ResumeFrom::Auto,
            },
            new_source: named("ADD_SOURCE").map(NewSource::Adds).or(named("REPLACE_SOURCE").map(NewSource::Replaces)),
            on_loss: match properties.get("AUTO_OFFSET_RESET") {
                Some("earliest") => OnLoss::Earliest,
                Some("latest") => OnLoss::Latest,
                _ => OnLoss::Stop,
            },
            reject_limit: RejectLimit::parse(properties.get("REJECT_LIMIT").unwrap_or_default())?,
            skip_offsets: OffsetList::skipped(properties.given("SKIP_OFFSETS"))?,
            properties,
        })
    }

    /// Without a report to say that a cap was reached, only a cap that the user gave applies.
    pub fn record_cap(&self, has_report: bool) -> Option<u64> {
        let applies = has_report || self.properties.given("MAX_RECORDS_PER_RUN").is_some();
        self.properties.count("MAX_RECORDS_PER_RUN").filter(|_| applies && !self.properties.flag("CONSUME_ALL_OFFSETS"))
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
