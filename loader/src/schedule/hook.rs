//! `on_failure` and `on_recovery`: JSON for a command's standard input, or for a webhook.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use kafka_import_base::{Cancel, Error, Result};
use kafka_import_kafka::{Client, origin};
use serde::Deserialize;
use toml::Value;

use super::process::{self, Ending};

const TIME_LIMIT: Duration = Duration::from_secs(10);

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum Hook {
    Command { program: String, arguments: Vec<String> },
    Webhook(String),
}

impl TryFrom<Value> for Hook {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let command = |words: &[Value]| {
            let words: Vec<_> = words.iter().map(|word| word.as_str().map(str::to_owned)).collect::<Option<_>>()?;
            let (program, arguments) = words.split_first()?;
            Some(Self::Command { program: program.clone(), arguments: arguments.to_vec() })
        };
        match value {
            Value::String(url) if origin(&url).is_some() => Some(Self::Webhook(url)),
            Value::Array(words) => command(&words),
            _ => None,
        }
        .ok_or(
            "write a command as a list, such as [\"./alert\", \"--urgent\"], or an http(s) URL with no user name in it",
        )
    }
}

impl Hook {
    /// An error names no argument and no URL's path: either may be a secret.
    pub(super) fn call(&self, folder: &Path, event: &serde_json::Value, cancel: &Cancel) -> Result<()> {
        let body = format!("{event}\n");
        match self {
            Self::Command { program, arguments } => match run(folder, program, arguments, &body, cancel) {
                Ok(Ending::Exited(status)) if status.success() => Ok(()),
                Ok(Ending::Exited(status)) => Err(Error::new(format!("{program} ended with {status}"))),
                Ok(Ending::TimedOut) => Err(Error::new(format!("{program} took more than {TIME_LIMIT:?}"))),
                Ok(Ending::Interrupted) => Err(Error::new(format!("{program} was interrupted"))),
                Err(error) => Err(Error::new(format!("cannot run {program}: {error}"))),
            },
            Self::Webhook(url) => {
                let origin = origin(url).unwrap_or_default();
                match Client::post_json(url, body.as_bytes(), TIME_LIMIT) {
                    Ok(reply) if (200..300).contains(&reply.status) => Ok(()),
                    Ok(reply) => Err(Error::new(format!("{origin} answered with status {}", reply.status))),
                    Err(error) => Err(Error::new(format!("cannot reach {origin}: {}", error.fact))),
                }
            }
        }
    }
}

fn run(folder: &Path, program: &str, arguments: &[String], input: &str, cancel: &Cancel) -> io::Result<Ending> {
    let program = if program.contains('/') { folder.join(program) } else { program.into() };
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).process_group(0).stdin(Stdio::piped()).stdout(io::stderr());
    let mut child = command.spawn()?;
    // An event fits into a pipe, so this cannot block. The command need not read it.
    let _ = child.stdin.take().expect("it is piped").write_all(input.as_bytes());
    process::wait(&mut child, Some(TIME_LIMIT), cancel)
}
