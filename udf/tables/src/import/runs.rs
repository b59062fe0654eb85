//! What one statement of an import leaves for the next, by run id.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use kafka_import_base::{Error, Result, lock};

/// Nothing is called after a failure, so a failed run stays until its connection starts another, or this many do.
const MOST_RUNS: usize = 256;

pub(super) struct Runs<T>(Mutex<VecDeque<(String, Arc<Mutex<T>>)>>);

impl<T> Default for Runs<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Runs<T> {
    pub(super) fn add(&self, id: &str, run: T) {
        let mut runs = lock(&self.0);
        if runs.len() >= MOST_RUNS {
            runs.pop_front();
        }
        runs.push_back((id.to_owned(), Arc::new(Mutex::new(run))));
    }

    pub(super) fn get(&self, id: &str) -> Result<Arc<Mutex<T>>> {
        let mut runs = lock(&self.0);
        let place = runs.iter().position(|(known, _)| known == id);
        let run = place.and_then(|place| runs.remove(place)).ok_or_else(|| {
            Error::new("there is no such run: it has ended, or belongs to another process")
                .hint("Start the import again.")
        })?;
        runs.push_back(run.clone());
        Ok(run.1)
    }

    pub(super) fn remove(&self, id: &str) {
        let mut runs = lock(&self.0);
        let removed = runs.iter().position(|(known, _)| known == id).and_then(|place| runs.remove(place));
        // A run may wait for its threads when it is dropped, which other runs need not.
        drop(runs);
        drop(removed);
    }
}
