//! How `run`, `check`, `verify` and `status` reach the server that has a database open: JSON lines on a socket.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kafka_import_base::{Error, Result};
use kafka_import_request::Parameter;
use kafka_import_tables::CheckLine;
use serde::{Deserialize, Serialize};

use crate::duckdb::{Nesting, Row};
use crate::host::{Host, cannot_write};

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub ask: Ask,
    pub nesting: Nesting,
    pub is_for_reading: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Ask {
    Run {
        script: String,
        parameters: Vec<Parameter>,
        commit_every: Option<u64>,
    },
    Check {
        script: String,
    },
    Verify {
        tables: Vec<String>,
        from_first_row: bool,
    },
    /// To bring the status file up to date.
    Status,
}

/// What the server sends while it works. The client interrupts it by closing its side.
#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    Notice(String),
    Result {
        columns: Vec<String>,
        is_report: bool,
    },
    Rows(Vec<Row>),
    EndOfResult,
    Checked {
        line: usize,
        steps: Vec<CheckLine>,
    },
    /// With the records that were rejected.
    Done(Result<u64>),
}

/// The folder of the socket, which only its owner can enter.
pub(crate) fn folder(database: &Path) -> io::Result<PathBuf> {
    let mut folder = fs::canonicalize(database)?.into_os_string();
    folder.push(".serve");
    Ok(folder.into())
}

/// A socket's path may have only about 100 bytes, so it goes through the open folder.
pub(crate) fn socket_in(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/socket", folder.as_raw_fd()).into()
}

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// A connection to a server.
pub(crate) struct Server(UnixStream);

impl Server {
    /// `None` if nobody serves the database.
    pub(crate) fn of(database: &str) -> Result<Option<Self>> {
        let Some(folder) = folder(database.as_ref()).ok().filter(|folder| folder.is_dir()) else { return Ok(None) };
        let connected = File::open(&folder).and_then(|folder| UnixStream::connect(socket_in(&folder)));
        match connected {
            Ok(socket) => Self::trusted(socket, database).map(Some),
            // One that was killed has left its socket.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
            Err(error) => Err(Error::new(format!("cannot reach the server of {database}: {error}")).hint(format!(
                "Only the user who runs `kafka-import serve` can. If none is running, delete {}.",
                folder.display()
            ))),
        }
    }

    /// A script may hold secrets, and others may be able to make a folder beside the database.
    fn trusted(socket: UnixStream, database: &str) -> Result<Self> {
        let server = rustix::net::sockopt::socket_peercred(&socket).ok().map(|peer| peer.uid.as_raw());
        let owner = fs::metadata(database).ok().map(|metadata| metadata.uid());
        match server {
            Some(user) if [Some(0), Some(rustix::process::geteuid().as_raw()), owner].contains(&Some(user)) => {
                Ok(Self(socket))
            }
            _ => Err(Error::new(format!("the socket beside {database} belongs neither to you nor to its owner"))),
        }
    }

    /// Passes all that the server tells on to `host`, and a check's findings to `checked`.
    pub(crate) fn ask(
        self,
        ask: Ask,
        host: &Host,
        checked: &mut dyn FnMut(usize, &[CheckLine]) -> Result<()>,
    ) -> Result<u64> {
        let observer = &host.observer;
        let request = Request { ask, nesting: observer.nesting(), is_for_reading: observer.is_for_reading() };
        let own_side = send(&self.0, &request).and_then(|()| self.0.try_clone()).map_err(lost)?;
        host.cancel.on_cancel(move || own_side.shutdown(Shutdown::Write).is_err());
        let unwritten = |error| cannot_write(error).detail("What was committed is kept.");
        let mut sink = None;
        for line in BufReader::new(&self.0).lines() {
            match serde_json::from_str(&line.map_err(lost)?).map_err(|error| lost(error.into()))? {
                Event::Done(outcome) => return outcome,
                Event::Notice(text) => observer.notice(&text),
                Event::Checked { line, steps } => checked(line, &steps)?,
                Event::Result { columns, is_report } => sink = Some(observer.result(columns, is_report)),
                Event::Rows(rows) => sink.as_mut().map_or(Ok(()), |sink| sink.write(rows)).map_err(unwritten)?,
                Event::EndOfResult => sink.take().map_or(Ok(()), |sink| sink.finish()).map_err(unwritten)?,
            }
        }
        Err(lost(ErrorKind::UnexpectedEof.into()))
    }

    /// A server that hangs must not make a monitor hang.
    pub(crate) fn refresh_status(self, host: &Host) {
        let _ = self.0.set_read_timeout(Some(Duration::from_secs(2)));
        let _ = self.ask(Ask::Status, host, &mut |_, _| Ok(()));
    }
}

fn lost(cause: io::Error) -> Error {
    Error::outage(format!("the connection to the server was lost: {cause}"))
        .detail("What was committed is kept, and everything else is rolled back.")
}
