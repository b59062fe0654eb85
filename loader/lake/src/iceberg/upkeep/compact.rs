//! Merges an export's own manifests, and its small data files.

use std::collections::{BTreeMap, HashSet};

use kafka_import_base::{Cancel, Error, Result};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use rayon::prelude::*;

use crate::batches::interrupted;
use crate::file_size::FileSize;
use crate::files::Files;
use crate::iceberg::data_files::{DataFiles, schema_id_of};
use crate::iceberg::draft::{Draft, prefix, started_ms};
use crate::iceberg::manifest::{DataFile, Entry, Status};
use crate::iceberg::manifest_list::ManifestFile;
use crate::iceberg::partition::Layout;
use crate::iceberg::schema::{Field, Schema};
use crate::iceberg::table::{Change, Table, Totals, conflict};

/// A manifest of this size is left as it is, with its files.
const FULL_MANIFEST_BYTES: i64 = 2 << 20;
/// These bound the memory and the time of one round.
const MOST_MANIFEST_BYTES: i64 = 8 << 20;
const LARGEST_SMALL_FILE: i64 = 64 << 20;
const MOST_DATA_BYTES: i64 = 1 << 30;

/// One manifest in the place of several.
pub(super) struct Rewrite {
    replaced: Vec<ManifestFile>,
    merged: ManifestFile,
    added: Totals,
    removed: Totals,
}

impl Rewrite {
    pub(super) fn apply(&self, change: &mut Change) -> Result<()> {
        let before = change.manifests.len();
        change.manifests.retain(|manifest| self.replaced.iter().all(|old| old.location != manifest.location));
        if before - change.manifests.len() != self.replaced.len() {
            return Err(conflict("it has rewritten the same files"));
        }
        change.manifests.insert(0, self.merged.clone());
        (change.operation, change.added, change.removed) = ("replace", self.added, self.removed);
        Ok(())
    }
}

pub(super) fn mergeable(table: &Table) -> Vec<ManifestFile> {
    let prefix = prefix(&table.metadata);
    let is_mergeable = |manifest: &&ManifestFile| {
        started_ms(&prefix, &manifest.location).is_some()
            && manifest.spec_id == table.metadata.default_spec_id
            && manifest.bytes < FULL_MANIFEST_BYTES
    };
    table.manifests.iter().filter(is_mergeable).cloned().collect()
}

/// `None` if there is nothing to merge.
pub(super) fn rewrite(
    table: &Table,
    draft: &Draft,
    mut replaced: Vec<ManifestFile>,
    file_size: FileSize,
    cancel: &Cancel,
) -> Result<Option<Rewrite>> {
    let mut room = MOST_MANIFEST_BYTES;
    replaced.retain(|manifest| {
        room -= manifest.bytes;
        room >= 0
    });
    if replaced.len() < 2 {
        return Ok(None);
    }
    let (metadata, entries) = (&table.metadata, replaced.par_iter().map(|manifest| table.entries(manifest)));
    let mut entries = Vec::from_iter(entries.collect::<Result<Vec<_>>>()?.into_iter().flatten().filter(Entry::is_live));
    let (mut added, mut compacted) = (Vec::new(), HashSet::new());
    for (schema_id, files) in chosen(table, &entries, (file_size.0 as i64 / 2).min(LARGEST_SMALL_FILE)) {
        let Some(schema) = metadata.schemas.iter().find(|schema| schema.schema_id == schema_id) else { continue };
        let merged =
            Files::new(DataFiles::new(draft, metadata.folder_for("data"), schema), schema.arrow(), file_size.0)?;
        // One partition after another, so that few files are open.
        for of_partition in files.chunk_by(|one, next| one.partition == next.partition) {
            of_partition.par_iter().try_for_each(|file| copy(table, file, schema, &merged, cancel))?;
        }
        added.extend(merged.finish()?);
        compacted.extend(files.iter().map(|file| file.location.clone()));
    }
    for entry in &mut entries {
        (entry.status, entry.snapshot_id) = match compacted.contains(&entry.file.location) {
            true => (Status::Deleted, draft.snapshot_id),
            false => (Status::Existing, entry.snapshot_id),
        };
    }
    let removed = Totals::of(entries.iter().filter(|entry| !entry.is_live()).map(|entry| &entry.file));
    let totals = Totals::of(added.iter());
    entries.extend(added.into_iter().map(|file| Entry::added(draft.snapshot_id, file)));
    let merged =
        draft.manifest(metadata, &entries, &Layout::new(metadata.schema().clone(), metadata.spec().clone())?)?;
    Ok(Some(Rewrite { replaced, merged, added: totals, removed }))
}

/// The files to compact, by their schema, with those of a partition together.
fn chosen<'a>(table: &Table, entries: &'a [Entry], small: i64) -> BTreeMap<i32, Vec<&'a DataFile>> {
    let (mut alike, deletes) = (BTreeMap::<_, Vec<_>>::new(), table.newest_deletes());
    for Entry { file, sequence_numbers, .. } in entries {
        // A copy would bring back the rows that delete files hide.
        if file.bytes < small && sequence_numbers.map(|(of_data, _)| of_data) > deletes {
            alike.entry((schema_id_of(&file.location), &file.partition)).or_default().push(file);
        }
    }
    let (mut chosen, mut room) = (BTreeMap::<_, Vec<_>>::new(), MOST_DATA_BYTES);
    for ((schema_id, _), mut files) in alike {
        files.sort_by_key(|file| file.bytes);
        let mut total: i64 = files.iter().map(|file| file.bytes).sum();
        // A file joins only if it grows by half, so a row is rewritten a few times and not at every round.
        while let Some(left_out) = files.pop_if(|largest| total > room || largest.bytes > 2 * (total - largest.bytes)) {
            total -= left_out.bytes;
        }
        if let Some(schema_id) = schema_id.filter(|_| files.len() > 1) {
            room -= total;
            chosen.entry(schema_id).or_default().extend(files);
        }
    }
    chosen
}

fn copy(table: &Table, file: &DataFile, schema: &Schema, merged: &Files<DataFiles>, cancel: &Cancel) -> Result<()> {
    if cancel.is_cancelled() {
        return Err(interrupted());
    }
    let unreadable = |error: ParquetError| Error::new(format!("cannot compact {}: {error}", file.location));
    let bytes = table.storage.read_range(&file.location, 0..file.bytes as u64)?;
    let options = ArrowReaderOptions::new().with_schema(schema.arrow());
    let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(bytes, options).map_err(unreadable)?;
    let leaves = schema.fields.iter().flat_map(Field::all).filter(|field| field.ty.parts().is_empty());
    let ids = reader.parquet_schema().columns().iter().map(|column| column.self_type().get_basic_info());
    let (has_schema, mut rows) =
        (ids.map(|info| info.has_id().then(|| info.id())).eq(leaves.map(|leaf| Some(leaf.id))), 0);
    for batch in reader.build().map_err(unreadable)? {
        let batch = batch.map_err(|error| unreadable(error.into()))?;
        rows += batch.num_rows() as i64;
        merged.add(file.partition.clone(), batch)?;
    }
    if !has_schema || rows != file.rows {
        return Err(Error::new(format!(
            "cannot compact {}: it is not the file that its manifest describes",
            file.location
        )));
    }
    Ok(())
}
