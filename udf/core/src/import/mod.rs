//! An import from the user's statement to its report. SQL moves the state, and the code here decides.
//!
//! A pragma expands to statements (`expand`, `apply`). They feed the catalog and the bookkeeping into a [`Run`]
//! (`steps`, `identity`), insert its scan (`scanning`), and store what the scan led to (`results`, `outputs`).

mod apply;
mod bare;
mod changes;
mod expand;
mod history;
mod identity;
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

use std::sync::{Arc, Weak};

pub use apply::expand_apply;
pub use bare::{BareScan, Narrowing};
pub use changes::Sheet;
pub use expand::{as_statement, expand, expand_statement, stores_rows};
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
use crate::resume::{Doubt, History, Keeper, Lookalike};
use crate::run::{Runs, Spool};
use crate::scan::{Outcome, Share};
use crate::sql::quote;
use crate::table::{Catalog, Filing, Probe, Stored, Table};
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
    catalog: Catalog,
    /// The table that the checkpoint belongs to, and the database that keeps its books.
    owner: Table,
    database: String,
    /// The table that gets the rows, and those of its columns that are filled.
    into: Table,
    columns: Vec<Column>,
    /// For a table that is about to be made: the fields that its columns were inferred from.
    inferred: Option<Matched>,
    filing: Filing,
    stored: Stored,
    probe: Probe,
    /// What has become of the table since its last import.
    doubt: Option<Doubt>,
    lookalike: Option<Lookalike>,
    /// Whether every step that looks at the tables has succeeded.
    is_inspected: bool,
    insertion: Insertion,
    /// For `kafka_apply` and `kafka_retry_rejected`: the records to import.
    spool: Arc<Spool>,
    staged: Option<Staged>,
    /// For a change stream, in place of `staged`.
    replication: Option<changes::Replication>,
    results: Option<Results>,
}

/// How far the two statements that insert the rows have got.
enum Insertion {
    NotBegun,
    /// With the second statement's share.
    Begun(Share),
    Ended,
}

/// A scan's way back to its run. It is weak, since a run holds its scan between two statements.
#[derive(Clone)]
struct RunHandle {
    imports: Weak<Imports>,
    id: String,
}

impl RunHandle {
    fn with<T>(&self, act: impl FnOnce(&mut Run) -> Result<T>) -> Result<T> {
        self.imports.upgrade().ok_or_else(out_of_order)?.with_run(&self.id, act)
    }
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

    fn history(&self) -> History {
        History {
            keeper: Keeper::Table,
            name: self.owner.shown(),
            checkpoints: self.stored.checkpoints.clone(),
            has_rows: self.probe.has_rows,
            offsets: self.probe.offsets(),
            doubt: self.doubt,
            lookalike: self.lookalike.clone(),
        }
    }

    fn kafka_schema(&self) -> String {
        quote::qualified(&[&self.database, "_kafka"])
    }
}

fn out_of_order() -> Error {
    Error::new("the statements of an import were run out of order")
        .hint("Run all that DRY_RUN prints, or the import itself.")
}
