//! The other direction: rows to a topic.
//!
//! [`Publication::open`] connects, and reads any cursor. If the rows up to that have changed, it audits them. Then its
//! [`Layout`] turns the new rows into records on any number of threads, and its [`Sender`] commits them in order.

mod audit;
mod cursor;
mod cursor_topic;
mod layout;
mod ledger;
mod records;
mod request;
mod sender;
mod writers;

use audit::Audit;
use cursor::Cursor;
pub use cursor::{Census, Tally};
use cursor_topic::{CursorTopic, LogEnd};
use kafka_import_base::{Column, Error, Result};
use kafka_import_kafka::{Producer, ProducerSettings, connect};
use kafka_import_request::key;
pub use layout::{CHANGE_COLUMNS, Layout, find_column};
use ledger::Ledger;
pub use records::Encoded;
pub use request::{Publish, SEQUENCE};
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
    stored: Option<(Cursor, CursorTopic)>,
    log_end: LogEnd,
    census: Census,
    audit: Option<Audit>,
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
        let prepare = |name| CursorTopic::prepare(source, name, request.broker.stall_timeout);
        let cursor_topic = request.name.as_deref().map(prepare).transpose()?;
        let id = format!("kafka-import-{}", request.name.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string()));
        let topics =
            [Some(&request.topic), request.transaction_topic.as_ref(), cursor_topic.as_ref().map(|topic| &topic.name)];
        let settings = ProducerSettings {
            transactions: request.is_transactional.then_some((&id, request.timeout)),
            compression: request.properties.get(key::COMPRESSION_TYPE).unwrap_or_default(),
            batch_bytes,
            topics: &topics.map(|topic| topic.unwrap_or(&request.topic).as_str()),
        };
        let producer = Producer::connect(&request.broker, &settings)?;
        let (cursor, log_end) = cursor_topic.as_ref().map(CursorTopic::read).transpose()?.unwrap_or_default();
        cursor.as_ref().map(|cursor| cursor.check(&request, &topic_id)).transpose()?;
        let (is_dirty, stored, census) =
            (cursor.is_some() && request.goes_on(), cursor.zip(cursor_topic), Census::default());
        Ok(Self { request, producer, topic_id, batch_bytes, stored, log_end, census, audit: None, is_dirty })
    }

    /// The last value that was sent, as SQL.
    pub fn cursor(&self) -> Result<Option<String>> {
        self.stored.as_ref().map_or(Ok(None), |(cursor, _)| cursor.as_sql())
    }

    /// Says whether the rows at or below the cursor need an audit.
    pub fn reconcile(&mut self, census: Census) -> Result<bool> {
        if let (rows @ 1.., Some(column)) = (census.without_value.rows, &self.request.cursor_column) {
            return Err(Error::new(format!("{rows} rows have NULL in the cursor column \"{column}\""))
                .hint("Give them a value, or leave them out in a query."));
        }
        if let Some((cursor, _)) = &self.stored {
            (!self.request.goes_on()).then(|| cursor.check_newest(&census)).transpose()?;
            self.audit = Audit::if_due(cursor, &census, self.log_end, &self.request);
        }
        self.census = census;
        Ok(self.audit.is_some())
    }

    /// For rows that have only the cursor's column.
    pub fn start_audit(&mut self, columns: &[Column]) -> Result<Layout> {
        if let (Some(_), Some((cursor, _)), [column]) = (&self.audit, &mut self.stored, columns) {
            cursor.adapt(column, &self.topic_id)?;
        }
        Ok(Layout::of_cursor())
    }

    /// Stops at a row that the cursor has passed over. The rows come in the cursor's order.
    pub fn audit(&mut self, encoded: &Encoded) -> Result<()> {
        let Some((audit, (cursor, topic))) = self.audit.as_mut().zip(self.stored.as_ref()) else { return Ok(()) };
        audit.take(encoded, cursor, topic, &mut self.producer)
    }

    pub fn finish_audit(&mut self) -> Result<()> {
        let Some((audit, (cursor, _))) = self.audit.take().zip(self.stored.as_mut()) else { return Ok(()) };
        self.is_dirty = true;
        audit.finish(cursor, &self.census, &mut self.producer)
    }

    /// For rows with these columns. It may register their schema.
    pub fn start(self, columns: &[Column]) -> Result<(Layout, Sender)> {
        let Self { request, producer, topic_id, batch_bytes, stored, log_end, census, is_dirty, .. } = self;
        let cursor = match (stored, layout::cursor_place(&request, columns)?.map(|place| &columns[place])) {
            (Some((mut cursor, _)), Some(column)) => Some(cursor.adapt(column, &topic_id).map(|()| cursor)?),
            (None, Some(column)) => Some(Cursor::new(&request.topic, topic_id, column, Ledger::new(log_end.offset))),
            (_, None) => None,
        };
        let layout = Layout::new(&request, columns, batch_bytes)?;
        Ok((layout, Sender::new(request, producer, cursor, is_dirty, census.all())))
    }
}
