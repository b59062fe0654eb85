//! `kafka-import schedule`.

use kafka_import_base::{Cancel, Result};
use kafka_import_loader::schedule;

use super::scheduler_arguments::SchedulerArguments;
use crate::terminal;

pub(super) fn run(arguments: SchedulerArguments, cancel: &Cancel) -> Result<()> {
    let options = arguments.options();
    let host = terminal::host(options.format, cancel);
    schedule(options, &host)
}
