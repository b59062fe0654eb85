//! Puts the keys, values and metadata of a run together into rows.

use kafka_import_base::{RecordPlace, RecordRun, TimeUnit};

use super::{RowDecoder, builder, write_side};
use crate::decode::column::{CellKind, Cells};
use crate::decode::fault::Decoded;
use crate::decode::metadata::write_metadata;
use crate::decode::path::Feed;
use crate::decode::run::{Payloads, Room};
use crate::decode::{Row, gzip};

impl RowDecoder {
    /// Whether each record makes one row, so that they can come in runs.
    pub fn takes_runs(&self) -> bool {
        self.layout.unnest.is_none()
    }

    /// Adds a row for each of the run's first records, and says how many. The next may be bad, or only unusual.
    ///
    /// It stops soon after the rows have taken `room` bytes. The only fault is one that is not a record's.
    pub fn push_run(&mut self, topic: &str, partition: i32, run: RecordRun, room: usize) -> Decoded<usize> {
        let written = self.write_run(topic, partition, run, &mut Room(room));
        let mut end = self.records + written.as_ref().map_or(0, |count| *count);
        self.builders.iter_mut().for_each(|builder| builder.resize(end));
        for &number in &self.required {
            let null = builder(&mut self.builders, self.layout.columns[number].1).first_null_since(self.records);
            if let Some(row) = null {
                end = row;
                self.builders.iter_mut().for_each(|builder| builder.truncate(end));
            }
        }
        let count = end - self.records;
        (self.records, self.rows, self.bytes) = (end, end, self.builders.iter().map(|builder| builder.bytes()).sum());
        written.map(|_| count)
    }

    fn write_run(&mut self, topic: &str, partition: i32, mut run: RecordRun, room: &mut Room) -> Decoded<usize> {
        let layout = &*self.layout;
        let (columns, new_fields) = (&mut self.builders[..], &mut self.new_fields);
        let row = &mut Row { columns, index: self.records, new_fields, conversions: &layout.conversions };
        for ((&(side, ref format, _), decoder), fed) in layout.sides.iter().zip(&mut self.decoders).zip(&self.fed) {
            let payloads = Payloads { side, topic, run };
            let is_plain = |place| payloads.span(place).of(run.bytes).is_some_and(|bytes| !gzip::may_be_zipped(bytes));
            let by_columns = run.places.iter().all(is_plain).then(|| decoder.decode_run(payloads, room, row)).flatten();
            let count = by_columns.unwrap_or_else(|| {
                room.one_by_one(run.len(), fed, row, |record, row| {
                    run.with_record(&run.places[record], |record| {
                        write_side(layout, side, &**format, &mut **decoder, topic, record, row)
                    })
                })
            });
            run = run.first(count?);
        }
        for (column, feed) in &self.metadata {
            let kind = gather_metadata(feed, partition, run.places, &mut self.cells);
            let count = match kind.filter(|kind| row.columns[*column].takes_cells(*kind)) {
                Some(kind) => row.columns[*column].push_cells(Cells {
                    kind,
                    bits: &self.cells,
                    gaps: &[],
                    gaps_are_absent: false,
                    bytes: &[],
                }),
                None => room.one_by_one(run.len(), &[*column], row, |record, row| {
                    run.with_record(&run.places[record], |record| {
                        write_metadata(feed, topic, partition, record, &mut row.columns[*column])
                    })
                })?,
            };
            run = run.first(count);
        }
        Ok(run.len())
    }
}

/// `None` unless each record has a number for it.
fn gather_metadata(feed: &Feed, partition: i32, places: &[RecordPlace], cells: &mut Vec<u64>) -> Option<CellKind> {
    cells.clear();
    match feed {
        Feed::Partition => cells.resize(places.len(), i64::from(partition) as u64),
        Feed::Offset => cells.extend(places.iter().map(|place| place.offset as u64)),
        Feed::Timestamp if places.iter().all(|place| place.timestamp != -1) => {
            cells.extend(places.iter().map(|place| place.timestamp as u64));
            return Some(CellKind::Timestamp(TimeUnit::Milli));
        }
        _ => return None,
    }
    Some(CellKind::Int)
}
