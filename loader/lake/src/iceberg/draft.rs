//! The files of a commit that is still to be made, and the names by which exports know their own.
//!
//! A name has the table's id, so that no other table's file is taken for ours, and the time when its draft began.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use kafka_import_base::{Result, lock};

use super::manifest::{self, Entry};
use super::manifest_list::ManifestFile;
use super::metadata::Metadata;
use super::partition::Layout;
use crate::storage::Storage;

pub(super) struct Draft {
    pub snapshot_id: i64,
    pub started_ms: i64,
    pub storage: Arc<Storage>,
    stem: String,
    locations: Mutex<Vec<String>>,
}

/// How the names of all files start that exports write for this table.
pub(super) fn prefix(metadata: &Metadata) -> String {
    format!("kafka-{}-", String::from_iter(metadata.table_uuid.chars().filter(char::is_ascii_hexdigit).take(12)))
}

pub(super) fn name_of(location: &str) -> &str {
    location.rsplit('/').next().unwrap_or(location)
}

/// When a file's draft began, if an export wrote it.
pub(super) fn started_ms(prefix: &str, location: &str) -> Option<i64> {
    let (time, rest) = name_of(location).strip_prefix(prefix)?.split_once('-')?;
    rest.split_once('-').filter(|(unique, _)| unique.len() == 16).and(time.parse().ok())
}

/// For a file that lives only for a moment.
pub(super) fn scratch_name(metadata: &Metadata) -> String {
    format!("{}-0.tmp", stem(metadata, now_ms(), unique()))
}

pub(super) fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}

fn unique() -> i64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    ((high ^ low) >> 1) as i64
}

fn stem(metadata: &Metadata, started_ms: i64, unique: i64) -> String {
    format!("{}{started_ms}-{unique:016x}", prefix(metadata))
}

impl Draft {
    pub(super) fn new(metadata: &Metadata, storage: &Arc<Storage>) -> Self {
        let (snapshot_id, started_ms) = (unique(), now_ms());
        let stem = stem(metadata, started_ms, snapshot_id);
        Self { snapshot_id, started_ms, storage: storage.clone(), stem, locations: Mutex::default() }
    }

    /// For a new file.
    pub(super) fn location(&self, folder: &str, ending: &str) -> String {
        let mut locations = lock(&self.locations);
        let location = format!("{folder}/{}-{}{ending}", self.stem, locations.len());
        locations.push(location.clone());
        location
    }

    pub(super) fn put(&self, location: &str, bytes: Vec<u8>) -> Result<()> {
        self.storage.put(location, bytes, &format!("{}.tmp", name_of(location)))
    }

    pub(super) fn manifest(&self, metadata: &Metadata, entries: &[Entry], layout: &Layout) -> Result<ManifestFile> {
        let (location, bytes) =
            (self.location(&metadata.folder_for("metadata"), "-m.avro"), manifest::write(entries, layout)?);
        let manifest = ManifestFile::new(location, bytes.len(), self.snapshot_id, entries, layout);
        self.put(&manifest.location, bytes).map(|()| manifest)
    }

    /// Only once it is certain that no commit names them. What cannot be deleted now is an orphan, for later.
    pub(super) fn discard(&self) {
        let _ = self.storage.delete(&*lock(&self.locations));
    }
}
