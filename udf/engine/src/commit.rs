//! What a scan leads to: the checkpoints to store with its rows, its report, and its rejected records.

use std::collections::HashMap;
use std::sync::Arc;

use kafka_import_base::{Result, Spool};
use kafka_import_codec::{NewFields, RowLayout};
use kafka_import_kafka::{ByTopic, EpochPosition, OffsetRange, Source, TopicLog};

use crate::plan::{Plan, tails_of};
use crate::report::{Note, NoteKind, PartitionReport};
use crate::resume::{Checkpoint, Loss, Takeover};
use crate::scan::{Growth, Input, Outcome, Pending, Records, Tally, Work};
use crate::settings::Settings;
use crate::tail::Tail;

/// All that must be stored in one transaction with a scan's rows.
#[must_use]
pub struct Commit {
    plan: Plan,
    /// One for each of the plan's partitions.
    tallies: Vec<Tally>,
    /// Likewise.
    tails: Vec<Option<Tail>>,
    pub new_fields: NewFields,
    pub rejected: Arc<Spool>,
}

impl Commit {
    pub(crate) fn new(plan: Plan, Outcome { tallies, new_fields }: Outcome, rejected: Arc<Spool>) -> Self {
        let tails = plan.partitions().zip(&tallies).map(|(partition, tally)| {
            // A note tells of a jump past lost records.
            let earlier = partition.tail.clone().filter(|_| tally.notes.is_empty());
            let read = tally.tail();
            earlier.map(|earlier| earlier.followed_by(&read)).or((!read.is_empty()).then_some(read))
        });
        Self { tails: tails.collect(), plan, tallies, new_fields, rejected }
    }

    /// Fetches the tail of each partition that has not had a record since its start was chosen.
    pub(crate) fn complete_tails(&mut self, source: &dyn Source, settings: &Settings) {
        let partitions = self.plan.partitions_with_topics().zip(&self.tallies).zip(&mut self.tails);
        let (places, tails): (Vec<_>, Vec<_>) = partitions
            .filter(|(((_, at), tally), tail)| tail.is_none() && tally.next_offset > at.log.earliest)
            .map(|(((topic, at), tally), tail)| {
                (OffsetRange::new(&topic.log.name, at.log.partition, at.log.earliest..tally.next_offset), tail)
            })
            .unzip();
        // The import does not need those records, and a move says so if it lacks them.
        for (found, tail) in tails_of(source, settings, &places).zip(tails) {
            *tail = found;
        }
    }

    /// What was to be read.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// How many records were read, and how many of them were bad.
    pub fn counts(&self) -> (u64, u64) {
        self.tallies.iter().fold((0, 0), |(records, bad), tally| (records + tally.records, bad + tally.rejected))
    }

    /// A row for each of the plan's partitions, in its order.
    pub fn report(&self) -> Vec<PartitionReport> {
        let partitions = self.plan.partitions().zip(self.plan.jobs()).zip(&self.tallies);
        let rows = partitions.map(|((partition, job), tally)| {
            let at_start = partition.notes.iter().map(|text| Note::new(NoteKind::Start, text));
            let on_the_way = tally.notes.iter().map(|text| Note::new(NoteKind::Loss, text));
            let of_lists = (tally.without_list > 0).then(|| Note::without_list(tally.without_list));
            let of_cap = tally.was_capped.then(|| Note::capped(tally.was_full));
            PartitionReport {
                id: job.id,
                rows: tally.rows,
                rejected: tally.rejected,
                offsets: partition.offsets.start..tally.next_offset,
                lag: (partition.log.high_watermark - tally.next_offset).max(0),
                left_since: tally.last_time,
                notes: at_start.chain(on_the_way).chain(of_lists).chain(of_cap).collect(),
            }
        });
        rows.collect()
    }

