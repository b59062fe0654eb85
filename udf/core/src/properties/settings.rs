//! Properties as typed settings. Whatever is wrong with them shows here, before any network is used.

use super::{BrokerSettings, Properties};
use crate::format::TimeOptions;
use crate::format::fault::excerpt;
use crate::format::path::{Feed, FieldPath, RecordField, Side, parse_record_fields};
use crate::matching::MatchColumns;
use crate::resume::{Bound, OnLoss, ResumeFrom};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Settings {
    pub properties: Properties,
    pub broker: BrokerSettings,
    pub topic: String,
    /// `None` for the default, which depends on the format and the columns.
    pub record_fields: Option<Vec<RecordField>>,
    pub match_columns: MatchColumns,
    pub times: TimeOptions,
    /// `None` unless the user said where.
    pub start_at: Option<Bound>,
    pub resume_from: ResumeFrom,
    pub on_loss: OnLoss,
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
        Ok(Self {
            broker: BrokerSettings::new(&properties)?,
            topic: topic_name(properties.required("TOPIC_NAME")?)?,
            record_fields,
            match_columns: match properties.get("MATCH_COLUMNS") {
                Some("name") => MatchColumns::Name,
                Some("position") => MatchColumns::Position,
                _ => MatchColumns::Auto,
            },
            times: crate::formats::time_options(&properties)?,
            start_at: properties.given("START_AT").map(|text| Bound::parse("START_AT", text)).transpose()?,
            resume_from: match properties.get("RESUME_FROM") {
                Some("table") => ResumeFrom::Table,
                Some("checkpoint") => ResumeFrom::Checkpoint,
                _ => ResumeFrom::Auto,
            },
            on_loss: match properties.get("AUTO_OFFSET_RESET") {
                Some("earliest") => OnLoss::Earliest,
                Some("latest") => OnLoss::Latest,
                _ => OnLoss::Stop,
            },
            properties,
        })
    }

    /// Without a report to say that a cap was reached, only a cap that the user gave applies.
    pub fn record_cap(&self, has_report: bool) -> Option<u64> {
        let applies = has_report || self.properties.given("MAX_RECORDS_PER_RUN").is_some();
        self.properties.count("MAX_RECORDS_PER_RUN").filter(|_| applies && !self.properties.flag("CONSUME_ALL_OFFSETS"))
    }
}

fn topic_name(name: &str) -> Result<String> {
    const LONGEST: usize = 249;
    if name.contains(',') {
        return Err(Error::new("TOPIC_NAME must name a single topic").hint("Run one import for each topic."));
    }
    if name.len() > LONGEST || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(Error::new(format!("TOPIC_NAME '{}' cannot be a topic's name", excerpt(name)))
            .hint(format!("A topic's name has at most {LONGEST} letters, digits, dots, dashes and underscores.")));
    }
    Ok(name.to_owned())
}
