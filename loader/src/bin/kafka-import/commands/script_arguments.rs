//! A database and a script, as `run` and `check` take them.

use std::fs::File;
use std::io::{self, Read, stdin};
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use kafka_import_base::{Error, Result, text};
use kafka_import_loader::Format;
use kafka_import_request::{MAX_SCRIPT_BYTES, script_too_large};

#[derive(Args)]
pub(super) struct ScriptArguments {
    /// The DuckDB file, which `run` creates if it is missing, or :memory:
    // DuckDB would take an empty name, as from an unset shell variable, for a database in memory.
    #[arg(value_name = "DB", value_parser = NonEmptyStringValueParser::new())]
    pub database: String,

    /// The script, or - for standard input
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    file: Option<PathBuf>,

    /// The script itself
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    command: Option<String>,

    /// How results are written to standard output
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    pub format: Format,
}

impl ScriptArguments {
    pub(super) fn script(&self) -> Result<String> {
        self.file.as_deref().map_or_else(|| Ok(self.command.clone().unwrap_or_default()), read_script)
    }
}

pub(super) fn read_script(path: &Path) -> Result<String> {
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
