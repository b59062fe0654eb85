//! An import's row of `_kafka.runs`.

use kafka_import_base::{Result, TimeUnit};
use kafka_import_codec::{Cell, Rows, Scalar};
use kafka_import_engine::{Note, PartitionReport};

use super::Inspected;

impl Inspected {
    pub(super) fn push_history(&self, lines: &[PartitionReport], rows: &mut Rows) -> Result<()> {
        const MOST_NOTES: usize = 20;
        let time = |ticks| Cell::Value(Scalar::Timestamp { ticks, unit: TimeUnit::Micro, zoned: true });
        let started = self.started.as_microsecond();
        let complete_until = PartitionReport::complete_until(lines, started);
        let mut notes: Vec<&Note> = Vec::new();
        for note in lines.iter().flat_map(|line| &line.notes) {
            if notes.len() < MOST_NOTES && !notes.contains(&note) {
                notes.push(note);
            }
        }
        rows.push(&[
            self.owner.bookkeeping_schema().into(),
            (&self.owner.name).into(),
            (&self.id).into(),
            time(started),
            Cell::Value(Scalar::Double(jiff::Timestamp::now().duration_since(self.started).as_secs_f64())),
            lines.iter().map(|line| line.rows).sum::<u64>().into(),
            lines.iter().map(|line| line.rejected).sum::<u64>().into(),
            lines.iter().map(|line| line.lag).sum::<i64>().into(),
            complete_until.map_or(Cell::Null, time),
            Note::joined(notes).as_ref().into(),
        ])
    }
}
