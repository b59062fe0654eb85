//! One thread of a scan: takes pieces of jobs, decodes their records and hands batches over.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::SyncSender;

use arrow_array::RecordBatch;
use kafka_import_base::{Error, Reason, Record, RecordRun, Result, SpoolWriter};
use kafka_import_codec::RowDecoder;
use kafka_import_kafka::Next;

use super::input::JobReader;
use super::pace::{Pace, SHORTEST_RUN};
use super::pieces::Piece;
use super::work::Queue;
use super::{Input, Job, Tally, Workers};
use crate::resume::{Loss, OnLoss};
use crate::tail::{Digest, TAIL_RECORDS, Tail};

/// Four of DuckDB's chunks: each hand-over has a fixed cost, and a larger batch would leave the processor's cache.
const BATCH_ROWS: usize = 8192;
/// A worker's first batches are single chunks, so that a query with a LIMIT reads little.
const FIRST_BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 2 << 20;

pub(super) fn work(workers: &Workers, queue: &Queue, batches: &SyncSender<RecordBatch>) -> Result<()> {
    let Some(first) = queue.take() else { return Ok(()) };
    let mut reader = (queue.open_reader)()?;
    let mut worker = Worker {
        workers,
        queue,
        batches,
        decoder: RowDecoder::new(queue.work.layout.clone()),
        pace: Pace::default(),
        unreported: 0,
        reported: 0,
    };
    for piece in first.into_iter().chain(std::iter::from_fn(|| queue.take()).flatten()) {
        let mut next = Some(piece);
        while let Some(piece) = next {
            let tally = worker.read(&piece, &mut reader)?;
            worker.hand_over()?;
            next = queue.done(&piece, tally, worker.decoder.new_fields.clone())?;
        }
    }
    Ok(())
}

struct Worker<'a> {
    workers: &'a Workers,
    queue: &'a Queue,
    batches: &'a SyncSender<RecordBatch>,
    decoder: RowDecoder,
    pace: Pace,
    /// Records read since the last hand-over.
    unreported: usize,
    reported: usize,
}

/// The state of one piece.
struct PieceState<'a> {
    job: &'a Job,
    tally: Tally,
    tail: Tail,
    skipped: Vec<RangeInclusive<i64>>,
    rejected: Option<SpoolWriter>,
    staging: Option<SpoolWriter>,
}

