//! Rows as records that wait to be sent.

use std::ops::Range;

use kafka_import_base::{ColumnType, Error};
use kafka_import_codec::{Cells, Datum, Decoded, Fault, Part};
use kafka_import_kafka::Outgoing;

use super::TRANSACTIONS;
use super::layout::{Emitter, Layout, Source};

type Span = Range<usize>;

/// The records of some neighbouring rows.
#[derive(Default)]
pub struct Encoded {
    bytes: Vec<u8>,
    records: Vec<Record>,
    headers: Vec<(Span, Option<Span>)>,
    pub(super) rows: Vec<Row>,
    /// Why the row after them has none. Only the sender knows that row's number.
    pub(super) fault: Option<Fault>,
}

pub(super) struct Row {
    pub records: Span,
    pub cursor: Option<i128>,
    pub may_commit: bool,
}

struct Record {
    topic: usize,
    key: Option<Span>,
    value: Option<Span>,
    timestamp_ms: Option<i64>,
    headers: Span,
}

impl Encoded {
    /// Adds the first `rows` rows, up to any that cannot be written.
    pub fn add(&mut self, layout: &Layout, cells: &impl Cells, rows: usize) {
        for row in 0..rows {
            if self.fault.is_some() {
                return;
            }
            let (first, is) = (self.records.len(), |place: usize| cells.part(place).get(row) == Datum::Number(1));
            let mut emitters = layout
                .emitters
                .iter()
                .filter(|emitter| emitter.when.is_none_or(|place| cells.part(place).get(row) != Datum::Null));
            let is_tombstone = layout.tombstone.is_some_and(is);
            self.fault = emitters.try_for_each(|emitter| self.emit(layout, emitter, is_tombstone, cells, row)).err();
            let cursor = layout.cursor.and_then(|place| match cells.part(place).get(row) {
                Datum::Number(number) => Some(number),
                _ => None,
            });
            if self.fault.is_none() {
                self.rows.push(Row {
                    records: first..self.records.len(),
                    cursor,
                    may_commit: layout.may_commit.is_none_or(is),
                });
            }
        }
    }

    fn emit<C: Cells>(
        &mut self,
        layout: &Layout,
        emitter: &Emitter,
        is_tombstone: bool,
        cells: &C,
        row: usize,
    ) -> Decoded {
        let (start, first_header) = (self.bytes.len(), self.headers.len());
        let key = self.write(emitter.key.as_ref(), cells, row)?;
        let value = self.write(emitter.value.as_ref().filter(|_| !is_tombstone), cells, row)?;
        if is_tombstone && key.is_none() {
            return Err(Fault::new("it is a tombstone, and its key is NULL"));
        }
        let before_headers = self.bytes.len();
        for part in &layout.headers {
            self.add_headers(part, cells.part(part.place), row).map_err(|fault| fault.in_field(&part.name))?;
        }
        let size = self.bytes.len() - start;
        if size > layout.most_bytes {
            let fault = Fault::new(format!("its record has {size} bytes, and the topic takes {}", layout.most_bytes));
            let sides = [(&key, &emitter.key), (&value, &emitter.value)].into_iter();
            let largest = sides
                .filter_map(|(span, source)| Some((span.as_ref()?.len(), source.as_ref()?)))
                .max_by_key(|(size, _)| *size);
            let column = match largest.filter(|(size, _)| *size >= self.bytes.len() - before_headers) {
                Some((_, (writer, within))) => {
                    writer.largest_member(within.map_or(cells, |place| cells.part(place)), row)
                }
                None => layout.headers.first().map_or("", |part| &part.name),
            };
            return Err(fault
                .in_field(column)
                .hint("Raise the topic's max.message.bytes, or leave the row out in a query."));
        }
        let time = |part: &Part| {
            timestamp_ms(part, cells.part(part.place).get(row)).map_err(|fault| fault.in_field(&part.name))
        };
        let timestamp_ms = layout.timestamp.as_ref().map(time).transpose()?.flatten();
        self.records.push(Record {
            topic: emitter.topic,
            key,
            value,
            timestamp_ms,
            headers: first_header..self.headers.len(),
        });
        Ok(())
    }

