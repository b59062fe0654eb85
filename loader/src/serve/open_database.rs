//! The served database under its lockdown, and how a script runs in it beside others.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use kafka_import_base::{Error, Result, lock, quote};
use kafka_import_engine::{SpareClients, TopicOffsets};
use kafka_import_lake::FileSize;
use kafka_import_request::{Import, Statement, outlasts_its_connection, parse_script_with};
use kafka_import_tables::{NO_FILE, Summary, attach_kafka};

use super::recorder::Recorder;
use crate::database;
use crate::duckdb::{Connection, Instance};
use crate::gate::{Gate, Pass};
use crate::host::Host;
use crate::schedule::{Scheduler, Task};
use crate::script::{Script, Supervisor, keep_clients, read_script};
use crate::status::record::Ran;

/// The settings that stay open. Each applies to one connection, and a reader's statements cannot set any.
const UNLOCKED: &str = "['kafka_import_job', 'TimeZone', 'Calendar', 'operator_memory_limit', 'enable_progress_bar']";
const CONFLICTS_RETRIED_FOR: Duration = Duration::from_secs(30);
/// How long jobs wait for a command that has lost against one of them.
const RIGHT_OF_WAY: Duration = Duration::from_secs(2);

pub(super) struct OpenDatabase {
    pub instance: Instance,
    pub path: String,
    /// The scripts under way.
    pub writers: Gate,
    pub recorder: Recorder,
    name: String,
    /// Lets a connection reach brokers despite the lockdown.
    key: String,
    /// For a script that attaches a database or makes a secret, which every other would see.
    attaching: Mutex<()>,
    has_had_failure: AtomicBool,
    /// How many scripts have come through the socket. Each may have given the followers work.
    pub commands: AtomicU64,
    pub followers: Mutex<Vec<Thread>>,
    pub spare_clients: SpareClients,
}

/// Whose script it is.
#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    Job { name: &'a str, follows: bool },
    Command,
}

/// What a script has done.
pub(super) struct Done {
    pub rejected: u64,
    /// Only for a follower: its imports, and where each got to.
    pub imports: Vec<(Import, TopicOffsets)>,
}

impl OpenDatabase {
    pub(super) fn open(scheduler: &Scheduler, memory_limit: Option<FileSize>, host: &Host) -> Result<Self> {
        let path = scheduler.database().to_string_lossy().into_owned();
        // Only to learn the schemas that they make. A mistake in one is its job's failure.
        let scripts = scheduler.jobs.iter().filter_map(|job| match &job.task {
            Task::Script { path, .. } => parse_script_with(&read_script(path).ok()?, &[]).ok(),
            Task::Export { .. } => None,
        });
        let (statements, instance) = (Vec::from_iter(scripts.flatten()), database::start_duckdb(&path)?);
        let open = || database::open_database(&instance, &path, &statements);
        let connection = database::patiently(scheduler.lock_timeout(), &host.cancel, open)?;

        let key = uuid::Uuid::new_v4().to_string();
        let folders = quote::list(scheduler.folders.iter().map(|folder| folder.to_string_lossy()));
        memory_limit.map(|limit| connection.execute(&format!("SET memory_limit = '{} bytes'", limit.0))).transpose()?;
        for lockdown in [
            &format!("SET kafka_import_job = '{key}:'"),
            &format!("SET allowed_directories = {folders}"),
            &format!("SET allowed_paths = ['{NO_FILE}']"),
            &attach_kafka(),
            &format!("SET allowed_configs = {UNLOCKED}"),
            "SET autoload_known_extensions = false",
            "SET enable_external_access = false",
            "SET lock_configuration = true",
        ] {
            connection.execute(lockdown)?;
        }
        let name = connection.first_column("SELECT current_database()")?.concat();
        let recorder = Recorder::new(&path, scheduler.board.clone(), host);
        let (writers, attaching, has_had_failure, commands, followers, spare_clients) = Default::default();
        Ok(Self {
            instance,
            path,
            writers,
            recorder,
            name,
            key,
            attaching,
            has_had_failure,
            commands,
            followers,
            spare_clients,
        })
    }

    /// Gives `work` a connection of its own, and then removes all that it may have left in DuckDB.
    pub(super) fn with_connection<T>(
        &self,
        owner: Owner,
        is_attaching: bool,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let _alone = is_attaching.then(|| lock(&self.attaching));
        let name = match owner {
            Owner::Job { name, .. } => format!("job {name}"),
            Owner::Command => uuid::Uuid::new_v4().to_string(),
        };
        let connect = || -> Result<Connection> {
            let connection = self.instance.connect()?;
            connection
                .execute(&format!("SET kafka_import_job = {}", quote::literal(&format!("{}:{name}", self.key))))?;
            keep_clients(&connection, true).map(|()| connection)
        };
        let outcome = connect().and_then(|connection| {
            let outcome = work(&connection);
            let _ = connection.execute("ROLLBACK");
            let _ = connection.execute("SELECT kafka_external('forget', NULL, getvariable('kafka_run')::VARCHAR)");
            if matches!(owner, Owner::Command) {
                let _ = keep_clients(&connection, false);
            }
            outcome
        });
        let removed = if is_attaching { self.remove_attached() } else { Ok(()) };
        self.has_had_failure.fetch_or(outcome.is_err(), SeqCst);
        outcome.map_err(with_lockdown_hint).and_then(|done| removed.map(|()| done))
    }

