//! How far an incremental export has got, and how it notices a row that comes too late.
//!
//! It counts the rows that it has sent in ranges of the cursor's values. The ranges are narrowest just below the
//! cursor, where late rows turn up, so that pruning old rows does not hide one.

use kafka_import_base::{Column, ColumnType, Error, Result, quote};
use kafka_import_codec::Part;
use kafka_import_request::key;
use serde::{Deserialize, Serialize};

use super::request::Publish;

pub(super) const VERSION: u64 = 1;

/// As the cursor's topic has it, in JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    pub version: u64,
    topic: String,
    topic_id: Option<String>,
    column: String,
    #[serde(rename = "type")]
    ty: ColumnType,
    /// By all runs.
    pub rows_sent: u64,
    /// Where each range ends, and the rows that it had when they were last counted.
    ranges: Vec<(i128, u64)>,
}

/// What the source holds now.
#[derive(Debug, Default)]
pub struct Census {
    pub without_value: u64,
    /// The rows up to each mark, after the one before; and last, those past the cursor.
    pub in_ranges: Vec<u64>,
}

impl Cursor {
    pub(super) fn new(topic: &str, topic_id: Option<String>, column: &Column) -> Self {
        let (topic, Column { name, ty, .. }) = (topic.to_owned(), column.clone());
        Self { version: VERSION, topic, topic_id, column: name, ty, rows_sent: 0, ranges: Vec::new() }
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
            && !goes_on(request)
        {
            return Err(Error::new(format!("topic \"{}\" was made again, and lacks what export {name} has sent", self.topic))
                .hint("Another EXPORT_NAME sends every row again. To send only new ones, run once with RESUME_FROM = 'checkpoint'."));
        } else {
            return Ok(());
        };
        Err(Error::new(fact).hint("Give each export an EXPORT_NAME of its own. A new name starts with the first row."))
    }

    /// For the column and the topic as they are now.
    pub(super) fn for_column(self, column: &Column, topic_id: Option<String>) -> Result<Self> {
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
        Ok(Self { ty: if column.ty.holds(&self.ty) { column.ty.clone() } else { self.ty }, topic_id, ..self })
    }

    fn text(&self, value: i128) -> Result<String> {
        Part::text_of(&self.ty, value).map_err(|fault| fault.error().clone())
    }

    pub(super) fn position(&self) -> Option<i128> {
        self.ranges.last().map(|(end, _)| *end)
    }

    pub(super) fn shown(&self) -> Result<Option<String>> {
        self.position().map(|value| self.text(value)).transpose()
    }

    pub(super) fn marks_as_sql(&self) -> Result<Vec<String>> {
        self.ranges.iter().map(|(end, _)| Ok(format!("{}::{}", quote::literal(&self.text(*end)?), self.ty))).collect()
    }

    /// Takes over the counts, since rows may have been deleted, and says whether any has changed.
    pub(super) fn reconcile(&mut self, Census { in_ranges, .. }: &Census, request: &Publish) -> Result<bool> {
        let (column, cursor, count) = (&self.column, self.shown()?.unwrap_or_default(), self.ranges.len());
        let late = self.ranges.iter().zip(in_ranges).rposition(|((_, sent), now)| now > sent);
        let lacks_newest = self.ranges.last().is_some_and(|(_, sent)| *sent > 0)
            && in_ranges[count - 1..] == [0, 0]
            && in_ranges.iter().any(|rows| *rows > 0);
        let ways = "Rows that need sending must get a value past the cursor. To leave them out, run once with \
                    RESUME_FROM = 'checkpoint'. Another EXPORT_NAME sends every row again.";
        match late {
            _ if goes_on(request) => {}
            Some(place) => {
                let (end, sent) = self.ranges[place];
                let after = place.checked_sub(1).map(|before| self.text(self.ranges[before].0)).transpose()?;
                let after = after.map(|start| format!("above {start} and ")).unwrap_or_default();
                return Err(Error::new(format!(
                    "rows have appeared at or below the cursor, which is at {column} = {cursor}"
                ))
                .detail(format!(
                    "{} rows have a {column} {after}up to {}, and {sent} were sent.",
                    in_ranges[place],
                    self.text(end)?
                ))
                .hint(ways));
            }
            None if lacks_newest => {
                return Err(Error::new(format!("every row lies below the cursor, which is at {column} = {cursor}"))
                    .detail("The newest rows were deleted, or these are other rows than those that were sent.")
                    .hint(ways));
            }
            None => {}
        }
        let changes =
            self.ranges.iter_mut().zip(in_ranges).map(|((_, rows), now)| std::mem::replace(rows, *now) != *now);
        Ok(changes.fold(goes_on(request), |any, changed| any | changed))
    }

    /// A row has been sent, whose value is not below the last one's.
    pub(super) fn advance(&mut self, value: i128) {
        self.rows_sent += 1;
        match self.ranges.last_mut() {
            Some((end, rows)) if *end == value => *rows += 1,
            _ => self.ranges.push((value, 1)),
        }
        if self.ranges.len() > 4096 {
            self.thin();
        }
    }

    /// Joins ranges until each has about half as many rows as all that are newer: 50 ranges for a billion rows.
    pub(super) fn thin(&mut self) {
        let (mut thinned, mut newer) = (Vec::<(i128, u64)>::new(), 0);
        for &(end, rows) in self.ranges.iter().rev() {
            let is_first = thinned.len() == 1;
            match thinned.last_mut() {
                Some((_, joined)) if !is_first && *joined + rows <= newer / 2 => *joined += rows,
                last => {
                    newer += last.map_or(0, |(_, rows)| *rows);
                    thinned.push((end, rows));
                }
            }
        }
        thinned.reverse();
        self.ranges = thinned;
    }
}

fn goes_on(request: &Publish) -> bool {
    request.properties.get(key::RESUME_FROM) == Some("checkpoint")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_ranges_count_every_row_and_the_newest_stand_alone() {
        let mut cursor = Cursor::new("t", None, &Column::new("id", ColumnType::BIGINT));
        for value in 1..=1_000_000 {
            cursor.advance(value);
            if value % 1000 == 0 {
                cursor.thin();
            }
        }
        let starts = [0].into_iter().chain(cursor.ranges.iter().map(|(end, _)| *end));
        assert!(cursor.ranges.iter().zip(starts).all(|((end, rows), start)| end - start == i128::from(*rows)));
        assert!(cursor.ranges.len() < 70 && cursor.ranges.ends_with(&[(999_999, 1), (1_000_000, 1)]), "{cursor:?}");
    }
}
