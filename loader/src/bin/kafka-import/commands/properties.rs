//! `kafka-import properties`.

use std::io::{Write, stdout};

use kafka_import_base::{Error, Result};
use kafka_import_request::reference_page;

pub(super) fn run() -> Result<()> {
    let written = stdout().write_all(reference_page().as_bytes());
    written.map_err(|error| Error::new(format!("cannot write the list: {error}")))
}
