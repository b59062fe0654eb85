pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The message without its category, such as `Binder Error: `.
    pub bare_message: String,
}

/// The error codes that the program tells apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    Io,
    Network,
    Catalog,
    Transaction,
    Constraint,
    Syntax,
    Binder,
    /// A value does not fit its type or its function.
    Value,
    OutOfRange,
    DivisionByZero,
    OutOfMemory,
    Permission,
    Unsupported,
    Other,
}

impl ErrorKind {
    pub(super) fn of(code: u32) -> Self {
        match code {
            // IO_NETWORK and RESOURCE_CONNECTION. Only the second survives being thrown by an extension's callback.
            1005 | 3003 => Self::Network,
            1001..=1004 => Self::Io,
            6001 => Self::Catalog,
            6002 => Self::Transaction,
            6003 => Self::Constraint,
            5001 | 5002 => Self::Syntax,
            5003 | 5010 => Self::Binder,
            2001 | 2002 | 4001 => Self::Value,
            2003 | 4005 => Self::OutOfRange,
            4006 => Self::DivisionByZero,
            3002 => Self::OutOfMemory,
            7003 => Self::Permission,
            5009 => Self::Unsupported,
            _ => Self::Other,
        }
    }
}

impl Error {
    pub(super) fn other(message: String) -> Self {
        Self { kind: ErrorKind::Other, bare_message: message.clone(), message }
    }

    pub fn is_locked_file(&self) -> bool {
        self.kind == ErrorKind::Io && self.message.contains("Could not set lock on file")
    }

    /// Whether this is how `COMMIT` or `ROLLBACK` fails outside a transaction.
    pub fn is_no_transaction(&self) -> bool {
        self.kind == ErrorKind::Transaction && self.message.ends_with("no transaction is active")
    }
}

impl From<Error> for kafka_import_base::Error {
    fn from(error: Error) -> Self {
        Self::new(error.message)
    }
}
