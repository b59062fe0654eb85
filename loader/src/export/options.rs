//! The arguments of `kafka-import export`.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::Args;
use kafka_import_core::{Error, Result};

use super::manifest::Manifest;
use crate::commands::run::duration;
use crate::output::Format;

#[derive(Args)]
pub struct Arguments {
    /// The folder of Parquet files, which is created if it is missing
    #[arg(value_parser = folder)]
    pub folder: PathBuf,

    /// An import's properties, such as BOOTSTRAP_SERVERS=localhost:9092 TOPIC_NAME=sales
    #[arg(value_name = "NAME=VALUE", required = true)]
    pub properties: Vec<String>,

    /// Hive partitions: columns, or kafka_date for the record's date. The first rows fix them
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    partition_by: Vec<String>,

    /// The size at which a file is completed
    #[arg(long, value_name = "SIZE", default_value = "128MiB")]
    pub file_size: FileSize,

    /// Commit again and again, until all that was there at the start has been read
    #[arg(long)]
    pub until_caught_up: bool,

    /// Commit as usual, then exit 1 if any record was rejected
    #[arg(long)]
    pub fail_on_rejects: bool,

    /// How long to wait while another export has the folder, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = duration)]
    pub lock_timeout: Duration,

    /// How the report is written to standard output
    #[arg(long, value_enum, default_value_t = Format::Table, ignore_case = true)]
    pub format: Format,

    /// From the scheduler: the database whose status shows this export
    #[arg(long, hide = true)]
    pub status_of: Option<PathBuf>,
}

impl Arguments {
    /// Readers refuse a folder whose files lie at different levels.
    pub(super) fn partition_by(&self, manifest: &Manifest) -> Result<Vec<String>> {
        let given: Vec<_> = self.partition_by.iter().map(|name| name.trim().to_ascii_lowercase()).collect();
        let stored = &manifest.partition_by;
        if given.is_empty() && !manifest.state.columns.is_empty() {
            return Ok(stored.clone());
        }
        if given != *stored && !manifest.state.columns.is_empty() {
            let how =
                if stored.is_empty() { "without partitions".to_owned() } else { format!("by {}", stored.join(", ")) };
            return Err(Error::new(format!(
                "{} is laid out {how}, not by {}",
                self.folder.display(),
                given.join(", ")
            ))
            .hint("Leave --partition-by out, or use a new folder."));
        }
        Ok(given)
    }
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    let is_property = |(name, _)| kafka_import_core::properties::table::named(name).is_some();
    match text {
        _ if text.is_empty() || text.split_once('=').is_some_and(is_property) => Err("the folder comes first"),
        _ if text.contains("://") => Err("it must be on a file system, since a commit needs renames and a lock"),
        _ => Ok(text.into()),
    }
}

/// In bytes.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct FileSize(pub usize);

impl FromStr for FileSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let unit = match unit.trim() {
            "b" => 1,
            "kb" => 1_000,
            "mb" => 1_000_000,
            "gb" => 1_000_000_000,
            "kib" => 1 << 10,
            "mib" => 1 << 20,
            "gib" => 1 << 30,
            _ => 0,
        };
        let bytes = number.parse::<usize>().ok().and_then(|number| number.checked_mul(unit));
        bytes
            .filter(|&bytes| bytes > 0)
            .map(Self)
            .ok_or("write a whole number with its unit, such as 500kB, 128MiB or 1GB")
    }
}

impl TryFrom<String> for FileSize {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
