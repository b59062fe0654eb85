//! A job in the running scheduler: one run, and what follows from how it ended.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;

use super::jobs_file::Job;
use super::runner::{Outcome, Runner};
use super::timing::{Due, backoff};
use crate::duration;
use crate::host::Host;
use crate::status::file::StatusFile;
use crate::status::model::{self, Failure, Status};

pub(super) struct ScheduledJob {
    job: Job,
    pub due: Due,
    /// This copy leads, so that jobs and alerts go on while the file cannot be written. Only `paused` comes from there.
    pub record: model::Job,
}

impl ScheduledJob {
    pub(super) fn new(job: Job, earlier: &Status) -> Self {
        let due = job.timing.first();
        let record = earlier.job(&job.name).cloned().unwrap_or_default();
        Self { record: model::Job { name: job.name.clone(), running: false, next_run: due.time(), ..record }, due, job }
    }

    pub(super) fn run(&mut self, runner: &Runner, file: &StatusFile) {
        (self.record.running, self.record.next_run) = (true, None);
        // A pause that has been confirmed must hold, even if it came a moment ago.
        self.save(file, &runner.host);
        if !self.record.paused {
            let started = Instant::now();
            let outcome = runner.run(&self.job);
            if self.count(outcome, started, &runner.host) {
                self.announce(file, &runner.host);
            }
        }
        (self.record.running, self.record.next_run) = (false, self.due.time());
        self.save(file, &runner.host);
    }

    /// Says whether the run came to an end of its own.
    fn count(&mut self, outcome: Outcome, started: Instant, host: &Host) -> bool {
        let (record, now) = (&mut self.record, Timestamp::now());
        self.due = self.job.timing.next(started.elapsed(), now);
        match outcome {
            Outcome::Interrupted => return false,
            Outcome::Succeeded => (record.failures_in_a_row, record.last_success) = (0, Some(now)),
            Outcome::Failed(error) => {
                record.failed_runs += 1;
                record.failures_in_a_row = record.failures_in_a_row.saturating_add(1);
                record.last_error = Some(Failure::now(&error));
                if error.retryable {
                    self.due = Due::After(Instant::now() + backoff(record.failures_in_a_row));
                }
                let wait = duration::roughly(self.due.remaining().as_secs_f64().max(0.0));
                let fact = error.fact.lines().next().unwrap_or_default();
                host.notice(format!("job {} failed, and runs again in {wait}: {fact}", record.name));
            }
        }
        record.runs += 1;
        true
    }

    /// Calls a hook if the job's state is not the one that was last announced.
    fn announce(&mut self, file: &StatusFile, host: &Host) {
        let (name, is_failing) = (&self.job.name, self.record.failures_in_a_row > 0);
        if is_failing == self.record.failure_announced {
            return;
        }
        let error = self.record.last_error.as_ref().filter(|_| is_failing);
        let (event, hook, text) = match error {
            Some(error) => ("failure", &self.job.on_failure, format!("job {name} failed: {}", error.message)),
            None => ("recovery", &self.job.on_recovery, format!("job {name} has recovered")),
        };
        let body = json!({
            "event": event,
            "job": name,
            "database": file.database().to_string_lossy(),
            "at": format!("{:.0}", Timestamp::now()),
            "error": error.map(|error| &error.message),
            "retryable": error.map(|error| error.retryable),
            // What chat services show.
            "text": format!("kafka-import: {text}"),
        });
        match hook.as_ref().map_or(Ok(()), |hook| hook.call(&self.job.folder, &body, &host.cancel)) {
            Ok(()) => self.record.failure_announced = is_failing,
            Err(error) => host.notice(format!("on_{event} of job {name} is tried again after its next run: {error}")),
        }
    }

    fn save(&mut self, file: &StatusFile, host: &Host) {
        let record = &mut self.record;
        let saved = file.update(|status| match status.jobs.iter_mut().find(|job| job.name == record.name) {
            Some(stored) => {
                record.paused = stored.paused;
                *stored = record.clone();
            }
            None => status.jobs.push(record.clone()),
        });
        if let Err(error) = saved {
            host.notice(format!("the status was not updated: {error}"));
        }
    }
}
