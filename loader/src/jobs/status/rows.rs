//! The status as one result: a row for each job, which adds up its tables, then one for each table.

use jiff::Timestamp;
use kafka_import_core::Result;

use super::model::Failure;
use super::overview::{Overview, TableLine};
use crate::duckdb::{Cell, Row};
use crate::output::Format;

const COLUMNS: [&str; 11] = [
    "kind",
    "name",
    "state",
    "last_success",
    "next_run",
    "rows_imported",
    "rows_rejected",
    "lag_records",
    "lag_seconds",
    "last_error_at",
    "last_error",
];

pub fn print(overview: &Overview, format: Format) -> Result<()> {
    let mut rows: Vec<Row> = Vec::new();
    for line in &overview.jobs {
        let job = &line.job;
        let tables: Vec<_> = overview.tables.iter().filter(|each| each.table.job.as_ref() == Some(&job.name)).collect();
        let start = [text("job"), text(&job.name), text(line.state.name()), time(job.last_success), time(job.next_run)];
        rows.push([&start[..], &figures(&tables), &error(job.last_error.as_ref(), format)].concat());
    }
    for line in &overview.tables {
        let start = [text("table"), text(&line.name), text(line.state.name()), time(line.last_success), Cell::Null];
        rows.push([&start[..], &figures(&[line]), &error(line.last_error.as_ref(), format)].concat());
    }
    if format == Format::Table {
        rows.iter_mut().flatten().filter(|cell| **cell == Cell::Null).for_each(|cell| *cell = text(""));
    }
    crate::jobs::print(format, COLUMNS.map(str::to_owned).to_vec(), rows)
}

fn figures(tables: &[&TableLine]) -> [Cell; 4] {
    let sum = |of: fn(&TableLine) -> Option<u64>| {
        let sum = tables.iter().filter_map(|line| of(line)).reduce(u64::saturating_add);
        sum.map_or(Cell::Null, |sum| Cell::Number(sum.to_string()))
    };
    let seconds = tables.iter().filter_map(|line| line.lag_seconds).reduce(f64::max);
    [
        sum(|line| Some(line.table.rows_imported)),
        sum(|line| Some(line.table.rows_rejected)),
        sum(|line| line.lag_records),
        seconds.map_or(Cell::Null, |seconds| Cell::Number(format!("{seconds:.1}"))),
    ]
}

fn error(failure: Option<&Failure>, format: Format) -> [Cell; 2] {
    let message = failure.map(|failure| match format {
        Format::Table => failure.message.lines().next().unwrap_or_default(),
        _ => &failure.message,
    });
    [time(failure.map(|failure| failure.at)), message.map_or(Cell::Null, text)]
}

fn text(text: &str) -> Cell {
    Cell::Text(text.to_owned())
}

fn time(time: Option<Timestamp>) -> Cell {
    time.map_or(Cell::Null, |time| Cell::Text(format!("{time:.0}")))
}
