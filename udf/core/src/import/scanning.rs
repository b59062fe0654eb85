//! The scan of an import into a table, and what its sibling without a table shares with it.

use std::sync::Arc;

use super::layout::Reading;
use super::request::Kind;
use super::{Imports, Insertion, Run, RunHandle, out_of_order};
use crate::matching::Matched;
use crate::plan::{self, Plan};
use crate::properties::{OnNewField, Settings};
use crate::resume::{Loss, ResumeFrom, TableOffsets};
use crate::run::{PartitionId, Spool};
use crate::scan::{Input, Job, Outcome, Rejects, Scan, Share, Tally, Work};
use crate::source::{self, EpochPosition, Source};
use crate::types::Column;
use crate::{Error, Result};

/// `kafka_import(RUN = ...)`.
pub struct TableScan {
    run: RunHandle,
    pub columns: Vec<Column>,
}

impl TableScan {
    /// `None` for a run that only says where a table would resume.
    pub fn bind(imports: &Arc<Imports>, id: &str) -> Result<Option<Self>> {
        imports.with_run(id, |run| {
            let handle = RunHandle { imports: Arc::downgrade(imports), id: id.to_owned() };
            let scan = Self { run: handle, columns: run.columns.clone() };
            Ok((run.request.kind != Kind::Preview).then_some(scan))
        })
    }

    /// The share of the statement that is starting.
    pub fn start(&self, threads: usize) -> Result<Share> {
        let handle = self.run.clone();
        let scan = Scan::new(threads, move || {
            handle.with(|run| match run.request.kind {
                _ if run.results.is_some() => Err(out_of_order()),
                _ if run.replication.is_some() => run.change_work(handle.clone()),
                Kind::Retry => run.retry_work(handle.clone()),
                _ if run.staged.is_some() => run.apply_work(handle.clone()),
                _ => run.broker_work(handle.clone()),
            })
        });
        self.run.with(|run| {
            if run.request.kind == Kind::Stage && run.staged.is_none() && matches!(run.insertion, Insertion::NotBegun) {
                return Ok(Share::whole(scan));
            }
            match std::mem::replace(&mut run.insertion, Insertion::Ended) {
                Insertion::NotBegun => {
                    let (first_row, rest) = Share::split(scan);
                    run.insertion = Insertion::Begun(rest);
                    Ok(first_row)
                }
                Insertion::Begun(rest) => Ok(rest),
                Insertion::Ended => Err(out_of_order()),
            }
        })
    }
}

impl Run {
    pub(super) fn plan(&self, source: &dyn Source, settings: &Settings) -> Result<Plan> {
        let history = self.history();
        let shares_offsets =
            matches!(history.offsets, TableOffsets::OneSource(_)) && settings.resume_from != ResumeFrom::Checkpoint;
        if settings.topics.may_be_several() && shares_offsets {
            return Err(Error::new(format!(
                "{} has no kafka_topic column, so it can take only one topic",
                self.owner.shown()
            ))
            .hint("Add kafka_topic VARCHAR to the table, or give one topic in TOPIC_NAME."));
        }
        plan::plan(source, settings, &history, &self.stored.resets)
    }

    fn broker_work(&self, handle: RunHandle) -> Result<Work> {
        let settings = self.settings()?;
        let reading = Reading::new(&settings, self.request.column_list.as_deref())?;
        let source = source::connect(&settings.broker)?;
        let plan = self.plan(&*source, &settings)?;
        let mut work = plain_work(&settings, &source, &plan, true);
        let matched = self.fit(&reading, &settings, &work)?;
        work.layout = reading.layout(&self.columns, &matched.map, true);

        let is_staging = self.request.kind == Kind::Stage;
        let rejected = Arc::<Spool>::default();
        if is_staging {
            // Which records are bad shows only once the new columns are there.
            (work.rejects, work.staging) = (Rejects::unlimited(), Some(self.spool.clone()));
            work.rejects.skipped.clone_from(&settings.skip_offsets);
        } else {
            work.rejected = Some(rejected.clone());
        }
        let finish = move |outcome: Outcome| {
            confirm(&*source, &plan, &outcome)?;
            handle.with(|run| {
                if is_staging {
                    return run.keep_staged(&settings, &reading, plan, outcome, matched);
                }
                run.keep_results(&plan, outcome, matched, rejected)
            })
        };
        Ok(work.finishing(finish))
    }

