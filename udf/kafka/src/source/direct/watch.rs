//! Waits at the leaders for records, with a fetch that each answers as soon as it has one.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, Thread};
use std::time::Duration;

use kafka_import_base::{Cancel, Error, Result, lock};

use super::brokers::{Brokers, Question};
use super::fetch::{self, Asked, FETCH};
use crate::source::probe::Address;

const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// An offset for each of some partitions, by topic and partition.
pub type Places = BTreeMap<(String, i32), i64>;

/// Learns how far some partitions reach. It has a thread for each leader until it is dropped.
pub struct Watch(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    closed: Cancel,
    waiter: Thread,
}

#[derive(Default)]
struct State {
    /// `None` from an arrival until the next question, so that a busy topic is not fetched in vain.
    awaited: Option<Places>,
    ends: Places,
    trouble: Option<Error>,
}

impl Watch {
    /// Unparks `waiter` when there is news.
    pub(crate) fn start(brokers: &Brokers, partitions: &Places, waiter: Thread) -> Result<Self> {
        let mut leaders = Vec::<(Address, Vec<Asked>)>::new();
        for (topic, partition) in partitions.keys().cloned() {
            let leader = brokers.leader(&topic, partition)?;
            let part = Asked { topic, partition, offset: 0, bytes: 1 };
            match leaders.iter_mut().find(|(known, _)| *known == leader) {
                Some((_, parts)) => parts.push(part),
                None => leaders.push((leader, vec![part])),
            }
        }
        let (state, changed, closed) = Default::default();
        let watch = Self(Arc::new(Shared { state, changed, closed, waiter }));
        for (leader, parts) in leaders {
            let (shared, brokers) = (watch.0.clone(), brokers.for_long_waits());
            let wait = move || {
                if let Err(trouble) = shared.wait_at(&brokers, &leader, parts) {
                    lock(&shared.state).trouble = Some(trouble);
                    shared.waiter.unpark();
                }
            };
            let spawned = thread::Builder::new().name("kafka-watch".into()).spawn(wait);
            spawned.map_err(Error::no_thread)?;
        }
        Ok(watch)
    }

    /// The last stable offsets that it has heard of. Unless one lies past `from`, it goes on to wait for that.
    ///
    /// `from` must have all its partitions. After an error it hears of nothing more.
    pub fn ends_past(&self, from: Places) -> Result<Places> {
        let mut state = lock(&self.0.state);
        state.trouble.clone().map_or(Ok(()), Err)?;
        state.awaited = Some(from).filter(|from| !is_past(&state.ends, from));
        self.0.changed.notify_all();
        Ok(state.ends.clone())
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _no_thread_is_about_to_wait = lock(&self.0.state);
        self.0.closed.cancel();
        self.0.changed.notify_all();
    }
}

/// Whether a partition has records from its offset in `from` on.
pub fn is_past(ends: &Places, from: &Places) -> bool {
    ends.iter().any(|(place, end)| from.get(place).is_some_and(|from| end > from))
}

impl Shared {
    fn wait_at(&self, brokers: &Brokers, leader: &Address, mut parts: Vec<Asked>) -> Result<()> {
        let key = |part: &Asked| (part.topic.clone(), part.partition);
        loop {
            let is_idle = |state: &mut State| state.awaited.is_none() && !self.closed.is_cancelled();
            let state = self.changed.wait_while(lock(&self.state), is_idle).unwrap_or_else(PoisonError::into_inner);
            let Some(awaited) = state.awaited.as_ref().filter(|_| !self.closed.is_cancelled()) else { return Ok(()) };
            parts.iter_mut().for_each(|part| part.offset = awaited[&key(part)]);
            drop(state);

            let (body, patience) = (&fetch::request(&parts, 1, LONGEST_WAIT), super::patience(&brokers.settings));
            let question = Question { api: FETCH, body, patience, wait: LONGEST_WAIT, cancel: &self.closed };
            let ends = fetch::stable_ends(&brokers.ask(leader, &question)?.body, &parts)?;
            let State { awaited, ends: known, .. } = &mut *lock(&self.state);
            known.extend(parts.iter().map(key).zip(ends));
            if awaited.take_if(|awaited| is_past(known, awaited)).is_some() {
                self.waiter.unpark();
            }
        }
    }
}
