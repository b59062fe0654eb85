//! What runs a job for the scheduler.

use std::thread;
use std::time::Duration;

use kafka_import_base::Error;

use super::jobs_file::Job;
use crate::duration;

/// Runs one job again and again, on that job's thread.
pub(crate) trait Runner {
    /// Calls `starts` just before the run would begin, and leaves it out if that says no.
    fn run(&mut self, job: &Job, starts: &mut dyn FnMut() -> bool) -> Outcome;

    /// Waits for up to `limit`, or until the thread is unparked. Says whether the job is to run before its time.
    fn wait(&mut self, limit: Duration) -> bool {
        thread::park_timeout(limit);
        false
    }
}

pub(crate) enum Outcome {
    Succeeded,
    Failed(Error),
    Interrupted,
}

impl Outcome {
    pub(crate) fn timed_out(job: &Job) -> Self {
        let limit = duration::roughly(job.timeout.unwrap_or_default().as_secs_f64());
        let error = Error::outage(format!("the run was stopped at its timeout of {limit}"));
        Self::Failed(error.detail("What was committed is kept, and everything else was rolled back."))
    }
}
