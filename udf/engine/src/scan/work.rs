//! What a scan has to do, shared out among its workers, and what came of it.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use kafka_import_base::{Result, Spool, lock};
use kafka_import_codec::{NewFields, RowLayout};

use super::input::OpenJobReader;
use super::pieces::{Assembly, Piece};
use super::turns::{Cutting, Turn, in_likely_order};
use super::{Budget, Growth, Input, Job, Records, Rejects};
use crate::resume::OnLoss;
use crate::tail::Tail;

type Finish = Box<dyn FnOnce(Outcome) -> Result<()> + Send>;

pub(crate) struct Work {
    pub input: Input,
    pub jobs: Vec<Job>,
    pub layout: Arc<RowLayout>,
    /// The most records to take from each job.
    pub cap: Option<u64>,
    pub on_loss: OnLoss,
    pub growth: Growth,
    /// How many bytes of large records to take in all.
    pub budget: Option<Budget>,
    pub rejects: Rejects,
    pub keeps_tails: bool,
    pub fills_table: bool,
    /// Where rejected records go, if they are kept.
    pub rejected: Option<Arc<Spool>>,
    /// If set, every record goes here and none becomes a row: decoding only finds the new fields.
    pub staging: Option<Arc<Spool>>,
    /// Called once, when every job is done. Its error fails the scan.
    pub finish: Mutex<Option<Finish>>,
}

/// The layout of a scan that decodes nothing.
pub(crate) fn no_columns() -> Arc<RowLayout> {
    Arc::new(RowLayout::new(Vec::new(), Default::default()))
}

impl Work {
    /// Reads every record into no column, and keeps nothing.
    pub(crate) fn new(Records { input, jobs, rejects }: Records) -> Self {
        Self {
            input,
            jobs,
            layout: no_columns(),
            cap: None,
            on_loss: OnLoss::Stop,
            growth: Growth::default(),
            budget: None,
            rejects,
            keeps_tails: false,
            fills_table: false,
            rejected: None,
            staging: None,
            finish: Mutex::default(),
        }
    }

    pub(crate) fn finishing(self, finish: impl FnOnce(Outcome) -> Result<()> + Send + 'static) -> Self {
        Self { finish: Mutex::new(Some(Box::new(finish))), ..self }
    }

    /// A staged partition must stay in order, and a jump past lost records is decided for a partition as a whole.
    fn may_be_cut(&self) -> bool {
        matches!(self.input, Input::Brokers { .. }) && self.staging.is_none() && self.on_loss == OnLoss::Stop
    }
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// One for each job, in the same order.
    pub tallies: Vec<Tally>,
    pub new_fields: NewFields,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    /// All that were read, good or bad. With `UNNEST`, a good one has any number of rows.
    pub records: u64,
    pub rows: u64,
    pub rejected: u64,
    pub highest_row: Option<i64>,
    pub next_offset: i64,
    /// The bad records that a wider type might take.
    pub misfits: u64,
    /// The records that lacked the list which `UNNEST` names.
    pub without_list: u64,
    pub was_capped: bool,
    /// Whether the cap was the one in bytes.
    pub was_full: bool,
    /// The time of the first record left out, else of the last one read.
    pub last_time: Option<i64>,
    /// The last records of each piece, by the piece's first offset.
    pub tails: BTreeMap<i64, Tail>,
    pub notes: Vec<String>,
}

impl Tally {
    pub(crate) fn tail(&self) -> Tail {
        self.tails.values().fold(Tail::default(), Tail::followed_by)
    }
}

pub(super) struct Queue {
    pub work: Work,
    waiting: Mutex<std::vec::IntoIter<Turn>>,
    gathered: Mutex<Gathered>,
    pub open_reader: OpenJobReader,
    pub most_records: u64,
    pub records_done: AtomicU64,
}

#[derive(Default)]
struct Gathered {
    jobs: Vec<Assembly>,
    incomplete_jobs: usize,
    new_fields: NewFields,
}

impl Queue {
    pub(super) fn new(mut work: Work, threads: usize) -> Result<Self> {
        let cap = work.cap.unwrap_or(u64::MAX);
        let most_records = work.jobs.iter().map(|job| job.width().min(cap)).fold(0, u64::saturating_add);
        let mut cutting =
            if work.may_be_cut() { Cutting::choose(most_records, threads, work.fills_table) } else { Cutting::NEVER };
        // A piece cannot end early, since those after it may have been read already.
        if let Some(budget) = work.budget.take_if(|_| work.jobs.iter().any(|job| cutting.may_cut(job.width().min(cap))))
            && budget.may_run_out(&work.input, &work.jobs)?
        {
            (cutting, work.budget) = (Cutting::NEVER, Some(budget));
        }
        let (jobs, turns) = cutting.apply(&work.jobs, cap, threads);
        let incomplete_jobs = jobs.iter().filter(|job| !job.is_complete()).count();
        // One record beyond a cap shows that it left something out.
        let ranges = in_likely_order(&turns, threads)
            .into_iter()
            .map(|piece| piece.job.first(piece.cap.saturating_add(1)))
            .collect();
        let open_reader = match turns.len() {
            0 => Input::Spool(Arc::default()).readers(ranges, 0),
            turns => work.input.readers(ranges, threads.min(turns)),
        }?;
        let queue = Self {
            open_reader,
            waiting: Mutex::new(turns.into_iter()),
            gathered: Mutex::new(Gathered { jobs, incomplete_jobs, new_fields: NewFields::default() }),
            most_records,
            records_done: AtomicU64::new(0),
            work,
        };
        if incomplete_jobs == 0 {
            queue.finish()?;
        }
        Ok(queue)
    }

    pub(super) fn progress(&self) -> f64 {
        (self.records_done.load(Relaxed) as f64 / self.most_records.max(1) as f64).min(1.0)
    }

    pub(super) fn take(&self) -> Option<Turn> {
        lock(&self.waiting).next()
    }

    /// Returns a piece that the caller must read too.
    pub(super) fn done(&self, piece: &Piece, tally: Tally, new_fields: NewFields) -> Result<Option<Piece>> {
        let (tail, was_last) = {
            let gathered = &mut *lock(&self.gathered);
            new_fields.0.into_iter().for_each(|(path, ty)| gathered.new_fields.add(&path, ty));
            let job = &mut gathered.jobs[piece.index];
            let tail = job.add(piece, tally);
            gathered.incomplete_jobs -= usize::from(job.is_complete());
            (tail, gathered.incomplete_jobs == 0)
        };
        if was_last {
            self.finish()?;
        }
        Ok(tail)
    }

    fn finish(&self) -> Result<()> {
        let Gathered { jobs, new_fields, .. } = std::mem::take(&mut *lock(&self.gathered));
        let outcome = Outcome { tallies: jobs.into_iter().map(|job| job.tally).collect(), new_fields };
        self.work.rejects.check_share(outcome.tallies.iter().map(|tally| tally.records).sum())?;
        lock(&self.work.finish).take().map_or(Ok(()), |finish| finish(outcome))
    }
}
