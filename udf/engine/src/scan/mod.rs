//! Reads ranges of records into Arrow batches, on threads of its own, so that a host never waits long for one.

mod budget;
mod first_schemas;
mod growth;
mod input;
mod pace;
mod pending;
mod pieces;
mod rejects;
mod sample;
mod share;
mod turns;
mod work;
mod worker;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
pub(crate) use budget::Budget;
pub use first_schemas::fetch_first_schemas;
pub(crate) use growth::Growth;
pub use input::Records;
pub(crate) use input::{Input, Job};
use kafka_import_base::{Cancel, Error, Result, lock};
pub use pending::{Pending, Scan};
pub use rejects::Rejects;
pub(crate) use sample::Sample;
pub use share::{Share, Tap};
use work::Queue;
pub(crate) use work::{Outcome, Tally, Work, no_columns};

type Prepare = Box<dyn FnOnce() -> Result<Work> + Send>;

/// What the threads of one scan share.
pub(crate) struct Workers {
    prepare: Mutex<Option<Prepare>>,
    queue: OnceLock<Result<Queue>>,
    /// Why the scan ends early: the first failure, which every lane reports, or `None` if no more rows are wanted.
    stop: OnceLock<Option<Error>>,
    /// For work before and after the records, which has no batches to hand over.
    cancel: Cancel,
    threads: usize,
    lanes_opened: AtomicUsize,
    /// Those whose last batch has been taken.
    lanes_ended: AtomicUsize,
}

impl Workers {
    /// `prepare` runs on the first lane's thread. At most `threads` lanes should be opened.
    pub(crate) fn new(threads: usize, prepare: impl FnOnce(Cancel) -> Result<Work> + Send + 'static) -> Arc<Self> {
        let (cancel, queue, stop, lanes_opened, lanes_ended) = <(Cancel, _, _, _, _)>::default();
        let token = cancel.clone();
        let prepare: Prepare = Box::new(|| prepare(token));
        Arc::new(Self { prepare: Mutex::new(Some(prepare)), queue, stop, cancel, threads, lanes_opened, lanes_ended })
    }

    /// From 0 to 1.
    pub(crate) fn progress(&self) -> f64 {
        self.queue.get().and_then(|queue| queue.as_ref().ok()).map_or(0.0, Queue::progress)
    }

    /// Starts a worker. The scan is complete once each lane that was opened has ended.
    pub(crate) fn lane(self: &Arc<Self>) -> Result<Lane> {
        const BATCHES_AHEAD: usize = 2;
        let (sender, batches) = sync_channel(BATCHES_AHEAD);
        self.lanes_opened.fetch_add(1, Ordering::SeqCst);
        let workers = self.clone();
        let work = move || {
            let worked = catch_unwind(AssertUnwindSafe(|| worker::work(&workers, workers.queue()?, &sender)));
            if let Err(error) = worked.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))) {
                let _ = workers.stop.set(Some(error));
            }
        };
        let spawned = std::thread::Builder::new().name("kafka-scan".into()).stack_size(16 << 20).spawn(work);
        spawned.map_err(Error::no_thread)?;
        Ok(Lane { workers: self.clone(), batches, has_ended: false })
    }

    fn queue(&self) -> Result<&Queue> {
        let prepare = || {
            let prepare =
                lock(&self.prepare).take().ok_or_else(|| Error::new("the scan failed while it was prepared"))?;
            let work =
                catch_unwind(AssertUnwindSafe(prepare)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))?;
            Queue::new(work, self.threads)
        };
        self.queue.get_or_init(prepare).as_ref().map_err(Error::clone)
    }

    fn check(&self) -> Result<()> {
        self.stop.get().map_or(Ok(()), |failure| Err(failure.clone().unwrap_or_else(cancelled)))
    }
}

fn cancelled() -> Error {
    Error::new("the scan was cancelled")
}

/// What a tap has for its thread.
pub enum Polled {
    Batch(RecordBatch),
    Waiting,
    End,
}

/// One worker's batches. Dropping it early, as for a LIMIT, ends the other lanes too, and the scan has no outcome.
pub(crate) struct Lane {
    workers: Arc<Workers>,
    batches: Receiver<RecordBatch>,
    has_ended: bool,
}

impl Lane {
    pub(crate) fn poll(&mut self) -> Result<Polled> {
        const WAIT: Duration = Duration::from_millis(100);
        let received = self.batches.recv_timeout(WAIT);
        match self.workers.stop.get() {
            Some(Some(failure)) => return Err(failure.clone()),
            Some(None) => return Ok(Polled::End),
            None => {}
        }
        Ok(match received {
            Ok(batch) => Polled::Batch(batch),
            Err(RecvTimeoutError::Timeout) => Polled::Waiting,
            Err(RecvTimeoutError::Disconnected) => {
                let is_news = !std::mem::replace(&mut self.has_ended, true);
                self.workers.lanes_ended.fetch_add(is_news.into(), Ordering::SeqCst);
                Polled::End
            }
        })
    }
}

impl Drop for Lane {
    /// Gives the worker a moment to close its client. One that waits for a server is left to end by itself.
    fn drop(&mut self) {
        const GRACE: Duration = Duration::from_millis(250);
        if !self.has_ended {
            let _ = self.workers.stop.set(None);
            self.workers.cancel.cancel();
            let deadline = Instant::now() + GRACE;
            while self.batches.recv_timeout(deadline.saturating_duration_since(Instant::now())).is_ok() {}
        }
    }
}
