//! An error as a reader gets it, with PostgreSQL's SQLSTATE.

use pgwire::messages::PgWireBackendMessage;
use pgwire::messages::response::ErrorResponse;

use crate::duckdb::{self, ErrorKind};

pub(super) type Result<T, E = SqlError> = std::result::Result<T, E>;

/// The SQLSTATEs in use, under PostgreSQL's names.
pub(super) mod state {
    pub(crate) const CONNECTION_FAILURE: &str = "08006";
    pub(crate) const PROTOCOL_VIOLATION: &str = "08P01";
    pub(crate) const FEATURE_NOT_SUPPORTED: &str = "0A000";
    pub(crate) const DATA_EXCEPTION: &str = "22000";
    pub(crate) const NUMERIC_VALUE_OUT_OF_RANGE: &str = "22003";
    pub(crate) const DIVISION_BY_ZERO: &str = "22012";
    pub(crate) const INVALID_PARAMETER_VALUE: &str = "22023";
    pub(crate) const INVALID_TEXT_REPRESENTATION: &str = "22P02";
    pub(crate) const INVALID_BINARY_REPRESENTATION: &str = "22P03";
    pub(crate) const ACTIVE_SQL_TRANSACTION: &str = "25001";
    pub(crate) const READ_ONLY_SQL_TRANSACTION: &str = "25006";
    pub(crate) const NO_ACTIVE_SQL_TRANSACTION: &str = "25P01";
    pub(crate) const IN_FAILED_SQL_TRANSACTION: &str = "25P02";
    pub(crate) const INVALID_SQL_STATEMENT_NAME: &str = "26000";
    pub(crate) const INVALID_AUTHORIZATION: &str = "28000";
    pub(crate) const INVALID_CURSOR_NAME: &str = "34000";
    pub(crate) const SERIALIZATION_FAILURE: &str = "40001";
    pub(crate) const SYNTAX_OR_ACCESS_RULE: &str = "42000";
    pub(crate) const INSUFFICIENT_PRIVILEGE: &str = "42501";
    pub(crate) const SYNTAX_ERROR: &str = "42601";
    pub(crate) const UNDEFINED_COLUMN: &str = "42703";
    pub(crate) const UNDEFINED_OBJECT: &str = "42704";
    pub(crate) const UNDEFINED_FUNCTION: &str = "42883";
    pub(crate) const UNDEFINED_TABLE: &str = "42P01";
    pub(crate) const OUT_OF_MEMORY: &str = "53200";
    pub(crate) const TOO_MANY_CONNECTIONS: &str = "53300";
    pub(crate) const PROGRAM_LIMIT_EXCEEDED: &str = "54000";
    pub(crate) const QUERY_CANCELED: &str = "57014";
    pub(crate) const ADMIN_SHUTDOWN: &str = "57P01";
    pub(crate) const IDLE_SESSION_TIMEOUT: &str = "57P05";
    pub(crate) const INTERNAL_ERROR: &str = "XX000";
}

#[derive(Debug, Clone)]
pub(super) struct SqlError {
    pub state: &'static str,
    message: String,
    /// By the protocol's code for the field.
    more: Vec<(u8, String)>,
    /// The connection ends with it.
    pub is_fatal: bool,
}

impl SqlError {
    pub(super) fn new(state: &'static str, message: impl Into<String>) -> Self {
        Self { state, message: message.into(), more: Vec::new(), is_fatal: false }
    }

    pub(super) fn fatal(state: &'static str, message: impl Into<String>) -> Self {
        Self { is_fatal: true, ..Self::new(state, message) }
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        self.with(b'H', hint.into())
    }

    /// Drivers know some errors by the function of PostgreSQL's that raises them.
    pub(super) fn routine(self, name: &str) -> Self {
        self.with(b'R', name.to_owned())
    }

    fn with(mut self, field: u8, text: String) -> Self {
        self.more.push((field, text));
        self
    }

    pub(super) fn response(&self) -> PgWireBackendMessage {
        /// A message may quote a value of any length.
        const MOST_CHARACTERS: usize = 2000;
        let severity = if self.is_fatal { "FATAL" } else { "ERROR" };
        let fields = [(b'S', severity), (b'V', severity), (b'C', self.state), (b'M', &*self.message)];
        let fields = fields.into_iter().chain(self.more.iter().map(|(field, text)| (*field, &**text)));
        let sendable = |text: &str| text.replace('\0', "\u{fffd}").chars().take(MOST_CHARACTERS).collect();
        PgWireBackendMessage::ErrorResponse(ErrorResponse::new(
            fields.map(|(field, text)| (field, sendable(text))).collect(),
        ))
    }
}

impl From<duckdb::Error> for SqlError {
    fn from(error: duckdb::Error) -> Self {
        let message = error.without_excerpt().trim_end();
        let says = |words| message.contains(words);
        let state = match error.kind {
            ErrorKind::Syntax => state::SYNTAX_ERROR,
            ErrorKind::Catalog if message.starts_with("Table with") => state::UNDEFINED_TABLE,
            ErrorKind::Catalog if says("Function with name") => state::UNDEFINED_FUNCTION,
            ErrorKind::Catalog => state::UNDEFINED_OBJECT,
            ErrorKind::Binder if says("No function matches") => state::UNDEFINED_FUNCTION,
            ErrorKind::Binder if says("Referenced column") || says("does not have a column") => state::UNDEFINED_COLUMN,
            ErrorKind::Binder => state::SYNTAX_OR_ACCESS_RULE,
            ErrorKind::Value if says("Division by zero") => state::DIVISION_BY_ZERO,
            ErrorKind::Value if says("Could not convert string") => state::INVALID_TEXT_REPRESENTATION,
            ErrorKind::Value => state::DATA_EXCEPTION,
            ErrorKind::OutOfRange => state::NUMERIC_VALUE_OUT_OF_RANGE,
            ErrorKind::DivisionByZero => state::DIVISION_BY_ZERO,
            ErrorKind::OutOfMemory => state::OUT_OF_MEMORY,
            ErrorKind::Permission => state::INSUFFICIENT_PRIVILEGE,
            ErrorKind::Unsupported => state::FEATURE_NOT_SUPPORTED,
            ErrorKind::Transaction if says("read-only") => state::READ_ONLY_SQL_TRANSACTION,
            ErrorKind::Transaction => state::SERIALIZATION_FAILURE,
            ErrorKind::Io | ErrorKind::Network | ErrorKind::Constraint | ErrorKind::Other => state::INTERNAL_ERROR,
        };
        Self::new(state, message)
    }
}
