//! The reports of a repeated import, added up into one.

use std::collections::HashMap;
use std::io::{Write, stdout};

use kafka_import_core::import::CAPPED_NOTE;
use kafka_import_core::{Error, Result};

use crate::duckdb::{Cell, Row};
use crate::output::Format;

/// What tells one row of a report from another. All other numbers but the offsets and the lag are counts.
const KEYS: [&str; 5] = ["topic", "partition", "table", "table_schema", "table_name"];

#[derive(Default)]
pub struct Report {
    columns: Vec<String>,
    rows: Vec<Row>,
    places: HashMap<Vec<Option<String>>, usize>,
}

impl Report {
    /// One report, as it is.
    pub fn of(columns: Vec<String>, rows: Vec<Row>) -> Self {
        Self { columns, rows, ..Self::default() }
    }

    pub fn add(&mut self, columns: &[String], rows: Vec<Row>) {
        self.columns = columns.to_vec();
        for row in rows {
            let key = columns.iter().zip(&row).filter(|(name, _)| KEYS.contains(&name.as_str()));
            let key = key.map(|(_, cell)| cell.text().map(str::to_owned)).collect();
            let place = *self.places.entry(key).or_insert(self.rows.len());
            if place == self.rows.len() {
                self.rows.push(vec![Cell::Null; columns.len()]);
            }
            for ((name, total), cell) in columns.iter().zip(&mut self.rows[place]).zip(row) {
                *total = combine(name, total, cell);
            }
        }
    }

    pub fn print(self, format: Format) -> Result<()> {
        let (mut writer, mut out) = (format.writer(self.columns), stdout().lock());
        let written =
            writer.write(self.rows, &mut out).and_then(|()| writer.finish(&mut out)).and_then(|()| out.flush());
        written.map_err(|error| {
            Error::new(format!("cannot write the report: {error}")).detail("What was committed is kept.")
        })
    }
}

fn combine(column: &str, total: &Cell, next: Cell) -> Cell {
    let number = |cell: &Cell| cell.text()?.parse::<i64>().ok();
    match (column, number(total), number(&next)) {
        ("note", ..) => {
            let mut notes = total.text().unwrap_or_default().to_owned();
            let new = next.text().unwrap_or_default().replace(CAPPED_NOTE, "");
            for note in new.split("; ").filter(|note| !note.is_empty()) {
                if !notes.contains(note) {
                    notes += if notes.is_empty() { "" } else { "; " };
                    notes += note;
                }
            }
            if notes.is_empty() { Cell::Null } else { Cell::Text(notes) }
        }
        ("first_offset", Some(_), _) => total.clone(),
        ("next_offset" | "lag", ..) => next,
        (_, Some(total), Some(more)) if !KEYS.contains(&column) => Cell::Number((total + more).to_string()),
        _ => next,
    }
}
