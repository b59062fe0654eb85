//! `serve`: one DuckDB that stays open, for jobs that run side by side, for readers and for commands.

mod commands;
mod job_runner;
mod open_database;
mod recorder;
mod wal;

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use job_runner::JobRunner;
use kafka_import_base::{Error, Result};
use kafka_import_lake::FileSize;
use open_database::OpenDatabase;

use crate::host::Host;
use crate::readers::{Entrance, ReaderOptions};
use crate::schedule::{ScheduleOptions, Scheduler, Task};

const TICK: Duration = Duration::from_millis(200);
/// For jobs to roll back. One that waits for a dead broker may not.
const TIME_TO_STOP: Duration = Duration::from_secs(1);

/// A server whose options and files have been checked. Its paths no longer depend on the working folder.
pub struct Serving {
    scheduler: Scheduler,
    entrance: Entrance,
    memory_limit: Option<FileSize>,
    host: Host,
}

impl Serving {
    /// Changes nothing.
    pub fn prepare(
        jobs: ScheduleOptions,
        readers: ReaderOptions,
        memory_limit: Option<FileSize>,
        host: &Host,
    ) -> Result<Self> {
        Ok(Self {
            scheduler: Scheduler::new(jobs, host)?,
            entrance: Entrance::new(readers)?,
            memory_limit,
            host: host.clone(),
        })
    }

    /// Until the host cancels. Some of its threads last until the process ends.
    pub fn run(self) -> Result<()> {
        let Self { scheduler, entrance, memory_limit, host } = self;
        let _claim = scheduler.claim()?;
        let database = Arc::new(OpenDatabase::open(&scheduler, memory_limit, &host)?);
        let readers = entrance.open(&database.instance, &host)?;
        let _socket = commands::listen(&database, &host)?;
        let jobs = scheduler.start(|job| match job.task {
            Task::Export { .. } if job.min_interval.is_none() => None,
            _ => Some(Box::new(JobRunner::new(&database, job, &host))),
        })?;

        let (connection, mut log) = (database.instance.connect()?, wal::Keeper::new(&database, &readers));
        let mut outcome = Ok(());
        while outcome.is_ok() && !host.cancel.is_cancelled() {
            thread::sleep(TICK);
            database.recorder.save_if_due(&connection);
            log.keep_short(&connection);
            outcome = database.check_health(&connection);
            if jobs.iter().any(JoinHandle::is_finished) && !host.cancel.is_cancelled() {
                outcome = Err(Error::outage("a job's thread has ended by a fault in kafka-import"));
            }
        }

        readers.close();
        let asked = Instant::now();
        host.cancel.insist_while(|| !jobs.iter().all(JoinHandle::is_finished) && asked.elapsed() < TIME_TO_STOP);
        database.recorder.save(&connection);
        // Without it nothing is lost either: the next to open the file reads the log.
        let _ = connection.execute("CHECKPOINT");
        outcome
    }
}
