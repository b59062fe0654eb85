//! Holds scheduled jobs back, and lets them go on.

use std::path::Path;

use kafka_import_base::{Error, Result};

use crate::host::Host;
use crate::status::file::StatusFile;

/// No `jobs` means all of them.
pub fn set_paused(database: &Path, jobs: &[String], paused: bool, host: &Host) -> Result<()> {
    let file = StatusFile::beside(database);
    let known = file.read()?.unwrap_or_default().jobs;
    if known.is_empty() {
        return Err(Error::new(format!("no job has been scheduled for {}", database.display()))
            .hint("Only the jobs of `kafka-import schedule` and `serve` can be paused and resumed."));
    }
    if let Some(name) = jobs.iter().find(|name| known.iter().all(|job| job.name != **name)) {
        return Err(crate::status::unknown("job", name, known.iter().map(|job| job.name.as_str())));
    }
    let is_chosen = |name: &String| jobs.is_empty() || jobs.contains(name);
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
        host.notice(format!("job {} {state}", job.name));
    }
    Ok(())
}
