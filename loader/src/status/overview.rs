//! The status as of now: the same lines for the command, the page, the metrics and the health check.

use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use kafka_import_base::{Error, Result};

use super::changes::{Changes, Replica};
use super::file::StatusFile;
use super::model::{Failure, Job, Sample, Status, Table};
use crate::duration;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Ok,
    Running,
    Failing,
    Paused,
    /// The job's scheduler is not running.
    Stopped,
}

impl State {
    pub(crate) const ALL: [Self; 5] = [Self::Ok, Self::Running, Self::Failing, Self::Paused, Self::Stopped];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Running => "running",
            Self::Failing => "failing",
            Self::Paused => "paused",
            Self::Stopped => "stopped",
        }
    }

    fn of(job: &Job, has_scheduler: bool) -> Self {
        match job {
            Job { paused: true, .. } => Self::Paused,
            _ if !has_scheduler => Self::Stopped,
            // Also during a retry, so that a monitor does not flap.
            Job { failures_in_a_row: 1.., .. } => Self::Failing,
            Job { running: true, .. } => Self::Running,
            _ => Self::Ok,
        }
    }
}

/// How far a table may be behind before `status` fails.
#[derive(Clone, Copy)]
pub enum MaxLag {
    Records(u64),
    Time(Duration),
}

impl FromStr for MaxLag {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = || duration::parse(text).map(Self::Time);
        text.parse().map(Self::Records).or_else(|_| time()).or(Err("write a time such as 5m, or a number of records"))
    }
}

pub(crate) struct JobLine {
    pub job: Job,
    pub state: State,
}

pub(crate) struct TableLine {
    pub name: String,
    pub table: Table,
    pub state: State,
    pub last_success: Option<Timestamp>,
    pub lag_records: Option<u64>,
    pub lag_seconds: Option<f64>,
    pub last_error: Option<Failure>,
}

pub(crate) struct Overview {
    pub now: Timestamp,
    pub jobs: Vec<JobLine>,
    pub tables: Vec<TableLine>,
}

impl Overview {
    pub(crate) fn read(file: &StatusFile) -> Result<Self> {
        let Status { jobs, tables, .. } = file.read()?.ok_or_else(|| {
            Error::new(format!("there is no status for {}", file.database().display()))
                .hint("Check the path. The status appears with the first import by `kafka-import run` or `schedule`.")
        })?;
        let (now, has_scheduler) = (Timestamp::now(), file.has_scheduler());
        let job_line = |job: Job| {
            let state = State::of(&job, has_scheduler);
            let next_run = job.next_run.filter(|_| !matches!(state, State::Paused | State::Stopped));
            JobLine { job: Job { next_run, ..job }, state }
        };
        let jobs: Vec<_> = jobs.into_iter().map(job_line).collect();
        let tables = tables.into_iter().map(|table| TableLine::new(table, &jobs, now)).collect();
        Ok(Self { now, jobs, tables })
    }

    /// What is no reason for an alarm by itself.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = String> {
        let holding = self.tables.iter().filter(|line| line.table.held_changes() > 0);
        holding.map(|line| format!("table {} holds back {} changes", line.name, line.table.held_changes()))
    }

    /// A line for each.
    pub(crate) fn jobs_that_are(&self, state: State) -> Vec<String> {
        let jobs = self.jobs.iter().filter(|line| line.state == state);
        jobs.map(|line| format!("job {} is {}", line.job.name, state.name())).collect()
    }

    /// What a monitor should raise an alarm for.
    pub(crate) fn problems(&self, limits: &[MaxLag]) -> Vec<String> {
        let mut problems = self.jobs_that_are(State::Failing);
        for line in &self.tables {
            let failing = (line.state == State::Failing).then(|| "is failing".to_owned());
            let diverged = line.has_diverged().then(|| line.divergence());
            let found =
                failing.into_iter().chain(diverged).chain(limits.iter().filter_map(|&limit| line.exceeds(limit)));
            problems.extend(found.map(|problem| format!("table {} {problem}", line.name)));
        }
        if self.tables.is_empty() && !limits.is_empty() {
            problems.push("no table has been imported into".to_owned());
        }
        problems
    }
}

impl TableLine {
    fn new(table: Table, jobs: &[JobLine], now: Timestamp) -> Self {
        let job = jobs.iter().find(|line| table.job.as_ref() == Some(&line.job.name));
        let state = match job.map(|line| line.state) {
            Some(State::Paused) => State::Paused,
            _ if table.failing => State::Failing,
            state => state.unwrap_or(State::Ok),
        };
        // A run that cannot open the database leaves its error with the job alone.
        let errors = table.last_error.iter().chain(job.and_then(|line| line.job.last_error.as_ref()));
        let last: Option<&Sample> = table.history.last();
        // A change that is held back is no more in the table than one that is unread.
        let held_seconds = table.changes.as_ref().and_then(|changes| changes.held_seconds(now));
        Self {
            name: table.name(),
            state,
            last_success: last.map(|sample| sample.at),
            lag_records: last.map(|sample| sample.lag + table.held_changes()),
            lag_seconds: table
                .samples()
                .last()
                .and_then(|sample| sample.seconds_behind(now))
                .map(|lag| lag.max(held_seconds.unwrap_or(0) as f64)),
            last_error: errors.max_by_key(|failure| failure.at).cloned(),
            table,
        }
    }

    pub(crate) fn has_diverged(&self) -> bool {
        self.table.changes.as_ref().is_some_and(Changes::has_diverged)
    }

    /// Each table that a change stream fills, with its full name.
    pub(crate) fn replicas(&self) -> impl Iterator<Item = (String, &Changes, &Replica)> {
        let replicas = self
            .table
            .changes
            .iter()
            .flat_map(|changes| changes.tables.values().map(move |replica| (changes, replica)));
        replicas.map(|(changes, replica)| (self.table.name_beside(&replica.name), changes, replica))
    }

    fn divergence(&self) -> String {
        const SHOWN: usize = 10;
        let diverged =
            self.replicas().filter(|(name, changes, replica)| changes.is_diverged(replica) && *name != self.name);
        let names: Vec<_> = diverged.map(|(name, ..)| name).take(SHOWN).collect();
        format!("has diverged from its source{}{}", if names.is_empty() { "" } else { ", in " }, names.join(", "))
    }

    fn exceeds(&self, limit: MaxLag) -> Option<String> {
        match (limit, self.lag_records, self.lag_seconds) {
            (MaxLag::Records(most), Some(lag), _) => {
                (lag > most).then(|| format!("is {lag} records behind, more than {most}"))
            }
            (MaxLag::Time(most), _, Some(lag)) => (lag > most.as_secs_f64()).then(|| {
                format!("is {} behind, more than {}", duration::roughly(lag), duration::roughly(most.as_secs_f64()))
            }),
            _ => Some("has a lag that is not known".to_owned()),
        }
    }
}
