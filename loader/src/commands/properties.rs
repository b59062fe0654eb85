//! `kafka-import properties`.

use std::io::{Write, stdout};

use kafka_import_core::properties::reference_page;
use kafka_import_core::{Error, Result};

pub fn run() -> Result<()> {
    let written = stdout().write_all(reference_page().as_bytes());
    written.map_err(|error| Error::new(format!("cannot write the list: {error}")))
}
