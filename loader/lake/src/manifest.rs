//! `_kafka/manifest.json`: where a folder resumes, and which files its last commit has yet to publish.

use std::path::{Component, Path, PathBuf};

use kafka_import_base::{Error, Result, text};
use kafka_import_engine::ExportState;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

/// The way on for a folder whose manifest cannot be restored.
pub(crate) const WITHOUT_MANIFEST: &str = "An older copy repeats the records exported since. Or export into a new folder, \
    and move these files in afterwards: give START_AT the offsets after the highest in them, since an earlier place \
    repeats records and a later one skips some.";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub version: u64,
    /// How many commits there have been.
    pub commit: u64,
    pub partition_by: Vec<String>,
    /// Relative to the folder.
    pub unpublished: Vec<PathBuf>,
    pub state: ExportState,
}

impl Default for Manifest {
    fn default() -> Self {
        Self {
            version: VERSION,
            commit: 0,
            partition_by: Vec::new(),
            unpublished: Vec::new(),
            state: ExportState::default(),
        }
    }
}

impl Manifest {
    pub(crate) fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let path = path.display();
        let damaged = |detail: String| {
            Error::new(format!("{path} is damaged")).detail(detail).hint(format!("Restore it. {WITHOUT_MANIFEST}"))
        };
        let text = text::decode(bytes).map_err(|error| damaged(error.fact))?;
        let Versioned { version } = serde_json::from_str(&text).map_err(|error| damaged(error.to_string()))?;
        if version > VERSION {
            return Err(Error::new(format!("{path} has version {version}, and this release knows only {VERSION}"))
                .hint("Upgrade kafka-import."));
        }
        let manifest: Self = serde_json::from_str(&text).map_err(|error| damaged(error.to_string()))?;
        let is_inside = |file: &PathBuf| file.components().all(|part| matches!(part, Component::Normal(_)));
        match manifest.unpublished.iter().find(|file| !is_inside(file)) {
            Some(file) => Err(damaged(format!("{} is outside the folder.", file.display()))),
            None => Ok(manifest),
        }
    }
}
