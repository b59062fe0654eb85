//! The scheduler. Jobs take turns, since only one process at a time can write to the database.

mod hook;
mod jobs_file;
mod pause;
mod process;
mod runner;
mod scheduled_job;
mod timing;

use std::net::SocketAddr;
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{env, thread};

use kafka_import_base::{Error, Result};
pub use pause::set_paused;
use runner::Runner;
pub use runner::{JOB_VARIABLE, OUTCOME_VARIABLE};
use scheduled_job::ScheduledJob;

use crate::host::Host;
use crate::output::Format;
use crate::status::file::StatusFile;
use crate::status::forget_unscheduled;
use crate::status::overview::MaxLag;
use crate::web;

/// How soon a signal or a resumed job is noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(200);

/// What a scheduler runs, and how.
pub struct ScheduleOptions {
    pub database: PathBuf,
    pub jobs_file: PathBuf,
    pub lock_timeout: Duration,
    pub format: Format,
    pub listen: Option<SocketAddr>,
    pub max_lag: Vec<MaxLag>,
}

/// Runs the jobs until the host cancels.
pub fn schedule(options: ScheduleOptions, host: &Host) -> Result<()> {
    let jobs = jobs_file::read(&options.jobs_file)?;
    let runner = Runner {
        program: env::current_exe().map_err(|error| Error::new(format!("cannot find this program: {error}")))?,
        database: database_file(&options.database)?,
        lock_timeout: options.lock_timeout,
        format: options.format,
        host: host.clone(),
    };
    let file = StatusFile::beside(&runner.database);
    let _claim = file.claim_for_scheduler()?;
    let mut entries = Vec::new();
    file.update(|status| {
        entries.extend(jobs.into_iter().map(|job| ScheduledJob::new(job, status)));
        status.jobs = entries.iter().map(|entry| entry.record.clone()).collect();
        forget_unscheduled(status);
    })?;
    if let Some(address) = options.listen {
        web::serve(address, file.clone(), options.max_lag, host.clone())?;
    }
    let names: Vec<_> = entries.iter().map(|entry| entry.record.name.as_str()).collect();
    host.notice(format!("scheduled: {}", names.join(", ")));

    while !host.cancel.is_cancelled() {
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
fn notice_resumed(entries: &mut [ScheduledJob], file: &StatusFile) {
    if entries.iter().any(|entry| entry.record.paused)
        && let Ok(status) = file.read()
    {
        let status = status.unwrap_or_default();
        for entry in entries {
            entry.record.paused = status.job(&entry.record.name).is_some_and(|job| job.paused);
        }
    }
}
