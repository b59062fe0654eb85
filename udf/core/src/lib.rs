//! The engine: properties → offset ranges → records → Arrow batches. It knows nothing of DuckDB's API.

pub mod cdc;
pub mod error;
pub mod explore;
pub mod format;
pub mod formats;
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
pub mod source;
pub mod sql;
pub mod statement;
pub mod table;
pub mod text;
pub mod types;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{Error, Result};

/// A panic fails its own statement; it must not fail later ones too.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
