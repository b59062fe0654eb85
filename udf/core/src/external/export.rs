//! The engine's half of an export: stored state in, batches and the next state out. It knows nothing of files.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::{Ends, Host};
use crate::format::path::{Feed, RecordField};
use crate::import::{Line, Reading, confirm, new_fields_note, plain_work, reached, rejected_rows};
use crate::matching::{Matched, Pick};
use crate::plan::{self, Plan};
use crate::properties::{Properties, Settings};
use crate::resume::{History, Keeper, TableOffsets};
use crate::rows::Batches;
use crate::run::Spool;
use crate::scan::{Outcome, Scan, Work};
use crate::source::{self, Offsets, Source};
use crate::stored::converted;
use crate::stored::v1::{Checkpoint, FieldMap};
use crate::table::{Bookkept, ReadType};
use crate::types::{Column, ColumnType, TimeUnit};
use crate::{Error, Result, lock};

const HOST: Host = Host::Parquet;
/// No column can have this name.
const RECORD_TIME: &str = "\0record time";

/// What a folder's manifest keeps for the engine.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// Empty until the first row fixes them.
    pub columns: Vec<Column>,
    pub field_map: Option<FieldMap>,
    pub checkpoints: Vec<Checkpoint>,
}

pub struct Export {
    settings: Settings,
    declared: Option<Vec<Column>>,
    /// Where the first pass found each topic's partitions to end. Later passes stop there too.
    ends: Option<Ends>,
}

/// What one commit holds.
pub struct Pass {
    /// Empty if there is nothing to read, and nothing has fixed them yet.
    pub columns: Vec<Column>,
    before: State,
    source: Arc<dyn Source>,
    plan: Plan,
    reading: Reading,
    matched: Option<Matched>,
    work: Work,
}

pub struct Passed {
    pub state: State,
    pub lines: Vec<Line>,
    /// With the columns of `_kafka.rejected`, less the table's name and the time.
    pub rejected: Batches,
    pub was_capped: bool,
}

impl Export {
    /// Uses no network.
    pub fn new(properties: &Properties, read_type: ReadType) -> Result<Self> {
        let settings = HOST.settings(properties)?;
        Reading::new(&settings, None)?;
        Ok(Self { settings, declared: HOST.declared(properties, read_type)?, ends: None })
    }

    /// `state` alone says where to resume: files may be moved away or merged at any time.
    pub fn plan(&mut self, folder: &str, state: &State) -> Result<Pass> {
        self.try_plan(folder, state).map_err(Host::reworded)
    }

    fn try_plan(&mut self, folder: &str, state: &State) -> Result<Pass> {
        let columns = self.known_columns(state)?;
        let settings = &self.settings;
        let source = source::connect(&settings.broker)?;
        let mut plan = plan::plan(&*source, settings, &history(folder, state), &Default::default())?;
        self.ends.get_or_insert_with(|| Ends::of(&plan)).limit(&mut plan);
        let (reading, work) = (Reading::new(settings, None)?, plain_work(settings, &source, &plan, true));
        let (columns, matched) = if work.jobs.iter().all(|job| job.width() == 0) {
            (columns, None)
        } else if columns.is_empty() {
            let stale: &[_] = if state.checkpoints.is_empty() { &[] } else { &["START_AT", "LAST_RECORDS"] };
            let (columns, matched) = HOST.inferred(settings.properties.clone().without(stale))?;
            (columns, Some(matched))
        } else {
            let shapes = || reading.shapes(&work.input, &work.jobs, work.bad_allowed());
            let matched = reading.fit(&columns, state.field_map.clone().map(Into::into).as_ref(), shapes)?;
            (columns, Some(matched))
        };
        Ok(Pass { columns, before: state.clone(), source, plan, reading, matched, work })
    }

