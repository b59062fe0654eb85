//! One reader, from its login to its leaving: the protocol's messages, in their order.

mod commands;
mod prepared;

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use pgwire::api::ClientInfo;
use pgwire::messages::response::{ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use pgwire::messages::{PgWireBackendMessage as Backend, PgWireFrontendMessage as Frontend};
use prepared::{Bound, Prepared};

use super::Shared;
use super::command::Command;
use super::error::{Result, SqlError, state};
use super::settings::Settings;
use super::socket::{Socket, Wire, gone};
use super::warden::{Control, Reading, Seat};
use crate::duckdb::Connection;

/// For DuckDB's deepest expression, and the guard's tree of it.
const STACK_BYTES: usize = 32 << 20;
/// Lower than the jobs', so that many queries cannot crowd an import out.
const NICENESS: i32 = 10;

/// Where the client is in a transaction block. Only one that keeps a snapshot holds anything in DuckDB.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    None,
    Open { keeps_snapshot: bool },
    Failed { keeps_snapshot: bool },
}

struct Session<'a> {
    socket: &'a mut Socket,
    shared: &'a Shared,
    connection: &'a Connection,
    control: &'a Control,
    settings: Settings<'a>,
    statements: HashMap<String, Rc<Prepared>>,
    portals: HashMap<String, Bound<'a>>,
    block: Block,
    /// An error if it has been taken away.
    snapshot: Option<Result<Rc<Reading<'a>>>>,
    has_catalog: bool,
    /// After an error in the extended protocol.
    skips_until_sync: bool,
}

/// Serves the reader on a thread of its own. If there is none to be had, the connection closes.
pub(super) fn start(wire: Wire, seat: Seat, shared: Arc<Shared>) {
    let runtime = tokio::runtime::Handle::current();
    let _ = thread::Builder::new().name("reader".into()).stack_size(STACK_BYTES).spawn(move || {
        let Ok(connection) = shared.instance.connect() else { return };
        let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), NICENESS);
        let control = shared.readers.enlist(wire.pid_and_secret_key(), &connection);
        let mut socket = Socket { wire, runtime, control: control.clone() };
        let Err(ending) = Session::new(&mut socket, &shared, &connection, &control).and_then(Session::serve);
        drop((seat, control.take_reason()));
        if ending.state != state::CONNECTION_FAILURE {
            let mut ending = ending;
            ending.is_fatal = true;
            let _ = socket.queue(ending.response());
        }
        socket.close();
    });
}

impl<'a> Session<'a> {
    fn new(
        socket: &'a mut Socket,
        shared: &'a Shared,
        connection: &'a Connection,
        control: &'a Control,
    ) -> Result<Self> {
        connection.execute(&format!("SET operator_memory_limit = '{} bytes'", shared.memory_each))?;
        let settings = Settings::new(connection, socket.wire.metadata())?;
        let (statements, portals, snapshot, has_catalog, skips_until_sync) = Default::default();
        Ok(Self {
            socket,
            shared,
            connection,
            control,
            settings,
            statements,
            portals,
            block: Block::None,
            snapshot,
            has_catalog,
            skips_until_sync,
        })
    }

    /// Ends with the reason why.
    fn serve(mut self) -> Result<std::convert::Infallible> {
        loop {
            let message = self.socket.receive()?;
            // The client has asked for nothing, so it hears of this with its next use of what was stopped.
            self.obey_warden()?;
            let Some(message) = message else { continue };
            let (is_extended, is_sync) = (message.is_extended_query(), matches!(message, Frontend::Sync(_)));
            if self.skips_until_sync && !is_sync && !matches!(message, Frontend::Terminate(_)) {
                continue;
            }
            let mut flushes = matches!(message, Frontend::Flush(_));
            self.control.set_busy(true, self.settings.statement_timeout());
            let outcome = self.answer(message);
            self.control.set_busy(false, None);
            if let Err(error) = outcome {
                let error = self.obey_warden()?.filter(|_| !error.is_fatal).unwrap_or(error);
                self.fail(error)?;
                (self.skips_until_sync, flushes) = (is_extended, true);
            }
            if is_sync || !is_extended {
                self.ready()?;
                flushes = true;
            }
            while let Err(error) = if flushes { self.socket.flush() } else { self.socket.flush_if_full() } {
                self.obey_warden()?.filter(|_| !error.is_fatal).ok_or(error)?;
            }
        }
    }

    /// Gives up all that it holds in DuckDB, if it has been told to. Gives the reason.
    fn obey_warden(&mut self) -> Result<Option<SqlError>> {
        let Some(reason) = self.control.take_reason() else { return Ok(None) };
        self.portals.values_mut().filter_map(Bound::portal).for_each(|portal| portal.stop(&reason));
        self.snapshot = self.snapshot.take().map(|_| Err(reason.clone()));
        // The warden may have called again before they were dropped.
        let reason = self.control.take_reason().filter(|later| later.is_fatal).unwrap_or(reason);
        if reason.is_fatal { Err(reason) } else { Ok(Some(reason)) }
    }

    fn fail(&mut self, error: SqlError) -> Result<()> {
        if error.is_fatal {
            return Err(error);
        }
        if let Block::Open { keeps_snapshot } = self.block {
            self.block = Block::Failed { keeps_snapshot };
        }
        self.portals.remove("");
        self.socket.queue(error.response())
    }

    fn ready(&mut self) -> Result<()> {
        self.skips_until_sync = false;
        let status = match self.block {
            Block::None => self.end_block().map(|()| TransactionStatus::Idle)?,
            Block::Open { .. } => TransactionStatus::Transaction,
            Block::Failed { .. } => TransactionStatus::Error,
        };
        if let Some(zone) = self.settings.take_new_zone() {
            self.socket.queue(Backend::ParameterStatus(ParameterStatus::new("TimeZone".to_owned(), zone)))?;
        }
        self.socket.queue(Backend::ReadyForQuery(ReadyForQuery::new(status)))
    }

    fn end_block(&mut self) -> Result<()> {
        self.portals.clear();
        (self.block, self.snapshot) = (Block::None, None);
        self.settings.end_transaction()
    }

    fn answer(&mut self, message: Frontend) -> Result<()> {
        match message {
            Frontend::Query(query) => self.simple_query(&query.query),
            Frontend::Parse(parse) => self.parse(parse),
            Frontend::Bind(bind) => self.bind(bind),
            Frontend::Describe(describe) => self.describe(describe),
            Frontend::Execute(execute) => self.execute(execute),
            Frontend::Close(close) => self.close(close),
            Frontend::Sync(_) | Frontend::Flush(_) => Ok(()),
            Frontend::Terminate(_) => Err(gone()),
            _ => Err(SqlError::fatal(state::PROTOCOL_VIOLATION, "that message has no place here")),
        }
    }

    /// Those of a text, of which there is at least one.
    fn commands(&self, sql: &str) -> Result<Vec<Command>> {
        let tokens = self.connection.tokens(sql)?;
        let statements = tokens.split(|token| token.is(";")).filter(|tokens| !tokens.is_empty());
        let commands = statements.map(|tokens| Command::parse(sql, tokens)).collect::<Result<Vec<_>>>()?;
        Ok(if commands.is_empty() { vec![Command::Empty] } else { commands })
    }
}
