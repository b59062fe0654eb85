//! How far the run of one table has got, and the steps and scans that take it further.

use kafka_import_base::{Error, ReadType, Result, quote};
use kafka_import_engine::{Pending, Scan, Share};
use kafka_import_request::key;

use super::changes::ChangesPhase;
use super::request::RunKind;
use super::results::{Results, Summary};
use super::retention::Pruned;
use super::rows::{RowsPhase, Supply};
use super::step::{NOTHING_TO_ASK, Step};
use super::{Inspected, out_of_order};

/// How far a run has got since its bookkeeping was read.
pub(super) enum Phase {
    AwaitsOffsets,
    AwaitsEvidence,
    /// A preview, a rehearsal, a reset or the preparation of a retry, none of which scans for the table.
    Looked,
    Rows(RowsPhase),
    Changes(ChangesPhase),
    Resetting(Scan<Results>),
    Pruned(Box<Pruned>),
    Done(Box<Results>),
}

impl Phase {
    /// The next phase, and the share of the statement that is starting.
    pub(super) fn scan(self, run: &Inspected, threads: usize) -> Result<(Self, Share)> {
        match self {
            Self::Rows(phase) => phase.scan(run, threads).map(|(phase, share)| (Self::Rows(phase), share)),
            Self::Changes(phase) => phase.scan(run, threads).map(|(phase, share)| (Self::Changes(phase), share)),
            // A scan without rows, so that a host can be interrupted while a mirror is searched.
            Self::Looked if run.request.kind == RunKind::Reset => {
                let run = run.clone();
                let scan = Scan::cancellable(1, move |cancel| run.reset(&cancel).map(Pending::ready));
                let batches = scan.batches();
                Ok((Self::Resetting(scan), batches))
            }
            _ => Err(out_of_order()),
        }
    }

    /// For `kafka_apply`: what makes the table, or room for new fields.
    pub(super) fn ddl(&self, run: &Inspected) -> Result<String> {
        match self {
            Self::Rows(RowsPhase::Ready(Supply::Brokers)) if run.request.kind == RunKind::Prepare => {
                Ok(run.creation(&run.columns))
            }
            Self::Rows(RowsPhase::Ready(Supply::Staged(_, ddl))) => Ok(ddl.clone()),
            _ => Err(Error::new("that run has not been staged").hint("Run PRAGMA kafka_stage first.")),
        }
    }

