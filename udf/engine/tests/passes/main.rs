//! Whole passes over topics that lie in memory: planning, resuming and matching, with no broker.

mod matching;
mod memory;
mod planning;
mod resuming;
mod table;
