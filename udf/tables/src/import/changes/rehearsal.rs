//! What a sample of a change stream shows to `kafka_rehearse`.

use std::sync::Arc;

use kafka_import_base::{Reason, Result, Spool};
use kafka_import_changes::{Batch, Limits, PartFacts};
use kafka_import_engine::Session;

use super::catalog::Replicas;
use super::read::part;
use super::settle::admit;
use super::stream;
use crate::check::CheckLine;
use crate::import::Inspected;
use crate::import::rehearsal::describe;

impl Inspected {
    pub(crate) fn rehearse_changes(&self, replicas: &Replicas) -> Result<Vec<CheckLine>> {
        let session = Session::open(self.settings()?)?;
        let pass = match self.plan(&session) {
            Ok(pass) => pass,
            Err(error) => return Ok(vec![CheckLine::failed("resume", error)]),
        };
        let tried = || {
            let (settings, records, spool) = (session.settings(), pass.records(), Arc::<Spool>::default());
            records.sample(|job, record| {
                let mut writer = spool.writer(&job.id);
                writer.push(record, Reason::default())?;
                writer.flush().map(|()| true)
            })?;
            let facts = PartFacts { is_alone: true, read: Some(0..0), has_lag: true, is_capped: false };
            let parts = spool
                .partitions()
                .into_iter()
                .map(|(id, _)| part(id, &Arc::default(), &spool, facts.clone(), settings));
            let (planner, stream) =
                (self.planner(replicas, settings)?, stream::open(settings, Some(session.source()))?);
            let (batch, _) = Batch::read(&planner, &stream, parts.collect(), &Limits::new(1, Default::default()))?;
            let (good, bad) = batch.faults()?;
            bad.iter()
                .try_for_each(|(origin, fault)| admit(&records.rejects, &batch, *origin, fault, records.width()))?;
            Ok(format!("{good} changes fit their tables, and {} would be rejected", bad.len()))
        };
        Ok(vec![CheckLine::of("sample", tried()), CheckLine::ok("resume", describe(&pass.plan))])
    }
}
