//! An import from the user's statement to its report. SQL moves the state, and the code here decides.
//!
//! A pragma expands to statements (`expand`). They feed the catalog and the bookkeeping into a [`Run`] (`steps`),
//! insert its scan (`scanning`), and store what the scan led to (`results`, `outputs`).

mod bare;
mod changes;
mod expand;
mod history;
mod layout;
mod new_columns;
mod outputs;
mod rehearsal;
mod request;
mod reset;
mod results;
mod retry;
mod scanning;
mod steps;

use std::sync::Arc;

pub use bare::{BareScan, Narrowing};
pub use changes::Sheet;
pub use expand::{expand, expand_apply, expand_statement, is_staged};
pub(crate) use layout::Reading;
pub use outputs::Output;
pub(crate) use outputs::rejected_rows;
pub use request::Kind;
use request::Request;
use results::Results;
pub use results::{CAPPED_NOTE, Line};
pub(crate) use results::{new_fields_note, reached};
pub use scanning::{TableScan, jobs};
pub(crate) use scanning::{confirm, plain_work};

use crate::matching::Matched;
use crate::plan::Plan;
use crate::properties::Settings;
use crate::resume::{History, ResumeFrom};
use crate::run::{Runs, Spool};
use crate::scan::Outcome;
use crate::table::{Probe, Stored, Table};
use crate::types::Column;
use crate::{Error, Result};

/// The imports under way in one host.
#[derive(Default)]
pub struct Imports(Runs<Phase>);

enum Phase {
    Asked(Request),
    Running(Box<Run>),
}

/// What the statements of one import have found out so far.
struct Run {
    id: String,
    started: jiff::Timestamp,
    request: Request,
    /// The table that the checkpoint belongs to, and the database that keeps its books.
    owner: Table,
    database: String,
    /// The table that gets the rows, and those of its columns that are filled.
    into: Table,
    columns: Vec<Column>,
    /// For a table that is about to be made: the fields that its columns were inferred from.
    inferred: Option<Matched>,
    stored: Stored,
    probe: Probe,
    /// For `kafka_apply` and `kafka_retry_rejected`: the records to import.
    spool: Arc<Spool>,
    staged: Option<Staged>,
    /// For a change stream, in place of `staged`.
    replication: Option<changes::Replication>,
    results: Option<Results>,
}

/// What `kafka_stage` leaves for `kafka_apply`.
struct Staged {
    plan: Plan,
    outcome: Outcome,
    matched: Matched,
    /// The statements that make room for new fields, and a note for each.
    ddl: Vec<String>,
    notes: Vec<String>,
}

impl Imports {
    fn with_run<T>(&self, id: &str, act: impl FnOnce(&mut Run) -> Result<T>) -> Result<T> {
        match &mut *crate::lock(&*self.0.get(id)?) {
            Phase::Running(run) => act(run),
            Phase::Asked(_) => Err(out_of_order()),
        }
    }
}

impl Run {
    fn settings(&self) -> Result<Settings> {
        Settings::new(self.request.properties_over(&self.stored.statement)?)
    }

    /// What is stored, less whatever belongs to rows that the table no longer has.
    fn history(&self, resume_from: ResumeFrom) -> History {
        let mut history = History {
            table: self.owner.shown(),
            checkpoints: self.stored.checkpoints.clone(),
            had_rows: self.stored.had_rows,
            has_rows: self.probe.has_rows,
            offsets: self.probe.offsets(),
        };
        if history.was_emptied() && resume_from != ResumeFrom::Checkpoint {
            history.checkpoints.clear();
        }
        history
    }
}

fn out_of_order() -> Error {
    Error::new("the statements of an import were run out of order")
        .hint("Run all that DRY_RUN prints, or the import itself.")
}
