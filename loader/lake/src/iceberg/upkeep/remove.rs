//! Deletes files that exports wrote, once no snapshot needs them.

use std::collections::{HashMap, HashSet};

use kafka_import_base::Result;
use rayon::prelude::*;

use crate::iceberg::draft::{name_of, prefix, started_ms};
use crate::iceberg::ledger::is_own;
use crate::iceberg::manifest_list::ManifestFile;
use crate::iceberg::metadata::Snapshot;
use crate::iceberg::table::{STAGING, Table, manifests_of};

/// Locations by their names, which are the same however a writer spells the bucket.
type Unwanted = HashMap<String, String>;

/// The lists and manifests of snapshots that have just been expired, and the data files that these had compacted.
pub(super) fn of_expired(table: &Table, expired: &[Snapshot]) -> Result<()> {
    let Some(newest) = expired.iter().map(|snapshot| snapshot.sequence_number).max() else { return Ok(()) };
    let manifests = manifests_in(table, &Vec::from_iter(expired))?;
    let mut locations = Vec::from_iter(expired.iter().map(|snapshot| snapshot.manifest_list.clone()));
    locations.extend(manifests.iter().map(|manifest| manifest.location.clone()));
    let compactions = expired.iter().filter(|snapshot| snapshot.summary.contains_key("deleted-data-files"));
    for snapshot in compactions {
        for manifest in manifests.iter().filter(|manifest| manifest.snapshot_id == snapshot.snapshot_id) {
            let compacted = table.entries(manifest)?.into_iter().filter(|entry| !entry.is_live());
            locations.extend(compacted.map(|entry| entry.file.location));
        }
    }
    // An export's snapshot has only its parent's files and new ones, so the parent speaks for it.
    let kept = HashSet::<_>::from_iter(table.metadata.snapshots.iter().map(|snapshot| snapshot.snapshot_id));
    let is_spoken_for = |snapshot: &Snapshot| {
        is_own(snapshot)
            && snapshot.sequence_number > newest
            && snapshot.parent_snapshot_id.is_some_and(|id| kept.contains(&id))
    };
    let others = table.metadata.snapshots.iter().filter(|snapshot| !is_spoken_for(snapshot));
    delete_unless_needed(table, locations, &Vec::from_iter(others))
}

/// Those of drafts that began before `fence` and were never committed, or that an expiry left behind.
pub(super) fn orphans(table: &mut Table, fence: i64) -> Result<()> {
    table.publish_rejected()?;
    let (metadata, mut locations) = (&table.metadata, Vec::new());
    let (prefix, usual) = (prefix(metadata), ["data", "metadata", STAGING, "_kafka"].map(|name| metadata.folder(name)));
    for folder in
        HashSet::<_>::from_iter(usual.into_iter().chain(["data", "metadata"].map(|kind| metadata.folder_for(kind))))
    {
        let names = table.storage.names(&folder, &prefix)?.into_iter();
        let old = names.filter(|name| started_ms(&prefix, name).is_some_and(|started| started < fence));
        locations.extend(old.map(|name| format!("{folder}/{name}")));
    }
    delete_unless_needed(table, locations, &Vec::from_iter(&metadata.snapshots))
}

/// If anything of `snapshots` cannot be read, nothing is deleted.
fn delete_unless_needed(table: &Table, locations: Vec<String>, snapshots: &[&Snapshot]) -> Result<()> {
    let prefix = prefix(&table.metadata);
    let own = locations.into_iter().filter(|location| started_ms(&prefix, location).is_some());
    let mut unwanted: Unwanted = own.map(|location| (name_of(&location).to_owned(), location)).collect();
    let manifests = manifests_in(table, snapshots)?;
    let lists = table.metadata.snapshots.iter().map(|snapshot| &snapshot.manifest_list);
    for location in lists.chain(manifests.iter().map(|manifest| &manifest.location)) {
        unwanted.remove(name_of(location));
    }
    if unwanted.keys().any(|name| name.ends_with(".parquet")) {
        let needed = manifests.par_iter().filter(|manifest| !manifest.has_deletes).map(|manifest| {
            let live = table.entries(manifest)?.into_iter().filter(|entry| entry.is_live());
            let names = live.map(|entry| name_of(&entry.file.location).to_owned());
            Ok(Vec::from_iter(names.filter(|name| unwanted.contains_key(name))))
        });
        needed.collect::<Result<Vec<_>>>()?.iter().flatten().for_each(|name| drop(unwanted.remove(name)));
    }
    table.storage.delete(unwanted.values())
}

/// Each once.
fn manifests_in(table: &Table, snapshots: &[&Snapshot]) -> Result<Vec<ManifestFile>> {
    let mut all = HashMap::new();
    for some in snapshots.chunks(64) {
        let lists =
            some.par_iter().map(|snapshot| manifests_of(&table.storage, snapshot)).collect::<Result<Vec<_>>>()?;
        all.extend(lists.into_iter().flatten().map(|manifest| (manifest.location.clone(), manifest)));
    }
    Ok(all.into_values().collect())
}
