//! Each run is a process of its own, so its memory, threads and lock end with it, even if it crashes.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use kafka_import_base::Error;

use super::jobs_file::{Job, Task};
use super::process::{self, Ending};
use super::runner::{Outcome, Runner};
use super::turns::{LINK_VARIABLE, Turn, Turns};
use crate::host::Host;
use crate::output::Format;

/// A run that has not reached its brokers by then gives its turn up. Until then, no more processes start.
const TIME_TO_CONNECT: Duration = Duration::from_millis(500);

/// How the scheduler tells a run which job it is.
pub const JOB_VARIABLE: &str = "KAFKA_IMPORT_JOB";
/// Names the file that a run which fails writes its error to, as JSON.
pub const OUTCOME_VARIABLE: &str = "KAFKA_IMPORT_OUTCOME";

#[derive(Clone)]
pub(crate) struct ChildRunner {
    pub(super) program: PathBuf,
    pub database: PathBuf,
    pub lock_timeout: Duration,
    pub(super) format: Format,
    pub(super) host: Host,
    pub(super) turns: Arc<Turns>,
}

impl Runner for ChildRunner {
    fn run(&mut self, job: &Job, starts: &mut dyn FnMut() -> bool) -> Outcome {
        // An export does not open the database.
        let turn = matches!(job.task, Task::Script { .. }).then(|| self.turns.take());
        if self.host.cancel.is_cancelled() || !starts() {
            return Outcome::Interrupted;
        }
        self.try_run(job, turn).unwrap_or_else(|error| {
            Outcome::Failed(Error::outage(format!("cannot run {}: {error}", self.program.display())))
        })
    }
}

impl ChildRunner {
    fn try_run<'a>(&'a self, job: &Job, mut turn: Option<Turn<'a>>) -> io::Result<Outcome> {
        let (outcome, (link, childs_end)) = (tempfile::NamedTempFile::new()?, UnixStream::pair()?);
        link.set_read_timeout(Some(Duration::from_millis(20)))?;
        let mut child =
            self.command(job).env(OUTCOME_VARIABLE, outcome.path()).stdin(OwnedFd::from(childs_end)).spawn()?;
        let stderr = child.stderr.take().expect("it is piped");
        let ending = thread::scope(|scope| {
            scope.spawn(|| relay(stderr, &job.name));
            let used = if turn.is_some() { self.admit(&link, job, &mut turn) } else { Duration::ZERO };
            process::wait(&mut child, job.timeout.map(|timeout| timeout.saturating_sub(used)), &self.host.cancel)
        });
        Ok(match ending? {
            Ending::Exited(status) if status.success() => Outcome::Succeeded,
            Ending::Exited(status) => {
                Outcome::Failed(failure(status, serde_json::from_reader(BufReader::new(outcome)).ok()))
            }
            Ending::Interrupted => Outcome::Interrupted,
            Ending::TimedOut => Outcome::timed_out(job),
        })
    }

    /// Lets the run open the database once it has reached its brokers. Gives the time that it took for that.
    fn admit<'a>(&'a self, mut link: &UnixStream, job: &Job, turn: &mut Option<Turn<'a>>) -> Duration {
        let started = Instant::now();
        while !self.host.cancel.is_cancelled() && job.timeout.is_none_or(|timeout| started.elapsed() < timeout) {
            match link.read_exact(&mut [0]) {
                Ok(()) => {
                    let used = started.elapsed();
                    turn.get_or_insert_with(|| self.turns.take());
                    // If it has ended, its exit status says why.
                    let _ = link.write_all(&[0]);
                    return used;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    turn.take_if(|_| started.elapsed() > TIME_TO_CONNECT);
                }
                Err(_) => break,
            }
        }
        started.elapsed()
    }

    fn command(&self, job: &Job) -> Command {
        let mut command = Command::new(&self.program);
        command
            .arg(if matches!(job.task, Task::Script { .. }) { "run" } else { "export" })
            .args(self.format.to_possible_value().map(|format| format!("--format={}", format.get_name())))
            .arg(format!("--lock-timeout={}ms", self.lock_timeout.as_millis()))
            .args(job.until_caught_up.then_some("--until-caught-up"))
            .args(job.fail_on_rejects.then_some("--fail-on-rejects"))
            .env(JOB_VARIABLE, &job.name)
            .env(LINK_VARIABLE, "1")
            .current_dir(&job.folder)
            .process_group(0)
            .stderr(Stdio::piped());
        match &job.task {
            Task::Script { path, parameters } => {
                command.args([&self.database, path]).args(parameters.iter().map(|pair| format!("--set={pair}")))
            }
            Task::Export { target, properties, partition_by, file_size } => {
                let (options, place) = target.arguments();
                command
                    .args(options)
                    .args(partition_by.iter().map(|name| format!("--partition-by={name}")))
                    .arg(format!("--file-size={}B", file_size.0))
                    .arg("--status-of")
                    .arg(&self.database)
                    .arg("--")
                    .arg(place)
                    .args(properties.pairs().map(|(name, value)| format!("{name}={value}")))
            }
        };
        command
    }
}

fn failure(status: ExitStatus, error: Option<Error>) -> Error {
    // No code means a signal, as from the kernel when memory runs out.
    error.unwrap_or_else(|| Error {
        retryable: status.code().is_none(),
        ..Error::new(format!("the run ended with {status}"))
    })
}

/// Passes each line on under the job's name.
fn relay(stderr: impl Read, job: &str) {
    for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
        let _ = writeln!(io::stderr(), "{job}: {}", String::from_utf8_lossy(&line));
    }
}
