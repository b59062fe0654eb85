//! `kafka-import inspect`.

use std::io::{Write, stdout};

use clap::Args;
use kafka_import_base::{Cancel, Result};
use kafka_import_loader::{Format, cannot_write, inspect};

use crate::terminal;

#[derive(Args)]
pub(crate) struct Arguments {
    /// An import's properties, such as BOOTSTRAP_SERVERS=localhost:9092 TOPIC_NAME=sales
    #[arg(value_name = "NAME=VALUE", required = true)]
    properties: Vec<String>,
}

pub(super) fn run(arguments: Arguments, cancel: &Cancel) -> Result<()> {
    let script =
        inspect(&super::property_arguments::parse(&arguments.properties)?, &terminal::host(Format::Table, cancel))?;
    stdout().write_all(script.as_bytes()).map_err(cannot_write)
}
