//! Results go to standard output, and all else to standard error. If that is closed, there is nobody to tell.

use std::any::Any;
use std::io::{self, BufWriter, StdoutLock, Write, stderr, stdout};
use std::sync::Arc;

use kafka_import_base::text::printable;
use kafka_import_base::{Cancel, Error, Fraction, Observer};
use kafka_import_loader::{Format, Host, Nesting, OUTCOME_VARIABLE, ResultObserver, ResultSink, ResultWriter, Row};

use crate::progress::{self, Progress};

struct Terminal {
    format: Format,
    cancel: Cancel,
}

pub(crate) fn host(format: Format, cancel: &Cancel) -> Host {
    Host { cancel: cancel.clone(), observer: Arc::new(Terminal { format, cancel: cancel.clone() }) }
}

/// Reports a failure.
pub(crate) fn exit_code(outcome: Result<(), Error>) -> u8 {
    /// `EX_TEMPFAIL` of sysexits.h.
    const RETRY_MAY_HELP: u8 = 75;
    let Err(error) = outcome else { return 0 };
    report_failure(&error);
    if error.retryable { RETRY_MAY_HELP } else { 1 }
}

/// Tells the user, and the scheduler if one has started this process.
pub(crate) fn report_failure(error: &Error) {
    let _ = writeln!(stderr(), "Error: {}", printable(&error.to_string()));
    if let Some(file) = std::env::var_os(OUTCOME_VARIABLE) {
        let _ = std::fs::write(file, serde_json::json!(error).to_string());
    }
}

impl Observer for Terminal {
    fn notice(&self, text: &str) {
        let _ = writeln!(stderr(), "Notice: {}", printable(text));
    }

    fn progress(&self, label: String, done: Fraction) -> Box<dyn Any> {
        Box::new(Progress::start(label, done, self.cancel.clone()))
    }
}

impl ResultObserver for Terminal {
    fn nesting(&self) -> Nesting {
        self.format.nesting()
    }

    fn is_for_reading(&self) -> bool {
        self.format == Format::Table
    }

    fn shows_progress(&self) -> bool {
        progress::is_shown()
    }

    fn result(&self, columns: Vec<String>, is_report: bool) -> Box<dyn ResultSink> {
        Box::new(Printed {
            writer: self.format.writer(columns, is_report),
            out: BufWriter::with_capacity(64 << 10, stdout().lock()),
        })
    }
}

struct Printed {
    writer: Box<dyn ResultWriter>,
    out: BufWriter<StdoutLock<'static>>,
}

impl ResultSink for Printed {
    fn write(&mut self, rows: Vec<Row>) -> io::Result<()> {
        self.writer.write(rows, &mut self.out)
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.writer.finish(&mut self.out).and_then(|()| self.out.flush())
    }
}
