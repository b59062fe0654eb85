//! Knows what each reader holds, and stops those that pass a limit.

use std::rc::Rc;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use kafka_import_base::lock;
use pgwire::api::RandomPidSecretKeyGenerator;
use pgwire::messages::startup::SecretKey;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

use super::error::{Result, SqlError, state};
use crate::duckdb::{Connection, Instance, Monitor};
use crate::duration::roughly;
use crate::gate::{Gate, Pass};

const TICK: Duration = Duration::from_millis(50);

/// One of the limited connections, until it is dropped.
pub(super) type Seat = OwnedSemaphorePermit;

pub(crate) struct Readers {
    /// Their open transactions.
    pub gate: Gate,
    pub(super) keys: Arc<RandomPidSecretKeyGenerator>,
    most: usize,
    seats: Arc<Semaphore>,
    timeout: Duration,
    controls: Mutex<Vec<Weak<Control>>>,
}

/// How others stop one reader.
pub(super) struct Control {
    key: (i32, SecretKey),
    monitor: Monitor,
    state: Mutex<State>,
    call: Notify,
}

#[derive(Default)]
struct State {
    /// When its transaction began. Only then may DuckDB be interrupted.
    since: Option<Instant>,
    /// When the message that it works on came, and its own `statement_timeout`.
    busy: Option<(Instant, Option<Duration>)>,
    stopped: Option<SqlError>,
}

/// A read-only transaction, which ends when this is dropped.
pub(super) struct Reading<'a> {
    connection: &'a Connection,
    control: &'a Control,
    _inside: Pass<'a>,
}

impl Readers {
    pub(super) fn new(most: usize, timeout: Duration) -> Self {
        let (gate, keys, controls) = Default::default();
        Self { gate, keys, most, seats: Arc::new(Semaphore::new(most)), timeout, controls }
    }

    pub(super) fn seat(&self) -> Result<Seat> {
        self.seats.clone().try_acquire_owned().map_err(|_| match self.seats.is_closed() {
            true => shutdown(),
            false => SqlError::fatal(
                state::TOO_MANY_CONNECTIONS,
                format!("there are too many readers: --max-readers is {}", self.most),
            ),
        })
    }

    pub(super) fn enlist(&self, key: (i32, SecretKey), connection: &Connection) -> Arc<Control> {
        let control =
            Arc::new(Control { key, monitor: connection.monitor(), state: Mutex::default(), call: Notify::new() });
        let mut controls = lock(&self.controls);
        controls.retain(|control| control.strong_count() > 0);
        controls.push(Arc::downgrade(&control));
        control
    }

    pub(super) fn begin<'a>(&'a self, connection: &'a Connection, control: &'a Control) -> Result<Rc<Reading<'a>>> {
        let inside = self.gate.enter();
        connection.execute("BEGIN READ ONLY")?;
        lock(&control.state).since = Some(Instant::now());
        Ok(Rc::new(Reading { connection, control, _inside: inside }))
    }

    /// At a client's request.
    pub(super) fn cancel(&self, pid: i32, secret: &SecretKey) {
        self.stop(|control, state| {
            let is_meant = control.key.0 == pid && control.key.1.eq_value(secret) && state.busy.is_some();
            is_meant.then(|| SqlError::new(state::QUERY_CANCELED, "canceling statement due to user request"))
        });
    }

    /// Ends every open transaction, for the sake of the write-ahead log.
    pub(crate) fn make_way(&self) {
        let error = SqlError::new(
            state::SERIALIZATION_FAILURE,
            "the query was stopped, since it kept the write-ahead log from being emptied",
        );
        self.stop(|_, state| state.since.map(|_| error.clone().hint("Run it again.")));
    }

    pub(crate) fn close(&self) {
        self.seats.close();
        let deadline = Instant::now() + Duration::from_secs(1);
        // A reader leaves the gate and its seat before it has been told why. Its control lasts until then.
        while lock(&self.controls).iter().any(|control| control.strong_count() > 0) && Instant::now() < deadline {
            self.stop(|_, _| Some(shutdown()));
            thread::sleep(TICK / 5);
        }
    }

    /// An interrupt is lost if it comes just before a query starts, so each call repeats the earlier ones.
    fn stop(&self, reason: impl Fn(&Control, &State) -> Option<SqlError>) {
        for control in lock(&self.controls).iter().filter_map(Weak::upgrade) {
            let mut state = lock(&control.state);
            state.stopped = state.stopped.take().or_else(|| reason(&control, &state));
            if state.stopped.is_some() {
                state.since.inspect(|_| control.monitor.interrupt());
                control.call.notify_one();
            }
        }
    }

    fn stop_overdue(&self) {
        self.stop(|_, state| match (state.since?, state.busy) {
            (since, _) if since.elapsed() > self.timeout => {
                let limit = roughly(self.timeout.as_secs_f64());
                let error = SqlError::new(
                    state::QUERY_CANCELED,
                    format!("the query, cursor or snapshot has lasted longer than the limit of {limit}"),
                );
                Some(error.hint("The server's --query-timeout sets it."))
            }
            (_, Some((since, Some(own)))) if since.elapsed() > own => {
                Some(SqlError::new(state::QUERY_CANCELED, "canceling statement due to statement timeout"))
            }
            _ => None,
        });
    }
}

fn shutdown() -> SqlError {
    SqlError::fatal(state::ADMIN_SHUTDOWN, "the server is shutting down")
}

/// Watches until the process ends. Readers are stopped while queries hold more than `most_memory`.
pub(super) fn start(readers: &Arc<Readers>, instance: &Instance, most_memory: u64) -> kafka_import_base::Result<()> {
    // All else can go to disk, and does when memory is needed.
    let is_short_of_memory =
        format!("SELECT memory_usage_bytes > {most_memory} FROM system.main.duckdb_memory() WHERE tag = 'ALLOCATOR'");
    let (readers, instance) = (readers.clone(), instance.clone());
    let watch = move || loop {
        thread::sleep(if readers.seats.available_permits() < readers.most { TICK } else { 4 * TICK });
        readers.stop_overdue();
        let ask = || instance.connect()?.first_column(&is_short_of_memory);
        if readers.gate.longest_stay() > TICK && ask().is_ok_and(|answer| answer == ["true"]) {
            let error = SqlError::new(
                state::OUT_OF_MEMORY,
                "the query was stopped, since queries hold over half of the server's memory",
            );
            readers.stop(|_, state| state.since.filter(|since| since.elapsed() > TICK).map(|_| error.clone()));
        }
    };
    let started = thread::Builder::new().name("warden".into()).spawn(watch);
    started.map(drop).map_err(kafka_import_base::Error::no_thread)
}

impl Control {
    /// Ends when it may have been told to stop.
    pub(super) async fn called(&self) {
        self.call.notified().await
    }

    pub(super) fn check(&self) -> Result<()> {
        lock(&self.state).stopped.clone().map_or(Ok(()), Err)
    }

    /// Why it was told to stop, if it was.
    pub(super) fn take_reason(&self) -> Option<SqlError> {
        lock(&self.state).stopped.take()
    }

    pub(super) fn set_busy(&self, is_busy: bool, timeout: Option<Duration>) {
        lock(&self.state).busy = is_busy.then(|| (Instant::now(), timeout));
    }
}

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        lock(&self.control.state).since = None;
        // If this fails, so does the next BEGIN.
        let _ = self.connection.execute("ROLLBACK");
    }
}
