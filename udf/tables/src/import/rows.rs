//! The phases of a run that turns records into rows: an import, or a retry of rejected records.

use std::sync::Arc;

use kafka_import_base::{Cancel, Error, Result, Spool};
use kafka_import_codec::{FieldMap, Matched};
use kafka_import_engine::{
    Decoding, Doubt, History, Pass, Pending, Records, ResumeFrom, Scan, Session, Settings, Share, Staged, TableOffsets,
};

use super::following::StagedRows;
use super::request::RunKind;
use super::results::Results;
use super::step::NOTHING_TO_ASK;
use super::{Inspected, enclosed, out_of_order};

pub(super) enum RowsPhase {
    /// The first of the two statements that insert is next.
    Ready(Supply),
    /// The scan of `kafka_stage` is next.
    ToStage,
    Staging(Scan<StagedRows>),
    /// The table is being asked whether its rows fit the new types.
    AwaitsVerdicts(Box<StagedRows>),
    /// With its answer. A second scan, which gives no row, takes that in, so that a host can be interrupted meanwhile.
    ToJudge(Box<StagedRows>, String),
    Judging(Scan<StagedRows>),
    /// With the share of the second statement that inserts, until that has begun.
    Inserting(Scan<Results>, Option<Share>),
    /// The user's own statement is taking the rows. With where they come from, in case it does not take all.
    Enclosed(Scan<Results>, Supply),
}

/// Where the rows come from.
pub(super) enum Supply {
    Brokers,
    /// With the DDL that makes room for them.
    Staged(Box<(Staged, Matched)>, String),
    Rejected(Arc<Spool>),
}

impl RowsPhase {
    pub(super) fn first(kind: RunKind) -> Self {
        match kind {
            RunKind::Stage => Self::ToStage,
            RunKind::Retry => Self::Ready(Supply::Rejected(Arc::default())),
            _ => Self::Ready(Supply::Brokers),
        }
    }

    /// The next phase, and the share of the statement that is starting.
    pub(super) fn scan(self, run: &Inspected, threads: usize) -> Result<(Self, Share)> {
        let run = run.clone();
        match self {
            Self::ToStage => {
                let scan = Scan::cancellable(threads, |cancel| run.stage(cancel));
                let batches = scan.batches();
                Ok((Self::Staging(scan), batches))
            }
            Self::ToJudge(rows, answer) => {
                let scan = Scan::cancellable(1, move |cancel| rows.judged(&run, &answer, &cancel).map(Pending::ready));
                let batches = scan.batches();
                Ok((Self::Judging(scan), batches))
            }
            Self::Ready(supply) => {
                let again = run.request.enclosed.as_ref().map(|_| match &supply {
                    Supply::Rejected(records) => Supply::Rejected(records.clone()),
                    Supply::Brokers | Supply::Staged(..) => Supply::Brokers,
                });
                // A first row by itself can make the next checkpoint write three row groups again.
                let is_untouched = run.is_alone && run.retention.is_none() && matches!(supply, Supply::Brokers);
                let scan = Scan::cancellable(threads, |cancel| match supply {
                    Supply::Brokers => run.import(&cancel),
                    Supply::Staged(staged, _) => run.import_staged(*staged),
                    Supply::Rejected(records) => run.retry(records),
                });
                if let Some(again) = again {
                    let batches = scan.batches();
                    return Ok((Self::Enclosed(scan, again), batches));
                }
                let nothing = || Scan::start(1, || Ok(Pending::ready(()))).batches();
                let (first, rest) = if is_untouched { (scan.batches(), nothing()) } else { scan.first_row_and_rest() };
                Ok((Self::Inserting(scan, Some(rest)), first))
            }
            Self::Inserting(scan, Some(rest)) => Ok((Self::Inserting(scan, None), rest)),
            Self::Enclosed(..) => Err(enclosed::read_twice()),
            Self::Staging(_) | Self::AwaitsVerdicts(_) | Self::Judging(_) | Self::Inserting(_, None) => {
                Err(out_of_order())
            }
        }
    }

