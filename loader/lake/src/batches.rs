//! Takes a scan's batches, and sorts their rows into groups.

use std::collections::HashMap;
use std::hash::Hash;
use std::thread;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_schema::ArrowError;
use arrow_select::take::take_record_batch;
use kafka_import_base::{Cancel, Error, Observer, Result};
use kafka_import_engine::{ExportPass, Exported, Polled, Share};

/// Runs the pass on every core. With `with_time`, each batch ends in a column of the records' timestamps.
pub(crate) fn run(
    pass: ExportPass,
    with_time: bool,
    (cancel, observer): (&Cancel, &dyn Observer),
    take: impl Fn(RecordBatch) -> Result<()> + Sync,
) -> Result<Exported> {
    let threads = rayon::current_num_threads();
    pass.run(threads, with_time, |batches| {
        let watched = batches.clone();
        let _progress = observer.progress("export".to_owned(), Box::new(move || Some(watched.progress())));
        drain(&batches, threads, cancel, take)
    })
}

pub(crate) fn drain(
    batches: &Share,
    threads: usize,
    cancel: &Cancel,
    take: impl Fn(RecordBatch) -> Result<()> + Sync,
) -> Result<()> {
    let lane = || {
        let mut lane = batches.tap()?;
        while !cancel.is_cancelled() {
            match lane.poll()? {
                Polled::Batch(batch) => take(batch)?,
                Polled::Waiting => {}
                Polled::End => return Ok(()),
            }
        }
        Err(interrupted())
    };
    thread::scope(|scope| {
        let lanes: Vec<_> = (0..threads).map(|_| scope.spawn(lane)).collect();
        let ended = lanes.into_iter().map(|lane| lane.join().unwrap_or_else(|panic| Err(Error::from_panic(&*panic))));
        ended.fold(Ok(()), Result::and)
    })
}

pub(crate) fn interrupted() -> Error {
    Error::new("interrupted").detail("What was committed is kept, and everything else is removed.")
}

/// Hands `take` the rows of each key, with the number of the first. `levels` has a column for each part of the key.
pub(crate) fn split<V: Eq + Hash>(
    batch: RecordBatch,
    levels: &[Vec<V>],
    mut take: impl FnMut(&[&V], usize, RecordBatch) -> Result<()>,
) -> Result<()> {
    if levels.is_empty() {
        return take(&[], 0, batch);
    }
    let keys: Vec<_> = (0..batch.num_rows()).flat_map(|row| levels.iter().map(move |values| &values[row])).collect();
    let (mut groups, mut start) = (HashMap::<&[&V], Vec<u32>>::new(), 0);
    for run in Vec::from_iter(keys.chunks(levels.len())).chunk_by(|one, next| one == next) {
        groups.entry(run[0]).or_default().extend(start..start + run.len() as u32);
        start += run.len() as u32;
    }
    for (key, rows) in groups {
        if rows.len() == batch.num_rows() {
            return take(key, 0, batch);
        }
        take(key, rows[0] as usize, take_record_batch(&batch, &UInt32Array::from(rows)).map_err(cannot_split)?)?;
    }
    Ok(())
}

pub(crate) fn cannot_split(error: ArrowError) -> Error {
    Error::new(format!("cannot split a batch: {error}"))
}
