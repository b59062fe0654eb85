//! The driver's side of the Spark source: fixes the columns, plans ranges and cuts them into splits.

use std::collections::BTreeMap;
use std::ops::Range;

use kafka_import_base::stored::converted;
use kafka_import_base::stored::v1::Checkpoint;
use kafka_import_base::stored::v2::FieldMap;
use kafka_import_base::{Column, Error, ReadType, Result};
use kafka_import_request::{Properties, key};
use serde::{Deserialize, Serialize};

use super::Host;
use crate::decoding::Decoding;
use crate::offsets::TopicOffsets;
use crate::plan::Plan;
use crate::resume::{History, Keeper};
use crate::session::Session;
use crate::settings::{KeptClients, Settings};

const HOST: Host = Host::Spark;
const VERSION: u64 = 1;

/// What a DataFrame reads. It travels to every executor, so it names a connection and holds no secret.
#[derive(Serialize, Deserialize)]
pub(super) struct Source {
    properties: BTreeMap<String, String>,
    pub columns: Vec<Column>,
    /// What feeds columns that were inferred. Their names may not lead back to the fields.
    inferred: Option<FieldMap>,
    batch_cap: Option<u64>,
    stream_cap: Option<u64>,
}

/// A stream's offset, as Spark's checkpoint stores it. It says all that its micro-batch reads, for a replay.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    version: u64,
    /// Counts the positions, from 1.
    step: u64,
    checkpoints: Vec<Checkpoint>,
    /// For the first of the checkpoints, in turn: where the range that ends at it starts.
    starts: Vec<i64>,
    field_map: Option<FieldMap>,
    /// Whether real records decided the map, so that later micro-batches must keep to it.
    is_settled: bool,
}

/// What one task reads.
#[derive(Serialize, Deserialize)]
pub(super) struct Split {
    /// Which log the offsets belong to.
    pub planned: Checkpoint,
    pub offsets: Range<i64>,
    pub field_map: Option<FieldMap>,
}

#[derive(Deserialize)]
pub(super) struct Advance {
    source: Source,
    start: Option<serde_json::Value>,
    /// The most offsets of each partition.
    cap: Option<u64>,
    ends: Option<TopicOffsets>,
}

#[derive(Serialize)]
pub(super) struct Advanced {
    position: Position,
    notes: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Cut {
    start: Option<serde_json::Value>,
    end: serde_json::Value,
    most: u64,
}

impl Source {
    pub(super) fn new(properties: BTreeMap<String, String>, read_type: ReadType) -> Result<Self> {
        let parsed = Properties::parse(&properties)?;
        if parsed.flag(key::COMMIT_GROUP_OFFSETS) {
            parsed.refuse(
                &[*key::COMMIT_GROUP_OFFSETS],
                HOST.name(),
                "Spark's checkpoint alone holds the positions.",
            )?;
        }
        let settings = HOST.settings(&parsed)?;
        let (columns, inferred) = match HOST.declared(&parsed, read_type)? {
            Some(columns) => (columns, None),
            // A stream that is started again may have left its START_AT behind, expired.
            None => {
                HOST.inferred(without_start(&parsed)).map(|(columns, matched)| (columns, Some(matched.map.into())))?
            }
        };
        let (batch_cap, stream_cap) = (settings.record_cap(false), settings.record_cap(true));
        Ok(Self { properties, columns, inferred, batch_cap, stream_cap })
    }

    pub(super) fn settings(&self) -> Result<Settings> {
        HOST.settings(&Properties::parse(&self.properties)?)
    }

