//! Each run is a process of its own, so its memory, threads and lock end with it, even if it crashes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use clap::ValueEnum;
use kafka_import_core::Error;

use super::jobs_file::{Job, Task};
use super::process::{self, Ending};
use crate::jobs::duration;
use crate::jobs::status::record::JOB_VARIABLE;
use crate::output::Format;

const MAX_ERROR_BYTES: usize = 64 << 10;

pub struct Runner {
    pub program: PathBuf,
    pub database: PathBuf,
    pub lock_timeout: Duration,
    pub format: Format,
}

pub enum Outcome {
    Succeeded,
    Failed(Error),
    Interrupted,
}

impl Runner {
    pub fn run(&self, job: &Job) -> Outcome {
        self.try_run(job).unwrap_or_else(|error| {
            Outcome::Failed(Error::outage(format!("cannot run {}: {error}", self.program.display())))
        })
    }

    fn try_run(&self, job: &Job) -> io::Result<Outcome> {
        let mut child = self.command(job).spawn()?;
        let stderr = child.stderr.take().expect("it is piped");
        let (ending, error) = thread::scope(|scope| {
            let relay = scope.spawn(|| relay(stderr, &job.name));
            (process::wait(&mut child, job.timeout), relay.join().unwrap_or_default())
        });
        Ok(match ending? {
            Ending::Exited(status) if status.success() => Outcome::Succeeded,
            Ending::Exited(status) => Outcome::Failed(failure(status, &error)),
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

fn failure(status: ExitStatus, error: &str) -> Error {
    let fact = if error.is_empty() { format!("the run ended with {status}") } else { error.trim_end().to_owned() };
    // No code means a signal, as from the kernel when memory runs out.
    Error { retryable: status.code().is_none_or(|code| code == i32::from(crate::RETRY_MAY_HELP)), ..Error::new(fact) }
}

/// Passes each line on under the job's name. Returns the error that the run ended with.
fn relay(stderr: impl Read, job: &str) -> String {
    let mut error: Option<String> = None;
    for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let _ = writeln!(io::stderr(), "{job}: {line}");
        match &mut error {
            None => error = line.strip_prefix("Error: ").map(str::to_owned),
            Some(error) if error.len() < MAX_ERROR_BYTES => *error += &format!("\n{line}"),
            Some(_) => {}
        }
    }
    error.unwrap_or_default()
}
