//! What a change meets in its table as a whole, before its key is looked at: records that were read before, truncates,
//! and snapshots.

use std::collections::BTreeMap;

use kafka_import_codec::Fault;

use super::{Batch, Part};
use crate::change::{Marker, Operation, SnapshotRow};
use crate::entry::{Flag, Head};
use crate::fold::{Outcome, Turn};
use crate::options::Mode;
use crate::state::{Flaw, Mark, Snapshot, TableState, Truncate};

/// What goes to the windows for one change: a truncate for all, then the change for those of its keys.
#[derive(Default)]
pub(super) struct Admitted {
    pub truncate: Option<Turn>,
    pub turn: Option<Turn>,
}

pub(super) struct Admission {
    /// For each part, by table: the mark as earlier imports left it, and as it is now.
    marks: Vec<BTreeMap<u32, (Mark, Mark)>>,
    tags: Vec<u32>,
    held_from: Vec<Option<i64>>,
}

impl Part {
    fn mark_name(&self) -> String {
        format!("{} {} {}", self.id.topic, self.id.topic_id.as_deref().unwrap_or_default(), self.id.partition)
    }
}

impl Admission {
    pub(super) fn new(batch: &Batch, held_from: &[Option<i64>]) -> Self {
        let tags = batch.parts.iter().map(Part::tag).collect();
        Self { marks: vec![BTreeMap::new(); batch.parts.len()], tags, held_from: held_from.to_vec() }
    }

    pub(super) fn finish(self, batch: &mut Batch) {
        for (part, marks) in batch.parts.iter().zip(self.marks) {
            for (table, (_, mark)) in marks {
                batch.tables[table as usize].state.marks.insert(part.mark_name(), mark);
            }
        }
    }

    /// The error is `None` where the entry has its own fault.
    pub(super) fn admit(
        &mut self,
        batch: &mut Batch,
        head: &Head,
        mut turn: Turn,
        outcomes: &mut [Outcome],
    ) -> Result<Admitted, Option<Fault>> {
        let (is_bad, stamp, part) = (head.flags.has(Flag::Bad), &head.stamp, turn.part as usize);
        let Some(place) = head.table else { return if is_bad { Err(None) } else { Ok(Admitted::default()) } };
        let (changed, outcome) = (&mut batch.tables[place as usize], &mut outcomes[place as usize]);
        let (table, is_bag, is_replica) =
            (&mut changed.state, changed.layout.is_bag, batch.options.mode == Mode::Replica);
        let (earlier, mark) = self.marks[part].entry(place).or_insert_with(|| {
            let mark = table.marks.get(&batch.parts[part].mark_name()).cloned().unwrap_or_default();
            (mark.clone(), mark)
        });
        // Where applying again does no harm, it may bring in what was missed.
        let can_repeat = is_replica && !is_bag;
        let is_covered = earlier.covers(head.offset, stamp)
            && !(can_repeat && (table.rejected > 0 || batch.state.may_lack_changes()));
        if can_repeat && !is_covered && earlier.end() >= Some(head.offset) {
            [earlier, &mut *mark].into_iter().for_each(|mark| mark.rewind(head.offset));
        }
        turn.is_reread = mark.reread_to >= Some(head.offset);
        if self.held_from[part].is_none_or(|held| head.offset < held) {
            mark.add(head.offset, stamp, batch.decoded[part].progress.read.0);
        }
        if is_bad {
            return Err(None);
        }
        let is_undone = is_replica && table.truncate.is_some_and(|truncate| truncate.undoes(stamp, self.tags[part]));
        if is_covered || is_undone {
            outcome.counts.duplicates += 1;
            return Ok(Admitted::default());
        }

        let mut admitted = Admitted { truncate: None, turn: Some(turn) };
        let own = Truncate { stamp: *stamp, partition: self.tags[part] };
        let moment = (stamp.sent, batch.state.serial + turn.number);
        let truncate = match head.snapshot {
            _ if !is_replica => None,
            _ if head.operation == Operation::Truncate => {
                admitted.turn = None;
                truncate(table, own, head, is_bag, outcome).map_err(Some)?
            }
            Some(row) if row.is_incremental || turn.is_reread => None,
            // A load that is only sent again may be a part of itself, so it says nothing of the rows that it lacks.
            Some(row) if row.id.is_none() && row.marker.is_none() && (1..=table.loaded_time).contains(&stamp.time) => {
                None
            }
            Some(row) => {
                table.loaded_time = table.loaded_time.max(stamp.time);
                if row.marker == Some(Marker::Last) {
                    batch.state.snapshot_ended = batch.state.snapshot_ended.max(stamp.sent);
                }
                // Rows without a key cannot take each other's places, so the new snapshot takes the old one's.
                (take_snapshot_row(table, row, moment, mark, is_bag) && is_bag).then(|| *table.truncate.insert(own))
            }
            None => {
                check_halves(table, head).map_err(Some)?;
                mark.streamed = moment;
                if let Some(snapshot) =
                    table.snapshot.as_mut().filter(|snapshot| snapshot.began < moment && snapshot.announces_end)
                {
                    snapshot.ended.get_or_insert(stamp.sent);
                }
                None
            }
        };
        outcome.truncate = truncate.or(outcome.truncate);
        admitted.truncate = truncate.map(|_| Turn { truncate, ..turn });

        if !head.flags.has(Flag::Incidental) {
            if table.first_sent.is_none() && is_replica {
                let needs_row = !head.operation.writes_row() || head.operation == Operation::Update;
                table.began_late =
                    needs_row && head.operation != Operation::Truncate && !head.flags.has(Flag::MayBeNew);
                outcome.has_begun_late = table.began_late;
            } else if table.began_late && head.snapshot.is_some() {
                (table.began_late, outcome.has_begun_late) = (false, false);
                table.flaws.retain(|flaw| !matches!(flaw, Flaw::Successor { .. }));
            }
            table.first_sent = Some(table.first_sent.map_or(stamp.sent, |first| first.min(stamp.sent)));
            batch.state.lacks_order |=
                stamp.position.is_none() && (head.snapshot.is_none() || !batch.options.product.has_order());
        }
        if table.latest.is_none_or(|latest| stamp.order(&latest).is_ge()) {
            table.latest = Some(*stamp);
        }
        table.highest =
            (table.highest.0.max(stamp.time), table.highest.1.max(stamp.position.map_or(0, |position| position.place)));
        Ok(admitted)
    }
}

