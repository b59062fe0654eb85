//! A table without a catalog, laid out as Hadoop's are: whoever creates `vN.metadata.json` has made commit N.

use std::sync::OnceLock;

use kafka_import_base::{Error, Result};
use serde_json::json;

use super::{Answer, Catalog};
use crate::iceberg::draft::{now_ms, scratch_name};
use crate::iceberg::metadata::{Metadata, Texts, Update};
use crate::iceberg::schema::{Field, Schema};
use crate::storage::{Storage, is_same_folder, no_conditional_writes};

pub(in crate::iceberg) struct PathCatalog {
    location: String,
    is_store_proven: OnceLock<()>,
}

impl PathCatalog {
    pub(in crate::iceberg) fn new(location: String) -> Self {
        Self { location, is_store_proven: OnceLock::new() }
    }

    fn file(&self, version: u64) -> String {
        format!("{}/metadata/v{version}.metadata.json", self.location)
    }

    /// In rising order. Only a listing is sure to find the newest: the hint may be stale, and old ones are deleted.
    fn versions(&self, storage: &Storage) -> Result<Vec<u64>> {
        let names = storage.names(&format!("{}/metadata", self.location), "v")?;
        if names.iter().any(|name| name.ends_with(".gz.metadata.json") || name.ends_with(".metadata.json.gz")) {
            return Err(Error::new(format!(
                "{} has compressed metadata files, which exports cannot share",
                self.location
            )));
        }
        let mut versions =
            Vec::from_iter(names.iter().filter_map(|name| name[1..].strip_suffix(".metadata.json")?.parse().ok()));
        versions.sort_unstable();
        Ok(versions)
    }

    /// Makes the hint name the newest version, which was `version` a moment ago, and returns all that there are.
    fn point_to(&self, storage: &Storage, mut version: u64, metadata: &Metadata) -> Result<Vec<u64>> {
        loop {
            storage.put(&self.hint(), version.to_string(), &scratch_name(metadata))?;
            match self.versions(storage)? {
                // A rival's newer hint may just have been overwritten.
                versions if versions.last() > Some(&version) => version = versions[versions.len() - 1],
                versions => return Ok(versions),
            }
        }
    }

    fn hint(&self) -> String {
        format!("{}/metadata/version-hint.text", self.location)
    }

    /// Some stores take the condition and ignore it. The file stays, so that later exports need one request.
    fn prove_store(&self, storage: &Storage, metadata: &Metadata) -> Result<()> {
        let (probe, text) = (format!("{}/_kafka/probe", self.location), "A conditional write must not replace this.\n");
        let is_written = || storage.create(&probe, text, &scratch_name(metadata));
        if self.is_store_proven.get().is_none() && is_written()? && is_written()? {
            return Err(no_conditional_writes());
        }
        let _ = self.is_store_proven.set(());
        Ok(())
    }

    fn refuse_other_content(&self, storage: &Storage) -> Result<()> {
        let place = &self.location;
        let has = |folder: &str, ending: &str| {
            Ok::<_, Error>(storage.names(&format!("{place}/{folder}"), "")?.iter().any(|name| name.ends_with(ending)))
        };
        let error = if has("_kafka", "manifest.json")? {
            Error::new(format!("{place} is a folder of Parquet files"))
                .hint("Leave --table-format out, or use a new folder.")
        } else if has("metadata", ".metadata.json")? {
            Error::new(format!("{place} holds a table that a catalog keeps, whose readers would not see this export"))
                .hint("Give the table's name, and --catalog.")
        } else if storage.is_used(&format!("{place}/data"))? {
            Error::new(format!("{place} has data files but no metadata, so there is no telling where to resume"))
                .hint("Restore its metadata, or use a new place.")
        } else {
            return Ok(());
        };
        // A rival writes its files only after its metadata.
        if self.versions(storage)?.is_empty() { Err(error) } else { Ok(()) }
    }

