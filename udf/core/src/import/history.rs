//! An import's row of `_kafka.runs`.

use super::Run;
use super::results::Line;
use crate::Result;
use crate::format::scalar::Scalar;
use crate::rows::{Cell, Rows};
use crate::types::TimeUnit;

impl Run {
    pub(super) fn push_history(&self, lines: &[Line], rows: &mut Rows) -> Result<()> {
        const MOST_NOTES: usize = 20;
        let time = |ticks| Cell::Value(Scalar::Timestamp { ticks, unit: TimeUnit::Micro, zoned: true });
        let started = self.started.as_microsecond();
        // Every record written before this time is in the table. Producers' clocks may say anything.
        let complete_until = lines
            .iter()
            .filter(|line| line.lag > 0)
            .try_fold(started, |earliest, line| Some(earliest.min(line.left_since?.max(0).saturating_mul(1000))));
        let mut notes: Vec<&str> = Vec::new();
        for note in lines.iter().flat_map(|line| &line.notes) {
            if notes.len() < MOST_NOTES && !notes.contains(&note.as_str()) {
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
            Some(notes.join("; ")).filter(|note| !note.is_empty()).as_ref().into(),
        ])
    }
}
