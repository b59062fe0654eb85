//! `kafka-import completions`.

use std::io::{Write, stdout};

use clap::CommandFactory;
use clap_complete::Shell;
use kafka_import_base::{Error, Result};

pub(super) fn run(shell: Shell) -> Result<()> {
    // Into memory first: the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::Arguments::command(), "kafka-import", &mut script);
    stdout().write_all(&script).map_err(|error| Error::new(format!("cannot write the completions: {error}")))
}
