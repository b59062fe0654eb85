//! Hosts DuckDB with the extension, and runs scripts, exports, schedules and the server.
//!
//! Nothing here ends the process or changes its environment. Work stops when its [`Host`]'s token is cancelled, and
//! all that it has to say goes to the host's observer.

mod control;
mod database;
mod duckdb;
mod duration;
mod export;
mod gate;
mod host;
mod http;
mod inspect;
mod installation;
mod job;
mod listener;
mod output;
mod readers;
mod schedule;
mod script;
mod serve;
mod status;
mod verify;
mod web;

pub use duckdb::{Cell, Connection, Nesting, Row};
pub use duration::{parse as parse_duration, parse_lock_timeout};
pub use export::{ExportOptions, ExportTarget, TableFormat, export};
pub use host::{Host, ResultObserver, ResultSink, cannot_write};
pub use http::{Answer, serve_http};
pub use inspect::inspect;
pub use job::{JobOptions, refuse_rejects, run_job};
pub use listener::address as parse_address;
pub use output::{Format, ResultWriter};
pub use readers::{Password, ReaderOptions};
pub use schedule::{JOB_VARIABLE, OUTCOME_VARIABLE, ScheduleOptions, SchedulerLink, schedule, set_paused};
pub use script::{DEFAULT_COMMIT_EVERY, Parameter, check, read_script};
pub use serve::Serving;
pub use status::{MaxLag, show_status};
pub use verify::verify;
pub use web::{PageOptions, serve_status};
