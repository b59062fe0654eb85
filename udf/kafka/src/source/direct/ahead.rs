//! Fetches for a group of readers on threads of its own, so that they seldom wait for a round trip.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kafka_import_base::{Cancel, Error, Result, lock};

use super::brokers::{Answer, Brokers, Question};
use super::fetch::{self, Chunk, FETCH};
use super::schedule::{RangeId, Request, Schedule};
use super::sizing::Sizing;
use crate::source::probe::Address;
use crate::source::wire::malformed;
use crate::source::{Demand, OffsetRange};

const THROTTLED: &str = "The broker holds this client back for exceeding its quota.";
const WITHOUT_RECORDS: &str = "The leader answers without records. Its tiered storage may be slow, or compaction has \
                               removed the end of the log, which the next record written mends.";

/// Dropping it gives up the fetches that are under way.
pub(super) struct ReadAhead(Arc<Shared>);

struct Shared {
    brokers: Arc<Brokers>,
    patience: Duration,
    wait: Duration,
    state: Mutex<State>,
    answered: Condvar,
    cancel: Cancel,
}

struct State {
    schedule: Schedule,
    /// Why the last answer of each of these leaders had no records.
    excuses: Vec<(Address, &'static str)>,
}

impl ReadAhead {
    pub(super) fn start(brokers: &Arc<Brokers>, demand: Demand, patience: Duration) -> Self {
        /// Records that are at hand come at once. Before Kafka 3.8, a read from tiered storage is given up after this long.
        const WAIT: Duration = Duration::from_secs(2);
        let settings = &brokers.settings;
        let wait = settings.client_setting("fetch.wait.max.ms").and_then(|millis| millis.parse::<u32>().ok());
        let wait = wait.map_or(WAIT.min(patience / 2), |millis| Duration::from_millis(millis.into()));
        let (memory_each, limits) = (demand.memory_each(), [settings.max_fetch_bytes, settings.max_partition_bytes]);
        let sizing = Sizing::new(brokers.fetch_bytes.load(Relaxed), memory_each, limits, settings.stall_timeout);
        let mut schedule = Schedule::new(sizing, demand.readers, Demand::MEMORY);
        for range in demand.ranges {
            if let Ok(leader) = brokers.leader(&range.topic, range.partition) {
                schedule.expect(range, leader);
            }
        }
        let (state, answered, cancel) =
            (Mutex::new(State { schedule, excuses: Vec::new() }), Condvar::new(), Cancel::default());
        let shared = Arc::new(Shared { brokers: brokers.clone(), patience, wait, state, answered, cancel });
        shared.dispatch(&mut lock(&shared.state));
        Self(shared)
    }

    pub(super) fn open(self: &Arc<Self>, range: OffsetRange, leader: Address) -> OpenRange {
        let id = lock(&self.0.state).schedule.open(range, leader.clone());
        OpenRange { ahead: self.clone(), id, leader }
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.0.cancel.cancel();
    }
}

/// One reader's way to its chunks.
pub(super) struct OpenRange {
    ahead: Arc<ReadAhead>,
    id: RangeId,
    leader: Address,
}

impl OpenRange {
    /// Waits a moment for the next chunk.
    pub(super) fn next_chunk(&self) -> Result<Option<Chunk>> {
        const MOMENT: Duration = Duration::from_millis(100);
        let (shared, mut taken) = (&self.ahead.0, Ok(None));
        let is_missing = |state: &mut State| {
            taken = state.schedule.take(self.id);
            shared.dispatch(state);
            matches!(taken, Ok(None))
        };
        drop(
            shared
                .answered
                .wait_timeout_while(lock(&shared.state), MOMENT, is_missing)
                .unwrap_or_else(PoisonError::into_inner),
        );
        taken
    }

    /// Why nothing comes, if the leader has shown that.
    pub(super) fn excuse(&self) -> Option<&'static str> {
        lock(&self.ahead.0.state).excuses.iter().find(|(leader, _)| *leader == self.leader).map(|(_, excuse)| *excuse)
    }
}

impl Drop for OpenRange {
    fn drop(&mut self) {
        lock(&self.ahead.0.state).schedule.close(self.id);
    }
}

impl Shared {
    /// Starts a thread for each request that is due.
    fn dispatch(self: &Arc<Self>, state: &mut State) {
        while self.cancel.check().is_ok()
            && let Some(request) = state.schedule.next_request()
        {
            let request = Arc::new(request);
            let (shared, sent) = (self.clone(), request.clone());
            if let Err(cause) = std::thread::Builder::new().name("kafka-fetch".into()).spawn(move || shared.send(&sent))
            {
                state.fail(&request, &Error::no_thread(cause));
            }
        }
    }

    fn send(self: Arc<Self>, request: &Request) {
        let exchanged = catch_unwind(AssertUnwindSafe(|| self.exchange(request)));
        let mut state = match exchanged.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
            Ok((answer, chunks)) => self.take_answer(request, &answer, chunks),
            Err(failure) => {
                let mut state = lock(&self.state);
                state.fail(request, &failure);
                state
            }
        };
        self.dispatch(&mut state);
        drop(state);
        self.answered.notify_all();
    }

    fn exchange(&self, request: &Request) -> Result<(Answer, Vec<Option<Result<Chunk>>>)> {
        let Self { patience, wait, ref cancel, .. } = *self;
        let body = &fetch::request(&request.parts, request.bytes, wait);
        let answer = self.brokers.ask(&request.leader, &Question { api: FETCH, body, patience, wait, cancel })?;
        let chunks = fetch::read_answer(&answer.body, &request.parts)?;
        // A client over its quota gets an empty answer.
        if answer.throttle.is_zero() && chunks.iter().any(Option::is_none) {
            return Err(malformed());
        }
        Ok((answer, chunks))
    }

    fn take_answer(
        &self,
        request: &Request,
        answer: &Answer,
        chunks: Vec<Option<Result<Chunk>>>,
    ) -> MutexGuard<'_, State> {
        const PAUSE: Duration = Duration::from_millis(50);
        let is_empty = |chunk: &Result<Chunk>| chunk.as_ref().is_ok_and(|chunk| chunk.extent.end == chunk.offset);
        let excuse = match answer.throttle.is_zero() {
            true => chunks.iter().flatten().all(is_empty).then_some(WITHOUT_RECORDS),
            false => Some(THROTTLED),
        };
        if excuse == Some(WITHOUT_RECORDS) {
            std::thread::sleep(PAUSE);
        }
        let mut state = lock(&self.state);
        state.excuses.retain(|(leader, _)| *leader != request.leader);
        state.excuses.extend(excuse.map(|excuse| (request.leader.clone(), excuse)));
        let schedule = &mut state.schedule;
        let was_awaited = schedule.has_waiting_reader();
        schedule.sizing.adapt(request.bytes, answer.body.len(), answer.took, was_awaited);
        if excuse == Some(THROTTLED) {
            schedule.sizing.throttle();
        }
        self.brokers.fetch_bytes.store(schedule.sizing.link_bytes, Relaxed);
        schedule.settle(request, chunks);
        state
    }
}

impl State {
    fn fail(&mut self, request: &Request, failure: &Error) {
        self.schedule.settle(request, request.ids.iter().map(|_| Some(Err(failure.clone()))).collect());
        self.schedule.stop_looking_ahead(&request.leader);
    }
}