    /// After the user's statement. DuckDB skips or leaves a scan that cannot change the result, as in a join with an
    /// empty table. Its records are filtered out then, and the query reads them from the start.
    pub(super) fn unread(self, run: &mut Inspected) -> Result<(Self, String)> {
        let is_named = run.request.enclosed.as_ref().is_none_or(|enclosed| enclosed.enclosing.is_named);
        let supply = match self {
            Self::Enclosed(ref scan, _) if scan.has_begun() && !scan.was_left() => {
                return Ok((self, NOTHING_TO_ASK.to_owned()));
            }
            _ if is_named => return Err(enclosed::left_unread()),
            Self::Enclosed(_, supply) | Self::Ready(supply) => supply,
            _ => return Err(out_of_order()),
        };
        run.is_drained = true;
        Ok((Self::Ready(supply), run.draining_query()))
    }
}

impl Inspected {
    pub(super) fn plan(&self, session: &Session) -> Result<Pass> {
        self.plan_by(session, |history| session.plan(history))
    }

    pub(super) fn plan_by(&self, session: &Session, plan: impl FnOnce(&History) -> Result<Pass>) -> Result<Pass> {
        let settings = session.settings();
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
        let mut pass = plan(&history)?;
        // The checkpoint still fixes where the table will start.
        for partition in pass.plan.topics.iter_mut().flat_map(|topic| &mut topic.partitions).filter(|_| self.waits) {
            partition.offsets.end = partition.offsets.start;
        }
        Ok(pass)
    }

    pub(super) fn decoding(&self, settings: &Settings) -> Result<Decoding> {
        Decoding::new(settings, self.request.column_list.as_deref())
    }

    /// A table without rows has no values that could shift.
    pub(super) fn keeps_field_map(&self, settings: &Settings) -> bool {
        self.probe.has_rows || settings.resume_from == ResumeFrom::Checkpoint || self.is_behind_statement()
    }

    /// Matches the columns with the fields of `records`, which are sampled if need be.
    pub(super) fn fit(&self, decoding: &Decoding, settings: &Settings, records: &Records) -> Result<Matched> {
        if let Some(matched) = &self.inferred {
            return Ok(matched.clone());
        }
        let is_fixed = self.keeps_field_map(settings);
        let is_made_for = |map: &FieldMap| {
            self.columns.iter().any(|column| map.is_inferred(column)) && self.doubt != Some(Doubt::New)
        };
        let stored = self.stored.field_map.as_ref().filter(|map| is_fixed || is_made_for(map));
        decoding.fit(&self.columns, stored, records)
    }

    fn fitted_pass(&self, cancel: &Cancel) -> Result<(Pass, Decoding, Matched)> {
        let head_start = self.membership.as_ref().and_then(|membership| membership.head_start.as_ref());
        let begun = head_start.map(|(start, place)| start.take(*place, cancel)).transpose()?.flatten();
        let fitted = || {
            let settings = self.settings()?;
            let (decoding, session) = (self.decoding(&settings)?, Session::open(settings)?);
            let pass = begun.map_or_else(|| self.plan(&session), Ok)?;
            let matched = self.fit(&decoding, session.settings(), &pass.records())?;
            if !self.waits {
                session.settings().unused_with(&self.columns)?;
            }
            Ok((pass, decoding, matched))
        };
        fitted().map_err(|error| self.about_own_topic(error))
    }

    fn import(self, cancel: &Cancel) -> Result<Pending<Results>> {
        let (pass, decoding, matched) = self.fitted_pass(cancel)?;
        let layout = decoding.layout(&self.columns, &matched.map, true);
        Ok(pass.scan(layout).then(move |commit| self.results(commit, matched)))
    }

    fn stage(self, cancel: Cancel) -> Result<Pending<StagedRows>> {
        let (pass, decoding, matched) = self.fitted_pass(&cancel)?;
        let layout = decoding.layout(&self.columns, &matched.map, true);
        Ok(pass.stage(Some(layout)).then(move |staged| StagedRows::new(staged, decoding, matched, &self, &cancel)))
    }

    fn import_staged(self, (staged, matched): (Staged, Matched)) -> Result<Pending<Results>> {
        let layout = self.decoding(&self.settings()?)?.layout(&self.columns, &matched.map, true);
        Ok(staged.scan(layout).then(move |commit| self.results(commit, matched)))
    }
}
