//! CSV as DuckDB and PostgreSQL write it. The `csv` crate cannot quote an empty string and leave a NULL bare.

use std::io::{self, Write};

use super::ResultWriter;
use crate::duckdb::{Cell, Row};

pub(super) struct Csv {
    /// Until it is written.
    pub header: Option<Vec<String>>,
}

impl ResultWriter for Csv {
    fn write(&mut self, rows: Vec<Row>, out: &mut dyn Write) -> io::Result<()> {
        if let Some(header) = self.header.take() {
            write_line(header.iter().map(|name| Some(name.as_str())), out)?;
        }
        rows.iter().try_for_each(|row| write_line(row.iter().map(Cell::text), out))
    }
}

fn write_line<'a>(fields: impl Iterator<Item = Option<&'a str>>, out: &mut dyn Write) -> io::Result<()> {
    for (index, field) in fields.enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        match field {
            Some(text) if text.is_empty() || text.contains([',', '"', '\n', '\r']) => {
                write!(out, "\"{}\"", text.replace('"', "\"\""))?;
            }
            Some(text) => out.write_all(text.as_bytes())?,
            None => {}
        }
    }
    out.write_all(b"\n")
}
