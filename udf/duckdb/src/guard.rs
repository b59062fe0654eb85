//! What stands between DuckDB and every callback.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use duckdb_neo::connection::Context;
use duckdb_neo::error::DuckDBError;
use kafka_import_base::{Error, lock};

const ERRORS_KEPT: usize = 64;
pub(crate) const JOB_SETTING: &str = "kafka_import_job";

/// Only a message crosses DuckDB. These let a host that has one get back the error in its parts.
static RECENT: Mutex<VecDeque<(String, Error)>> = Mutex::new(VecDeque::new());

/// The error that was shown as `message`, as JSON; `null` if it is not the extension's.
pub(crate) fn recent_error(message: &str) -> String {
    let recent = lock(&RECENT);
    serde_json::json!(recent.iter().find(|(shown, _)| shown == message).map(|(_, error)| error)).to_string()
}

/// A failure of either side, so that `?` works on both.
pub(crate) struct Failure(duckdb_neo::Error);

pub(crate) type Outcome<T> = Result<T, Failure>;

impl From<duckdb_neo::Error> for Failure {
    fn from(error: duckdb_neo::Error) -> Self {
        Self(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        // The program takes a connection error to mean that a retry may help.
        let (message, is_retryable) = (error.to_string().replace('\0', "\u{fffd}"), error.retryable);
        let mut recent = lock(&RECENT);
        recent.truncate(ERRORS_KEPT - 1);
        recent.push_front((message.clone(), error));
        Self(if is_retryable {
            duckdb_neo::Error { code: DuckDBError::ResourceConnection, message }
        } else {
            duckdb_neo::Error::invalid_input(message)
        })
    }
}

/// `duckdb-neo` would report a panic as an internal error, which invalidates the database.
pub(crate) fn guarded<T>(callback: impl FnOnce() -> Outcome<T>) -> duckdb_neo::Result<T> {
    let outcome =
        catch_unwind(AssertUnwindSafe(callback)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic).into()));
    outcome.map_err(|failure| failure.0)
}

/// For a callback that may open a socket or a file.
pub(crate) fn guarded_access<T>(context: &Context, callback: impl FnOnce() -> Outcome<T>) -> duckdb_neo::Result<T> {
    guarded(|| {
        access(context)??;
        callback()
    })
}

/// Whether this connection may reach brokers and files.
pub(crate) fn access(context: &Context) -> Outcome<Result<(), Error>> {
    Ok(match has_external_access(context)? || !job(context)?.is_empty() {
        true => Ok(()),
        false => Err(Error::new("kafka_import is disabled, because enable_external_access is false")),
    })
}

pub(crate) fn has_external_access(context: &Context) -> Outcome<bool> {
    Ok(context.config()?.get_value("enable_external_access")?.0.get::<bool>()? == Some(true))
}

/// Empty, unless the connection is that of a server's job.
pub(crate) fn job(context: &Context) -> Outcome<String> {
    Ok(context.config()?.get_value(JOB_SETTING)?.0.get::<String>()?.unwrap_or_default())
}
