//! `kafka-import schedule`. Jobs take turns, since only one process at a time can write to the database.

mod entry;
mod hook;
mod jobs_file;
mod process;
mod runner;
mod timing;

use std::net::SocketAddr;
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use clap::Args;
use entry::Entry;
use kafka_import_core::{Error, Result};
use runner::Runner;

use super::status::file::StatusFile;
use super::status::overview::MaxLag;
use super::{duration, export_status, web};
use crate::output::Format;
use crate::{messages, signals};

/// How soon a signal or a resumed job is noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Arguments {
    /// The DuckDB file, which is created if it is missing, and closed between runs
    #[arg(value_name = "DB")]
    database: PathBuf,

    /// A TOML file with a [[job]] for each script
    #[arg(value_name = "JOBS")]
    jobs_file: PathBuf,

    /// How long a run waits while another process has the database
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration::parse)]
    lock_timeout: Duration,

    /// How the scripts' results are written to standard output
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    format: Format,

    /// Serve a page, /metrics and /health. A port alone is on 127.0.0.1
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = web::address)]
    listen: Option<SocketAddr>,

    /// Make /health fail if a table is further behind than this time (5m) or number of records (1000)
    #[arg(long, value_name = "LAG", requires = "listen")]
    max_lag: Vec<MaxLag>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let jobs = jobs_file::read(&arguments.jobs_file)?;
    let runner = Runner {
        program: env::current_exe().map_err(|error| Error::new(format!("cannot find this program: {error}")))?,
        database: database_file(&arguments.database)?,
        lock_timeout: arguments.lock_timeout,
        format: arguments.format,
    };
    let file = StatusFile::beside(&runner.database);
    let _claim = file.claim_for_scheduler()?;
    let mut entries = Vec::new();
    file.update(|status| {
        entries.extend(jobs.into_iter().map(|job| Entry::new(job, status)));
        status.jobs = entries.iter().map(|entry| entry.record.clone()).collect();
        export_status::forget_unscheduled(status);
    })?;
    if let Some(address) = arguments.listen {
        web::serve(address, file.clone(), arguments.max_lag)?;
    }
    let names: Vec<_> = entries.iter().map(|entry| entry.record.name.as_str()).collect();
    messages::notice(format_args!("scheduled: {}", names.join(", ")));

    while !signals::stop_requested() {
        notice_resumed(&mut entries, &file);
        let active = entries.iter_mut().filter(|entry| !entry.record.paused);
        // Of those that are due, the one that has waited longest.
        match active.min_by_key(|entry| entry.due.remaining()) {
            Some(entry) => match Duration::try_from(entry.due.remaining()) {
                Ok(remaining) => thread::sleep(remaining.min(LONGEST_SLEEP)),
                Err(_) => entry.run(&runner, &file),
            },
            None => thread::sleep(LONGEST_SLEEP),
        }
    }
    Ok(())
}

fn database_file(path: &Path) -> Result<PathBuf> {
    if path.to_string_lossy().starts_with(":memory:") || path.is_dir() {
        return Err(Error::new(format!("{} is not a database file", path.display()))
            .hint("Jobs need a file that lasts from one run to the next."));
    }
    path::absolute(path).map_err(|error| Error::new(format!("cannot find the database {}: {error}", path.display())))
}

/// A pause is noticed when the job is about to run, so the file is only watched while some job is paused.
fn notice_resumed(entries: &mut [Entry], file: &StatusFile) {
    if entries.iter().any(|entry| entry.record.paused)
        && let Ok(status) = file.read()
    {
        let status = status.unwrap_or_default();
        for entry in entries {
            entry.record.paused = status.job(&entry.record.name).is_some_and(|job| job.paused);
        }
    }
}