    fn try_commit(&self, storage: &Storage, next: Metadata, kept: Option<u64>) -> Result<Metadata> {
        let taken = || Error::outage(format!("other writers kept committing to {}", self.location));
        let json = serde_json::to_vec(&next).expect("it is plain data");
        if !storage.create(&self.file(next.version), json, &scratch_name(&next))? {
            return Err(taken());
        }
        // A writer that has slept for long can create a version again that was deleted.
        if self.versions(storage)?.last() != Some(&next.version) {
            return Err(taken());
        }
        let versions = self.point_to(storage, next.version, &next)?;
        let old = versions.into_iter().filter(|version| kept.is_some_and(|kept| version + kept < next.version));
        // The next commit tries again.
        let _ = storage.delete(old.map(|version| self.file(version)));
        Ok(next)
    }
}

impl Catalog for PathCatalog {
    fn load(&self, storage: &Storage) -> Result<Option<Metadata>> {
        let mut vanished = None;
        let metadata = loop {
            let Some(version) = self.versions(storage)?.pop() else { return Ok(None) };
            match storage.read_if_there(&self.file(version))? {
                Some(json) => break Metadata { version, ..Metadata::parse(&json, &self.location)? },
                None if vanished.replace(version) != Some(version) => {}
                None => return Err(Error::outage(format!("{} is listed, and cannot be read", self.file(version)))),
            }
        };
        if !is_same_folder(&metadata.location, &self.location) {
            return Err(Error::new(format!("the table in {} was made in {}", self.location, metadata.location))
                .detail("Iceberg names its files by their whole paths, so a copy still uses those of the original.")
                .hint("Move it back, or export to a new place."));
        }
        self.prove_store(storage, &metadata)?;
        // An export may have been killed between its commit and the hint.
        if storage.read_if_there(&self.hint())?.is_none_or(|hint| hint != metadata.version.to_string()) {
            self.point_to(storage, metadata.version, &metadata)?;
        }
        Ok(Some(metadata))
    }

    fn create(&self, storage: &Storage, schema: &Schema, properties: Texts) -> Result<()> {
        self.refuse_other_content(storage)?;
        let last_column_id = schema.fields.iter().flat_map(Field::all).map(|field| field.id).max();
        let json = json!({
            "format-version": 2, "table-uuid": uuid::Uuid::new_v4().to_string(), "location": self.location,
            "last-sequence-number": 0, "last-updated-ms": now_ms(), "last-column-id": last_column_id,
            "current-schema-id": schema.schema_id, "schemas": [schema],
            "default-spec-id": 0, "partition-specs": [{ "spec-id": 0, "fields": [] }], "last-partition-id": 999,
            "default-sort-order-id": 0, "sort-orders": [{ "order-id": 0, "fields": [] }],
            "properties": properties,
        })
        .to_string();
        let metadata = Metadata::parse(json.as_bytes(), &self.location)?;
        self.prove_store(storage, &metadata)?;
        storage.create(&self.file(1), json, &scratch_name(&metadata)).map(drop)
    }

    fn commit(&self, storage: &Storage, base: &Metadata, updates: Vec<Update>) -> Answer {
        let settings = || {
            let kept = base.property::<u32>("write.metadata.previous-versions-max")?.unwrap_or(100).max(1);
            Ok((kept, base.property("write.metadata.delete-after-commit.enabled")? == Some(true)))
        };
        let (kept, deletes) = match settings() {
            Ok(settings) => settings,
            Err(error) => return Answer::Refused(error),
        };
        let mut next = Metadata { version: base.version + 1, ..base.clone() };
        next.metadata_log
            .push(json!({ "timestamp-ms": base.last_updated_ms, "metadata-file": self.file(base.version) }));
        next.metadata_log.drain(..next.metadata_log.len().saturating_sub(kept as usize));
        updates.into_iter().for_each(|update| next.apply(update));
        // Even a file that is there already may be our own, from a request that was repeated.
        let committed = self.try_commit(storage, next, deletes.then_some(kept.into()));
        committed.map_or_else(Answer::Unknown, |next| Answer::Committed(Box::new(next)))
    }
}
