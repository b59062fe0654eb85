//! What a program or a server gives the work that it runs.

use std::io;
use std::sync::Arc;

use kafka_import_base::{Cancel, Error, Observer, Result};
use kafka_import_engine::Report;
use serde_json::Value;

use crate::duckdb::{Cell, Connection, Nesting, Row};

/// A way to stop work, and someone to tell of it.
#[derive(Clone)]
pub struct Host {
    pub cancel: Cancel,
    pub observer: Arc<dyn ResultObserver>,
}

/// An observer that also takes the results of statements.
pub trait ResultObserver: Observer + Send + Sync {
    /// How it wants lists, structs and maps.
    fn nesting(&self) -> Nesting;

    /// Whether a person reads the results, and not a program.
    fn is_for_reading(&self) -> bool;

    /// Whether DuckDB should measure how far a statement has got.
    fn shows_progress(&self) -> bool;

    /// A result with these columns begins. A report is the program's own, and not the answer to a query.
    fn result(&self, columns: Vec<String>, is_report: bool) -> Box<dyn ResultSink>;
}

/// Takes one result, a part at a time. One that fails midway is dropped unfinished.
pub trait ResultSink {
    fn write(&mut self, rows: Vec<Row>) -> io::Result<()>;

    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// For the failure of a [`ResultSink`], or of whatever else takes a result.
pub fn cannot_write(cause: io::Error) -> Error {
    Error::new(format!("cannot write the result: {cause}"))
}

impl Host {
    pub(crate) fn notice(&self, text: impl AsRef<str>) {
        self.observer.notice(text.as_ref());
    }

    /// Makes a cancel interrupt whatever `connection` runs.
    pub(crate) fn watch(&self, connection: &Connection) {
        let monitor = connection.monitor();
        self.cancel.on_cancel(move || {
            monitor.interrupt();
            monitor.is_open()
        });
    }

    pub(crate) fn show(&self, columns: Vec<String>, rows: Vec<Row>) -> Result<()> {
        self.try_show(columns, rows).map_err(cannot_write)
    }

    /// For the report of what has been committed.
    pub(crate) fn show_report(&self, report: &Report) -> Result<()> {
        let cell = |value| match value {
            Value::String(text) => Cell::Text(text),
            Value::Null => Cell::Null,
            number => Cell::Number(number.to_string()),
        };
        let rows = report.rows().into_iter().map(|row| row.into_iter().map(cell).collect()).collect();
        self.try_show(report.columns().map(str::to_owned).collect(), rows).map_err(|error| {
            Error::new(format!("cannot write the report: {error}")).detail("What was committed is kept.")
        })
    }

    fn try_show(&self, columns: Vec<String>, rows: Vec<Row>) -> io::Result<()> {
        let mut sink = self.observer.result(columns, true);
        sink.write(rows).and_then(|()| sink.finish())
    }
}
