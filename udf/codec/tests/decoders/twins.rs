//! Decodes the same records in runs and one by one, which must give the same. The fuzz target uses this too.

use std::sync::Arc;

use kafka_import_base::{OwnedRecord, RecordPlace, RecordRun, Span, varint};
use kafka_import_codec::{RowDecoder, RowLayout};

const PARTITION: i32 = 300;

pub(crate) struct Twins {
    in_runs: RowDecoder,
    one_by_one: RowDecoder,
}

impl Twins {
    pub(crate) fn new(layout: Arc<RowLayout>) -> Self {
        Self { in_runs: RowDecoder::new(layout.clone()), one_by_one: RowDecoder::new(layout) }
    }

    /// Gives how many of the records runs took.
    pub(crate) fn check(&mut self, records: &[OwnedRecord], room: usize, context: &str) -> usize {
        let push = |decoder: &mut RowDecoder, record: &OwnedRecord| {
            decoder.push("t", PARTITION, &record.borrow()).map_err(|fault| fault.error().to_string())
        };
        let wanted: Vec<_> = records.iter().map(|record| push(&mut self.one_by_one, record)).collect();
        let (bytes, places) = laid_out(records);
        let (mut outcomes, mut in_runs) = (Vec::new(), 0);
        while outcomes.len() < records.len() {
            let run = RecordRun { bytes: &bytes, places: &places[outcomes.len()..] };
            let taken = self.in_runs.push_run("t", PARTITION, run, room).unwrap();
            outcomes.extend(std::iter::repeat_n(Ok(1), taken));
            outcomes.extend(records.get(outcomes.len()).map(|record| push(&mut self.in_runs, record)));
            in_runs += taken;
        }
        let [rows, wanted_rows] = [&mut self.in_runs, &mut self.one_by_one].map(|decoder| decoder.finish().unwrap());
        for ((record, outcome), wanted) in records.iter().zip(&outcomes).zip(&wanted) {
            assert_eq!(outcome, wanted, "{context}: {}", record.value.as_deref().unwrap_or_default().escape_ascii());
        }
        for (number, (column, wanted)) in rows.columns().iter().zip(wanted_rows.columns()).enumerate() {
            if let Some(row) =
                (column != wanted).then(|| (0..).find(|&row| column.slice(row, 1) != wanted.slice(row, 1)))
            {
                let [cell, wanted] = [column, wanted].map(|column| row.map(|row| column.slice(row, 1)));
                panic!("{context}: column {number} has {cell:?} in row {row:?}, and not {wanted:?}");
            }
        }
        // A run may also have seen the fields of a bad record, behind its fault.
        for (path, _) in self.one_by_one.new_fields.with_values() {
            assert!(
                self.in_runs.new_fields.with_values().any(|(seen, _)| seen == path),
                "{context}: {path} was missed"
            );
        }
        in_runs
    }
}

/// With nothing between the records, so that reading beyond one finds the next.
fn laid_out(records: &[OwnedRecord]) -> (Vec<u8>, Vec<RecordPlace>) {
    let mut bytes = Vec::new();
    let mut add = |part: Option<&[u8]>| {
        let Some(part) = part else { return Span::NULL };
        bytes.extend(part);
        Span { start: (bytes.len() - part.len()) as u32, end: bytes.len() as u32 }
    };
    let place = |record: &OwnedRecord| {
        let mut headers = Vec::new();
        for part in record.headers.iter().flat_map(|(name, value)| [Some(name), value.as_ref()]) {
            varint::write_signed(part.map_or(-1, |part| part.len() as i64), &mut headers);
            headers.extend(part.into_iter().flatten());
        }
        RecordPlace {
            offset: record.offset,
            timestamp: record.timestamp.unwrap_or(-1),
            key: add(record.key.as_deref()),
            value: add(record.value.as_deref()),
            headers: add(Some(&headers)),
        }
    };
    let places = records.iter().map(place).collect();
    bytes.extend([b'1'; RecordRun::SLACK]);
    (bytes, places)
}