    /// The folder's columns, then those that `COLUMNS` adds.
    fn known_columns(&self, state: &State) -> Result<Vec<Column>> {
        if state.columns.is_empty() {
            return Ok(self.declared.clone().unwrap_or_default());
        }
        if self.settings.topics.may_be_several() && !has_topic_column(state) {
            return Err(Error::new("the folder's files have no kafka_topic column, so it can take only one topic")
                .hint("Give one topic in TOPIC_NAME, or use a new folder."));
        }
        let mut columns = state.columns.clone();
        for new in self.declared.iter().flatten().filter(|column| Bookkept::named(&column.name).is_none()) {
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

    /// For `COMMIT_GROUP_OFFSETS`, after the commit.
    pub fn copy_to_group(&self, lines: &[Line]) -> Result<()> {
        let properties = &self.settings.properties;
        if !properties.flag("COMMIT_GROUP_OFFSETS") {
            return Ok(());
        }
        let source = source::connect(&self.settings.broker)?;
        lines.chunk_by(|one, next| one.id.topic == next.id.topic).try_for_each(|lines| {
            let offsets = lines.iter().map(|line| (line.id.partition, line.offsets.end)).collect();
            source.commit_offsets(properties.get("GROUP_ID").unwrap_or_default(), &lines[0].id.topic, &offsets)
        })
    }
}

impl Pass {
    /// `consume` must take all the scan's batches. With `with_time`, each ends in a column of the records' timestamps.
    pub fn run(
        self,
        threads: usize,
        with_time: bool,
        consume: impl FnOnce(&Arc<Scan>) -> Result<()>,
    ) -> Result<Passed> {
        let Self { columns, before, source, plan, mut reading, matched, mut work } = self;
        if let Some(matched) = &matched {
            let (mut columns, mut map) = (columns.clone(), matched.map.clone());
            if with_time {
                columns.push(Column::new(RECORD_TIME, ColumnType::Timestamp { unit: TimeUnit::Milli, zoned: false }));
                map.columns.push((RECORD_TIME.to_owned(), Pick::Item(reading.matcher.items.len())));
                reading.matcher.items.push(RecordField::Named(Feed::Timestamp));
            }
            work.layout = reading.layout(&columns, &map, true);
        }
        let (rejected, outcome) = (Arc::<Spool>::default(), Arc::<Mutex<Option<Outcome>>>::default());
        work.rejected = Some(rejected.clone());
        let kept = outcome.clone();
        let work = work.finishing(move |outcome| {
            *lock(&kept) = Some(outcome);
            Ok(())
        });
        consume(&Scan::new(threads, || Ok(work))).map_err(Host::reworded)?;
        let outcome = lock(&outcome).take().ok_or_else(|| Error::new("the scan ended before its last record"))?;
        confirm(&*source, &plan, &outcome).map_err(Host::reworded)?;

        let was_capped = outcome.tallies.iter().any(|tally| tally.was_capped);
        let (mut lines, checkpoints) = reached(&plan, outcome.tallies, true);
        let mut state = State { checkpoints: converted(checkpoints), ..before };
        let has_rows = lines.iter().any(|line| line.rows > 0);
        if let (Some(matched), Some(first)) = (matched, lines.first_mut()) {
            first.notes.extend(matched.notes.into_iter().chain(new_fields_note(&outcome.new_fields)));
            if has_rows {
                state.columns = columns;
                state.field_map = if matched.is_settled { Some(matched.map.into()) } else { state.field_map };
            }
        }
        let without_table = rejected_rows(rejected, Default::default()).map(|batch| {
            let batch = batch?;
            batch.project(&Vec::from_iter(2..batch.num_columns())).map_err(|error| Error::new(error.to_string()))
        });
        Ok(Passed { state, lines, rejected: Box::new(without_table), was_capped })
    }
}

fn has_topic_column(state: &State) -> bool {
    state.columns.iter().any(|column| Bookkept::named(&column.name) == Some(Bookkept::Topic))
}

/// The folder as a table that is just as the last export left it.
fn history(folder: &str, state: &State) -> History {
    let mut highest = BTreeMap::<String, Offsets>::new();
    for at in &state.checkpoints {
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