    /// The next phase, and the query for the next step.
    pub(super) fn step(
        self,
        run: &mut Inspected,
        step: Step,
        answer: &str,
        read_type: ReadType,
    ) -> Result<(Self, String)> {
        let nothing = String::new;
        Ok(match (self, step) {
            (Self::AwaitsOffsets, Step::Offsets) => {
                run.probe.take_answer(answer)?;
                (Self::AwaitsEvidence, run.evidence_query())
            }
            (Self::AwaitsEvidence, Step::Evidence) => {
                run.take_evidence(answer)?;
                Self::after_inspection(run)
            }
            (Self::Resetting(scan), Step::Scanned) => (Self::Done(scan.finish()?.into()), nothing()),
            (Self::Rows(RowsPhase::Ready(Supply::Rejected(records))), Step::RejectedRecord) => {
                run.spool_rejected(&records, answer)?;
                (Self::Rows(RowsPhase::Ready(Supply::Rejected(records))), nothing())
            }
            (ready @ Self::Rows(RowsPhase::Ready(_)), Step::Unmoved) => {
                run.stored.mark = run.check_unmoved(answer, &run.marked_owner())?;
                (ready, nothing())
            }
            (ready @ Self::Rows(RowsPhase::Ready(_)), Step::Placeholder) => {
                // No statement came before in a transaction of its own, and a placeholder doubles a commit's time.
                run.owner.takes_placeholder &= answer == run.catalog.transaction;
                (ready, run.needs_placeholder().to_string())
            }
            (ready @ Self::Rows(RowsPhase::Ready(_)), Step::Alone) => {
                run.is_alone = answer == "true";
                (ready, nothing())
            }
            (Self::Rows(RowsPhase::Staging(scan)), Step::Scanned) => {
                let rows = scan.finish()?;
                let query = rows.verdicts_query(run);
                (Self::Rows(RowsPhase::AwaitsVerdicts(rows.into())), query)
            }
            (Self::Rows(RowsPhase::AwaitsVerdicts(rows)), Step::Verdicts) => {
                (Self::Rows(RowsPhase::ToJudge(rows, answer.to_owned())), nothing())
            }
            (Self::Rows(RowsPhase::Judging(scan)), Step::Scanned) => {
                let rows = scan.finish()?;
                let (ddl, matched) = rows.ddl(run);
                run.columns = rows.shape.columns;
                (Self::Rows(RowsPhase::Ready(Supply::Staged((rows.staged, matched).into(), ddl))), nothing())
            }
            (ready @ Self::Rows(RowsPhase::Ready(_)), Step::RowsQuery) => (ready, run.rows_query()),
            (ready @ Self::Rows(RowsPhase::Ready(_)), Step::Cutoff) => {
                (ready, run.cutoff()?.ok_or_else(out_of_order)?.1)
            }
            (ready @ Self::Rows(RowsPhase::Ready(_)), Step::Counted) => {
                run.count_before = answer.parse().ok();
                (ready, nothing())
            }
            (Self::Rows(phase), Step::Unread) => phase.unread(run).map(|(phase, query)| (Self::Rows(phase), query))?,
            (phase @ Self::Rows(_), Step::Drained) => (phase, nothing()),
            (Self::Rows(RowsPhase::Inserting(scan, None) | RowsPhase::Enclosed(scan, _)), Step::Scanned) => {
                let results = scan.finish()?;
                if !run.request.has(key::RETENTION) {
                    return Ok(Self::done(results, run));
                }
                let (pruned, query) = Pruned::new(results, run);
                (Self::Pruned(pruned.into()), query)
            }
            (Self::Pruned(mut pruned), Step::Offsets) => {
                let query = pruned.take_offsets(answer)?;
                (Self::Pruned(pruned), query)
            }
            (Self::Pruned(pruned), Step::Evidence) => Self::done(pruned.finish(answer, run)?, run),
            (Self::Changes(phase), _) => phase.step(run, step, answer, read_type)?,
            (Self::Done(mut results), Step::Fingerprint) => {
                results.take_fingerprint(answer, run)?;
                (Self::Done(results), nothing())
            }
            (done @ Self::Done(_), Step::Summary) => {
                let summary = Summary::of([(&*run, &done)].into_iter())?;
                (done, summary)
            }
            _ => return Err(out_of_order()),
        })
    }

    fn done(results: Results, run: &Inspected) -> (Self, String) {
        let query = results.fingerprint_query(run);
        (Self::Done(results.into()), query)
    }

    fn after_inspection(run: &Inspected) -> (Self, String) {
        match run.request.kind {
            RunKind::Stage | RunKind::Rehearsal if run.has_changes => {
                (Self::Changes(ChangesPhase::AwaitsTables), run.tables_query())
            }
            RunKind::Preview | RunKind::Rehearsal | RunKind::Reset | RunKind::PrepareRetry => {
                (Self::Looked, String::new())
            }
            kind => (Self::Rows(RowsPhase::first(kind)), definition(run)),
        }
    }
}

/// A query without rows that has the columns of the table to be made.
fn definition(run: &Inspected) -> String {
    let columns = run.columns.iter().filter(|_| !run.into.exists);
    let columns: Vec<_> =
        columns.map(|column| format!("NULL::{} AS {}", column.ty, quote::identifier(&column.name))).collect();
    if columns.is_empty() { NOTHING_TO_ASK.to_owned() } else { format!("SELECT {} LIMIT 0", columns.join(", ")) }
}