    /// Where the partitions end now.
    pub(super) fn ends(&self, kept: &KeptClients) -> Result<TopicOffsets> {
        let settings = HOST.settings(&without_start(&Properties::parse(&self.properties)?))?;
        Ok(TopicOffsets::ends_of(&Session::open(kept.shared(settings))?.plan(&History::default())?.plan))
    }
}

fn without_start(properties: &Properties) -> Properties {
    properties.clone().without(&[key::START_AT, *key::LAST_RECORDS])
}

impl Position {
    fn read(stored: Option<serde_json::Value>) -> Result<Self> {
        let Some(stored) = stored else { return Ok(Self::default()) };
        if let Some(version) = stored["version"].as_u64().filter(|&version| version > VERSION) {
            let fact =
                format!("Spark's checkpoint has offsets of version {version}, and this release knows only {VERSION}");
            return Err(Error::new(fact).hint("Upgrade kafka-import."));
        }
        serde_json::from_value(stored).map_err(|error| {
            Error::new("Spark's checkpoint holds offsets that kafka_import did not write")
                .detail(error.to_string())
                .hint("Use a new checkpointLocation, and say where to start with START_AT.")
        })
    }
}

impl Advance {
    /// The next position: the same one, if nothing has changed.
    pub(super) fn answer(self, kept: &KeptClients) -> Result<Advanced> {
        let (start, settings) = (Position::read(self.start)?, kept.shared(self.source.settings()?));
        let (name, checkpoints) = ("Spark's checkpoint".to_owned(), converted(start.checkpoints.clone()));
        let history = History { keeper: Keeper::Spark, name, checkpoints, ..History::default() };
        let mut pass = Session::open(settings.clone())?.plan(&history)?;
        self.ends.inspect(|ends| ends.limit(&mut pass.plan));
        let (mut next, mut notes) = planned(&mut pass.plan, self.cap, &start);
        if next.checkpoints == start.checkpoints && start.step > 0 {
            return Ok(Advanced { position: start, notes: Vec::new() });
        }
        if self.source.inferred.is_some() {
            next.field_map = self.source.inferred;
        } else if !pass.is_idle() {
            let settled = start.field_map.filter(|_| start.is_settled).map(Into::into);
            let matched =
                Decoding::new(&settings, None)?.fit(&self.source.columns, settled.as_ref(), &pass.records())?;
            notes.extend(matched.notes);
            (next.field_map, next.is_settled) = (Some(matched.map.into()), start.is_settled || matched.is_settled);
        }
        Ok(Advanced { position: next, notes })
    }
}

/// Caps the plan's ranges, and gives the position at their ends with the plan's notes.
fn planned(plan: &mut Plan, cap: Option<u64>, start: &Position) -> (Position, Vec<String>) {
    let (checkpoints, starts, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let mut next = Position { version: VERSION, step: start.step + 1, checkpoints, starts, ..start.clone() };
    for topic in &mut plan.topics {
        for at in &mut topic.partitions {
            at.offsets.end = at.offsets.end.min(at.offsets.start.saturating_add_unsigned(cap.unwrap_or(u64::MAX)));
            next.checkpoints
                .push(crate::resume::Checkpoint::new(&topic.log, at.log.partition, Some(at.offsets.end), None).into());
            next.starts.push(at.offsets.start);
            let place = format!("topic \"{}\", partition {}", topic.log.name, at.log.partition);
            notes.extend(at.notes.iter().map(|note| format!("{place}: {note}")));
        }
    }
    next.checkpoints.extend(plan.other_checkpoints.iter().cloned().map(Into::into));
    (next, notes)
}

impl Cut {
    /// Splits of nearly equal width. It needs no broker, so a replay reads what the first try would have.
    pub(super) fn answer(self) -> Result<Vec<Split>> {
        let (start, end) = (Position::read(self.start)?, Position::read(Some(self.end))?);
        if start == end {
            return Ok(Vec::new());
        }
        if end.step != start.step + 1 {
            return Err(Error::new(format!("Spark's checkpoint goes from position {} to {}", start.step, end.step))
                .hint("kafka_import needs each micro-batch to be logged: turn asynchronous progress tracking off."));
        }
        let splits = end.checkpoints.iter().zip(end.starts).flat_map(|(planned, first)| {
            let ranges = even_ranges(first..planned.next_offset.unwrap_or(first), self.most);
            ranges.map(|offsets| Split { planned: planned.clone(), offsets, field_map: end.field_map.clone() })
        });
        Ok(splits.collect())
    }
}

fn even_ranges(whole: Range<i64>, most: u64) -> impl Iterator<Item = Range<i64>> {
    let width = i128::from(whole.end) - i128::from(whole.start);
    let count = (width.max(0) as u128).div_ceil(most.max(1).into()) as i128;
    let edge = move |index: i128| whole.start + (width * index / count) as i64;
    (0..count).map(move |index| edge(index)..edge(index + 1))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn splits_cover_a_range_once_and_none_is_too_wide() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..1000 {
            let (start, width, most) = (random.i64(0..i64::MAX - 500), random.i64(0..500), random.u64(1..600));
            let ranges: Vec<_> = even_ranges(start..start + width, most).collect();
            assert!(ranges.iter().cloned().flatten().eq(start..start + width));
            assert!(ranges.iter().all(|range| (1..=most as i64).contains(&(range.end - range.start))));
        }
    }

    #[test]
    fn a_position_that_cannot_be_followed_is_refused() {
        let at = |step| json!(Position { version: VERSION, step, ..Position::default() });
        for (end, fact) in [
            (at(3), "from position 1 to 3"),
            (json!({"version": 2}), "version 2"),
            (json!({"t": {"0": 5}}), "did not write"),
        ] {
            let error = Cut { start: Some(at(1)), end, most: 1 }.answer().err().unwrap();
            assert!(error.fact.contains(fact), "{error}");
        }
    }
}