    fn apply_work(&self, handle: RunHandle) -> Result<Work> {
        let (settings, staged) = (self.settings()?, self.staged.as_ref().ok_or_else(out_of_order)?);
        let reading = Reading::new(&settings, self.request.column_list.as_deref())?;
        let rejected = Arc::<Spool>::default();
        let work = Work {
            rejects: rejects(&settings),
            rejected: Some(rejected.clone()),
            layout: reading.layout(&self.columns, &staged.matched.map, true),
            ..Work::new(Input::Spool(self.spool.clone()), jobs(&staged.plan))
        };
        Ok(work.finishing(move |mut outcome: Outcome| {
            handle.with(|run| {
                let mut staged = run.staged.take().ok_or_else(out_of_order)?;
                for (tally, read) in outcome.tallies.iter_mut().zip(staged.outcome.tallies) {
                    *tally =
                        Tally { rows: tally.rows, rejected: tally.rejected, highest_row: tally.highest_row, ..read };
                }
                staged.matched.notes.append(&mut staged.notes);
                run.keep_results(&staged.plan, outcome, staged.matched, rejected)
            })
        }))
    }

    /// Matches the columns for `work`, whose records are sampled if need be.
    pub(super) fn fit(&self, reading: &Reading, settings: &Settings, work: &Work) -> Result<Matched> {
        if let Some(matched) = &self.inferred {
            return Ok(matched.clone());
        }
        // A table without rows has no values that could shift.
        let is_fixed = self.probe.has_rows || settings.resume_from == ResumeFrom::Checkpoint;
        let stored = self.stored.field_map.as_ref().filter(|_| is_fixed);
        reading.fit(&self.columns, stored, || reading.shapes(&work.input, &work.jobs, work.bad_allowed()))
    }
}

pub fn jobs(plan: &Plan) -> Vec<Job> {
    let jobs = plan.topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|partition| Job {
            id: PartitionId {
                topic: topic.log.name.clone(),
                topic_id: topic.log.topic_id.clone(),
                partition: partition.log.partition,
            },
            offsets: partition.offsets.clone(),
        })
    });
    jobs.collect()
}

pub(super) fn rejects(settings: &Settings) -> Rejects {
    let given = settings.properties.given("SKIP_OFFSETS");
    Rejects::new(settings.reject_limit, settings.skip_offsets.clone(), given, settings.topics.may_be_several())
}

/// Reads the plan's ranges from the brokers, and keeps nothing.
pub(crate) fn plain_work(settings: &Settings, source: &Arc<dyn Source>, plan: &Plan, has_report: bool) -> Work {
    let input = Input::Brokers { source: source.clone(), stall_timeout: settings.broker.stall_timeout };
    Work {
        cap: settings.record_cap(has_report),
        on_loss: settings.on_loss,
        fails_on_new_field: settings.on_new_field == OnNewField::Fail,
        rejects: rejects(settings),
        ..Work::new(input, jobs(plan))
    }
}

/// A client goes on without a word in a topic that was made again, or in a log that was cut back and has grown.
pub(crate) fn confirm(source: &dyn Source, plan: &Plan, outcome: &Outcome) -> Result<()> {
    let mut tallies = outcome.tallies.iter();
    for topic in &plan.topics {
        let read = topic.partitions.iter().zip(&mut tallies).filter(|(partition, _)| !partition.offsets.is_empty());
        let read: Vec<_> = read.map(|(partition, tally)| (partition, tally.next_offset)).collect();
        let Some((first, _)) = read.first() else { continue };
        let name = &topic.log.name;
        let now = source.describe(name)?;
        if now.topic_id != topic.log.topic_id {
            return Err(Loss::Recreated { position: first.offsets.start }.error(name, first.log.partition));
        }
        let moved = read.iter().filter_map(|&(plan, offset)| {
            let (partition, leader_epoch) = (plan.log.partition, plan.log.leader_epoch?);
            let log = now.partitions.iter().find(|log| log.partition == partition)?;
            (log.leader_epoch != Some(leader_epoch) && offset >= log.earliest).then_some(EpochPosition {
                partition,
                offset,
                leader_epoch,
            })
        });
        let moved: Vec<_> = moved.collect();
        let cuts = source.find_cuts(name, &moved)?;
        if let Some((at, &cut)) =
            moved.iter().find_map(|at| Some((at, cuts.get(&at.partition)?)).filter(|(at, cut)| **cut < at.offset))
        {
            return Err(Loss::CutBack { position: at.offset, cut }.error(name, at.partition));
        }
    }
    Ok(())
}
