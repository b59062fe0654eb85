//! Finds the libraries in `../lib`, wherever the folder was copied and however the program was linked to.

use std::path::PathBuf;
use std::{env, fs};

use kafka_import_base::{Error, Result};

pub(crate) fn duckdb_library() -> Result<PathBuf> {
    library("libduckdb.so")
}

pub(crate) fn extension() -> Result<PathBuf> {
    library("kafka_import.duckdb_extension")
}

fn library(name: &str) -> Result<PathBuf> {
    let program = env::current_exe()
        .and_then(fs::canonicalize)
        .map_err(|error| Error::new(format!("cannot tell where this program is installed: {error}")))?;
    let path = program.ancestors().nth(2).unwrap_or("/".as_ref()).join("lib").join(name);
    if !path.is_file() {
        return Err(Error::new(format!("{} is missing", path.display()))
            .hint("Keep bin/ and lib/ together, as `make dist` leaves them. A symbolic link to the program works."));
    }
    Ok(path)
}
