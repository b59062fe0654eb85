//! Keeps the status file current. Followers commit too often to write it each time.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kafka_import_base::lock;

use crate::duckdb::Connection;
use crate::host::Host;
use crate::schedule::Board;
use crate::status::record::{Ran, record};

const SAVE_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Recorder {
    database: String,
    board: Arc<Board>,
    host: Host,
    unsaved: Mutex<Unsaved>,
    /// When it last saved. It stays locked while it does.
    saving: Mutex<Instant>,
}

/// By job.
#[derive(Default)]
struct Unsaved {
    runs: BTreeMap<String, Ran>,
    idle_until: BTreeMap<String, Timestamp>,
}

impl Recorder {
    pub(super) fn new(database: &str, board: Arc<Board>, host: &Host) -> Self {
        let (unsaved, saving) = (Mutex::default(), Mutex::new(Instant::now()));
        Self { database: database.to_owned(), board, host: host.clone(), unsaved, saving }
    }

    pub(super) fn note(&self, job: &str, ran: Ran) {
        lock(&self.unsaved).runs.insert(job.to_owned(), ran);
    }

    /// No record has come for the job before `until`.
    pub(super) fn note_idle(&self, job: &str, until: Timestamp) {
        lock(&self.unsaved).idle_until.insert(job.to_owned(), until);
    }

    pub(super) fn save_if_due(&self, connection: &Connection) {
        if lock(&self.saving).elapsed() >= SAVE_EVERY {
            self.save(connection);
        }
    }

    pub(super) fn save(&self, connection: &Connection) {
        self.save_with(connection, None);
        self.board.save();
    }

    pub(super) fn record_now(&self, connection: &Connection, ran: Ran) {
        self.save_with(connection, Some(ran));
    }

    fn save_with(&self, connection: &Connection, last: Option<Ran>) {
        let mut saving = lock(&self.saving);
        let Unsaved { runs, idle_until } = std::mem::take(&mut *lock(&self.unsaved));
        let mut saved = record(&self.database, connection, &Vec::from_iter(runs.into_values().chain(last)));
        if !idle_until.is_empty() {
            let confirmed = self.board.update(|status| {
                for table in &mut status.tables {
                    table.idle_until =
                        table.job.as_ref().and_then(|job| idle_until.get(job).copied()).or(table.idle_until);
                }
            });
            saved = saved.and(confirmed.map(drop));
        }
        if let Err(cause) = saved {
            self.host.notice(format!("the status was not updated: {cause}"));
        }
        *saving = Instant::now();
    }
}
