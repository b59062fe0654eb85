//! The import of a change stream. `kafka_stage` does all the thinking, and `kafka_apply` runs what it wrote.
//!
//! The generated SQL reports the tables (`catalog`). The scan spools the records, which `read` decodes for the tables
//! that `targets` settles on. `lookup` asks what is stored of their keys, `settle` folds them, and `statements` writes
//! the DDL and DML, whose rows come from `sheet`s.

mod catalog;
mod history;
mod lookup;
mod progress;
mod read;
mod rehearsal;
mod report;
mod settle;
mod sheet;
mod state;
mod statements;
mod stream;
mod targets;
mod topics;

use std::sync::Arc;

use catalog::Existing;
use read::Batch;
use report::TableLine;
pub use sheet::Sheet;
use sheet::Sheets;
use state::State;
pub use stream::check;

use super::request::Kind;
use super::{Imports, Run, out_of_order, retry};
use crate::record::OwnedRecord;
use crate::run::{PartitionId, Spool};
use crate::sql::quote;
use crate::table::{ReadType, Table};
use crate::{Error, Result};

/// What the statements of one import of changes have found out so far.
#[derive(Default)]
pub struct Replication {
    state: State,
    existing: Vec<Existing>,
    /// The position tables, and the scopes of ids, that no longer hold.
    dropped_positions: Vec<String>,
    forgotten_scopes: Vec<String>,
    held_before: Vec<(PartitionId, OwnedRecord)>,
    batch: Option<Batch>,
    sheets: Sheets,
    statements: Option<String>,
    /// The tables that there will be, each with its mark.
    pub marked: Vec<(Table, String)>,
    pub held: Arc<Spool>,
    report: Vec<TableLine>,
}

impl Imports {
    /// `kafka_change_rows`.
    pub fn sheet(&self, id: &str, name: &str) -> Result<Arc<Sheet>> {
        self.with_run(id, |run| run.replication()?.sheets.get(name).ok_or_else(out_of_order))
    }
}

impl Run {
    pub(super) fn replication(&self) -> Result<&Replication> {
        self.replication.as_ref().ok_or_else(out_of_order)
    }

    fn replication_mut(&mut self) -> Result<&mut Replication> {
        self.replication.as_mut().ok_or_else(out_of_order)
    }

    pub(super) fn change_statements(&self) -> Option<&str> {
        self.replication.as_ref()?.statements.as_deref()
    }

    pub(super) fn change_step(&mut self, step: &str, answer: &str, read_type: ReadType) -> Result<String> {
        match step {
            "ask for tables" => return Ok(self.tables_query()),
            "tables" => return self.take_tables(answer, read_type),
            "tables with rows" => return self.take_tables_with_rows(answer),
            "held record" => self.replication_mut()?.held_before.push(retry::stored_record(answer)?),
            "ask for keys" => return self.keys_query(),
            "fold" => self.settle(answer)?,
            "sizes" => self.take_sizes(answer)?,
            _ => return Err(out_of_order()),
        }
        Ok(String::new())
    }

    /// Once the bookkeeping has been read.
    pub(super) fn check_kind_of_stream(&self) -> Result<()> {
        let table = self.owner.shown();
        if self.replication.is_some() && !self.owner.is(&self.into) {
            return Err(Error::new("changes cannot go through a staging table").hint("Leave TABLE_NAME out."));
        }
        if matches!(self.request.kind, Kind::Retry | Kind::PrepareRetry) && self.stored.changes.is_some() {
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
            false => format!("if(scope = '', '', {})", quote::literal(&state::scope(&self.owner.name))),
        }
    }
}
