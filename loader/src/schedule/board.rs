//! The jobs' part of the status file. Jobs go on while it cannot be written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use kafka_import_base::{Result, lock};

use crate::host::Host;
use crate::status::file::{Stamp, StatusFile};
use crate::status::model::{Job, Status};

pub(crate) struct Board {
    pub file: StatusFile,
    host: Host,
    /// By name.
    unsaved: Mutex<BTreeMap<String, Job>>,
    /// With the stamp of the file that they were read from.
    paused: Mutex<(Option<Stamp>, BTreeSet<String>)>,
}

impl Board {
    pub(super) fn new(file: StatusFile, host: &Host) -> Self {
        Self { file, host: host.clone(), unsaved: Mutex::default(), paused: Mutex::default() }
    }

    /// Starts afresh if the file is damaged.
    pub(crate) fn update(&self, mut change: impl FnMut(&mut Status)) -> Result<Status> {
        self.file.update(&mut change).or_else(|error| {
            let aside = self.file.set_aside_if_damaged().ok_or_else(|| error.clone())?;
            self.host.notice(format!(
                "{}; it is now {}, and pauses and counts start afresh",
                error.fact,
                aside.display()
            ));
            self.file.update(change)
        })
    }

    /// For the next `save`.
    pub(super) fn note(&self, record: &Job) {
        lock(&self.unsaved).insert(record.name.clone(), record.clone());
    }

    /// Writes what has been noted. Only `paused` stays as the file has it.
    pub(crate) fn save(&self) {
        // It stays locked, so that an older record cannot overtake a newer one.
        let mut unsaved = lock(&self.unsaved);
        if unsaved.is_empty() {
            return;
        }
        let saved = self.update(|status| {
            for record in unsaved.values() {
                match status.jobs.iter_mut().find(|job| job.name == record.name) {
                    Some(stored) => *stored = Job { paused: stored.paused, ..record.clone() },
                    None => status.jobs.push(Job { paused: false, ..record.clone() }),
                }
            }
        });
        unsaved.clear();
        match saved {
            Ok(status) => *lock(&self.paused) = (None, paused_in(status)),
            Err(error) => self.host.notice(format!("the status was not updated: {error}")),
        }
    }

    /// It reads the file only if that has changed.
    pub(super) fn is_paused(&self, job: &str) -> bool {
        let (mut paused, stamp) = (lock(&self.paused), self.file.stamp());
        if (stamp.is_none() || stamp != paused.0)
            && let Ok(status) = self.file.read()
        {
            *paused = (stamp, paused_in(status.unwrap_or_default()));
        }
        paused.1.contains(job)
    }
}

fn paused_in(status: Status) -> BTreeSet<String> {
    status.jobs.into_iter().filter(|job| job.paused).map(|job| job.name).collect()
}
