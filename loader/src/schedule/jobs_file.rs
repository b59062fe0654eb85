//! `jobs.toml`. An error names its line but does not quote it, since a webhook's URL is a secret.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kafka_import_base::{Error, Result, text};
use kafka_import_lake::FileSize;
use kafka_import_request::Properties;
use serde::Deserialize;
use toml::Spanned;

use super::hook::Hook;
use super::timing::Timing;
use crate::duration;
use crate::export::{ExportTarget, TableFormat};
use crate::script::Parameter;

const MAX_BYTES: u64 = 1 << 20;

/// An idle follower still runs now and then, for what depends on time alone, such as `RETENTION`.
const FOLLOWER_EVERY: Duration = Duration::from_secs(600);

pub(crate) struct Jobs {
    pub jobs: Vec<Job>,
    /// Those whose files a server's scripts may use.
    pub folders: Vec<PathBuf>,
}

pub(crate) struct Job {
    pub name: String,
    /// Where the script and the hooks' commands run.
    pub folder: PathBuf,
    pub task: Task,
    pub(super) timing: Timing,
    /// For a job that follows its topics: the least time from one start to the next.
    pub min_interval: Option<Duration>,
    pub timeout: Option<Duration>,
    pub until_caught_up: bool,
    pub fail_on_rejects: bool,
    pub(super) on_failure: Option<Hook>,
    pub(super) on_recovery: Option<Hook>,
}

pub(crate) enum Task {
    /// Each parameter is written `name=value`.
    Script {
        path: PathBuf,
        parameters: Vec<String>,
    },
    Export {
        target: ExportTarget,
        properties: Properties,
        partition_by: Vec<String>,
        file_size: FileSize,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    on_failure: Option<Hook>,
    on_recovery: Option<Hook>,
    #[serde(default)]
    folders: Vec<Spanned<PathBuf>>,
    #[serde(default)]
    job: Vec<Spanned<WrittenJob>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenJob {
    name: Option<String>,
    script: Option<PathBuf>,
    export: Option<PathBuf>,
    table_format: Option<TableFormat>,
    catalog: Option<String>,
    warehouse: Option<String>,
    #[serde(default)]
    properties: BTreeMap<String, toml::Value>,
    #[serde(default)]
    partition_by: Vec<String>,
    file_size: Option<FileSize>,
    every: Option<Length>,
    #[serde(default)]
    follow: bool,
    min_interval: Option<Length>,
    cron: Option<String>,
    time_zone: Option<String>,
    timeout: Option<Length>,
    #[serde(default)]
    set: BTreeMap<String, String>,
    #[serde(default)]
    until_caught_up: bool,
    #[serde(default)]
    fail_on_rejects: bool,
    on_failure: Option<Hook>,
    on_recovery: Option<Hook>,
}

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct Length(Duration);

impl TryFrom<toml::Value> for Length {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match duration::parse(value.as_str().unwrap_or_default())? {
            Duration::ZERO => Err("the duration must be above zero".to_owned()),
            length => Ok(Self(length)),
        }
    }
}

pub(super) fn read(path: &Path) -> Result<Jobs> {
    let in_file =
        |place: &str, error: Error| Error { fact: format!("{}{place}: {}", path.display(), error.fact), ..error };
    let text = read_text(path).map_err(|error| in_file("", error))?;
    let at = |offset: usize, error| {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        in_file(&format!(", line {line}"), error)
    };
    let written: Written = toml::from_str(&text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        at(start, Error { hint: pasting_hint(&text, start), ..Error::new(error.message().trim_end()) })
    })?;
    if written.job.is_empty() {
        let hint = "Start each with a line [[job]], then give its script, and every or cron.";
        return Err(in_file("", Error::new("there is no job").hint(hint)));
    }
    let absolute = std::path::absolute(path).map_err(|error| in_file("", Error::new(error.to_string())))?;
    let folder = absolute.parent().unwrap_or(&absolute);

    let mut jobs: Vec<Job> = Vec::new();
    for spanned in written.job {
        let start = spanned.span().start;
        let mut job = spanned.into_inner().checked(folder).map_err(|error| at(start, error))?;
        if jobs.iter().any(|earlier| earlier.name == job.name) {
            let error = Error::new(format!("two jobs are called {}", job.name)).hint("Give each a name of its own.");
            return Err(at(start, error));
        }
        job.on_failure = job.on_failure.or_else(|| written.on_failure.clone());
        job.on_recovery = job.on_recovery.or_else(|| written.on_recovery.clone());
        jobs.push(job);
    }
    let existing = |named: Spanned<PathBuf>| {
        let path = folder.join(named.get_ref());
        let missing = || at(named.span().start, Error::new(format!("there is no folder {}", path.display())));
        path.canonicalize().ok().filter(|path| path.is_dir()).ok_or_else(missing)
    };
    Ok(Jobs { jobs, folders: written.folders.into_iter().map(existing).collect::<Result<_>>()? })
}

/// For what a chat or a word processor adds to the line at `offset`.
fn pasting_hint(text: &str, offset: usize) -> Option<String> {
    let line_start = text.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
    let line = text[line_start..].lines().next()?;
    let hint = if line.starts_with("```") {
        "Remove the lines with ```, which are Markdown."
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        "The line has a no-break space. Type a plain one."
    } else if line.contains(['“', '”', '‘', '’']) {
        "The line has curly quotes. Type straight ones."
    } else {
        return None;
    };
    Some(hint.to_owned())
}

fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::new(format!("cannot read the jobs file: {error}")))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::new(format!("the jobs file is larger than the limit of {} MiB", MAX_BYTES >> 20))
            .hint("The database comes first, then the jobs file."));
    }
    // TOML has no place for a lone carriage return, so one can only be a line's end.
    Ok(text::decode(&bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}

fn default_min_interval(task: &Task, job: &str) -> Result<Duration> {
    match task {
        Task::Script { .. } => Ok(Duration::from_millis(100)),
        // Each commit is a snapshot, and a reader has until its own has expired.
        Task::Export { target: ExportTarget::Iceberg(_), .. } => Ok(Duration::from_secs(5)),
        Task::Export { .. } => Err(Error::new(format!("job {job} is an export to Parquet files, which cannot follow"))
            .hint(
                "Nothing would merge each run's files. Give it every, such as \"1m\", or table_format = \"iceberg\".",
            )),
    }
}

impl WrittenJob {
    fn checked(self, folder: &Path) -> Result<Job> {
        let (task, named_after) = match (&self.script, &self.export) {
            (Some(script), None) => (self.script_task(folder.join(script))?, script.file_stem()),
            (None, Some(target)) => (self.export_task(target)?, target.file_name()),
            _ => return Err(Error::new("a job needs exactly one of script and export")),
        };
        let name = self.name.unwrap_or_else(|| named_after.unwrap_or_default().to_string_lossy().into_owned());
        if name.trim().is_empty() || name.contains(char::is_control) {
            return Err(Error::new("a job's name must be one line of text"));
        }
        let min_interval = match (self.follow, self.min_interval) {
            (true, given) => Some(given.map_or(default_min_interval(&task, &name)?, |Length(interval)| interval)),
            (false, None) => None,
            (false, Some(_)) => return Err(Error::new(format!("job {name} has a min_interval, but no follow = true"))),
        };
        let timing = match (self.every, self.cron, self.time_zone) {
            (every, None, None) if self.follow => {
                let every = every.map_or(FOLLOWER_EVERY, |Length(interval)| interval);
                Timing::Every(every.max(min_interval.unwrap_or_default()))
            }
            _ if self.follow => {
                return Err(Error::new(format!("job {name} follows, so it takes no cron and no time_zone")));
            }
            (Some(Length(interval)), None, None) => Timing::Every(interval),
            (None, Some(pattern), zone) => Timing::cron(&pattern, zone.as_deref().unwrap_or("UTC"))?,
            (Some(_), None, Some(_)) => return Err(Error::new(format!("job {name} has a time_zone, but no cron"))),
            _ => {
                return Err(Error::new(format!("job {name} needs exactly one of every and cron"))
                    .hint("Write every = \"30s\", or cron = \"0 6 * * *\", or for `serve` follow = true."));
            }
        };
        Ok(Job {
            name,
            folder: folder.to_owned(),
            task,
            timing,
            min_interval,
            timeout: self.timeout.map(|Length(timeout)| timeout),
            until_caught_up: self.until_caught_up,
            fail_on_rejects: self.fail_on_rejects,
            on_failure: self.on_failure,
            on_recovery: self.on_recovery,
        })
    }

    fn script_task(&self, path: PathBuf) -> Result<Task> {
        if !path.is_file() {
            return Err(Error::new(format!("there is no script {}", path.display()))
                .hint("A relative path starts at the folder of the jobs file."));
        }
        if self.table_format.is_some() || self.catalog.is_some() || self.warehouse.is_some() {
            return Err(Error::new("table_format, catalog and warehouse are for an export, not for a script"));
        }
        if !self.properties.is_empty() || !self.partition_by.is_empty() || self.file_size.is_some() {
            return Err(Error::new("properties, partition_by and file_size are for an export, not for a script"));
        }
        let parameter = |(name, value): (&String, &String)| {
            let pair = format!("{name}={value}");
            let checked = if name.contains('=') { "".parse::<Parameter>() } else { pair.parse() };
            checked.map(|_| pair).map_err(|cause| Error::new(format!("cannot set \"{name}\": {cause}")))
        };
        Ok(Task::Script { path, parameters: self.set.iter().map(parameter).collect::<Result<_>>()? })
    }

    fn export_task(&self, place: &Path) -> Result<Task> {
        if !self.set.is_empty() || self.properties.is_empty() {
            return Err(Error::new("an export takes properties, and no set")
                .hint("Write properties = { BOOTSTRAP_SERVERS = \"...\", TOPIC_NAME = \"...\" }."));
        }
        let text = |(name, value): (&String, &toml::Value)| match value {
            toml::Value::String(text) => Ok((name.clone(), text.clone())),
            toml::Value::Array(_) | toml::Value::Table(_) => Err(Error::new(format!("{name} must be a single value"))),
            other => Ok((name.clone(), other.to_string())),
        };
        // A secret is refused here, before it could reach a command line.
        let properties = Properties::parse(self.properties.iter().map(text).collect::<Result<Vec<_>>>()?)?;
        Ok(Task::Export {
            target: ExportTarget::new(
                place.to_owned(),
                self.table_format,
                self.catalog.clone(),
                self.warehouse.clone(),
            )?,
            properties,
            partition_by: self.partition_by.clone(),
            file_size: self.file_size.unwrap_or_default(),
        })
    }
}
