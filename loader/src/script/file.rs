//! A script as a file.

use std::fs::File;
use std::io::{self, Read, stdin};
use std::path::Path;

use kafka_import_base::{Error, Result, text};
use kafka_import_request::{MAX_SCRIPT_BYTES, script_too_large};

/// The path `-` stands for standard input.
pub fn read_script(path: &Path) -> Result<String> {
    let cannot_read = |cause: &str| format!("cannot read the script {}: {cause}", path.display());
    let bytes = if path.as_os_str() == "-" { read_bounded(stdin()) } else { File::open(path).and_then(read_bounded) };
    let bytes = bytes.map_err(|error| Error::new(cannot_read(&error.to_string())))?;
    if bytes.len() > MAX_SCRIPT_BYTES {
        return Err(script_too_large());
    }
    text::decode(&bytes).map_err(|error| Error { fact: cannot_read(&error.fact), ..error })
}

/// Reads one byte more than the limit allows, to tell that it was passed.
fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_SCRIPT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
