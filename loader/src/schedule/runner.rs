//! Each run is a process of its own, so its memory, threads and lock end with it, even if it crashes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use clap::ValueEnum;
use kafka_import_base::Error;

use super::jobs_file::{Job, Task};
use super::process::{self, Ending};
use crate::duration;
use crate::host::Host;
use crate::output::Format;

/// How the scheduler tells a run which job it is.
pub const JOB_VARIABLE: &str = "KAFKA_IMPORT_JOB";
/// Names the file that a run which fails writes its error to, as JSON.
pub const OUTCOME_VARIABLE: &str = "KAFKA_IMPORT_OUTCOME";

pub(super) struct Runner {
    pub program: PathBuf,
    pub database: PathBuf,
    pub lock_timeout: Duration,
    pub format: Format,
    pub host: Host,
}

pub(super) enum Outcome {
    Succeeded,
    Failed(Error),
    Interrupted,
}

impl Runner {
    pub(super) fn run(&self, job: &Job) -> Outcome {
        self.try_run(job).unwrap_or_else(|error| {
            Outcome::Failed(Error::outage(format!("cannot run {}: {error}", self.program.display())))
        })
    }

    fn try_run(&self, job: &Job) -> io::Result<Outcome> {
        let outcome = tempfile::NamedTempFile::new()?;
        let mut child = self.command(job).env(OUTCOME_VARIABLE, outcome.path()).spawn()?;
        let stderr = child.stderr.take().expect("it is piped");
        let ending = thread::scope(|scope| {
            scope.spawn(|| relay(stderr, &job.name));
            process::wait(&mut child, job.timeout, &self.host.cancel)
        });
        Ok(match ending? {
            Ending::Exited(status) if status.success() => Outcome::Succeeded,
            Ending::Exited(status) => {
                Outcome::Failed(failure(status, serde_json::from_reader(BufReader::new(outcome)).ok()))
            }
            Ending::Interrupted => Outcome::Interrupted,
            Ending::TimedOut => {
                let limit = duration::roughly(job.timeout.unwrap_or_default().as_secs_f64());
                let error = Error::outage(format!("the run was stopped at its timeout of {limit}"));
                Outcome::Failed(error.detail("What was committed is kept, and everything else was rolled back."))
            }
        })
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
            .current_dir(&job.folder)
            .process_group(0)
            .stdin(Stdio::null())
            .stderr(Stdio::piped());
        match &job.task {
            Task::Script { path, parameters } => {
                command.args([&self.database, path]).args(parameters.iter().map(|pair| format!("--set={pair}")))
            }
            Task::Export { folder, properties, partition_by, file_size } => command
                .args(partition_by.iter().map(|name| format!("--partition-by={name}")))
                .args(file_size.map(|size| format!("--file-size={}B", size.0)))
                .arg("--status-of")
                .arg(&self.database)
                .arg("--")
                .arg(folder)
                .args(properties),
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
