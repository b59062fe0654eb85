//! The engine's half of an export: stored state in, batches and the next state out. It knows nothing of files.

use std::collections::BTreeMap;

use kafka_import_base::stored::converted;
use kafka_import_base::stored::v2::{Checkpoint, FieldMap};
use kafka_import_base::{Column, ColumnType, Error, ReadType, Result, TimeUnit};
use kafka_import_codec::{Batches, Feed, Matched, OriginColumn, Pick, RecordField};
use kafka_import_kafka::Offsets;
use kafka_import_request::{Properties, key};
use serde::{Deserialize, Serialize};

use super::Host;
use crate::decoding::Decoding;
use crate::offsets::TopicOffsets;
use crate::rejected::rejected_rows;
use crate::report::{Note, PartitionReport};
use crate::resume::{History, Keeper, TableOffsets};
use crate::scan::{Scan, Share, no_columns};
use crate::session::{Pass, Session};
use crate::settings::Settings;

const HOST: Host = Host::Parquet;
/// No column can have this name.
const RECORD_TIME: &str = "\0record time";

/// What a folder's manifest keeps for the engine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FolderState {
    /// Empty until the first row fixes them.
    pub columns: Vec<Column>,
    pub field_map: Option<FieldMap>,
    pub checkpoints: Vec<Checkpoint>,
}

/// An export whose properties have been checked.
pub struct Export {
    pub settings: Settings,
    declared: Option<Vec<Column>>,
}

/// What one commit of an export is to read.
pub struct ExportPass {
    /// Empty if there is nothing to read, and nothing has fixed them yet.
    pub columns: Vec<Column>,
    before: FolderState,
    pass: Pass,
    decoding: Decoding,
    matched: Option<Matched>,
}

/// What must be committed with a pass's rows.
pub struct Exported {
    pub state: FolderState,
    pub report: Vec<PartitionReport>,
    pub positions: TopicOffsets,
    /// With the columns of `_kafka.rejected`, less the table's name and the time.
    pub rejected: Batches,
}

impl Export {
    /// Uses no network.
    pub fn new(properties: &Properties, read_type: ReadType) -> Result<Self> {
        let settings = HOST.settings(properties)?;
        Decoding::new(&settings, None)?;
        Ok(Self { settings, declared: HOST.declared(properties, read_type)? })
    }

    /// `state` alone says where to resume: files may be moved away or merged at any time. It reads up to `ends` at most.
    pub fn plan(
        &self,
        session: &Session,
        folder: &str,
        state: &FolderState,
        ends: Option<&TopicOffsets>,
    ) -> Result<ExportPass> {
        let planned = || {
            let columns = self.known_columns(state)?;
            let mut pass = session.plan(&history(folder, state))?;
            ends.inspect(|ends| ends.limit(&mut pass.plan));
            let decoding = Decoding::new(&self.settings, None)?;
            let (columns, matched) = if pass.is_idle() {
                (columns, None)
            } else if columns.is_empty() {
                let stale: &[_] = if state.checkpoints.is_empty() { &[] } else { &[key::START_AT, *key::LAST_RECORDS] };
                let (columns, matched) = HOST.inferred(self.settings.properties.clone().without(stale))?;
                (columns, Some(matched))
            } else {
                let matched =
                    decoding.fit(&columns, state.field_map.clone().map(Into::into).as_ref(), &pass.records())?;
                (columns, Some(matched))
            };
            Ok(ExportPass { columns, before: state.clone(), pass, decoding, matched })
        };
        planned().map_err(Host::reworded)
    }

    /// The folder's columns, then those that `COLUMNS` adds.
    fn known_columns(&self, state: &FolderState) -> Result<Vec<Column>> {
        if state.columns.is_empty() {
            return Ok(self.declared.clone().unwrap_or_default());
        }
        if self.settings.topics.may_be_several() && !has_topic_column(state) {
            return Err(Error::new("the folder's files have no kafka_topic column, so it can take only one topic")
                .hint("Give one topic in TOPIC_NAME, or use a new folder."));
        }
        let mut columns = state.columns.clone();
        for new in self.declared.iter().flatten().filter(|column| OriginColumn::named(&column.name).is_none()) {
            match columns.iter().find(|column| column.name.eq_ignore_ascii_case(&new.name)) {
                None => columns.push(new.clone()),
                Some(old) if old.ty == new.ty => {}
                Some(old) => {
                    let fact = format!("column \"{}\" is {} in the folder, not {}", old.name, old.ty, new.ty);
                    return Err(Error::new(fact).hint("Keep its type, or use a new folder."));
                }
            }
        }
        Ok(columns)
    }
}

impl ExportPass {
    /// Where its partitions end.
    pub fn ends(&self) -> TopicOffsets {
        TopicOffsets::ends_of(&self.pass.plan)
    }

    /// `consume` must take all the scan's batches. With `with_time`, each ends in a column of the records' timestamps.
    pub fn run(self, threads: usize, with_time: bool, consume: impl FnOnce(Share) -> Result<()>) -> Result<Exported> {
        let Self { columns, before, pass, mut decoding, matched } = self;
        let layout = matched.as_ref().map_or_else(no_columns, |matched| {
            let (mut columns, mut map) = (columns.clone(), matched.map.clone());
            if with_time {
                columns.push(Column::new(RECORD_TIME, ColumnType::Timestamp { unit: TimeUnit::Milli, zoned: false }));
                map.columns.push((RECORD_TIME.to_owned(), Pick::Item(decoding.matcher.items.len())));
                decoding.matcher.items.push(RecordField::Named(Feed::Timestamp));
            }
            decoding.layout(&columns, &map, true)
        });
        let scan = Scan::start(threads, || Ok(pass.scan(layout)));
        let commit = consume(scan.batches()).and_then(|()| scan.finish()).map_err(Host::reworded)?;

        let (mut report, checkpoints) = (commit.report(), commit.checkpoints(true));
        let positions = TopicOffsets::reached(commit.plan(), &checkpoints);
        let mut state = FolderState { checkpoints: converted(checkpoints), ..before };
        let has_rows = report.iter().any(|partition| partition.rows > 0);
        if let (Some(matched), Some(first)) = (matched, report.first_mut()) {
            let notes = [matched.notes, decoding.settings.unused_with(&columns)?].concat();
            first.notes.extend(Note::on_columns(notes, &commit.new_fields, &decoding.settings));
            if has_rows {
                state.columns = columns;
                state.field_map = if matched.is_settled { Some(matched.map.into()) } else { state.field_map };
            }
        }
        Ok(Exported { state, report, positions, rejected: rejected_rows(commit.rejected, Vec::new()) })
    }
}

fn has_topic_column(state: &FolderState) -> bool {
    state.columns.iter().any(|column| OriginColumn::named(&column.name) == Some(OriginColumn::Topic))
}

/// The folder as a table that is just as the last export left it.
fn history(folder: &str, state: &FolderState) -> History {
    let mut highest = BTreeMap::<String, Offsets>::new();
    for Checkpoint { place: at, .. } in &state.checkpoints {
        highest.entry(at.topic.clone()).or_default().extend(at.table_offset.map(|offset| (at.partition, offset)));
    }
    let offsets = match state.columns[..] {
        [] => TableOffsets::NoColumns,
        _ if has_topic_column(state) => TableOffsets::ByTopic(highest),
        _ => TableOffsets::OneSource(highest.into_values().flatten().collect()),
    };
    let checkpoints = converted(state.checkpoints.clone());
    History { keeper: Keeper::Folder, name: folder.to_owned(), checkpoints, offsets, ..History::default() }
}
