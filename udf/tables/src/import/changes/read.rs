//! Spools a stream's records, and has them decoded for their tables.

use std::collections::BTreeSet;
use std::sync::Arc;

use kafka_import_base::{PartitionId, Result, Spool};
use kafka_import_changes::{Batch, Limits, Options, Part, PartFacts, Router, Survey};
use kafka_import_codec::Side;
use kafka_import_engine::{Pending, Session, Settings, Staged, fetch_first_schemas};

use super::catalog::Replicas;
use super::targets::{Plan, Planner};
use super::{stream, topics};
use crate::import::Inspected;

/// An import's changes, decoded, with what is to be done to their tables.
pub(crate) struct ReadChanges {
    pub replicas: Replicas,
    pub settings: Settings,
    pub staged: Staged,
    pub batch: Batch,
    pub plan: Plan,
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

    pub(super) fn read_changes(&self, replicas: Replicas, limits: Limits) -> Result<Pending<ReadChanges>> {
        let settings = self.settings()?;
        let mut planner = self.planner(&replicas, &settings)?;
        // What is wrong with the table itself shows before anything is read.
        planner.route(&Survey::default(), &[])?;
        let session = Session::open(settings.clone())?;
        let (mut pass, now) = (self.plan(&session)?, self.started.as_millisecond());
        topics::check(&mut pass.plan, &mut planner.state, session.source(), &settings, &self.stored, now)?;
        topics::reach_latest_ddl(&mut pass.plan, &planner.state, session.source(), &settings)?;
        // After the plan, so that the schema topic has every schema that the planned records need.
        let stream = stream::open(&settings, Some(session.source()))?;
        fetch_first_schemas(&[&pass.records()], &settings, &[Side::Key, Side::Value])?;
        Ok(pass.stage(None).then(move |staged| {
            let parts = parts(&staged, &replicas.held, &settings);
            let (batch, plan) = Batch::read(&planner, &stream, parts, &limits)?;
            Ok(ReadChanges { replicas, settings, staged, batch, plan })
        }))
    }
}

pub(super) fn part(
    id: PartitionId,
    held: &Arc<Spool>,
    spool: &Arc<Spool>,
    facts: PartFacts,
    settings: &Settings,
) -> Part {
    Part {
        skipped: settings.skip_offsets.ranges(&id.topic, id.partition),
        id,
        held: held.clone(),
        spool: spool.clone(),
        facts,
    }
}

/// The partitions that were read, in the plan's order, then those that only held records are from.
fn parts(staged: &Staged, held: &Arc<Spool>, settings: &Settings) -> Vec<Part> {
    let mut unread: BTreeSet<_> = held.partitions().into_iter().map(|(id, _)| id).collect();
    let planned =
        staged.plan().topics.iter().flat_map(|topic| topic.partitions.iter().map(move |planned| (topic, planned)));
    let read = planned.zip(staged.report()).map(|((topic, planned), read)| {
        unread.remove(&read.id);
        let (is_alone, is_capped) = (topic.log.partitions.len() == 1, read.offsets.end < planned.offsets.end);
        let facts = PartFacts { is_alone, read: Some(read.offsets), has_lag: read.lag > 0, is_capped };
        part(read.id, held, &staged.records, facts, settings)
    });
    let mut parts: Vec<_> = read.collect();
    let facts = PartFacts { is_alone: false, read: None, has_lag: true, is_capped: false };
    parts.extend(unread.into_iter().map(|id| part(id, held, &staged.records, facts.clone(), settings)));
    parts
}
