//! A table at one moment, and the protocol that takes it to the next.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use kafka_import_base::{Error, ErrorKind, Result};
use serde_json::Map;

use super::catalog::{Answer, Catalog};
use super::draft::{Draft, now_ms};
use super::ledger::{CHECKPOINTS, Ledger};
use super::manifest::{self, DataFile, Entry};
use super::manifest_list::{self, ManifestFile};
use super::metadata::{MAIN, Metadata, Reference, Snapshot, Texts, Update};
use crate::storage::Storage;

/// A time in milliseconds. The files of drafts that began before it may have been deleted as orphans.
pub(super) const SWEPT_BEFORE: &str = "kafka-import.swept-before-ms";
/// Other engines take no file for an orphan whose folder starts with an underscore.
pub(super) const STAGING: &str = "_kafka/staging";
pub(super) const REJECTED: &str = "_kafka/rejected";

pub(super) struct Table {
    pub metadata: Metadata,
    pub ledger: Ledger,
    /// Of its current snapshot.
    pub manifests: Vec<ManifestFile>,
    pub storage: Arc<Storage>,
    catalog: Arc<dyn Catalog>,
    stall_timeout: Duration,
}

/// The next snapshot, and what else changes with it.
pub(super) struct Change {
    pub operation: &'static str,
    pub manifests: Vec<ManifestFile>,
    pub added: Totals,
    pub removed: Totals,
    pub ledger: Ledger,
    pub updates: Vec<Update>,
}

/// Files, rows and bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals([i64; 3]);

impl Totals {
    pub(super) fn of<'a>(files: impl Iterator<Item = &'a DataFile>) -> Self {
        Self(files.fold([0; 3], |[files, rows, bytes], file| [files + 1, rows + file.rows, bytes + file.bytes]))
    }

    pub(super) fn is_any(self) -> bool {
        self.0[0] > 0
    }
}

pub(super) fn conflict(cause: &str) -> Error {
    Error::outage(format!("another writer came in between: {cause}"))
        .of_kind(ErrorKind::Conflict)
        .hint("Run it again. Exports that share a table need different PARTITIONS.")
}

impl Table {
    /// `None` if there is no such table.
    pub(super) fn load(
        catalog: &Arc<dyn Catalog>,
        storage: &Arc<Storage>,
        stall_timeout: Duration,
    ) -> Result<Option<Self>> {
        let mut failed = None;
        while let Some(metadata) = catalog.load(storage)? {
            match metadata.current().map_or(Ok(Vec::new()), |current| manifests_of(storage, current)) {
                // Its snapshot may have expired since.
                Err(_) if failed.replace(metadata.current_snapshot_id) != Some(metadata.current_snapshot_id) => {}
                manifests => {
                    let (ledger, storage, catalog) = (Ledger::of(&metadata)?, storage.clone(), catalog.clone());
                    return Ok(Some(Self { metadata, ledger, manifests: manifests?, storage, catalog, stall_timeout }));
                }
            }
        }
        Ok(None)
    }

    fn reload(&mut self) -> Result<()> {
        let loaded = Self::load(&self.catalog, &self.storage, self.stall_timeout)?;
        *self = loaded.filter(|loaded| loaded.metadata.table_uuid == self.metadata.table_uuid).ok_or_else(|| {
            Error::outage("the table was dropped during the export").hint("The next export makes it anew.")
        })?;
        Ok(())
    }

    pub(super) fn entries(&self, manifest: &ManifestFile) -> Result<Vec<Entry>> {
        manifest::read(&self.storage.read_range(&manifest.location, 0..manifest.bytes as u64)?, manifest)
    }

    pub(super) fn has_rows(&self) -> bool {
        self.manifests.iter().any(|manifest| !manifest.has_deletes && manifest.has_live_files())
    }

    /// The sequence number of its newest delete files. They may apply to any data that is not newer.
    pub(super) fn newest_deletes(&self) -> Option<i64> {
        let deletes = self.manifests.iter().filter(|manifest| manifest.has_deletes && manifest.has_live_files());
        deletes.map(|manifest| manifest.sequence_number).max()
    }

    /// Moves the last commit's rejected records into sight, unless that is done.
    pub(super) fn publish_rejected(&mut self) -> Result<()> {
        while let Some(name) = self.ledger.rejected.last() {
            let [from, to] = [STAGING, REJECTED].map(|folder| format!("{}/{name}", self.metadata.folder(folder)));
            self.storage.rename(&from, &to)?;
            self.ledger.rejected.pop();
        }
        Ok(())
    }

    /// Makes the draft's snapshot at most once. `change` is asked for each attempt, with the table as it is then.
    pub(super) fn commit(&mut self, draft: &Draft, change: impl Fn(&Self) -> Result<Change>) -> Result<()> {
        let mut sent = Vec::new();
        let outcome = self.keep_trying(draft, change, &mut sent);
        if let Some(made) = self.metadata.snapshot(draft.snapshot_id) {
            let unused = sent.iter().map(|attempt| &attempt.manifest_list).filter(|list| **list != made.manifest_list);
            let _ = self.storage.delete(unused);
            return outcome;
        }
        // Only another snapshot in its place proves that an attempt has failed, and will not arrive late.
        let has_lost = |attempt: &Snapshot| {
            self.metadata.snapshots.iter().any(|other| other.sequence_number == attempt.sequence_number)
        };
        if outcome.is_err() && sent.iter().all(has_lost) {
            draft.discard();
        }
        outcome
    }

