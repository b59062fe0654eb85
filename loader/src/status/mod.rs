//! The status of jobs and tables, and the file that keeps it.

pub(crate) mod changes;
mod export;
pub(crate) mod file;
pub(crate) mod last_import;
mod live;
pub(crate) mod model;
pub(crate) mod overview;
mod published;
pub(crate) mod record;
mod rows;

use std::path::Path;

pub(crate) use export::{ExportStatus, ICEBERG, PARQUET, forget_unscheduled};
use file::StatusFile;
use kafka_import_base::{Error, Result};
pub use overview::MaxLag;
use overview::Overview;

use crate::control::Server;
use crate::host::Host;

/// With `is_live`, it asks the brokers for the lag. With `limits`, it fails if anything is failing or past one.
pub fn show_status(database: &Path, is_live: bool, limits: &[MaxLag], host: &Host) -> Result<()> {
    // A server writes the status only now and then. If it cannot be asked, the file has to do.
    if let Ok(Some(server)) = Server::of(&database.to_string_lossy()) {
        server.refresh_status(host);
    }
    let mut overview = Overview::read(&StatusFile::beside(database))?;
    if is_live {
        live::ask_brokers(&mut overview.tables, host)?;
    }
    rows::print(&overview, host)?;
    match overview.problems(limits) {
        problems if limits.is_empty() || problems.is_empty() => Ok(()),
        problems => Err(Error::new(problems.join("; "))),
    }
}

/// For a name that is not among `known`.
pub(crate) fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let error = Error::new(format!("there is no {kind} {name}"));
    match kafka_import_base::nearest(name, known) {
        Some(nearest) => error.hint(format!("Did you mean {nearest}?")),
        None => error,
    }
}
