//! Unattended imports: the scheduler, and the ways to watch and steer it.

use clap::Subcommand;
use kafka_import_core::Result;

use crate::duckdb::Connection;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {}
    }
}

/// Called when a script has ended and nothing is left uncommitted, while the database is still open.
pub fn record_run(_database: &str, _connection: &Connection, _outcome: &Result<u64>) {}
