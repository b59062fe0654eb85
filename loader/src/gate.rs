//! Counts the transactions under way, and can hold new ones back for a moment.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use kafka_import_base::lock;

#[derive(Default)]
pub(crate) struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// When each came in.
    inside: Vec<Instant>,
    /// When each hold runs out, if it is not given up sooner.
    holds: Vec<Instant>,
}

/// Being inside, or holding others back, until it is dropped.
pub(crate) struct Pass<'a> {
    gate: &'a Gate,
    list: fn(&mut State) -> &mut Vec<Instant>,
    time: Instant,
}

impl Gate {
    pub(crate) fn enter(&self) -> Pass<'_> {
        let mut state = lock(&self.state);
        while let Some(left) = state.holds.iter().max().and_then(|end| end.checked_duration_since(Instant::now())) {
            state = self.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        let time = Instant::now();
        state.inside.push(time);
        Pass { gate: self, list: |state| &mut state.inside, time }
    }

    pub(crate) fn hold(&self, longest: Duration) -> Pass<'_> {
        let time = Instant::now() + longest;
        lock(&self.state).holds.push(time);
        Pass { gate: self, list: |state| &mut state.holds, time }
    }

    /// Says whether no more than `most` were inside before the time was up.
    pub(crate) fn await_at_most(&self, most: usize, limit: Duration) -> bool {
        let waited = self.changed.wait_timeout_while(lock(&self.state), limit, |state| state.inside.len() > most);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// How long the first of those inside has been there.
    pub(crate) fn longest_stay(&self) -> Duration {
        lock(&self.state).inside.first().map(Instant::elapsed).unwrap_or_default()
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.gate.state);
        let list = (self.list)(&mut state);
        list.remove(list.iter().position(|time| *time == self.time).expect("it was added"));
        self.gate.changed.notify_all();
    }
}
