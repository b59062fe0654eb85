use std::path::Path;
use std::ptr;
use std::sync::{Arc, Mutex};

use kafka_import_base::lock;

use super::api::{self, Owned, Str, call, own};
use super::{Connection, Result};

/// A running DuckDB. Its files are closed once it and all its connections are dropped.
#[derive(Clone)]
pub(crate) struct Instance(Arc<Mutex<Handles>>);

/// Dropped in this order.
struct Handles {
    instance: Owned,
    _environment: Owned,
}

// SAFETY: DuckDB ties neither handle to a thread, and the mutex lets one use them at a time.
unsafe impl Send for Handles {}

impl Instance {
    /// Starts with no database attached.
    pub(crate) fn start(library: &Path, options: &[(&str, &str)]) -> Result<Self> {
        api::load(library)?;
        let (names, values): (Vec<_>, Vec<_>) =
            options.iter().map(|(name, value)| (Str::new(name), Str::new(value))).unzip();
        // SAFETY: both arrays have the given length, and outlive the call as their strings do.
        unsafe {
            let environment = own!(environment_create(), environment_destroy)?;
            let instance = own!(
                instance_create_with_options(environment.handle, names.as_ptr(), values.as_ptr(), names.len() as u64),
                instance_destroy
            )?;
            Ok(Self(Arc::new(Mutex::new(Handles { instance, _environment: environment }))))
        }
    }

    /// Attaches the default database of later connections. Without a name, DuckDB takes the file's stem.
    pub(crate) fn attach(&self, path: &str, name: Option<&str>) -> Result<()> {
        let name = name.map_or(Str::EMPTY, Str::new);
        // SAFETY: the instance and the strings are alive, and the options may be null.
        unsafe { call!(instance_attach(lock(&self.0).instance.handle, &name, &Str::new(path), ptr::null_mut(), true)) }
    }

    pub(crate) fn detach(&self, name: &str) -> Result<()> {
        // SAFETY: the instance and the string are alive.
        unsafe { call!(instance_detach(lock(&self.0).instance.handle, &Str::new(name))) }
    }

    pub(crate) fn connect(&self) -> Result<Connection> {
        // SAFETY: the instance is alive, and the connection keeps it so.
        let handle = unsafe { own!(connection_create(lock(&self.0).instance.handle), connection_destroy) }?;
        Ok(Connection::new(handle, self.clone()))
    }
}
