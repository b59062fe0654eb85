//! The status as one result: a row for each job, which adds up its tables, then one for each table.
//! A schema that a change stream fills has a row of its own, before those of its tables.

use jiff::Timestamp;
use kafka_import_base::Result;

use super::changes::{Changes, Replica};
use super::model::Failure;
use super::overview::{Overview, State, TableLine};
use crate::duckdb::{Cell, Row};
use crate::host::Host;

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

/// Only where there is a change stream.
const CHANGE_COLUMNS: [&str; 6] = ["inserts", "updates", "deletes", "duplicates", "held_changes", "held_seconds"];

pub(super) fn print(overview: &Overview, host: &Host) -> Result<()> {
    let is_for_reading = host.observer.is_for_reading();
    let mut rows: Vec<Row> = Vec::new();
    for line in &overview.jobs {
        let job = &line.job;
        let tables: Vec<_> = overview.tables.iter().filter(|each| each.table.job.as_ref() == Some(&job.name)).collect();
        let start = [text("job"), text(&job.name), text(line.state.name()), time(job.last_success), time(job.next_run)];
        let changes = change_figures(&tables, overview.now);
        rows.push([&start[..], &figures(&tables), &error(job.last_error.as_ref(), is_for_reading), &changes].concat());
    }
    for line in &overview.tables {
        let (changes, is_schema) = (line.table.changes.as_ref(), line.table.last_import.table_name().is_schema());
        let state = state(line, line.has_diverged());
        let kind = text(if is_schema { "schema" } else { "table" });
        let start = [kind, text(&line.name), state, time(line.last_success), Cell::Null];
        let own = change_figures(&[line], overview.now);
        rows.push([&start[..], &figures(&[line]), &error(line.last_error.as_ref(), is_for_reading), &own].concat());
        if let (Some(changes), true) = (changes, is_schema) {
            rows.extend(changes.tables.values().map(|replica| replica_row(line, changes, replica)));
        }
    }
    let has_changes = overview.tables.iter().any(|line| line.table.changes.is_some());
    let columns = COLUMNS.iter().chain(CHANGE_COLUMNS.iter().filter(|_| has_changes));
    let columns: Vec<_> = columns.map(|&name| name.to_owned()).collect();
    rows.iter_mut().for_each(|row| row.resize(columns.len(), Cell::Null));
    if is_for_reading {
        rows.iter_mut().flatten().filter(|cell| **cell == Cell::Null).for_each(|cell| *cell = text(""));
    }
    host.show(columns, rows)
}

fn state(line: &TableLine, has_diverged: bool) -> Cell {
    text(if has_diverged && line.state != State::Failing { "diverged" } else { line.state.name() })
}

/// The lag and the errors are its schema's.
fn replica_row(schema: &TableLine, changes: &Changes, replica: &Replica) -> Row {
    let name = schema.table.name_beside(&replica.name);
    let state = state(schema, changes.is_diverged(replica));
    let [inserts, updates, deletes, _] = replica.counts();
    let mut row = vec![text("table"), text(&name), state, time(schema.last_success), Cell::Null];
    row.extend([inserts + updates + deletes, replica.rejected].map(number));
    row.resize(COLUMNS.len(), Cell::Null);
    row.extend(replica.counts().map(number));
    row
}

fn change_figures(tables: &[&TableLine], now: Timestamp) -> Vec<Cell> {
    let streams: Vec<_> = tables.iter().filter_map(|line| line.table.changes.as_ref()).collect();
    if streams.is_empty() {
        return Vec::new();
    }
    let replicas = || streams.iter().flat_map(|changes| changes.tables.values());
    let counts = (0..4).map(|place| replicas().map(|replica| replica.counts()[place]).sum());
    let held = streams.iter().map(|changes| changes.held.changes).sum();
    let age = streams.iter().filter_map(|changes| changes.held_seconds(now)).max();
    counts.chain([held]).map(number).chain([age.map_or(Cell::Null, number)]).collect()
}

fn number(number: u64) -> Cell {
    Cell::Number(number.to_string())
}

fn figures(tables: &[&TableLine]) -> [Cell; 4] {
    let sum = |of: fn(&TableLine) -> Option<u64>| {
        let sum = tables.iter().filter_map(|line| of(line)).reduce(u64::saturating_add);
        sum.map_or(Cell::Null, number)
    };
    let seconds = tables.iter().filter_map(|line| line.lag_seconds).reduce(f64::max);
    [
        sum(|line| Some(line.table.rows_imported)),
        sum(|line| Some(line.table.rows_rejected)),
        sum(|line| line.lag_records),
        seconds.map_or(Cell::Null, |seconds| Cell::Number(format!("{seconds:.1}"))),
    ]
}

fn error(failure: Option<&Failure>, first_line_only: bool) -> [Cell; 2] {
    let message = failure.map(|failure| match first_line_only {
        true => failure.message.lines().next().unwrap_or_default(),
        false => &failure.message,
    });
    [time(failure.map(|failure| failure.at)), message.map_or(Cell::Null, text)]
}

fn text(text: &str) -> Cell {
    Cell::Text(text.to_owned())
}

fn time(time: Option<Timestamp>) -> Cell {
    time.map_or(Cell::Null, |time| Cell::Text(format!("{time:.0}")))
}
