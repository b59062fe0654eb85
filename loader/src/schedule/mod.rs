//! The scheduler. Each job has a thread, which waits for its time and hands it to a runner.

mod board;
mod child_runner;
mod hook;
mod jobs_file;
mod pause;
mod process;
mod runner;
mod scheduled_job;
mod timing;
mod turns;

use std::env;
use std::fs::File;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub(crate) use board::Board;
use child_runner::ChildRunner;
pub use child_runner::{JOB_VARIABLE, OUTCOME_VARIABLE};
pub(crate) use jobs_file::{Job, Task};
use kafka_import_base::{Error, Result};
pub use pause::set_paused;
pub(crate) use runner::{Outcome, Runner};
use scheduled_job::ScheduledJob;
pub use turns::SchedulerLink;

use crate::host::Host;
use crate::output::Format;
use crate::status::file::StatusFile;
use crate::status::forget_unscheduled;
use crate::web::{self, PageOptions};

/// DuckDB parses and plans on the caller's thread. This is what a process's first thread has.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// What a scheduler runs, and how.
pub struct ScheduleOptions {
    pub database: PathBuf,
    pub jobs_file: PathBuf,
    pub lock_timeout: Duration,
    pub format: Format,
    pub page: Option<PageOptions>,
}

/// Runs the jobs until the host cancels, each run as a process of its own.
pub fn schedule(options: ScheduleOptions, host: &Host) -> Result<()> {
    let scheduler = Scheduler::new(options, host)?;
    if let Some(job) = scheduler.jobs.iter().find(|job| job.min_interval.is_some()) {
        return Err(Error::new(format!("job {} has follow = true, which needs the database to stay open", job.name))
            .hint("Run this jobs file with `kafka-import serve`."));
    }
    let _claim = scheduler.claim()?;
    let threads = scheduler.start(|_| None)?;
    threads.into_iter().try_for_each(|thread| thread.join().map_err(|panic| Error::from_panic(&*panic)))
}

/// Jobs that have been read, and have not begun.
pub(crate) struct Scheduler {
    pub jobs: Vec<Job>,
    pub folders: Vec<PathBuf>,
    children: ChildRunner,
    pub board: Arc<Board>,
    page: Option<PageOptions>,
}

impl Scheduler {
    /// Changes nothing.
    pub(crate) fn new(options: ScheduleOptions, host: &Host) -> Result<Self> {
        let jobs_file::Jobs { jobs, folders } = jobs_file::read(&options.jobs_file)?;
        let children = ChildRunner {
            program: env::current_exe().map_err(|error| Error::new(format!("cannot find this program: {error}")))?,
            database: database_file(&options.database)?,
            lock_timeout: options.lock_timeout,
            format: options.format,
            host: host.clone(),
            turns: Arc::default(),
        };
        let board = Arc::new(Board::new(StatusFile::beside(&children.database), host));
        Ok(Self { jobs, folders, children, board, page: options.page })
    }

    pub(crate) fn database(&self) -> &Path {
        &self.children.database
    }

    pub(crate) fn lock_timeout(&self) -> Duration {
        self.children.lock_timeout
    }

    /// Makes it the database's only one, until the file is closed.
    pub(crate) fn claim(&self) -> Result<File> {
        self.board.file.claim_for_scheduler()
    }

    /// The threads end when the host cancels. A job for which `own_runner` has none runs as a process.
    pub(crate) fn start(
        self,
        own_runner: impl Fn(&Job) -> Option<Box<dyn Runner + Send>>,
    ) -> Result<Vec<JoinHandle<()>>> {
        let (board, host) = (self.board, &self.children.host);
        let mut entries: Vec<_> = self.jobs.into_iter().map(ScheduledJob::new).collect();
        board.update(|status| {
            entries.iter_mut().for_each(|entry| entry.resume_from(status));
            status.jobs = entries.iter().map(|entry| entry.record.clone()).collect();
            forget_unscheduled(status);
        })?;
        self.page.map_or(Ok(()), |page| web::serve(board.file.clone(), page, host))?;
        let names: Vec<_> = entries.iter().map(|entry| entry.record.name.as_str()).collect();
        host.notice(format!("scheduled: {}", names.join(", ")));

        let start = |entry: ScheduledJob| {
            let mut runner = own_runner(&entry.job).unwrap_or_else(|| Box::new(self.children.clone()));
            let (board, host) = (board.clone(), host.clone());
            let thread = thread::Builder::new().name("job".into()).stack_size(STACK_BYTES);
            let started = thread.spawn(move || entry.keep_running(&mut *runner, &board, &host));
            started.map_err(Error::no_thread)
        };
        entries.into_iter().map(start).collect()
    }
}

fn database_file(path: &Path) -> Result<PathBuf> {
    if path.to_string_lossy().starts_with(":memory:") || path.is_dir() {
        return Err(Error::new(format!("{} is not a database file", path.display()))
            .hint("Jobs need a file that lasts from one run to the next."));
    }
    path::absolute(path).map_err(|error| Error::new(format!("cannot find the database {}: {error}", path.display())))
}
