//! The files that a connection names.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::text;

/// The size limit of a file that is read whole.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// Maps Exasol's `/buckets/...` into `BUCKETFS_ROOT`, and `~/` into the home folder.
pub fn locate(location: &str) -> PathBuf {
    let under =
        |prefix, root: Option<PathBuf>| Some(root?.join(location.strip_prefix(prefix)?.trim_start_matches('/')));
    let buckets = env::var_os("BUCKETFS_ROOT").filter(|root| !root.is_empty()).map(PathBuf::from);
    under("/buckets/", buckets).or_else(|| under("~/", env::home_dir())).unwrap_or_else(|| location.into())
}

/// `what` names the file's role in an error.
pub fn read(what: &str, path: &Path) -> Result<Vec<u8>> {
    read_bounded(path).map_err(|cause| {
        let error = Error::new(format!("cannot read {what} {}: {cause}", shown(path)));
        if path.starts_with("/buckets") {
            error.hint("Set the variable BUCKETFS_ROOT to the folder that stands for /buckets.")
        } else {
            error
        }
    })
}

/// Reads a user's text file. `what` names it in errors.
pub fn read_text(what: &str, path: &Path) -> Result<String> {
    text::decode(&read(what, path)?)
        .map_err(|error| Error { fact: format!("cannot read {what} {}: {}", shown(path), error.fact), ..error })
}

/// A key or a login entry may have been put where its file's name belongs.
pub fn shown(path: &Path) -> String {
    const LONGEST_NAME: usize = 100;
    let text = path.to_string_lossy();
    let is_path =
        !text.contains(['=', '"', '\n']) && path.iter().all(|part| part.len() <= LONGEST_NAME) && text.len() < 300;
    if is_path { text.into_owned() } else { "(not shown)".to_owned() }
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}
