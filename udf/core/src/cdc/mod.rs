//! Changes, and folding them. Nothing here does I/O.
//!
//! `formats` turn a record into [`change::Change`]s. `survey` finds the tables and columns that they need, and `typed`
//! puts their values into those columns. `order` and `transactions` say which apply and in what order, and `fold`
//! gives what they come to for each key.

mod cell;
pub mod change;
pub mod detect;
pub mod fold;
pub mod formats;
pub mod logical;
pub mod options;
pub mod order;
mod payload;
pub mod store;
pub mod survey;
mod time;
pub mod transactions;
pub mod typed;
pub mod value;
