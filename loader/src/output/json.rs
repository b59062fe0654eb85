//! One JSON object for each row.

use std::collections::HashSet;
use std::io::{self, Write};

use serde::de::IgnoredAny;

use super::ResultWriter;
use crate::duckdb::{Cell, Row};

pub(super) struct JsonLines {
    keys: Vec<String>,
}

impl JsonLines {
    /// A repeated column name gets a suffix, as most readers would drop one of two equal keys.
    pub(super) fn new(mut columns: Vec<String>) -> Self {
        let mut taken: HashSet<String> = columns.iter().cloned().collect();
        let mut seen = HashSet::new();
        for name in &mut columns {
            if !seen.insert(name.clone()) {
                *name = (1..).map(|n| format!("{name}_{n}")).find(|key| taken.insert(key.clone())).unwrap_or_default();
            }
        }
        Self { keys: columns }
    }
}

impl ResultWriter for JsonLines {
    fn write(&mut self, rows: Vec<Row>, out: &mut dyn Write) -> io::Result<()> {
        for row in &rows {
            write_object(self.keys.iter().zip(row), out)?;
            out.write_all(b"\n")?;
        }
        Ok(())
    }
}

fn write_object<'a>(members: impl Iterator<Item = (&'a String, &'a Cell)>, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(b"{")?;
    for (index, (key, cell)) in members.enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        write_string(key, out)?;
        out.write_all(b":")?;
        write_cell(cell, out)?;
    }
    out.write_all(b"}")
}

fn write_list(cells: &[Cell], out: &mut dyn Write) -> io::Result<()> {
    out.write_all(b"[")?;
    for (index, cell) in cells.iter().enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        write_cell(cell, out)?;
    }
    out.write_all(b"]")
}

/// As one JSON value.
pub(crate) fn write_cell(cell: &Cell, out: &mut dyn Write) -> io::Result<()> {
    match cell {
        Cell::Null => out.write_all(b"null"),
        Cell::Boolean(text) => out.write_all(text.as_bytes()),
        Cell::Number(text) => write_number(text, out),
        // In valid JSON a line end can only be white space. DuckDB also lets NaN and trailing commas in.
        Cell::Json(text) if serde_json::from_str::<IgnoredAny>(text).is_ok() => {
            out.write_all(text.replace(['\n', '\r'], " ").as_bytes())
        }
        Cell::Json(text) | Cell::Text(text) => write_string(text, out),
        Cell::List(cells) => write_list(cells, out),
        Cell::Object(members) => write_object(members.iter().map(|(key, cell)| (key, cell)), out),
    }
}

fn write_number(text: &str, out: &mut dyn Write) -> io::Result<()> {
    let (sign, magnitude) = text.split_at(usize::from(text.starts_with('-')));
    match magnitude.bytes().next() {
        Some(b'0'..=b'9') => out.write_all(text.as_bytes()),
        // DuckDB writes a DECIMAL(2, 2) as .50.
        Some(b'.') => write!(out, "{sign}0{magnitude}"),
        // JSON has no number for nan and inf.
        _ => write_string(text, out),
    }
}

fn write_string(text: &str, out: &mut dyn Write) -> io::Result<()> {
    Ok(serde_json::to_writer(out, text)?)
}
