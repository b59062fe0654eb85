//! `RETENTION` and `RETENTION_COLUMN`: how long a table keeps its rows.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use kafka_import_base::{Column, ColumnType, Error, Result, excerpt};
use kafka_import_request::{Properties, key};

use super::place::interval;

/// Rows whose `column` is older than `span` are deleted.
#[derive(Debug, Clone)]
pub struct Retention {
    pub column: String,
    span: Span,
}

impl Retention {
    pub fn of(properties: &Properties) -> Result<Option<Self>> {
        if properties.given(key::RETENTION).or(properties.given(key::RETENTION_COLUMN)).is_none() {
            return Ok(None);
        }
        let (text, column) = (properties.required(key::RETENTION)?, properties.required(key::RETENTION_COLUMN)?);
        let span = interval(&text.trim().to_ascii_lowercase()).filter(|span| !span.is_zero()).ok_or_else(|| {
            Error::new(format!("RETENTION cannot be '{}'", excerpt(text)))
                .hint("Write a length of time that is not zero, as in '7 days', '36 hours' or '3 months'.")
        })?;
        Ok(Some(Self { column: column.trim().to_owned(), span }))
    }

    /// Refuses it where no table would lose its old rows.
    pub fn refuse(properties: &Properties, place: &str, hint: &str) -> Result<()> {
        properties.refuse(&[key::RETENTION, key::RETENTION_COLUMN], place, hint)
    }

    /// The oldest value that `column` keeps at the time `now`, as SQL reads it. A date stays until all of it is older.
    pub fn cutoff(&self, column: &Column, now: Timestamp) -> Result<String> {
        let format = match column.ty {
            ColumnType::Date => "%F",
            ColumnType::Timestamp { zoned: false, .. } => "%F %T",
            ColumnType::Timestamp { zoned: true, .. } => "%F %T+00",
            _ => {
                return Err(Error::new(format!("RETENTION_COLUMN \"{}\" is {}", column.name, column.ty))
                    .hint("It must be a DATE or a TIMESTAMP. EPOCH_UNITS gives a new column of numbers that type."));
            }
        };
        // Before 1678, a TIMESTAMP_NS could not hold it.
        const EARLIEST_SECOND: i64 = -9_200_000_000;
        let second = now.to_zoned_datetime(TimeZone::UTC).saturating_sub(self.span).timestamp().as_second();
        let cutoff = Timestamp::from_second(second.max(EARLIEST_SECOND)).unwrap_or(now);
        Ok(cutoff.strftime(format).to_string())
    }
}