    /// All that stand afterwards. With `rows_have_offsets`, the scan's rows raise the table's highest offsets.
    pub fn checkpoints(&self, rows_have_offsets: bool) -> Vec<Checkpoint> {
        let (mut others, mut own) = (self.plan.other_checkpoints.clone(), Vec::new());
        for (((topic, partition), tally), tail) in
            self.plan.partitions_with_topics().zip(&self.tallies).zip(&self.tails)
        {
            let (number, takeover) = (partition.log.partition, partition.takeover);
            let highest_row = Takeover::own(takeover, tally.highest_row.filter(|_| rows_have_offsets));
            let table_offset = partition.table_offset.max(highest_row);
            // Otherwise the table would seem to be ahead of those checkpoints.
            for other in others.iter_mut().filter(|other| {
                (other.partition, other.table_offset) == (number, partition.table_offset)
                    && topic.shares_columns_with.contains(&(other.cluster_id.clone(), other.topic.clone()))
            }) {
                other.table_offset = table_offset;
            }
            let reached = Checkpoint::new(&topic.log, number, Some(tally.next_offset), table_offset);
            own.push(Checkpoint { tail: tail.clone(), takeover, ..reached });
        }
        [others, own].concat()
    }
}

/// A pass whose records wait in a spool, since the columns or tables that they need are not there yet.
pub struct Staged {
    read: Commit,
    pub records: Arc<Spool>,
    settings: Arc<Settings>,
}

impl Staged {
    pub(crate) fn new(read: Commit, records: Arc<Spool>, settings: Arc<Settings>) -> Self {
        Self { read, records, settings }
    }

    /// What was to be read.
    pub fn plan(&self) -> &Plan {
        &self.read.plan
    }

    /// How far each partition was read.
    pub fn report(&self) -> Vec<PartitionReport> {
        self.read.report()
    }

    /// Whether a field had no column, or a value needed a wider one.
    pub fn has_outgrown(&self) -> bool {
        self.read.new_fields.with_values().next().is_some() || self.read.tallies.iter().any(|tally| tally.misfits > 0)
    }

    /// Decodes the records into batches with the columns of `layout`.
    pub fn scan(self, layout: Arc<RowLayout>) -> Pending<Commit> {
        let (Self { read, records, settings }, rejected) = (self, Arc::<Spool>::default());
        let records = Records::new(Input::Spool(records), read.plan.jobs(), &settings);
        let work =
            Work { layout, growth: Growth::settled(&settings), rejected: Some(rejected.clone()), ..Work::new(records) };
        Pending::new(work).then(|mut outcome| {
            for (tally, read) in outcome.tallies.iter_mut().zip(read.tallies) {
                *tally = Tally { rows: tally.rows, rejected: tally.rejected, highest_row: tally.highest_row, ..read };
            }
            Ok(Commit { tails: read.tails, ..Commit::new(read.plan, outcome, rejected) })
        })
    }

    /// For a caller that has decoded the records itself. `counts` has each partition's rows and rejected records.
    pub fn applied(self, counts: &[(u64, u64)], rejected: Arc<Spool>) -> Commit {
        let mut commit = Commit { rejected, ..self.read };
        for (tally, &counts) in commit.tallies.iter_mut().zip(counts) {
            (tally.rows, tally.rejected) = counts;
        }
        commit
    }
}

/// A client goes on without a word in a topic that was made again, or in a log that was cut back and has grown.
///
/// `logs` has each topic that was read, as it was after its last record.
pub(crate) fn confirm(source: &dyn Source, plan: &Plan, outcome: &Outcome, logs: &[TopicLog]) -> Result<()> {
    let (logs, mut moved) =
        (HashMap::<_, _>::from_iter(logs.iter().map(|log| (&log.name, log))), ByTopic::<Vec<_>>::new());
    for ((topic, at), tally) in
        plan.partitions_with_topics().zip(&outcome.tallies).filter(|((_, at), _)| !at.offsets.is_empty())
    {
        let (name, partition, offset) = (&topic.log.name, at.log.partition, tally.next_offset);
        if logs[name].topic_id != topic.log.topic_id {
            return Err(Loss::Recreated { position: at.offsets.start }.error(name, partition));
        }
        if let (Some(leader_epoch), Some(now)) =
            (at.log.leader_epoch, logs[name].partitions.iter().find(|log| log.partition == partition))
            && now.leader_epoch != Some(leader_epoch)
            && offset >= now.earliest
        {
            moved.entry(name.clone()).or_default().push(EpochPosition { partition, offset, leader_epoch });
        }
    }
    for (name, cuts) in source.find_cuts(&moved)? {
        for at in &moved[&name] {
            if let Some(&cut) = cuts.get(&at.partition).filter(|cut| **cut < at.offset) {
                return Err(Loss::CutBack { position: at.offset, cut }.error(&name, at.partition));
            }
        }
    }
    Ok(())
}
