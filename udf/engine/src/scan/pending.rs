//! A scan from before it starts to what it ends in.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use kafka_import_base::{Cancel, Error, Result, lock};

use super::{Input, Outcome, Records, Rejects, Share, Work, Workers};

/// A scan that is ready to start, and that will end in a `T`.
#[must_use]
pub struct Pending<T> {
    work: Work,
    finish: Box<dyn FnOnce(Outcome) -> Result<T> + Send>,
}

impl Pending<Outcome> {
    pub(crate) fn new(work: Work) -> Self {
        Self { work, finish: Box::new(Ok) }
    }
}

impl<T: Send + 'static> Pending<T> {
    /// For a scan that has no records, and does all its work while it is prepared.
    pub fn ready(result: T) -> Self {
        let records = Records { input: Input::Spool(Arc::default()), jobs: Vec::new(), rejects: Rejects::unlimited() };
        Self { work: Work::new(records), finish: Box::new(|_| Ok(result)) }
    }
}

impl<T: 'static> Pending<T> {
    /// `next` runs on the last worker to finish, so a host can be interrupted meanwhile. Its error fails the scan.
    pub fn then<U>(self, next: impl FnOnce(T) -> Result<U> + Send + 'static) -> Pending<U> {
        let Self { work, finish } = self;
        Pending { work, finish: Box::new(|outcome| finish(outcome).and_then(next)) }
    }
}

/// A scan under way. Once all of its batches have been taken, it gives its `T`.
pub struct Scan<T> {
    workers: Arc<Workers>,
    result: Arc<Mutex<Option<T>>>,
}

impl<T: Send + 'static> Scan<T> {
    /// `prepare` may wait for servers: it runs on a worker's thread, when the first batch is asked for.
    pub fn start(threads: usize, prepare: impl FnOnce() -> Result<Pending<T>> + Send + 'static) -> Self {
        Self::cancellable(threads, |_| prepare())
    }

    /// The token is cancelled if the host gives the scan up.
    pub fn cancellable(threads: usize, prepare: impl FnOnce(Cancel) -> Result<Pending<T>> + Send + 'static) -> Self {
        let result = Arc::<Mutex<Option<T>>>::default();
        let kept = result.clone();
        let workers = Workers::new(threads, |cancel| {
            let Pending { work, finish } = prepare(cancel)?;
            Ok(work.finishing(move |outcome| finish(outcome).map(|result| *lock(&kept) = Some(result))))
        });
        Self { workers, result }
    }

    /// All of its batches.
    pub fn batches(&self) -> Share {
        Share::whole(self.workers.clone())
    }

    /// Its first row, and all others.
    pub fn first_row_and_rest(&self) -> (Share, Share) {
        Share::split(self.workers.clone())
    }

    /// Whether any batch has been asked for.
    pub fn has_begun(&self) -> bool {
        self.workers.lanes_opened.load(Ordering::SeqCst) > 0
    }

    /// Whether a thread has stopped asking before its last batch. The workers may have finished all the same.
    pub fn was_left(&self) -> bool {
        self.workers.lanes_ended.load(Ordering::SeqCst) < self.workers.lanes_opened.load(Ordering::SeqCst)
    }

    /// Fails unless every batch has been taken.
    pub fn finish(self) -> Result<T> {
        self.workers.check()?;
        lock(&self.result)
            .take()
            .filter(|_| !self.was_left())
            .ok_or_else(|| Error::new("the scan ended before its last record"))
    }
}