    fn remove_attached(&self) -> Result<()> {
        let connection = self.instance.connect()?;
        for name in connection.first_column("SELECT database_name FROM duckdb_databases() WHERE NOT internal")? {
            (name != self.name)
                .then(|| connection.execute(&format!("DETACH {}", quote::identifier(&name))))
                .transpose()?;
        }
        // With no folder to keep secrets in, even listing them may be refused.
        for name in
            connection.first_column("SELECT name FROM duckdb_secrets() WHERE NOT persistent").unwrap_or_default()
        {
            connection.execute(&format!("DROP TEMPORARY SECRET {}", quote::identifier(&name)))?;
        }
        Ok(())
    }

    /// Unless its brokers `have_answered` a moment ago, they are reached before a transaction begins.
    pub(super) fn run(&self, mut script: Script, owner: Owner, have_answered: bool, host: &Host) -> Result<Done> {
        let is_attaching = attaches(&script.statements);
        let done = self.with_connection(owner, is_attaching, |connection| {
            script.check_syntax(connection)?;
            if !have_answered {
                script.reach_brokers(connection)?;
            }
            let mut running = Running {
                database: self,
                connection,
                statements: &script.statements,
                owner,
                host,
                inside: Some(self.writers.enter()),
                right_of_way: None,
                first_conflict: None,
                imports: Vec::new(),
            };
            let outcome = script.run(connection, host, &mut running);
            running.right_of_way = None;
            let ran = running.ran(outcome.as_ref().err().filter(|_| !host.cancel.is_cancelled()));
            match owner {
                Owner::Job { name, follows: true } if outcome.is_ok() && !is_attaching => self.recorder.note(name, ran),
                _ => self.recorder.record_now(connection, ran),
            }
            outcome.map(|rejected| Done { rejected, imports: running.imports })
        });
        if matches!(owner, Owner::Command) {
            self.commands.fetch_add(1, SeqCst);
            lock(&self.followers).iter().for_each(Thread::unpark);
        }
        done
    }

    /// After some errors, such as a full disk, DuckDB answers nothing until the file is opened again.
    pub(super) fn check_health(&self, connection: &Connection) -> Result<()> {
        match self.has_had_failure.swap(false, SeqCst).then(|| connection.execute("FROM duckdb_schemas() LIMIT 1")) {
            Some(Err(error)) if error.message.contains("invalidated") => {
                Err(Error::outage("DuckDB has given the database up")
                    .detail(error.bare_message)
                    .hint("Mend the cause, and start the server again."))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn attaches(script: &[Statement]) -> bool {
    script.iter().any(|statement| outlasts_its_connection(&statement.text))
}

fn with_lockdown_hint(error: Error) -> Error {
    if error.fact.contains("the configuration has been locked") {
        error.hint("All jobs and readers share a served database's settings. See the options of `kafka-import serve`.")
    } else if error.fact.contains("file system operations are disabled") {
        error.hint("A served database uses only the files in the `folders` of its jobs file. A relative path starts at that file.")
    } else {
        error
    }
}

/// A script under way.
struct Running<'a> {
    database: &'a OpenDatabase,
    connection: &'a Connection,
    statements: &'a [Statement],
    owner: Owner<'a>,
    host: &'a Host,
    inside: Option<Pass<'a>>,
    right_of_way: Option<Pass<'a>>,
    first_conflict: Option<Instant>,
    imports: Vec<(Import, TopicOffsets)>,
}

impl Running<'_> {
    fn ran(&self, error: Option<&Error>) -> Ran {
        let job = if let Owner::Job { name, .. } = self.owner { Some(name) } else { None };
        Ran::new(job, self.statements, self.connection, error)
    }
}

impl Supervisor for Running<'_> {
    fn committed(&mut self) {
        self.database.recorder.record_now(self.connection, self.ran(None));
        // The log may be waiting for a moment without transactions.
        (self.inside, self.right_of_way, self.first_conflict) = (None, None, None);
        self.inside = Some(self.database.writers.enter());
    }

    fn follows_imports(&self) -> bool {
        matches!(self.owner, Owner::Job { follows: true, .. })
    }

    fn imported(&mut self, import: &Import, summary: &Summary) {
        if self.follows_imports() {
            self.imports.retain(|(known, _)| known != import);
            self.imports.push((import.clone(), summary.positions.clone()));
        }
    }

    fn shares_database(&self) -> bool {
        true
    }

    fn retries_conflict(&mut self) -> bool {
        let writers = &self.database.writers;
        (self.inside, self.right_of_way) = (None, None);
        // At random, so that two do not meet again in step.
        thread::sleep(Duration::from_millis(fastrand::u64(5..50)));
        self.inside = Some(writers.enter());
        // A busy follower leaves no gap by itself.
        if matches!(self.owner, Owner::Command) {
            self.right_of_way = Some(writers.hold(RIGHT_OF_WAY));
            writers.await_at_most(1, RIGHT_OF_WAY / 2);
        }
        self.first_conflict.get_or_insert_with(Instant::now).elapsed() < CONFLICTS_RETRIED_FOR
            && !self.host.cancel.is_cancelled()
    }
}
