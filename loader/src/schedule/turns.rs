//! Runs take turns at the database, in the order in which they ask. Each first reaches its brokers, out of turn.

use std::io::{self, Read, Write, stdin};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;
use std::{env, thread};

use kafka_import_base::{Cancel, Error, Result, lock};

/// Says that the process's standard input is a socket to its scheduler.
pub(super) const LINK_VARIABLE: &str = "KAFKA_IMPORT_SCHEDULED";

#[derive(Default)]
pub(super) struct Turns {
    /// How many have asked, and how many have had their turn.
    counts: Mutex<(u64, u64)>,
    changed: Condvar,
}

/// Lasts until it is dropped.
pub(super) struct Turn<'a>(&'a Turns);

impl Turns {
    pub(super) fn take(&self) -> Turn<'_> {
        let mut counts = lock(&self.counts);
        let own = counts.0;
        counts.0 += 1;
        drop(self.changed.wait_while(counts, |counts| counts.1 < own).unwrap_or_else(PoisonError::into_inner));
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.0.counts).1 += 1;
        self.0.changed.notify_all();
    }
}

/// A run's end of the socket. It sends one byte when it is ready for the database, and gets one at its turn.
pub struct SchedulerLink {
    socket: UnixStream,
    turns: Receiver<()>,
}

impl SchedulerLink {
    /// `None` unless a scheduler has started this process. `orphaned` is called if that ends first.
    pub fn inherited(orphaned: impl FnOnce() + Send + 'static) -> Result<Option<Self>> {
        if env::var_os(LINK_VARIABLE).is_none() {
            return Ok(None);
        }
        let socket = UnixStream::from(stdin().as_fd().try_clone_to_owned().map_err(lost)?);
        let (turn, turns) = mpsc::channel();
        thread::spawn(move || {
            while stdin().read_exact(&mut [0]).is_ok() {
                let _ = turn.send(());
            }
            orphaned();
        });
        Ok(Some(Self { socket, turns }))
    }

    pub(crate) fn await_turn(&self, cancel: &Cancel) -> Result<()> {
        (&self.socket).write_all(&[0]).map_err(lost)?;
        loop {
            match self.turns.recv_timeout(Duration::from_millis(100)) {
                Ok(()) => return Ok(()),
                Err(RecvTimeoutError::Timeout) if !cancel.is_cancelled() => {}
                Err(_) => return Err(Error::new("interrupted before the script began")),
            }
        }
    }
}

fn lost(error: io::Error) -> Error {
    Error::outage(format!("cannot reach the scheduler: {error}"))
}