    fn keep_trying(
        &mut self,
        draft: &Draft,
        change: impl Fn(&Self) -> Result<Change>,
        sent: &mut Vec<Snapshot>,
    ) -> Result<()> {
        let (deadline, mut longest_pause) = (Instant::now() + self.stall_timeout, 10);
        loop {
            if self.metadata.property(SWEPT_BEFORE)?.is_some_and(|swept: i64| draft.started_ms < swept) {
                return Err(conflict(
                    "it has removed the orphans, and this commit's files are old enough to be among them",
                )
                .hint("Check this machine's clock, or raise the table's kafka-import.orphan-age-ms."));
            }
            self.publish_rejected()?;
            let (snapshot, manifests, updates) = self.prepare(draft, change(self)?)?;
            let answer = self.catalog.commit(&self.storage, &self.metadata, updates);
            let cause = match answer {
                Answer::Committed(metadata) => {
                    sent.push(snapshot);
                    (self.ledger, self.metadata) = (Ledger::of(&metadata)?, *metadata);
                    self.manifests = manifests;
                    return if self.metadata.current_snapshot_id == Some(draft.snapshot_id) {
                        Ok(())
                    } else {
                        self.reload()
                    };
                }
                Answer::Refused(cause) => {
                    let _ = self.storage.delete([&snapshot.manifest_list]);
                    cause
                }
                Answer::Unknown(cause) => {
                    sent.push(snapshot);
                    cause
                }
            };
            thread::sleep(Duration::from_millis(fastrand::u64(..longest_pause)));
            longest_pause = (2 * longest_pause).min(1000);
            let unsure = |error: Error| match sent.is_empty() {
                true => error,
                false => {
                    error.detail("The commit may have been made. The next export finds out, and repeats no record.")
                }
            };
            let before = self.metadata.last_sequence_number;
            self.reload().map_err(unsure)?;
            if self.metadata.snapshot(draft.snapshot_id).is_some() {
                return Ok(());
            }
            // Some catalogs call a commit invalid whose sequence number another branch has taken.
            if Instant::now() > deadline || !cause.retryable && self.metadata.last_sequence_number == before {
                return Err(unsure(cause));
            }
        }
    }

    /// Writes the list of manifests.
    fn prepare(&self, draft: &Draft, change: Change) -> Result<(Snapshot, Vec<ManifestFile>, Vec<Update>)> {
        let (base, snapshot_id, mut summary) = (&self.metadata, draft.snapshot_id, self.summary(&change));
        let (Change { manifests, ledger, mut updates, .. }, sequence_number) = (change, base.last_sequence_number + 1);
        let (newest, brief) = ledger.texts(snapshot_id);
        summary.insert(CHECKPOINTS.to_owned(), brief);
        let schema_id = updates.iter().fold(base.current_schema_id, |id, update| match update {
            Update::SetCurrentSchema { schema_id } => *schema_id,
            _ => id,
        });
        let snapshot = Snapshot {
            sequence_number,
            snapshot_id,
            parent_snapshot_id: base.current_snapshot_id,
            timestamp_ms: now_ms().max(base.last_updated_ms),
            summary,
            manifest_list: draft.location(&base.folder_for("metadata"), "-list.avro"),
            other: Map::from_iter([("schema-id".to_owned(), schema_id.into())]),
        };
        let manifests = Vec::from_iter(manifests.into_iter().map(|manifest| manifest.committed_at(sequence_number)));
        draft.put(&snapshot.manifest_list, manifest_list::write(&manifests, &snapshot)?)?;
        let other = base.refs.get(MAIN).map(|main| main.other.clone()).unwrap_or_default();
        updates.extend([
            Update::AddSnapshot { snapshot: snapshot.clone() },
            Update::SetSnapshotRef {
                ref_name: MAIN,
                reference: Reference { snapshot_id, kind: "branch".to_owned(), other },
            },
            Update::SetProperties { updates: Texts::from([(CHECKPOINTS.to_owned(), newest)]) },
        ]);
        Ok((snapshot, manifests, updates))
    }

    /// Engines take the totals for the table's statistics.
    fn summary(&self, Change { operation, added, removed, .. }: &Change) -> Texts {
        let before = |name: &str| match self.metadata.current() {
            Some(parent) => parent.summary.get(name)?.parse::<i64>().ok(),
            None => Some(0),
        };
        let mut counts = Vec::new();
        let names = [("data-files", "deleted"), ("records", "deleted"), ("files-size", "removed")];
        for (((name, gone), added), removed) in names.into_iter().zip(added.0).zip(removed.0) {
            let changes = [(format!("added-{name}"), added), (format!("{gone}-{name}"), removed)];
            counts.extend(changes.into_iter().filter(|(_, count)| *count > 0));
            let total = format!("total-{name}");
            counts.extend(before(&total).map(|before| (total, before + added - removed)));
        }
        for name in ["total-delete-files", "total-position-deletes", "total-equality-deletes"] {
            counts.extend(before(name).map(|count| (name.to_owned(), count)));
        }
        let counts = counts.into_iter().map(|(name, count)| (name, count.to_string()));
        counts.chain([("operation".to_owned(), operation.to_string())]).collect()
    }
}

pub(super) fn manifests_of(storage: &Storage, snapshot: &Snapshot) -> Result<Vec<ManifestFile>> {
    manifest_list::read(&storage.read(&snapshot.manifest_list)?, &snapshot.manifest_list)
}
