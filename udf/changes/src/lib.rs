//! Changes, their order and their fold. Nothing here does I/O.
//!
//! `vendors` turn a record into changes. `survey` finds the tables and columns that they need, and `typed` puts their
//! values into those columns. `order` and `transactions` say which apply and in what order, and `fold` gives what they
//! come to for each key. [`Batch`] takes one import's records through all of that.

mod batch;
mod cell;
mod change;
mod detect;
mod fold;
mod options;
mod order;
mod payload;
mod state;
mod store;
mod survey;
mod time;
mod transactions;
mod typed;
mod vendors;

pub use batch::{Batch, Changed, Destination, Part, Router, Settled, Wanted};
pub use change::{Message, Operation, Order, Position};
pub use detect::detect_changes;
pub use fold::{Counts, Mixed, Row};
pub use options::{Mode, Options, Product, refuse_without_format, without_own};
pub use order::PartFacts;
pub use state::{Positions, State, TRANSACTIONS, TableState, scope};
pub use store::{RowRef, Store, invalid};
pub use survey::{SourceTable, Survey, WHOLE_KEY};
pub use typed::{Layout, Origin, TypedChange};
pub use vendors::{GivenSchemas, Stream, is_schema};
