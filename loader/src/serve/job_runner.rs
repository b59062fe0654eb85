//! Runs a job's script in the open database, or its export, and, for a follower, waits for records in between.

use std::collections::HashSet;
use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError, TryRecvError};
use std::sync::{Arc, Mutex, Once};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kafka_import_base::{Cancel, Error, Observer, Result, lock};
use kafka_import_engine::{Arrivals, News, SpareClients, TopicOffsets};
use kafka_import_request::Properties;

use super::open_database::{Done, OpenDatabase, Owner};
use crate::duckdb::{Nesting, Row};
use crate::export::{ExportOptions, export};
use crate::host::{Host, ResultObserver, ResultSink};
use crate::job::refuse_rejects;
use crate::schedule::{Job, Outcome, Runner, Task};
use crate::script::{DEFAULT_COMMIT_EVERY, Script, read_script};

pub(super) struct JobRunner {
    database: Arc<OpenDatabase>,
    /// The server's token, and the job's own observer.
    host: Host,
    follower: Option<Follower>,
}

struct Follower {
    name: String,
    min_interval: Duration,
    started: Instant,
    /// Of each import of the last run. There are none after a failure.
    arrivals: Vec<Arrivals>,
    /// Whether the next run is for what the brokers have just said.
    has_news: bool,
    /// The database's count when the last run began.
    commands: u64,
    idle_until: Option<Timestamp>,
    is_enlisted: Once,
}

impl JobRunner {
    pub(super) fn new(database: &Arc<OpenDatabase>, job: &Job, host: &Host) -> Self {
        let (name, told) = (job.name.clone(), job.min_interval.map(|_| Mutex::default()));
        let observer = Arc::new(JobObserver { name: name.clone(), server: host.observer.clone(), told });
        let follower = job.min_interval.map(|min_interval| Follower {
            name,
            min_interval,
            started: Instant::now(),
            arrivals: Vec::new(),
            has_news: false,
            commands: 0,
            idle_until: None,
            is_enlisted: Once::new(),
        });
        Self { database: database.clone(), host: Host { cancel: host.cancel.clone(), observer }, follower }
    }

    fn run_task(&mut self, job: &Job, host: &Host) -> Result<()> {
        let has_news = self.follower.as_mut().is_some_and(|follower| follower.begin(&self.database));
        let earlier = self.follower.as_mut().map(|follower| std::mem::take(&mut follower.arrivals));
        let (reached, rejected) = match &job.task {
            Task::Script { path, parameters } => {
                let parameters = Vec::from_iter(parameters.iter().map(|pair| pair.parse().expect("it was checked")));
                let commit_every = job.until_caught_up.then_some(DEFAULT_COMMIT_EVERY);
                let script = Script::parse(&read_script(path)?, &parameters, commit_every)?;
                let owner = Owner::Job { name: &job.name, follows: self.follower.is_some() };
                let Done { imports, rejected, .. } = self.database.run(script, owner, has_news, host)?;
                let reached = imports
                    .into_iter()
                    .map(|(import, positions)| Ok((Properties::parse(import.properties)?, positions)));
                (reached.collect::<Result<_>>()?, rejected)
            }
            Task::Export { target, properties, partition_by, file_size } => {
                let options = ExportOptions {
                    target: target.clone(),
                    partition_by: partition_by.clone(),
                    file_size: *file_size,
                    until_caught_up: job.until_caught_up,
                    fail_on_rejects: job.fail_on_rejects,
                    lock_timeout: Duration::ZERO,
                    status_of: Some(self.database.path.clone().into()),
                    job: Some(job.name.clone()),
                };
                (vec![(properties.clone(), export(properties, &options, host)?)], 0)
            }
        };
        if let Some((follower, earlier)) = self.follower.as_mut().zip(earlier) {
            follower.arrivals = arrivals_after(reached, earlier, &self.database.spare_clients)?;
        }
        if job.fail_on_rejects { refuse_rejects(rejected) } else { Ok(()) }
    }
}

/// Each import goes on with the watch that it has.
fn arrivals_after(
    reached: Vec<(Properties, TopicOffsets)>,
    mut earlier: Vec<Arrivals>,
    clients: &SpareClients,
) -> Result<Vec<Arrivals>> {
    if reached.is_empty() {
        return Err(Error::new("the script has no import to follow").hint(
            "It needs an IMPORT or a PRAGMA kafka_consumer that stores rows. Or give the job every, and no follow.",
        ));
    }
    let each = reached.into_iter().map(|(properties, positions)| {
        let known = earlier.iter().position(|arrivals| arrivals.is_for(&properties));
        let mut arrivals =
            known.map_or_else(|| Arrivals::new(properties, clients.clone()), |place| earlier.swap_remove(place));
        arrivals.imported(positions);
        arrivals
    });
    Ok(each.collect())
}

