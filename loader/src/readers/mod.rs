//! Answers SQL over PostgreSQL's protocol. Each reader has a thread, and a connection to the server's DuckDB.
//!
//! Three layers keep a reader to tables and views: `guard` judges each query before DuckDB binds it, each runs in a
//! read-only transaction that the reader cannot end, and the instance itself is locked down.

mod binary;
mod catalog;
mod command;
mod error;
mod guard;
mod huge_values;
mod login;
mod portal;
mod query;
mod session;
mod settings;
mod socket;
mod text;
mod types;
mod warden;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use guard::Guard;
use kafka_import_base::{Error, Result};
use login::Login;
pub use login::Password;
pub(crate) use warden::Readers;

use crate::duckdb::Instance;
use crate::host::Host;
use crate::listener::listen;

/// Where readers connect, and their limits.
pub struct ReaderOptions {
    pub address: SocketAddr,
    pub password: Password,
    /// The files of the certificate and of its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub most: usize,
    pub query_timeout: Duration,
}

/// Options that have been checked.
pub(crate) struct Entrance {
    address: SocketAddr,
    login: Login,
    readers: Readers,
}

/// What all readers share.
struct Shared {
    instance: Instance,
    guard: Guard,
    readers: Arc<Readers>,
    /// The most bytes for one reader's sorts and hash tables, past which they go to disk.
    memory_each: u64,
}

impl Entrance {
    pub(crate) fn new(ReaderOptions { address, password, tls, most, query_timeout }: ReaderOptions) -> Result<Self> {
        if tls.is_none() && !address.ip().is_loopback() {
            return Err(Error::new(format!("readers would reach {address} without TLS"))
                .hint("Give --tls-certificate and --tls-key, or only a port, which is on 127.0.0.1."));
        }
        if query_timeout.is_zero() {
            return Err(Error::new("--query-timeout must be above zero"));
        }
        Ok(Self { address, login: Login::new(password, tls)?, readers: Readers::new(most, query_timeout) })
    }

    /// Lets readers in until the process ends.
    pub(crate) fn open(self, instance: &Instance, host: &Host) -> Result<Arc<Readers>> {
        let (readers, connection) = (Arc::new(self.readers), instance.connect()?);
        let memory = connection.first_column("SELECT parse_formatted_bytes(current_setting('memory_limit'))")?.concat();
        let memory: u64 = memory.parse().map_err(|_| Error::new("DuckDB does not tell its memory limit"))?;
        warden::start(&readers, instance, memory / 2)?;
        let (guard, instance) = (Guard::new(&connection)?, instance.clone());
        let shared = Arc::new(Shared { instance, guard, readers: readers.clone(), memory_each: memory / 8 });
        let login = Arc::new(self.login);
        let address = listen(self.address, move |stream| login.clone().admit(stream, shared.clone()))?;
        host.notice(format!("readers connect to postgresql://{address}"));
        Ok(readers)
    }
}
