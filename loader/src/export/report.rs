//! An export's report, which is that of an import.

use kafka_import_core::Result;
use kafka_import_core::import::Line;

use crate::duckdb::{Cell, Row};
use crate::output::Format;
use crate::script::report::Report;

pub struct Reports {
    /// Adds up the commits, if there may be several.
    total: Option<Report>,
    last: Vec<Row>,
    pub rejected: u64,
}

impl Reports {
    pub fn new(repeats: bool) -> Self {
        Self { total: repeats.then(Report::default), last: Vec::new(), rejected: 0 }
    }

    pub fn add(&mut self, lines: &[Line]) {
        self.rejected += lines.iter().map(|line| line.rejected).sum::<u64>();
        self.last = lines.iter().map(row).collect();
        if let Some(total) = &mut self.total {
            total.add(&columns(), self.last.clone());
        }
    }

    pub fn print(self, format: Format) -> Result<()> {
        self.total.unwrap_or_else(|| Report::of(columns(), self.last)).print(format)
    }
}

fn columns() -> Vec<String> {
    ["topic", "partition", "rows_imported", "rows_rejected", "first_offset", "next_offset", "lag", "note"]
        .map(str::to_owned)
        .into()
}

fn row(line: &Line) -> Row {
    let numbers = [
        line.id.partition.into(),
        line.rows as i64,
        line.rejected as i64,
        line.offsets.start,
        line.offsets.end,
        line.lag,
    ];
    let note = if line.notes.is_empty() { Cell::Null } else { Cell::Text(line.notes.join("; ")) };
    let numbers = numbers.map(|number| Cell::Number(number.to_string()));
    [Cell::Text(line.id.topic.clone())].into_iter().chain(numbers).chain([note]).collect()
}
