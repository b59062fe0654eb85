//! The engine: properties → offset ranges → records → Arrow batches. It knows nothing of DuckDB's API.

pub mod cdc;
pub mod check;
pub mod connection;
pub mod error;
pub mod explore;
pub mod external;
pub mod format;
pub mod formats;
pub mod http;
pub mod import;
pub mod matching;
pub mod plan;
pub mod properties;
pub mod record;
pub mod registry;
pub mod resume;
pub mod rows;
pub mod run;
pub mod scan;
pub mod security;
pub mod source;
pub mod sql;
pub mod statement;
pub mod stored;
pub mod table;
pub mod text;
pub mod types;
mod varint;

use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

pub use error::{Error, Result};

/// A panic fails its own statement; it must not fail later ones too.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `call` for each item on a thread of its own, so that their waits overlap.
fn side_by_side<I: Sync, T: Send>(items: &[I], call: impl Fn(&I) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let calls: Vec<_> = items.iter().map(|item| scope.spawn(|| call(item))).collect();
        calls.into_iter().map(|call| call.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

/// For calls that have no timeout of their own, such as a name look-up. One that takes too long is left behind.
fn within<T: Send + 'static>(timeout: Duration, call: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (done, wait) = mpsc::channel();
    std::thread::Builder::new().name("kafka-wait".into()).spawn(move || drop(done.send(call()))).ok()?;
    wait.recv_timeout(timeout).ok()
}

/// The name that was most likely meant.
pub fn nearest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        strsim::jaro_winkler(&typed, &name) + strsim::normalized_damerau_levenshtein(&typed, &name)
    };
    names.map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