impl Runner for JobRunner {
    fn run(&mut self, job: &Job, starts: &mut dyn FnMut() -> bool) -> Outcome {
        if !starts() {
            return Outcome::Interrupted;
        }
        let host = Host { cancel: self.host.cancel.child(), observer: self.host.observer.clone() };
        match cancelled_after(job.timeout, &host.cancel, || self.run_task(job, &host)) {
            Ok(()) => Outcome::Succeeded,
            Err(_) if self.host.cancel.is_cancelled() => Outcome::Interrupted,
            Err(_) if host.cancel.is_cancelled() => Outcome::timed_out(job),
            Err(error) => {
                self.host.observer.notice(&format!("the run failed: {error}"));
                Outcome::Failed(error)
            }
        }
    }

    fn wait(&mut self, limit: Duration) -> bool {
        match self.follower.as_mut().map_or(Some(limit), |follower| follower.time_to_wait(&self.database)) {
            Some(wait) => thread::park_timeout(wait.min(limit)),
            None => return true,
        }
        false
    }
}

impl Follower {
    /// Says whether the brokers have just answered.
    fn begin(&mut self, database: &OpenDatabase) -> bool {
        self.is_enlisted.call_once(|| lock(&database.followers).push(thread::current()));
        (self.started, self.commands) = (Instant::now(), database.commands.load(SeqCst));
        std::mem::take(&mut self.has_news)
    }

    /// `None` if the job is to run now.
    fn time_to_wait(&mut self, database: &OpenDatabase) -> Option<Duration> {
        if let Some(left) = self.min_interval.checked_sub(self.started.elapsed()) {
            return Some(left);
        }
        // A command may have reset the table, or mended what made the job fail.
        if database.commands.load(SeqCst) != self.commands {
            return None;
        }
        let (mut shortest, mut earliest) = (Duration::MAX, None::<Timestamp>);
        for arrivals in &mut self.arrivals {
            // After an error, the run finds out what is wrong and says so.
            let News::Nothing { until, wait } = arrivals.news().ok()? else {
                self.has_news = true;
                return None;
            };
            (shortest, earliest) = (shortest.min(wait), Some(earliest.map_or(until, |earliest| earliest.min(until))));
        }
        if let Some(until) = earliest.filter(|_| earliest != self.idle_until) {
            database.recorder.note_idle(&self.name, until);
            self.idle_until = earliest;
        }
        Some(shortest)
    }
}

fn cancelled_after<T>(limit: Option<Duration>, cancel: &Cancel, work: impl FnOnce() -> T) -> T {
    let Some(limit) = limit else { return work() };
    thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                cancel.insist_while(|| ended.try_recv() == Err(TryRecvError::Empty));
            }
        });
        work()
    })
}

/// Passes a job's notices on under its name. A follower's results would flood the log, as would a repeated notice.
struct JobObserver {
    name: String,
    server: Arc<dyn ResultObserver>,
    /// For a follower, the notices that it has given.
    told: Option<Mutex<HashSet<String>>>,
}

impl Observer for JobObserver {
    fn notice(&self, text: &str) {
        const REMEMBERED: usize = 100;
        let is_new = self.told.as_ref().map(lock).is_none_or(|mut told| {
            if told.len() >= REMEMBERED {
                told.clear();
            }
            told.insert(text.to_owned())
        });
        if is_new {
            self.server.notice(&format!("{}: {text}", self.name));
        }
    }
}

impl ResultObserver for JobObserver {
    fn nesting(&self) -> Nesting {
        self.server.nesting()
    }

    fn is_for_reading(&self) -> bool {
        self.server.is_for_reading()
    }

    fn shows_progress(&self) -> bool {
        false
    }

    fn result(&self, columns: Vec<String>, is_report: bool) -> Box<dyn ResultSink> {
        if self.told.is_some() { Box::new(Unshown) } else { self.server.result(columns, is_report) }
    }
}

struct Unshown;

impl ResultSink for Unshown {
    fn write(&mut self, _: Vec<Row>) -> io::Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}
