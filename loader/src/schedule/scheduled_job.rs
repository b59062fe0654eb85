//! A job in the running scheduler: one run, and what follows from how it ended.

use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;

use super::board::Board;
use super::jobs_file::Job;
use super::runner::{Outcome, Runner};
use super::timing::{Due, backoff};
use crate::duration;
use crate::host::Host;
use crate::status::file::StatusFile;
use crate::status::model::{self, Failure, Status};

/// How soon a resumed job is noticed.
const PAUSED_SLEEP: Duration = Duration::from_millis(200);
/// How soon a cron job notices that the clock has been set.
const CRON_SLEEP: Duration = Duration::from_secs(1);

pub(super) struct ScheduledJob {
    pub job: Job,
    due: Due,
    /// This copy leads, so that jobs and alerts go on while the file cannot be written.
    pub record: model::Job,
}

impl ScheduledJob {
    pub(super) fn new(job: Job) -> Self {
        Self { record: model::Job::default(), due: job.timing.first(), job }
    }

    /// Takes over the counts and the pause from before a restart.
    pub(super) fn resume_from(&mut self, earlier: &Status) {
        let (name, record) = (self.job.name.clone(), earlier.job(&self.job.name).cloned().unwrap_or_default());
        self.record = model::Job { name, running: false, next_run: self.due.time(), ..record };
    }

    /// Until the host cancels.
    pub(super) fn keep_running(mut self, runner: &mut dyn Runner, board: &Board, host: &Host) {
        let own_thread = thread::current();
        host.cancel.on_cancel(move || {
            own_thread.unpark();
            true
        });
        while !host.cancel.is_cancelled() {
            let longest = if matches!(self.due, Due::After(_)) { Duration::MAX } else { CRON_SLEEP };
            if Duration::try_from(self.due.remaining()).is_ok_and(|remaining| !runner.wait(remaining.min(longest))) {
                continue;
            }
            while board.is_paused(&self.job.name) && !host.cancel.is_cancelled() {
                thread::park_timeout(PAUSED_SLEEP);
            }
            if !host.cancel.is_cancelled() {
                self.run(runner, board, host);
            }
        }
    }

    fn run(&mut self, runner: &mut dyn Runner, board: &Board, host: &Host) {
        // A follower runs many times a second, which is too often to write the file.
        let (follows, was_failing) = (self.job.min_interval.is_some(), self.record.failures_in_a_row > 0);
        let (record, mut started) = (&mut self.record, None);
        let outcome = runner.run(&self.job, &mut || {
            if !follows {
                (record.running, record.next_run) = (true, None);
                board.note(record);
                board.save();
            }
            // A pause that has been confirmed must hold, even if it came a moment ago.
            started = (!board.is_paused(&record.name)).then(Instant::now);
            started.is_some()
        });
        if started.is_some_and(|started| self.count(outcome, started, host)) {
            self.announce(&board.file, host);
        }
        let is_failing = self.record.failures_in_a_row > 0;
        (self.record.running, self.record.next_run) = (false, self.due.time().filter(|_| !follows || is_failing));
        board.note(&self.record);
        if !follows || was_failing || is_failing {
            board.save();
        }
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
                if error.retryable || self.job.min_interval.is_some() {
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
}
