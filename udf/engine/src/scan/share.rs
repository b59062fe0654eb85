//! Lets two statements take one scan: the first a single row, and the second all the others.
//!
//! DuckDB 2.0.0 hides a large parallel insert into a table that an empty `CREATE TABLE AS` or `INSERT` has touched in
//! the same transaction, unless a row was inserted in between.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use kafka_import_base::{Cancel, Result, lock};

use super::{Lane, Polled, Workers};

/// Where the first statement leaves its lane for the second.
type Parking = Arc<Mutex<Option<Tap>>>;

/// What one statement takes of a scan.
#[derive(Clone)]
pub struct Share {
    workers: Arc<Workers>,
    parking: Parking,
    is_first_row: bool,
}

impl Share {
    pub(super) fn whole(workers: Arc<Workers>) -> Self {
        Self { workers, parking: Parking::default(), is_first_row: false }
    }

    /// The first row, and the rest.
    pub(super) fn split(workers: Arc<Workers>) -> (Self, Self) {
        let rest = Self::whole(workers.clone());
        (Self { workers, parking: rest.parking.clone(), is_first_row: true }, rest)
    }

    /// How many taps may be opened.
    pub fn threads(&self) -> usize {
        if self.is_first_row { 1 } else { self.workers.threads }
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        self.workers.progress()
    }

    /// Runs a scan that gives no batch to its end.
    pub fn exhaust(&self, cancel: &Cancel) -> Result<()> {
        let mut taps = (0..self.threads()).map(|_| self.tap()).collect::<Result<Vec<_>>>()?;
        for tap in &mut taps {
            while !matches!(tap.poll()?, Polled::End) {
                cancel.check()?;
            }
        }
        Ok(())
    }

    /// Opens one thread's way to the batches.
    pub fn tap(&self) -> Result<Tap> {
        if let Some(parked) = lock(&self.parking).take() {
            return Ok(parked);
        }
        Ok(Tap {
            lane: Some(self.workers.lane()?),
            left: None,
            parking: self.is_first_row.then(|| self.parking.clone()),
        })
    }
}

/// One thread's batches of a share.
pub struct Tap {
    lane: Option<Lane>,
    /// The batch whose first row the first statement took.
    left: Option<RecordBatch>,
    parking: Option<Parking>,
}

impl Tap {
    /// Waits a fraction of a second at most.
    pub fn poll(&mut self) -> Result<Polled> {
        if let Some(batch) = self.left.take() {
            return Ok(Polled::Batch(batch));
        }
        let Some(lane) = &mut self.lane else { return Ok(Polled::End) };
        match (lane.poll()?, &self.parking) {
            (Polled::Batch(batch), Some(parking)) => {
                let left = (batch.num_rows() > 1).then(|| batch.slice(1, batch.num_rows() - 1));
                *lock(parking) = Some(Self { lane: self.lane.take(), left, parking: None });
                Ok(Polled::Batch(batch.slice(0, 1)))
            }
            (polled, _) => Ok(polled),
        }
    }
}
