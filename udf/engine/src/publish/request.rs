//! An export's properties as typed settings. Whatever is wrong with them shows here, before any network is used.

use std::time::Duration;

use kafka_import_base::{Error, Result, excerpt};
use kafka_import_kafka::BrokerSettings;
use kafka_import_request::{Key, Properties, Topics, column_names, key, with_connection};

/// The column that orders a history.
pub const SEQUENCE: &str = "cdc_sequence";

/// All that an export's properties and its connection say.
#[derive(Clone)]
pub struct Publish {
    pub properties: Properties,
    pub(super) broker: BrokerSettings,
    pub topic: String,
    /// Only for a change stream.
    pub transaction_topic: Option<String>,
    /// Only for an incremental export.
    pub name: Option<String>,
    pub cursor_column: Option<String>,
    pub key_columns: Vec<String>,
    pub(super) is_transactional: bool,
    pub(super) timeout: Duration,
}

impl Publish {
    pub fn new(properties: &Properties) -> Result<Self> {
        properties.check_for_writing()?;
        let (own, properties) = (properties, with_connection(properties)?);
        let topic = one_topic(key::TOPIC_NAME, properties.required(key::TOPIC_NAME)?)?;
        let (name, mut cursor_column) = (
            properties.given(key::EXPORT_NAME).map(checked_name).transpose()?,
            one_column(&properties, key::CURSOR_COLUMN)?,
        );
        let (key_columns, is_changes) =
            (column_names(&properties, key::KEY_COLUMNS)?, properties.given(key::CDC_FORMAT).is_some());
        if is_changes {
            check_changes(&properties, cursor_column.as_deref())?;
            cursor_column = name.as_ref().map(|_| SEQUENCE.to_owned()).or(cursor_column);
        } else {
            own.refuse(
                &[key::TRANSACTION_TOPIC, key::UNAVAILABLE_VALUE],
                "an export without CDC_FORMAT",
                "Leave it out.",
            )?;
        }
        if name.is_some() != cursor_column.is_some() {
            return Err(Error::new("EXPORT_NAME and CURSOR_COLUMN go together")
                .hint("Give both, or for a whole export neither."));
        }
        if key_columns.is_empty() {
            let of_keys = [key::RECORD_KEY_FORMAT, key::TOMBSTONE_COLUMN];
            own.refuse(&of_keys, "records without a key", "Name the key's columns in KEY_COLUMNS.")?;
        }
        if name.is_none() || properties.get(key::RESUME_FROM) != Some("checkpoint") {
            own.refuse(&[key::RESUME_FROM], "this export", "An incremental one takes RESUME_FROM = 'checkpoint'.")?;
        }
        let transaction_topic =
            properties.given(key::TRANSACTION_TOPIC).map_or(format!("{topic}.transaction"), str::to_owned);
        let timeout =
            properties.count(key::TRANSACTION_TIMEOUT_MS).unwrap_or(if name.is_some() { 60_000 } else { 600_000 });
        Ok(Self {
            broker: BrokerSettings::new(&properties)?,
            transaction_topic: is_changes.then(|| one_topic(key::TRANSACTION_TOPIC, &transaction_topic)).transpose()?,
            is_transactional: properties.get(key::DELIVERY) == Some("exactly-once"),
            timeout: Duration::from_millis(timeout.min(i32::MAX as u64)),
            properties,
            topic,
            name,
            cursor_column,
            key_columns,
        })
    }

    pub fn is_changes(&self) -> bool {
        self.transaction_topic.is_some()
    }

    /// Whether it is to go on at its cursor, whatever has happened to the source or the topic.
    pub(super) fn goes_on(&self) -> bool {
        self.properties.get(key::RESUME_FROM) == Some("checkpoint")
    }

    /// How long an incremental export keeps a transaction open.
    pub(super) fn step(&self) -> Duration {
        (self.timeout / 12).min(Duration::from_secs(5))
    }
}

pub(super) fn one_column(properties: &Properties, key: Key) -> Result<Option<String>> {
    match column_names(properties, key)? {
        names if names.len() > 1 => Err(Error::new(format!("{key} takes one column"))),
        mut names => Ok(names.pop()),
    }
}

fn one_topic(key: Key, text: &str) -> Result<String> {
    match Topics::new(&Properties::parse([(key::TOPIC_NAME, text)])?) {
        Ok(Topics::Named(mut names)) if names.len() == 1 => Ok(names.remove(0)),
        _ => Err(Error::new(format!("{key} '{}' is not the name of one topic", excerpt(text)))),
    }
}

/// It becomes a part of a topic's name, in which Kafka takes a dot and an underscore for the same.
fn checked_name(name: &str) -> Result<String> {
    let is_valid = name.len() <= 200 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    is_valid.then(|| name.to_owned()).ok_or_else(|| {
        Error::new(format!("EXPORT_NAME cannot be '{}'", excerpt(name)))
            .hint("It has up to 200 letters, digits, dots, dashes and underscores.")
    })
}

fn check_changes(properties: &Properties, cursor_column: Option<&str>) -> Result<()> {
    let of_rows = [key::VALUE_COLUMNS, key::HEADER_COLUMNS, key::TIMESTAMP_COLUMN, key::TOMBSTONE_COLUMN];
    properties.refuse(&of_rows, "a change stream", "The envelope says what its records hold.")?;
    if properties.get(key::CDC_FORMAT) != Some("debezium") {
        Err(Error::new("an export writes changes only as Debezium does").hint("Set CDC_FORMAT = 'debezium'."))
    } else if cursor_column.is_some_and(|column| !column.eq_ignore_ascii_case(SEQUENCE)) {
        Err(Error::new("a history's cursor is cdc_sequence").hint("Leave CURSOR_COLUMN out."))
    } else if properties.given(key::KEY_COLUMNS).is_none() {
        Err(Error::new("a change stream needs KEY_COLUMNS").hint("Only a key keeps the changes to one row in order."))
    } else {
        Ok(())
    }
}
