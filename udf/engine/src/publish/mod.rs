//! The other direction: rows to a topic.
//!
//! [`Publication::open`] connects, and reads any cursor. Its [`Layout`] turns rows into records on any number of
//! threads, and its [`Sender`] takes them in order and commits them.

mod cursor;
mod cursor_topic;
mod layout;
mod records;
mod request;
mod sender;
mod writers;

use std::time::Duration;

pub use cursor::Census;
use cursor::Cursor;
use kafka_import_base::{Column, Error, Result};
use kafka_import_kafka::{Producer, ProducerSettings, connect};
use kafka_import_request::key;
pub use layout::{CHANGE_COLUMNS, Layout};
pub use records::Encoded;
pub use request::Publish;
pub use sender::{Published, Sender};

/// Kafka's default for `max.message.bytes`, for a user who may not see a topic's settings.
const USUAL_BATCH_BYTES: usize = 1_048_588;

/// The places of a producer's topics.
const ROWS: usize = 0;
const TRANSACTIONS: usize = 1;
const CURSOR: usize = 2;

/// An export that is connected, and has sent nothing.
pub struct Publication {
    pub request: Publish,
    producer: Producer,
    topic_id: Option<String>,
    batch_bytes: usize,
    stored: Option<Cursor>,
    /// Whether the cursor has changed since it was read, and must be stored even if there is no new row.
    is_dirty: bool,
}

impl Publication {
    /// An earlier run of the same name can commit nothing from now on.
    pub fn open(request: Publish) -> Result<Self> {
        let source = connect(&request.broker)?;
        let topic_id = source.describe(&request.topic)?.topic_id;
        let settings =
            source.topic_settings(std::slice::from_ref(&request.topic))?.remove(&request.topic).unwrap_or_default();
        let batch_bytes =
            settings.get("max.message.bytes").and_then(|bytes| bytes.parse().ok()).unwrap_or(USUAL_BATCH_BYTES);
        match &request.transaction_topic {
            Some(topic) if request.properties.given(key::TRANSACTION_TOPIC).is_some() => drop(source.describe(topic)?),
            Some(topic) if !source.has_topic(topic)? => source.create_topic(topic, &[])?,
            _ => {}
        }
        let cursor_topic = request.name.as_deref().map(|name| cursor_topic::prepare(&*source, name)).transpose()?;
        let id = format!("kafka-import-{}", request.name.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string()));
        let topics = [Some(&request.topic), request.transaction_topic.as_ref(), cursor_topic.as_ref()];
        let settings = ProducerSettings {
            transactions: request.is_transactional.then_some((&id, request.timeout)),
            compression: request.properties.get(key::COMPRESSION_TYPE).unwrap_or_default(),
            batch_bytes,
            topics: &topics.map(|topic| topic.unwrap_or(&request.topic).as_str()),
        };
        let producer = Producer::connect(&request.broker, &settings)?;
        let read = |topic: String| cursor_topic::read(&*source, &topic, request.broker.stall_timeout);
        let stored = cursor_topic.map(read).transpose()?.flatten();
        stored.as_ref().map(|cursor| cursor.check(&request, &topic_id)).transpose()?;
        Ok(Self { request, producer, topic_id, batch_bytes, stored, is_dirty: false })
    }

    /// The rising values, as SQL, that cut what has been sent into ranges. The last is the cursor.
    pub fn marks(&self) -> Result<Vec<String>> {
        self.stored.as_ref().map_or(Ok(Vec::new()), Cursor::marks_as_sql)
    }

    /// Stops if the source has rows that the cursor would pass over.
    pub fn reconcile(&mut self, census: &Census) -> Result<()> {
        if let (1.., Some(column)) = (census.without_value, &self.request.cursor_column) {
            return Err(Error::new(format!(
                "{} rows have NULL in the cursor column \"{column}\"",
                census.without_value
            ))
            .hint("Give them a value, or leave them out in a query."));
        }
        if let Some(cursor) = &mut self.stored {
            self.is_dirty = cursor.reconcile(census, &self.request)?;
        }
        Ok(())
    }

    /// For rows with these columns. It may register their schema.
    pub fn start(self, columns: &[Column]) -> Result<(Layout, Sender)> {
        let Self { request, producer, topic_id, batch_bytes, stored, is_dirty } = self;
        let cursor = match (stored, layout::cursor_place(&request, columns)?.map(|place| &columns[place])) {
            (Some(stored), Some(column)) => Some(stored.for_column(column, topic_id)?),
            (None, Some(column)) => Some(Cursor::new(&request.topic, topic_id, column)),
            (_, None) => None,
        };
        let layout = Layout::new(&request, columns, batch_bytes)?;
        let step = (request.timeout / 12).min(Duration::from_secs(5));
        Ok((layout, Sender::new(request, producer, cursor, is_dirty, step)))
    }
}
