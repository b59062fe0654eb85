//! Unattended imports: the scheduler, and the ways to watch and steer it.

mod duration;
mod export_status;
mod last_import;
mod memory;
mod pause;
mod schedule;
mod status;
mod verify;
mod web;

use std::io::{Write, stdout};

use clap::Subcommand;
pub use export_status::ExportStatus;
use kafka_import_core::statement::Statement;
use kafka_import_core::{Error, Result};
pub use status::record::record_run;

use crate::duckdb::{Connection, Row};
use crate::output::Format;

#[derive(Subcommand)]
pub enum Command {
    /// Run the scripts of a jobs file again and again, until stopped
    Schedule(schedule::Arguments),
    /// Show each job and table with its lag and last error, even while the database is locked
    Status(status::Arguments),
    /// Start no more runs of a scheduled job
    Pause(pause::Arguments),
    /// Let a paused job run again
    Resume(pause::Arguments),
    /// Read the topics again, and report records that are missing from a table or in it twice
    Verify(verify::Arguments),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Schedule(arguments) => schedule::run(arguments),
            Self::Status(arguments) => status::run(arguments),
            Self::Pause(arguments) => pause::set_paused(arguments, true),
            Self::Resume(arguments) => pause::set_paused(arguments, false),
            Self::Verify(arguments) => verify::run(arguments),
        }
    }
}

/// Called between a backfill's commits. Neither step is worth stopping it for.
pub fn record_commit(database: &str, script: &[Statement], connection: &Connection) {
    let _ = status::record::record(database, script, connection, None);
    let _ = memory::release(connection);
}

fn print(format: Format, columns: Vec<String>, rows: Vec<Row>) -> Result<()> {
    let (mut writer, mut out) = (format.writer(columns), stdout().lock());
    let written = writer.write(rows, &mut out).and_then(|()| writer.finish(&mut out)).and_then(|()| out.flush());
    written.map_err(|error| Error::new(format!("cannot write the result: {error}")))
}

/// For a name that is not among `known`.
fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let error = Error::new(format!("there is no {kind} {name}"));
    match kafka_import_core::nearest(name, known) {
        Some(nearest) => error.hint(format!("Did you mean {nearest}?")),
        None => error,
    }
}
