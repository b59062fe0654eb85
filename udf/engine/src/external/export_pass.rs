//! One commit of an export: batches, and the next state.

use kafka_import_base::stored::converted;
use kafka_import_base::{Cancel, Column, ColumnType, Result, TimeUnit};
use kafka_import_codec::{Batches, Feed, Matched, Pick, RecordField};

use super::Host;
use super::export_state::ExportState;
use crate::commit::Staged;
use crate::decoding::Decoding;
use crate::follow::{Follower, Shape};
use crate::offsets::TopicOffsets;
use crate::rejected::rejected_rows;
use crate::report::{Note, PartitionReport};
use crate::scan::{Scan, Share, no_columns};
use crate::session::Pass;

/// No column can have this name.
const RECORD_TIME: &str = "\0record time";

/// What one commit of an export is to read.
pub struct ExportPass {
    /// Empty if there is nothing to read, and nothing has fixed them yet.
    pub columns: Vec<Column>,
    pub(super) host: Host,
    pub(super) before: ExportState,
    pub(super) reading: Reading,
    pub(super) decoding: Decoding,
    pub(super) matched: Option<Matched>,
}

pub(super) enum Reading {
    Direct(Pass),
    Staged(Staged),
}

/// What must be committed with a pass's rows.
pub struct Exported {
    pub state: ExportState,
    pub report: Vec<PartitionReport>,
    pub positions: TopicOffsets,
    /// With the columns of `_kafka.rejected`, less the table's name and the time.
    pub rejected: Batches,
}

impl ExportPass {
    /// Where its partitions end.
    pub fn ends(&self) -> TopicOffsets {
        TopicOffsets::ends_of(match &self.reading {
            Reading::Direct(pass) => &pass.plan,
            Reading::Staged(staged) => staged.plan(),
        })
    }

    /// For records that have outgrown their columns: puts them aside, and finds the columns that they need.
    ///
    /// `wait` gets a scan that has no batches, and must see it to its end.
    pub fn followed(self, cancel: &Cancel, wait: impl FnOnce(Share) -> Result<()>) -> Result<Self> {
        let Self { columns, host, before, reading: Reading::Direct(pass), decoding, matched: Some(matched) } = self
        else {
            return Ok(self);
        };
        let layout = decoding.layout(&columns, &matched.map, true);
        let scan = Scan::start(1, || Ok(pass.stage(Some(layout))));
        let staged = wait(scan.batches()).and_then(|()| scan.finish()).map_err(Host::reworded)?;
        let shape = Shape { columns: columns.clone(), map: matched.map };
        let mut shape =
            Follower::of_files(&decoding, &before.columns, &columns).follow(shape, &staged.records, cancel)?;
        for number in 0..shape.columns.len() {
            let known = columns.get(number).map(|column| &column.ty).filter(|ty| *ty == &shape.columns[number].ty);
            let old = before.columns.get(number).map(|column| &column.ty).or(known);
            shape.change(number, |ty| *ty = host.chosen_type(ty, old));
        }
        let (reading, matched) = (Reading::Staged(staged), Some(Matched { map: shape.map, ..matched }));
        Ok(Self { columns: shape.columns, host, before, reading, decoding, matched })
    }

    /// `consume` must take all the scan's batches. With `with_time`, each ends in a column of the records' timestamps.
    pub fn run(self, threads: usize, with_time: bool, consume: impl FnOnce(Share) -> Result<()>) -> Result<Exported> {
        let Self { columns, host, before, reading, mut decoding, matched } = self;
        let layout = matched.as_ref().map_or_else(no_columns, |matched| {
            let (mut columns, mut map) = (columns.clone(), matched.map.clone());
            if with_time {
                columns.push(Column::new(RECORD_TIME, ColumnType::Timestamp { unit: TimeUnit::Milli, zoned: false }));
                map.columns.push((RECORD_TIME.to_owned(), Pick::Item(decoding.matcher.items.len())));
                decoding.matcher.items.push(RecordField::Named(Feed::Timestamp));
            }
            decoding.layout(&columns, &map, true)
        });
        let scan = Scan::start(threads, || {
            Ok(match reading {
                Reading::Direct(pass) => pass.scan(layout),
                Reading::Staged(staged) => staged.scan(layout),
            })
        });
        let commit = consume(scan.batches()).and_then(|()| scan.finish()).map_err(Host::reworded)?;

        let (mut report, checkpoints) = (commit.report(), commit.checkpoints(true));
        let positions = TopicOffsets::reached(commit.plan(), &checkpoints);
        let mut state = ExportState { checkpoints: converted(checkpoints), ..before };
        let has_rows = report.iter().any(|partition| partition.rows > 0);
        if let (Some(matched), Some(first)) = (matched, report.first_mut()) {
            let changes =
                if has_rows && host == Host::Iceberg { changes(&state.columns, &columns) } else { Vec::new() };
            let notes = [matched.notes, changes, decoding.settings.unused_with(&columns)?].concat();
            first.notes.extend(Note::on_columns(notes, &commit.new_fields, &decoding.settings));
            if has_rows {
                state.columns = columns;
                state.field_map = if matched.is_settled { Some(matched.map.into()) } else { state.field_map };
            }
        }
        Ok(Exported { state, report, positions, rejected: rejected_rows(commit.rejected, Vec::new()) })
    }
}

fn changes(before: &[Column], after: &[Column]) -> Vec<String> {
    let (kept, added) = after.split_at(before.len());
    let widened = kept.iter().zip(before).filter(|(new, old)| new != old).map(|(new, _)| new).collect();
    let added = added.iter().filter(|_| !before.is_empty()).collect();
    let note = |(what, columns): (&str, Vec<&Column>)| {
        let columns = Vec::from_iter(columns.iter().map(|column| format!("{} {}", column.name, column.ty)));
        (!columns.is_empty()).then(|| format!("columns were {what}: {}", columns.join(", ")))
    };
    [("added", added), ("widened", widened)].into_iter().filter_map(note).collect()
}
