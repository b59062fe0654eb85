//! `kafka-import pause` and `resume`.

use std::path::PathBuf;

use clap::Args;
use kafka_import_core::{Error, Result};

use super::status::file::StatusFile;
use crate::messages;

#[derive(Args)]
pub struct Arguments {
    /// The DuckDB file. It is not opened
    #[arg(value_name = "DB")]
    database: PathBuf,

    /// By default, every job
    #[arg(value_name = "JOB")]
    jobs: Vec<String>,
}

pub fn set_paused(arguments: Arguments, paused: bool) -> Result<()> {
    let file = StatusFile::beside(&arguments.database);
    let known = file.read()?.unwrap_or_default().jobs;
    if known.is_empty() {
        return Err(Error::new(format!("no job has been scheduled for {}", arguments.database.display()))
            .hint("Only the jobs of `kafka-import schedule` can be paused and resumed."));
    }
    if let Some(name) = arguments.jobs.iter().find(|name| known.iter().all(|job| job.name != **name)) {
        return Err(super::unknown("job", name, known.iter().map(|job| job.name.as_str())));
    }
    let is_chosen = |name: &String| arguments.jobs.is_empty() || arguments.jobs.contains(name);
    let status = file.update(|status| {
        status.jobs.iter_mut().filter(|job| is_chosen(&job.name)).for_each(|job| job.paused = paused)
    })?;
    let is_scheduled = file.has_scheduler();
    for job in status.jobs.iter().filter(|job| is_chosen(&job.name)) {
        let state = match (paused, is_scheduled) {
            (true, true) if job.running => "is paused; the run that has started will finish",
            (true, _) => "is paused",
            (false, true) => "is resumed",
            (false, false) => "is resumed, but no scheduler is running",
        };
        messages::notice(format_args!("job {} {state}", job.name));
    }
    Ok(())
}
