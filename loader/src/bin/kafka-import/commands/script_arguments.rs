//! A database and a script, as `run` and `check` take them.

use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use kafka_import_base::Result;
use kafka_import_loader::{Format, read_script};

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
