//! Spools a stream's records, and has them decoded for their tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_import_base::{OwnedRecord, PartitionId, Result, Spool};
use kafka_import_changes::{Batch, Options, Part, PartFacts, Router, Survey};
use kafka_import_engine::{Pending, Session, Settings, Staged};

use super::catalog::Replicas;
use super::targets::{Planner, Target};
use super::{stream, topics};
use crate::import::Inspected;

/// An import's changes, decoded, with a target for each of their tables.
pub(crate) struct ReadChanges {
    pub replicas: Replicas,
    pub settings: Settings,
    pub staged: Staged,
    pub batch: Batch,
    pub targets: Vec<Target>,
}

impl Inspected {
    pub(super) fn planner(&self, replicas: &Replicas, settings: &Settings) -> Result<Planner> {
        Ok(Planner {
            options: Options::new(&settings.properties)?,
            settings: settings.clone(),
            into: self.into.clone(),
            is_schema: self.request.into.is_schema(),
            kafka_schema: self.kafka_schema(),
            existing: replicas.existing.clone(),
            state: replicas.state.clone(),
        })
    }

    pub(super) fn read_changes(&self, mut replicas: Replicas) -> Result<Pending<ReadChanges>> {
        let settings = self.settings()?;
        let mut planner = self.planner(&replicas, &settings)?;
        // What is wrong with the table itself shows before anything is read.
        planner.route(Survey::default())?;
        let session = Session::open(settings.clone())?;
        let (mut pass, now) = (self.plan(&session)?, self.started.as_millisecond());
        topics::check(&mut pass.plan, &mut planner.state, session.source(), &settings, &self.stored, now)?;
        // After the plan, so that the schema topic has every schema that the planned records need.
        let stream = stream::open(&settings, Some(session.source()))?;
        Ok(pass.stage(None).then(move |staged| {
            let parts = parts(&staged, std::mem::take(&mut replicas.held), &settings);
            let (batch, targets) = Batch::read(&planner, &stream, parts, staged.plan().partitions().count())?;
            Ok(ReadChanges { replicas, settings, staged, batch, targets })
        }))
    }
}

pub(super) fn part(
    id: PartitionId,
    held: Vec<OwnedRecord>,
    spool: &Arc<Spool>,
    facts: PartFacts,
    settings: &Settings,
) -> Part {
    Part { skipped: settings.skip_offsets.ranges(&id.topic, id.partition), id, held, spool: spool.clone(), facts }
}

/// The partitions that were read, in the plan's order, then those that only held records are from.
fn parts(staged: &Staged, held: Vec<(PartitionId, OwnedRecord)>, settings: &Settings) -> Vec<Part> {
    let mut held_of: BTreeMap<PartitionId, Vec<OwnedRecord>> = BTreeMap::new();
    held.into_iter().for_each(|(id, record)| held_of.entry(id).or_default().push(record));
    held_of.values_mut().for_each(|records| records.sort_by_key(|record| record.offset));
    let topics = staged.plan().topics.iter().flat_map(|topic| topic.partitions.iter().map(move |_| topic));
    let read = topics.zip(staged.report()).map(|(topic, read)| {
        let mut held = held_of.remove(&read.id).unwrap_or_default();
        // After a reset, some are read again.
        held.retain(|record| record.offset < read.offsets.start);
        let facts = PartFacts {
            is_alone: topic.log.partitions.len() == 1,
            first_new_offset: read.offsets.start,
            has_lag: read.lag > 0,
            horizon: None,
        };
        part(read.id, held, &staged.records, facts, settings)
    });
    let mut parts: Vec<_> = read.collect();
    let facts = PartFacts { is_alone: false, first_new_offset: i64::MAX, has_lag: true, horizon: None };
    parts.extend(held_of.into_iter().map(|(id, held)| part(id, held, &staged.records, facts, settings)));
    parts
}
