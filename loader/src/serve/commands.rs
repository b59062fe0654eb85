//! The server's side of the socket: runs, checks and verifies for the command line.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Read};
use std::net::Shutdown;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use kafka_import_base::{Error, Observer, Result};
use kafka_import_request::MAX_SCRIPT_BYTES;

use super::open_database::{OpenDatabase, Owner, attaches};
use crate::control::{self, Ask, Event, Request, send};
use crate::duckdb::{Nesting, Row};
use crate::host::{Host, ResultObserver, ResultSink, cannot_write};
use crate::schedule::STACK_BYTES;
use crate::script::{Script, check_on};
use crate::verify::verify_on;

/// JSON may take six bytes for one.
const MOST_REQUEST_BYTES: u64 = 7 * MAX_SCRIPT_BYTES as u64;

/// The socket's folder, which is removed when this is dropped.
pub(super) struct Socket(PathBuf);

impl Socket {
    fn remove(&self) -> io::Result<()> {
        let _ = fs::remove_file(self.0.join("socket"));
        fs::remove_dir(&self.0)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.remove();
    }
}

/// Answers until the process ends.
pub(super) fn listen(database: &Arc<OpenDatabase>, host: &Host) -> Result<Socket> {
    let (path, database, host) = (&database.path, database.clone(), host.clone());
    let start = || -> io::Result<Socket> {
        let socket = Socket(control::folder(path.as_ref())?);
        // It is made anew, so that its owner and its mode are certain.
        let _ = socket.remove();
        DirBuilder::new().mode(0o700).create(&socket.0)?;
        let folder = File::open(&socket.0)?;
        let listener = UnixListener::bind(control::socket_in(&folder))?;
        thread::Builder::new().name("commands".into()).spawn(move || accept(&listener, &database, &host))?;
        Ok(socket)
    };
    start().map_err(|error| Error::new(format!("cannot make a socket in {path}.serve: {error}")))
}

fn accept(listener: &UnixListener, database: &Arc<OpenDatabase>, host: &Host) {
    for client in listener.incoming() {
        let (database, host) = (database.clone(), host.clone());
        let thread = thread::Builder::new().name("command".into()).stack_size(STACK_BYTES);
        if client.and_then(|client| thread.spawn(move || answer(Arc::new(client), &database, &host))).is_err() {
            // Files may have run out for a moment.
            thread::sleep(Duration::from_millis(100));
        }
    }
}

fn answer(socket: Arc<UnixStream>, database: &OpenDatabase, server: &Host) {
    let mut line = String::new();
    let read = BufReader::new((&*socket).take(MOST_REQUEST_BYTES)).read_line(&mut line);
    // The parser's own message can quote a secret.
    let Some(Request { ask, nesting, is_for_reading }) = read.ok().and_then(|_| serde_json::from_str(&line).ok())
    else {
        let error =
            Error::new("the server cannot read this command").hint("Use the release of kafka-import that it runs.");
        return drop(send(&socket, &Event::Done(Err(error))));
    };
    let client = Client { socket: socket.clone(), nesting, is_for_reading };
    let (host, is_done) = (Host { cancel: server.cancel.child(), observer: Arc::new(client) }, AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = (&*socket).read(&mut [0]);
            host.cancel.insist_while(|| !is_done.load(SeqCst));
        });
        let outcome = work(ask, &socket, database, &host);
        is_done.store(true, SeqCst);
        let _ = send(&socket, &Event::Done(outcome)).and(socket.shutdown(Shutdown::Both));
    });
}

fn work(ask: Ask, socket: &UnixStream, database: &OpenDatabase, host: &Host) -> Result<u64> {
    match ask {
        Ask::Run { script, parameters, commit_every } => {
            let script = Script::parse(&script, &parameters, commit_every)?;
            return database.run(script, Owner::Command, false, host).map(|done| done.rejected);
        }
        Ask::Check { script } => {
            let script = Script::parse(&script, &[], None)?;
            database.with_connection(Owner::Command, attaches(&script.statements), |connection| {
                script.check_syntax(connection)?;
                check_on(connection, &script.statements, host, &mut |line, steps| {
                    send(socket, &Event::Checked { line, steps: steps.to_vec() }).map_err(cannot_write)
                })
            })?
        }
        Ask::Verify { tables, from_first_row } => database.with_connection(Owner::Command, false, |connection| {
            verify_on(connection, &database.path, &tables, from_first_row, host)
        })?,
        Ask::Status => database.recorder.save(&database.instance.connect()?),
    }
    Ok(0)
}

#[derive(Clone)]
struct Client {
    socket: Arc<UnixStream>,
    nesting: Nesting,
    is_for_reading: bool,
}

impl Observer for Client {
    fn notice(&self, text: &str) {
        let _ = send(&self.socket, &Event::Notice(text.to_owned()));
    }
}

impl ResultObserver for Client {
    fn nesting(&self) -> Nesting {
        self.nesting
    }

    fn is_for_reading(&self) -> bool {
        self.is_for_reading
    }

    fn shows_progress(&self) -> bool {
        false
    }

    fn result(&self, columns: Vec<String>, is_report: bool) -> Box<dyn ResultSink> {
        // If this fails, so does the first write.
        let _ = send(&self.socket, &Event::Result { columns, is_report });
        Box::new(self.clone())
    }
}

impl ResultSink for Client {
    fn write(&mut self, rows: Vec<Row>) -> io::Result<()> {
        send(&self.socket, &Event::Rows(rows))
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        send(&self.socket, &Event::EndOfResult)
    }
}
