//! What a scan has to do, shared out among its workers, and what came of it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::{Input, Job, Rejects};
use crate::format::{NewFields, RowLayout};
use crate::resume::OnLoss;
use crate::run::Spool;
use crate::{Result, lock};

/// What all of a scan's readers together hold ahead, after decompression.
const MEMORY_BUDGET: usize = 64 << 20;

type Finish = Box<dyn FnOnce(Outcome) -> Result<()> + Send>;

pub struct Work {
    pub input: Input,
    pub jobs: Vec<Job>,
    pub layout: Arc<RowLayout>,
    /// The most records to take from each job.
    pub cap: Option<u64>,
    pub on_loss: OnLoss,
    pub fails_on_new_field: bool,
    pub rejects: Rejects,
    /// Where rejected records go, if they are kept.
    pub rejected: Option<Arc<Spool>>,
    /// If set, every record goes here and none becomes a row: decoding only finds the new fields.
    pub staging: Option<Arc<Spool>>,
    /// Called once, when every job is done. Its error fails the scan.
    pub finish: Mutex<Option<Finish>>,
}

impl Work {
    /// Reads every record into no column, rejects whatever is bad, and keeps nothing.
    pub fn new(input: Input, jobs: Vec<Job>) -> Self {
        Self {
            input,
            jobs,
            layout: Arc::new(RowLayout::new(Vec::new(), &[], &[], &Default::default(), Default::default())),
            cap: None,
            on_loss: OnLoss::Stop,
            fails_on_new_field: false,
            rejects: Rejects::unlimited(),
            rejected: None,
            staging: None,
            finish: Mutex::default(),
        }
    }

    pub fn finishing(self, finish: impl FnOnce(Outcome) -> Result<()> + Send + 'static) -> Self {
        Self { finish: Mutex::new(Some(Box::new(finish))), ..self }
    }

    /// How many bad records the scan could get past.
    pub fn bad_allowed(&self) -> u64 {
        self.rejects.most(self.jobs.iter().map(Job::width).fold(0, u64::saturating_add))
    }
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// One for each job, in the same order.
    pub tallies: Vec<Tally>,
    pub new_fields: NewFields,
}

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub rows: u64,
    pub rejected: u64,
    pub highest_row: Option<i64>,
    pub next_offset: i64,
    pub was_capped: bool,
    /// The time of the first record left out, else of the last one read.
    pub last_time: Option<i64>,
    pub notes: Vec<String>,
}

pub(super) struct Queue {
    pub work: Work,
    /// The jobs that have something to read, largest first so that none is left to run alone at the end.
    order: Vec<usize>,
    taken: AtomicUsize,
    /// The outcome so far, and how many jobs it lacks.
    outcome: Mutex<(Outcome, usize)>,
    pub memory_each: usize,
    pub most_records: u64,
    pub records_done: AtomicU64,
}

impl Queue {
    pub fn new(work: Work, threads: usize) -> Result<Self> {
        let size = |job: &Job| job.width().min(work.cap.unwrap_or(u64::MAX));
        let mut order: Vec<usize> = (0..work.jobs.len()).filter(|&job| work.jobs[job].width() > 0).collect();
        order.sort_by_key(|&job| std::cmp::Reverse(size(&work.jobs[job])));
        let tallies = work.jobs.iter().map(|job| Tally { next_offset: job.offsets.start, ..Tally::default() });
        let queue = Self {
            taken: AtomicUsize::new(0),
            outcome: Mutex::new((
                Outcome { tallies: tallies.collect(), new_fields: NewFields::default() },
                order.len(),
            )),
            memory_each: MEMORY_BUDGET / threads.min(order.len()).max(2),
            most_records: work.jobs.iter().map(size).fold(0, u64::saturating_add),
            records_done: AtomicU64::new(0),
            order,
            work,
        };
        if queue.order.is_empty() {
            queue.finish()?;
        }
        Ok(queue)
    }

    pub fn progress(&self) -> f64 {
        (self.records_done.load(Relaxed) as f64 / self.most_records.max(1) as f64).min(1.0)
    }

    pub fn take(&self) -> Option<usize> {
        self.order.get(self.taken.fetch_add(1, Relaxed)).copied()
    }

    pub fn done(&self, job: usize, tally: Tally, new_fields: NewFields) -> Result<()> {
        let left = {
            let (outcome, left) = &mut *lock(&self.outcome);
            outcome.tallies[job] = tally;
            new_fields.0.into_iter().for_each(|(path, ty)| outcome.new_fields.add(&path, ty));
            *left -= 1;
            *left
        };
        if left == 0 { self.finish() } else { Ok(()) }
    }

    fn finish(&self) -> Result<()> {
        let outcome = std::mem::take(&mut lock(&self.outcome).0);
        self.work.rejects.check_share(outcome.tallies.iter().map(|tally| tally.rows + tally.rejected).sum())?;
        lock(&self.work.finish).take().map_or(Ok(()), |finish| finish(outcome))
    }
}
