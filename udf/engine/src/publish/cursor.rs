//! How far an incremental export has got, and what its source held up to there.

use kafka_import_base::{Column, ColumnType, Error, Result, quote};
use kafka_import_codec::Part;
use kafka_import_kafka::Producer;
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::request::Publish;

pub(super) const VERSION: u64 = 1;
pub(super) const WAYS_ON: &str = "Rows that need sending must get a value past the cursor. To leave them out, run once \
                                  with RESUME_FROM = 'checkpoint'. Another EXPORT_NAME sends every row again.";

/// As the cursor's topic has it, in JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub version: u64,
    topic: String,
    topic_id: Option<String>,
    column: String,
    #[serde(rename = "type")]
    ty: ColumnType,
    /// By all runs.
    pub rows_sent: u64,
    pub position: Option<i128>,
    /// Those that the source had at or below the position.
    pub rows: u64,
    /// Their [`Tally::fingerprint`], which a run knows only when it has sent all that it counted.
    fingerprint: Option<u64>,
    /// Whether one of them was at the position.
    has_newest: bool,
    pub ledger: Ledger,
}

/// What the source holds now.
#[derive(Debug, Default)]
pub struct Census {
    pub without_value: Tally,
    pub below_cursor: Tally,
    pub at_cursor: Tally,
    pub past_cursor: Tally,
}

/// Some of the source's rows.
#[derive(Debug, Default, Clone, Copy)]
pub struct Tally {
    pub rows: u64,
    /// The sum of the hashes of their cursor values. Another way of hashing only costs one audit.
    pub fingerprint: u64,
}

impl Tally {
    fn and(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, fingerprint: self.fingerprint.wrapping_add(other.fingerprint) }
    }
}

impl Census {
    pub(super) fn old(&self) -> Tally {
        self.below_cursor.and(self.at_cursor)
    }

    pub(super) fn all(&self) -> Tally {
        self.old().and(self.past_cursor)
    }
}

impl Cursor {
    pub(super) fn new(topic: &str, topic_id: Option<String>, column: &Column, ledger: Ledger) -> Self {
        let (topic, Column { name: column, ty, .. }) = (topic.to_owned(), column.clone());
        let (rows_sent, position, rows, fingerprint, has_newest) = Default::default();
        Self {
            version: VERSION,
            topic,
            topic_id,
            column,
            ty,
            rows_sent,
            position,
            rows,
            fingerprint,
            has_newest,
            ledger,
        }
    }

    /// Refuses another export under the same name.
    pub(super) fn check(&self, request: &Publish, topic_id: &Option<String>) -> Result<()> {
        let (name, column) =
            (request.name.as_deref().unwrap_or_default(), request.cursor_column.as_deref().unwrap_or_default());
        let fact = if self.topic != request.topic {
            format!("export {name} writes to topic \"{}\", not to \"{}\"", self.topic, request.topic)
        } else if !self.column.eq_ignore_ascii_case(column) {
            format!("the cursor of export {name} is in column \"{}\", not in \"{column}\"", self.column)
        } else if self.topic_id.as_ref().zip(topic_id.as_ref()).is_some_and(|(old, new)| old != new)
            && !request.goes_on()
        {
            return Err(Error::new(format!("topic \"{}\" was made again, and lacks what export {name} has sent", self.topic))
                .hint("Another EXPORT_NAME sends every row again. To send only new ones, run once with RESUME_FROM = 'checkpoint'."));
        } else {
            return Ok(());
        };
        Err(Error::new(fact).hint("Give each export an EXPORT_NAME of its own. A new name starts with the first row."))
    }

    /// Takes over the column and the topic as they are now.
    pub(super) fn adapt(&mut self, column: &Column, topic_id: &Option<String>) -> Result<()> {
        let counts_alike = match (&self.ty, &column.ty) {
            (old, new) if old.is_exact_number() => {
                old.digits().map(|(_, scale)| scale) == new.digits().map(|(_, scale)| scale)
            }
            (old, new) => old == new,
        };
        if !counts_alike {
            return Err(Error::new(format!(
                "the cursor column \"{}\" was {}, and is {} now",
                self.column, self.ty, column.ty
            ))
            .hint("Cast it in a query, or start afresh under another EXPORT_NAME."));
        }
        if column.ty.holds(&self.ty) {
            self.ty = column.ty.clone();
        }
        self.topic_id.clone_from(topic_id);
        Ok(())
    }

    fn text(&self, value: i128) -> Result<String> {
        Part::text_of(&self.ty, value).map_err(|fault| fault.error().clone())
    }

    pub(super) fn shown(&self) -> Result<Option<String>> {
        self.position.map(|value| self.text(value)).transpose()
    }

    pub(super) fn as_sql(&self) -> Result<Option<String>> {
        Ok(self.shown()?.map(|text| format!("{}::{}", quote::literal(&text), self.ty)))
    }

    /// A value of its column, for an error.
    pub(super) fn condition(&self, value: i128) -> Result<String> {
        Ok(format!("{} = {}", self.column, self.text(value)?))
    }

    /// Its position, for an error.
    pub(super) fn place(&self) -> Result<String> {
        self.condition(self.position.unwrap_or_default())
    }

    /// In a table that was restored or filled afresh, new rows would get values that have been sent.
    pub(super) fn check_newest(&self, census: &Census) -> Result<()> {
        if !self.has_newest || census.below_cursor.rows == 0 || census.at_cursor.rows + census.past_cursor.rows > 0 {
            return Ok(());
        }
        Err(Error::new(format!("every row lies below the cursor, which is at {}", self.place()?))
            .detail("The newest rows were deleted, or these are other rows than those that were sent.")
            .hint(WAYS_ON))
    }

    /// Whether the rows up to its position are as the last run left them.
    pub(super) fn describes(&self, old: Tally) -> bool {
        (self.rows, self.fingerprint) == (old.rows, Some(old.fingerprint))
    }

    /// After an audit has found no fault with them.
    pub(super) fn recount(&mut self, census: &Census) {
        (self.rows, self.fingerprint, self.has_newest) = (census.old().rows, None, census.at_cursor.rows > 0);
    }

    /// A row has been sent, whose value is not below the last one's.
    pub(super) fn advance(&mut self, value: i128, producer: &mut Producer) -> Result<()> {
        (self.position, self.fingerprint, self.has_newest) = (Some(value), None, true);
        (self.rows_sent, self.rows) = (self.rows_sent + 1, self.rows + 1);
        self.ledger.add(value, producer)
    }

    /// After a run's last row. `counted` is all that its census found.
    pub(super) fn settle(&mut self, counted: Tally) {
        self.fingerprint = (self.rows == counted.rows).then_some(counted.fingerprint);
    }
}
