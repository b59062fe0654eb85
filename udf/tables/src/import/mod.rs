//! An import from the user's statement to its report. SQL moves the state, and the code here decides.
//!
//! A pragma expands to a `script` (`expand`, `apply`). Each `step` of it hands the answer to a query to the `run`,
//! which finds the tables (`locate`) and their bookkeeping (`identity`). One statement takes the records (`rows`,
//! `changes`), and the rest store what that led to (`results`, `outputs`). That one statement may be the user's own
//! (`enclosed`). An import with a table for each topic takes the steps for all of them together (`per_topic`).

mod apply;
mod changes;
mod enclosed;
mod expand;
mod following;
mod head_start;
mod history;
mod identity;
mod locate;
mod outputs;
mod per_topic;
mod phase;
mod query;
mod rehearsal;
mod request;
mod reset;
mod results;
mod retention;
mod retry;
mod rows;
mod run;
mod runs;
mod script;
mod selection;
mod step;
mod topic_tables;

pub(crate) use expand::may_alter_table;
pub use expand::{as_statement, expand, expand_statement, stores_rows};
use identity::Inspected;
use kafka_import_base::Error;
pub use outputs::Output;
pub use request::RunKind;
pub use results::Summary;
pub use run::Imports;

/// For generated SQL that is run in part, or with answers of its own.
fn out_of_order() -> Error {
    Error::new("the statements of an import were run out of order")
        .hint("Run all that DRY_RUN prints, or the import itself.")
}
