//! `kafka-import run`.

use std::fs::File;
use std::io::{self, Read, stdin};
use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use kafka_import_core::statement::{MAX_SCRIPT_BYTES, script_too_large};
use kafka_import_core::{Error, Result, text};

use crate::output::Format;
use crate::script;

#[derive(Args)]
#[command(override_usage = "kafka-import run [OPTIONS] <DB> <FILE>\n       kafka-import run [OPTIONS] <DB> -c <SQL>")]
pub struct Arguments {
    /// The DuckDB file, which is created if it is missing, or :memory:
    // DuckDB would take an empty name, as from an unset shell variable, for a database in memory.
    #[arg(value_name = "DB", value_parser = NonEmptyStringValueParser::new())]
    database: String,

    /// The script, or - for standard input
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    file: Option<PathBuf>,

    /// The script itself
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    command: Option<String>,

    /// How results are written to standard output
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    format: Format,

    /// Run and commit as usual, then exit 1 if any record was rejected
    #[arg(long)]
    fail_on_rejects: bool,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let script = match &arguments.file {
        Some(path) => read_script(path)?,
        None => arguments.command.unwrap_or_default(),
    };
    match script::run(&arguments.database, &script, arguments.format)? {
        rejected @ 1.. if arguments.fail_on_rejects => Err(Error::new(format!("records were rejected: {rejected}"))
            .detail("The script ran to its end, and what it committed is kept.")
            .hint("They are in _kafka.rejected. Once the table is mended, PRAGMA kafka_retry_rejected imports them.")),
        _ => Ok(()),
    }
}

fn read_script(path: &Path) -> Result<String> {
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