/// Gives the truncate to apply, if any.
fn truncate(
    table: &mut TableState,
    own: Truncate,
    head: &Head,
    is_bag: bool,
    outcome: &mut Outcome,
) -> Result<Option<Truncate>, Fault> {
    if let Some(last) = table.truncate.filter(|last| last.stamp.is_tied_with(&own.stamp)) {
        outcome.counts.duplicates += 1;
        return Ok((!is_bag).then_some(last));
    }
    let is_from_ddl = head.flags.has(Flag::Incidental);
    if is_from_ddl && table.first_sent.is_none_or(|first| own.stamp.sent < first) {
        return Ok(None);
    }
    let is_late = table.latest.is_some_and(|latest| own.stamp.order(&latest).is_lt());
    if is_bag && is_late || is_from_ddl && own.stamp.sent < table.unrecorded_until {
        return Err(Fault::new(
            "the truncate comes after later changes, whose rows cannot be told from the older ones",
        )
        .hint("Fill the table afresh.")
        .under("value"));
    }
    outcome.counts.truncates += 1;
    if table.snapshot.is_some_and(|snapshot| snapshot.began.0 <= own.stamp.sent) {
        table.snapshot = None;
        table.flaws.retain(|flaw| *flaw != Flaw::StaleRows);
    }
    Ok(Some(*table.truncate.insert(own)))
}

/// Says whether the row begins a snapshot of a table that has rows already.
fn take_snapshot_row(table: &mut TableState, row: SnapshotRow, moment: (u64, u64), mark: &Mark, is_bag: bool) -> bool {
    let is_another = table.snapshot.is_none_or(|last| {
        let has_ended = last.ended.is_some_and(|ended| ended < moment.0);
        moment > last.began
            && match row.id {
                Some(_) => row.id != last.id || is_bag && (row.marker == Some(Marker::First) || has_ended),
                // A load that runs beside the stream must not seem to begin again and again.
                None => has_ended || mark.streamed > last.began && !table.flaws.contains(&Flaw::StaleRows),
            }
    });
    let is_empty = table.first_sent.is_none_or(|first| first > moment.0)
        || table.truncate.is_some_and(|last| Some(last.stamp) == table.latest);
    let goes_on_from_release = table.snapshot.is_none()
        && table.unrecorded_until > 0
        && table.counts.updates + table.counts.deletes == 0
        && row.marker.is_none_or(|marker| marker == Marker::Middle);
    let leaves_rows = is_another && !is_empty && !goes_on_from_release;
    if leaves_rows {
        table.add_flaw(Flaw::StaleRows);
    }
    let is_doubtful = row.id.is_none() && table.snapshot.is_some_and(|last| last.ended.is_none());
    table.snapshot.take_if(|_| is_another);
    let snapshot = table.snapshot.get_or_insert(Snapshot {
        id: row.id,
        began: moment,
        announces_end: row.marker.is_some(),
        ended: None,
        is_doubtful,
    });
    if row.id == snapshot.id {
        if row.id.is_some() {
            snapshot.began = snapshot.began.min(moment);
        }
        if matches!(row.marker, Some(Marker::LastOfTable | Marker::Last)) && moment >= snapshot.began {
            snapshot.ended = Some(moment.0);
        }
    }
    leaves_rows
}

/// Refuses the second half of a key change whose insert lacks values: its delete does not say where they are to go.
fn check_halves(table: &mut TableState, head: &Head) -> Result<(), Fault> {
    const MOST_KEPT: usize = 16;
    let Some(position) = head.stamp.position.filter(|_| head.flags.has(Flag::MayBeHalf)) else { return Ok(()) };
    let is_delete = !head.operation.writes_row();
    if table.halves.contains(&(position, !is_delete)) {
        return Err(Fault::new("it is half of a key change whose insert lacks values, or has nulls that may stand for them")
            .hint("Have GoldenGate log all columns, or use one of its operation formats. If those values are NULL, set NULL_IN_UPDATE = 'null'.")
            .under("value"));
    }
    table.halves.truncate(MOST_KEPT - 1);
    table.halves.push_front((position, is_delete));
    Ok(())
}
