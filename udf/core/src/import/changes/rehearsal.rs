//! What a sample of a change stream shows to `kafka_rehearse`.

use std::sync::Arc;

use super::read::Batch;
use super::{Run, stream};
use crate::Result;
use crate::check::Line;
use crate::import::rehearsal::describe;
use crate::import::scanning::{plain_work, rejects};
use crate::properties::Settings;
use crate::run::{Reason, Spool};
use crate::scan::sample;
use crate::source;

impl Run {
    pub(in crate::import) fn rehearse_changes(&self, settings: &Settings) -> Result<Vec<Line>> {
        let source = source::connect(&settings.broker)?;
        let plan = match self.plan(&*source, settings) {
            Ok(plan) => plan,
            Err(error) => return Ok(vec![Line::failed("resume", error)]),
        };
        let tried = || {
            let (work, spool) = (plain_work(settings, &source, &plan, true), Arc::<Spool>::default());
            sample::sample(&work.input, &work.jobs, |job, record| {
                let mut writer = spool.writer(&job.id);
                writer.push(record, Reason::default())?;
                writer.flush().map(|()| true)
            })?;
            let batch = Batch::of_sample(self.planner(settings)?, &stream::open(settings, Some(&*source))?, &spool)?;
            let (rejects, records) = (rejects(settings), work.jobs.iter().map(|job| job.width()).sum());
            let mut bad = 0;
            for (origin, fault) in batch.entries.iter().filter_map(|entry| Some((entry.origin, entry.fault()?))) {
                batch.admit(&rejects, origin, fault, records)?;
                bad += 1;
            }
            Ok(format!("{} changes fit their tables, and {bad} would be rejected", batch.entries.len() - bad))
        };
        Ok(vec![Line::of("sample", tried()), Line::ok("resume", describe(&plan))])
    }
}
