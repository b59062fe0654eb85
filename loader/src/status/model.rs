//! What the status file holds. It is for people and monitors: no import ever reads it.

use jiff::Timestamp;
use kafka_import_base::Error;
use kafka_import_request::TableName;
use serde::{Deserialize, Serialize};

use super::changes::Changes;
use crate::status::last_import::LastImport;

pub(crate) const VERSION: u64 = 1;
const MAX_ERROR_CHARACTERS: usize = 2000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Status {
    pub version: u64,
    pub jobs: Vec<Job>,
    pub tables: Vec<Table>,
}

impl Default for Status {
    fn default() -> Self {
        Self { version: VERSION, jobs: Vec::new(), tables: Vec::new() }
    }
}

impl Status {
    pub(crate) fn job(&self, name: &str) -> Option<&Job> {
        self.jobs.iter().find(|job| job.name == name)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Job {
    pub name: String,
    pub paused: bool,
    pub running: bool,
    pub next_run: Option<Timestamp>,
    pub runs: u64,
    pub failed_runs: u64,
    pub failures_in_a_row: u32,
    /// Kept so that a restart neither repeats `on_failure` nor forgets `on_recovery`.
    pub failure_announced: bool,
    pub last_success: Option<Timestamp>,
    pub last_error: Option<Failure>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Table {
    /// Only for a table in a database that a script attached.
    pub database: Option<String>,
    pub job: Option<String>,
    pub rows_imported: u64,
    pub rows_rejected: u64,
    /// The last script that imports into it failed.
    pub failing: bool,
    pub last_error: Option<Failure>,
    pub last_import: LastImport,
    /// The last row of `_kafka.runs` that has been counted, and its note.
    pub counted_run: Option<String>,
    pub note: Option<String>,
    /// Oldest first.
    pub history: Vec<Sample>,
    /// A follower has found that no record came before this time.
    pub idle_until: Option<Timestamp>,
    /// Newest first.
    pub latest_rejects: Vec<Reject>,
    /// Only for a change stream.
    pub changes: Option<Changes>,
}

impl Table {
    /// Those that seem newer are from before the clock was set back.
    pub(super) fn add_sample(&mut self, sample: Sample) {
        const SAMPLES_KEPT: usize = 120;
        self.history.retain(|earlier| earlier.at <= sample.at);
        self.history.push(sample);
        self.history.drain(..self.history.len().saturating_sub(SAMPLES_KEPT));
    }

    pub(crate) fn name(&self) -> String {
        self.name_beside(&self.last_import.name)
    }

    /// Rows a second, over the last minute or the last two imports.
    pub(crate) fn rate(&self, now: Timestamp) -> Option<f64> {
        let recent = self.history.partition_point(|sample| now.duration_since(sample.at).as_secs() >= 60);
        let (first, later) = self.history[recent.min(self.history.len().checked_sub(2)?)..].split_first()?;
        let rows: u64 = later.iter().map(|sample| sample.rows).sum();
        Some(rows as f64 / now.duration_since(first.at).as_secs_f64().max(0.001))
    }

    /// The history, and then what a follower has found since.
    pub(crate) fn samples(&self) -> Vec<Sample> {
        let is_news = |at: &Timestamp| self.history.last().is_some_and(|last| last.lag == 0 && last.at < *at);
        let idle = self.idle_until.filter(is_news).map(|at| Sample { at, rows: 0, lag: 0, complete_until: Some(at) });
        self.history.iter().copied().chain(idle).collect()
    }

    pub(crate) fn held_changes(&self) -> u64 {
        self.changes.as_ref().map_or(0, |changes| changes.held.changes)
    }

    /// The full name of a table in the same schema.
    pub(crate) fn name_beside(&self, name: &str) -> String {
        let parts = self.database.iter().cloned().chain([self.last_import.schema.clone(), name.to_owned()]);
        TableName { parts: parts.collect() }.to_string()
    }
}

/// How an import left its table.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub at: Timestamp,
    #[serde(default)]
    pub rows: u64,
    pub lag: u64,
    pub complete_until: Option<Timestamp>,
}

impl Sample {
    pub(crate) fn seconds_behind(&self, now: Timestamp) -> Option<f64> {
        Some(now.duration_since(self.complete_until?).as_secs_f64().max(0.0))
    }
}

/// A record that was set aside.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reject {
    pub at: Timestamp,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub reason: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub at: Timestamp,
    pub message: String,
    pub retryable: bool,
}

impl Failure {
    pub(crate) fn now(error: &Error) -> Self {
        let text = error.to_string();
        // DuckDB quotes the statement that failed, which may be a CREATE SECRET or hold a URL with a password.
        let message = text.split("\nLINE ").next().unwrap_or_default().trim_end();
        let words = message.split_inclusive(char::is_whitespace);
        let message = words.flat_map(|word| without_password(word).chars()).take(MAX_ERROR_CHARACTERS).collect();
        Self { at: Timestamp::now(), message, retryable: error.retryable }
    }
}

/// DuckDB's messages also repeat the URL or connection string that could not be opened.
fn without_password(word: &str) -> &str {
    let is_url_with_login = word.split_once("://").is_some_and(|(_, rest)| rest.contains(['@', '?']));
    if is_url_with_login || word.to_ascii_lowercase().contains("password=") { "[hidden] " } else { word }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_error_holds_no_login() {
        let error = Error::new("cannot open 'pg://me:pw@db/x' or 's3://b/k?sig=pw', host=db PASSWORD=pw, http://db/x");
        assert_eq!(Failure::now(&error).message, "cannot open [hidden] or [hidden] host=db [hidden] http://db/x");
    }
}
