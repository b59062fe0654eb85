//! Hosts DuckDB with the extension, and runs scripts, exports and schedules.
//!
//! Nothing here ends the process or changes its environment. Work stops when its [`Host`]'s token is cancelled, and
//! all that it has to say goes to the host's observer.

mod database;
mod duckdb;
mod duration;
mod export;
mod host;
mod inspect;
mod installation;
mod job;
mod output;
mod schedule;
mod script;
mod status;
mod verify;
mod web;

pub use duckdb::{Cell, Connection, Nesting, Row};
pub use duration::parse as parse_duration;
pub use export::{ExportOptions, export};
pub use host::{Host, ResultObserver, ResultSink};
pub use inspect::inspect;
pub use job::{JobOptions, run_job};
pub use output::{Format, ResultWriter};
pub use schedule::{JOB_VARIABLE, OUTCOME_VARIABLE, ScheduleOptions, schedule, set_paused};
pub use script::{Parameter, Script, check};
pub use status::{MaxLag, show_status};
pub use verify::verify;
pub use web::{address as parse_address, serve_status};
