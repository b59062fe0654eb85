//! The import of a change stream. `kafka_stage` does all the thinking, and `kafka_apply` runs what it wrote.
//!
//! The generated SQL reports the tables (`catalog`). A first scan spools the records, which `read` decodes for the
//! tables that `targets` settles on (`alterations`, `keys`, `columns`). `lookup` asks what is stored of their keys, a
//! second scan folds them (`settle`), and `statements` writes the DDL and DML, whose rows come from row sets.

mod alterations;
mod catalog;
mod columns;
mod existing;
mod history;
mod keys;
mod lookup;
mod read;
mod rehearsal;
mod report;
mod row_set;
mod settle;
mod statements;
mod stream;
mod targets;
mod topics;
mod widening;

use std::sync::Arc;

use catalog::Replicas;
use kafka_import_base::{Error, ReadType, Reason, Result, quote};
use kafka_import_changes::{Limits, RowSet, scope};
use kafka_import_engine::{Pending, Scan, Share};
use read::ReadChanges;
use row_set::RowSets;
pub(super) use settle::SettledChanges;
pub(super) use stream::check_properties;

use super::phase::Phase;
use super::request::RunKind;
use super::step::Step;
use super::{Inspected, out_of_order, retry};

pub(super) enum ChangesPhase {
    AwaitsTables,
    AwaitsTablesWithRows(Box<Replicas>),
    /// It takes the records that were held back, and then the scan starts.
    Ready(Box<Replicas>),
    Reading(Scan<ReadChanges>),
    /// It takes the answers to a query of these row sets, and then the second scan starts.
    LookingUp(Box<ReadChanges>, RowSets),
    Folding(Scan<SettledChanges>),
    /// For `kafka_apply`.
    Settled(Box<SettledChanges>),
}

impl ChangesPhase {
    /// The next phase, and the query for the next step.
    pub(super) fn step(
        self,
        run: &mut Inspected,
        step: Step,
        answer: &str,
        read_type: ReadType,
    ) -> Result<(Phase, String)> {
        let (next, query) = match (self, step) {
            (Self::AwaitsTables, Step::Tables) => {
                let (replicas, query) = run.take_tables(answer, read_type)?;
                (Self::AwaitsTablesWithRows(replicas.into()), query)
            }
            (Self::AwaitsTablesWithRows(mut replicas), Step::TablesWithRows) => {
                let query = run.take_tables_with_rows(&mut replicas, answer)?;
                (Self::Ready(replicas), query)
            }
            (Self::Ready(replicas), Step::HeldRecord) => {
                let (id, record) = retry::stored_record(answer)?;
                let mut writer = replicas.held.writer(&id);
                writer.push(&record.borrow(), Reason::default()).and_then(|()| writer.flush())?;
                (Self::Ready(replicas), String::new())
            }
            (Self::Reading(scan), Step::Scanned) => {
                let (read, mut row_sets) = (scan.finish()?, RowSets::default());
                let query = run.lookup_query(&read, &mut row_sets);
                (Self::LookingUp(read.into(), row_sets), query)
            }
            (Self::LookingUp(mut read, row_sets), Step::Known) => {
                read.take_answer(answer)?;
                (Self::LookingUp(read, row_sets), String::new())
            }
            (Self::Folding(scan), Step::Scanned) => (Self::Settled(scan.finish()?.into()), String::new()),
            (Self::Settled(mut settled), Step::Measured) => {
                settled.take_measure(answer)?;
                (Self::Settled(settled), String::new())
            }
            (Self::Settled(mut settled), Step::Unmoved) => {
                settled.results.stored.mark =
                    run.check_unmoved(answer, &settled.watched)?.or((!settled.marked.is_empty()).then(|| run.mark()));
                (Self::Settled(settled), String::new())
            }
            (Self::Settled(settled), Step::Sizes) => {
                return Ok((Phase::Done(settled.finish().into()), String::new()));
            }
            _ => return Err(out_of_order()),
        };
        Ok((Phase::Changes(next), query))
    }

    /// The next phase, and the share of the statement that is starting.
    pub(super) fn scan(self, run: &Inspected, threads: usize) -> Result<(Self, Share)> {
        let run = run.clone();
        match self {
            Self::Ready(replicas) => {
                let scan =
                    Scan::cancellable(threads, move |cancel| run.read_changes(*replicas, Limits::new(threads, cancel)));
                let batches = scan.batches();
                Ok((Self::Reading(scan), batches))
            }
            Self::LookingUp(read, _) => {
                let scan = Scan::cancellable(1, move |cancel| {
                    run.settle(*read, &Limits::new(threads, cancel)).map(Pending::ready)
                });
                let batches = scan.batches();
                Ok((Self::Folding(scan), batches))
            }
            _ => Err(out_of_order()),
        }
    }

    pub(super) fn row_set(&self, name: &str) -> Option<Arc<RowSet>> {
        match self {
            Self::LookingUp(_, row_sets) => row_sets.get(name),
            Self::Settled(settled) => settled.row_sets.get(name),
            _ => None,
        }
    }
}

impl Inspected {
    /// Once the bookkeeping has been read.
    pub(super) fn check_kind_of_stream(&self) -> Result<()> {
        let table = self.owner.shown();
        if self.has_changes && !self.owner.is(&self.into) {
            return Err(Error::new("changes cannot go through a staging table").hint("Leave TABLE_NAME out."));
        }
        if matches!(self.request.kind, RunKind::Retry | RunKind::PrepareRetry) && self.stored.changes.is_some() {
            return Err(Error::new(format!("the rejected changes of {table} cannot be retried"))
                .detail("Later changes have been applied since, and order matters.")
                .hint("Mend the cause, empty the table, and import once with RESUME_FROM = 'table'. That applies every change \
                 that the topic still has again, so a row whose changes have all expired is lost."));
        }
        Ok(())
    }

    /// The scope of a row of `_kafka.applied`, in SQL. A lone table's may be under the name that it had before.
    fn applied_scope(&self) -> String {
        match self.owner.is_schema() {
            true => "scope".to_owned(),
            false => format!("if(scope = '', '', {})", quote::literal(&scope(&self.owner.name))),
        }
    }
}