impl Worker<'_> {
    fn read(&mut self, piece: &Piece, reader: &mut JobReader) -> Result<Tally> {
        let (work, job, cap) = (&self.queue.work, &piece.job, piece.cap);
        let mut state = PieceState {
            job,
            tally: Tally { next_offset: job.offsets.end, ..Tally::default() },
            tail: Tail::default(),
            skipped: work.rejects.skipped.ranges(&job.id.topic, job.id.partition),
            rejected: work.rejected.as_ref().map(|spool| spool.writer(&job.id)),
            staging: work.staging.as_ref().map(|spool| spool.writer(&job.id)),
        };
        reader.open(&job.id, job.offsets.clone())?;
        state.skipped.retain(|skipped| *skipped.end() >= job.offsets.start && *skipped.start() < job.offsets.end);
        let takes_runs = self.decoder.takes_runs() && state.skipped.is_empty();
        loop {
            while takes_runs && self.take_run(reader, cap, &mut state)? {}
            match reader.advance()? {
                // Only a record beyond the cap shows that the cap left something out.
                Next::Record(record)
                    if state.tally.records == cap
                        || work.budget.as_ref().is_some_and(|budget| !budget.admits(&record)) =>
                {
                    state.tally.was_full = state.tally.records < cap;
                    (state.tally.next_offset, state.tally.was_capped) = (record.offset, true);
                    state.tally.last_time = record.timestamp;
                    break;
                }
                Next::Record(record) => self.take(&record, &mut state)?,
                Next::Waiting => self.hand_over()?,
                Next::End => break,
                Next::Gone => {
                    let position = reader.position().unwrap_or(job.offsets.start);
                    let (offset, note) = self.after_loss(&work.jobs[piece.index], position)?;
                    state.tally.notes.push(note);
                    state.tail = Tail::default();
                    state.tally.next_offset = job.offsets.end.max(offset);
                    reader.open(&job.id, offset..job.offsets.end.max(offset))?;
                }
            }
        }
        [state.rejected, state.staging].iter_mut().flatten().try_for_each(SpoolWriter::flush)?;
        state.tally.tails.insert(job.offsets.start, state.tail);
        Ok(Tally { without_list: std::mem::take(&mut self.decoder.without_list), ..state.tally })
    }

    /// Takes some records together, if they are at hand. Says whether the next may be as ordinary.
    #[inline]
    fn take_run(&mut self, reader: &mut JobReader, cap: u64, state: &mut PieceState) -> Result<bool> {
        let left = usize::try_from(cap - state.tally.records).unwrap_or(usize::MAX);
        let most = self.pace.next_length().min(left).min(self.full_batch() - self.unreported);
        let run = if most < SHORTEST_RUN { RecordRun::default() } else { reader.peek_run(most) };
        let tried = run.len();
        if tried < SHORTEST_RUN {
            return Ok(false);
        }
        let taken = self.decode_run(run, state)?;
        self.pace.note(tried, taken);
        reader.pass_run(taken);
        self.count(taken).map(|()| taken == tried)
    }

    #[inline(never)]
    fn decode_run(&mut self, run: RecordRun, state: &mut PieceState) -> Result<usize> {
        let (work, id) = (&self.queue.work, &state.job.id);
        let run = run.first(work.budget.as_ref().map_or(run.len(), |budget| budget.free_in(run)));
        let taken =
            self.decoder.push_run(&id.topic, id.partition, run, BATCH_BYTES).map_err(|fault| fault.error().clone())?;
        let places = &run.places[..taken];
        let Some(last) = places.last() else { return Ok(0) };
        if let Some(staging) = &mut state.staging {
            places
                .iter()
                .try_for_each(|place| run.with_record(place, |record| staging.push(record, Reason::default())))?;
        }
        for place in places[taken.saturating_sub(TAIL_RECORDS)..].iter().filter(|_| work.keeps_tails) {
            state.tail.push(run.with_record(place, Digest::of));
        }
        let tally = &mut state.tally;
        (tally.records, tally.rows) = (tally.records + taken as u64, tally.rows + taken as u64);
        (tally.highest_row, tally.last_time) = (Some(last.offset), run.with_record(last, |record| record.timestamp));
        Ok(taken)
    }

    #[inline]
    fn take(&mut self, record: &Record, state: &mut PieceState) -> Result<()> {
        let id = &state.job.id;
        (state.tally.records, state.tally.last_time) = (state.tally.records + 1, record.timestamp);
        if self.queue.work.keeps_tails {
            state.tail.push(Digest::of(record));
        }
        if let Some(staging) = &mut state.staging {
            staging.push(record, Reason::default())?;
        }
        if state.skipped.iter().any(|range| range.contains(&record.offset)) {
            state.reject(record, Reason { field: "", error: "it was listed in SKIP_OFFSETS" })?;
        } else {
            match self.decoder.push(&id.topic, id.partition, record) {
                Ok(0) => {}
                Ok(rows) => {
                    state.tally.rows += rows as u64;
                    state.tally.highest_row = state.tally.highest_row.max(Some(record.offset));
                }
                Err(fault) if fault.is_bad_record() => {
                    state.tally.misfits += u64::from(fault.misfit().is_some());
                    let fault = self.queue.work.growth.explained(fault, &self.queue.work.layout)?;
                    self.queue.work.rejects.admit(id, record.offset, &fault, self.queue.most_records)?;
                    state.reject(record, Reason { field: &fault.field(), error: &fault.error().fact })?;
                }
                Err(fault) => return Err(fault.error().clone()),
            }
        }
        self.count(1)
    }

    fn full_batch(&self) -> usize {
        if self.reported < BATCH_ROWS { FIRST_BATCH_ROWS } else { BATCH_ROWS }
    }

    /// Counts records that have been taken, and hands the batch over if it is full.
    #[inline]
    fn count(&mut self, records: usize) -> Result<()> {
        self.unreported += records;
        let is_full =
            self.unreported.max(self.decoder.rows()) >= self.full_batch() || self.decoder.bytes() >= BATCH_BYTES;
        if is_full { self.hand_over() } else { Ok(()) }
    }

    fn hand_over(&mut self) -> Result<()> {
        self.workers.check()?;
        self.reported += self.unreported;
        self.queue.records_done.fetch_add(std::mem::take(&mut self.unreported) as u64, Relaxed);
        self.queue.work.growth.check_fields(&self.decoder.new_fields)?;
        let batch = self.decoder.finish()?;
        if batch.num_rows() > 0 && self.queue.work.staging.is_none() {
            self.batches.send(batch).map_err(|_| super::cancelled())?;
        }
        Ok(())
    }

    /// Finds out why the log no longer has `position`, and where the user has allowed the job to go on.
    #[cold]
    fn after_loss(&self, job: &Job, position: i64) -> Result<(i64, String)> {
        let (topic, partition) = (&job.id.topic, job.id.partition);
        let Input::Brokers { source, .. } = &self.queue.work.input else { unreachable!("a spool loses nothing") };
        let now = source.describe(topic)?;
        let log =
            now.partitions.iter().find(|log| log.partition == partition).filter(|_| now.topic_id == job.id.topic_id);
        let Some(log) = log else { return Err(Loss::Recreated { position }.error(topic, partition)) };
        match Loss::at(position, log, None) {
            Some(loss @ Loss::Expired { .. }) if self.queue.work.on_loss != OnLoss::Stop => loss.go_on(self.queue.work.on_loss, topic, log),
            // What has been read is rolled back, so that is gone too.
            Some(Loss::Expired { earliest, .. }) => Err(Loss::Expired { position: job.offsets.start, earliest }.error(topic, partition)),
            Some(loss) => Err(loss.error(topic, partition)),
            None => Err(Error::outage(format!("the log of topic \"{topic}\", partition {partition} was cut back while it was read, near offset {position}"))
                .hint("Run the import again: it will say whether records that the table holds were cut.")),
        }
    }
}

impl PieceState<'_> {
    #[cold]
    fn reject(&mut self, record: &Record, reason: Reason) -> Result<()> {
        self.tally.rejected += 1;
        self.rejected.as_mut().map_or(Ok(()), |spool| spool.push(record, reason))
    }
}