    fn write(&mut self, source: Option<&Source>, cells: &impl Cells, row: usize) -> Decoded<Option<Span>> {
        let Some((writer, within)) = source else { return Ok(None) };
        let (cells, start) = (within.map_or(cells, |place| cells.part(place)), self.bytes.len());
        let is_there = cells.get(row) != Datum::Null && writer.write(cells, row, &mut self.bytes)?;
        Ok(is_there.then_some(start..self.bytes.len()))
    }

    /// A map or a list of pairs gives a header for each, and any other column one under its own name.
    fn add_headers(&mut self, part: &Part, cells: &impl Cells, row: usize) -> Decoded {
        match (cells.get(row), part.parts.first().map(|item| &item.parts[..])) {
            (Datum::Null, _) => {}
            (Datum::Items(pairs), Some([name, value])) if matches!(part.parts[0].ty, ColumnType::Struct(_)) => {
                for pair in pairs {
                    let name = self
                        .raw(name, cells.part(0).part(0), pair)?
                        .ok_or_else(|| Fault::new("a header has no name"))?;
                    let value = self.raw(value, cells.part(0).part(1), pair)?;
                    self.headers.push((name, value));
                }
            }
            _ => {
                let start = self.bytes.len();
                self.bytes.extend_from_slice(part.name.as_bytes());
                let header = (start..self.bytes.len(), self.raw(part, cells, row)?);
                self.headers.push(header);
            }
        }
        Ok(())
    }

    fn raw(&mut self, part: &Part, cells: &impl Cells, row: usize) -> Decoded<Option<Span>> {
        let start = self.bytes.len();
        let written =
            (cells.get(row) != Datum::Null).then(|| part.write_raw(cells, row, &mut self.bytes)).transpose()?;
        Ok(written.map(|()| start..self.bytes.len()))
    }

    /// `row` counts from 1, through the whole export.
    pub(super) fn outgoing(&self, record: usize, row: u64) -> Outgoing<'_> {
        let (record, bytes) = (&self.records[record], |span: &Option<Span>| span.clone().map(|span| &self.bytes[span]));
        let headers =
            self.headers[record.headers.clone()].iter().map(|(name, value)| (&self.bytes[name.clone()], bytes(value)));
        Outgoing {
            topic: record.topic,
            // Only one partition keeps the transactions in order.
            partition: (record.topic == TRANSACTIONS).then_some(0),
            key: bytes(&record.key),
            value: bytes(&record.value),
            timestamp_ms: record.timestamp_ms,
            headers: headers.collect(),
            row,
        }
    }
}

/// Finer digits are dropped. Clients take 0 for no time, and refuse less.
fn timestamp_ms(part: &Part, value: Datum) -> Decoded<Option<i64>> {
    let Datum::Number(ticks) = value else { return Ok(None) };
    let millis = match part.ty {
        ColumnType::Timestamp { .. } if ticks == i64::MAX.into() => None,
        ColumnType::Timestamp { unit, .. } => i64::try_from(ticks * i128::from(unit.nanos()) / 1_000_000).ok(),
        _ => Some(ticks as i64),
    };
    millis
        .filter(|millis| *millis > 0)
        .map(Some)
        .ok_or_else(|| Fault::new("a record's time must be finite, and after the start of 1970"))
}

/// Names the row and the column.
pub(super) fn unwritable(fault: &Fault, row: u64) -> Error {
    let (field, cause) = (fault.field(), fault.error());
    let column = if field.is_empty() { field } else { format!(", column {}", field.trim_start_matches('.')) };
    Error { fact: format!("row {row}{column} cannot be exported: {}", cause.fact), ..cause.clone() }
}
