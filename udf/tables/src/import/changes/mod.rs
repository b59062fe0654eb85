//! The import of a change stream. `kafka_stage` does all the thinking, and `kafka_apply` runs what it wrote.
//!
//! The generated SQL reports the tables (`catalog`). The scan spools the records, which `read` decodes for the tables
//! that `targets` settles on. `lookup` asks what is stored of their keys, `settle` folds them, and `statements` writes
//! the DDL and DML, whose rows come from row sets.

mod catalog;
mod history;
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

use std::sync::Arc;

use catalog::Replicas;
use kafka_import_base::{Error, ReadType, Result, quote};
use kafka_import_changes::scope;
use kafka_import_engine::{Scan, Share};
use lookup::Lookup;
use read::ReadChanges;
pub(super) use row_set::RowSet;
pub(super) use settle::SettledChanges;
pub(super) use stream::check_properties;

use super::request::RunKind;
use super::run::Phase;
use super::step::Step;
use super::{Inspected, out_of_order, retry};

pub(super) enum ChangesPhase {
    AwaitsTables,
    AwaitsTablesWithRows(Box<Replicas>),
    /// It takes the records that were held back, and then the scan starts.
    Ready(Box<Replicas>),
    Reading(Scan<ReadChanges>),
    LookingUp(Box<ReadChanges>, Lookup),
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
            (Self::Ready(mut replicas), Step::HeldRecord) => {
                replicas.held.push(retry::stored_record(answer)?);
                (Self::Ready(replicas), String::new())
            }
            (Self::Reading(scan), Step::Scanned) => {
                let read = scan.finish()?;
                let (lookup, query) = Lookup::new(run, &read)?;
                (Self::LookingUp(read.into(), lookup), query)
            }
            (Self::LookingUp(read, lookup), Step::Fold) => {
                (Self::Settled(run.settle(*read, lookup, answer)?.into()), String::new())
            }
            (Self::Settled(mut settled), Step::Unmoved) => {
                settled.results.stored.mark = run.check_unmoved(answer, &settled.marked)?;
                (Self::Settled(settled), String::new())
            }
            (Self::Settled(settled), Step::Sizes) => {
                return Ok((Phase::Done(settled.take_sizes(answer)?.into()), String::new()));
            }
            _ => return Err(out_of_order()),
        };
        Ok((Phase::Changes(next), query))
    }

    /// The next phase, and the share of the statement that is starting.
    pub(super) fn scan(self, run: &Inspected, threads: usize) -> Result<(Self, Share)> {
        let (Self::Ready(replicas), run) = (self, run.clone()) else { return Err(out_of_order()) };
        let scan = Scan::start(threads, move || run.read_changes(*replicas));
        let batches = scan.batches();
        Ok((Self::Reading(scan), batches))
    }

    pub(super) fn row_set(&self, name: &str) -> Option<Arc<RowSet>> {
        match self {
            Self::LookingUp(_, lookup) => lookup.row_sets.get(name),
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
