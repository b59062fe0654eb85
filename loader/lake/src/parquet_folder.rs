//! A folder of Parquet files as an export's destination.

use std::path::{Path, PathBuf};

use kafka_import_base::{Cancel, Error, Observer, Result};
use kafka_import_engine::{Evidence, ExportPass, ExportState, Exported};

use crate::append::Destination;
use crate::batches;
use crate::file_size::FileSize;
use crate::files::{Files, REJECTED_ENDING};
use crate::folder::{BOOKKEEPING, Folder};
use crate::hive::Partitioner;
use crate::manifest::Manifest;

/// A folder whose lock is held.
pub struct ParquetFolder {
    root: PathBuf,
    folder: Folder,
    partition_by: Vec<String>,
    file_size: FileSize,
}

impl ParquetFolder {
    /// Fails as an outage while another export has the folder. No `partition_by` means the layout that it has.
    pub fn open(root: &Path, partition_by: &[String], file_size: FileSize) -> Result<Self> {
        let folder = Folder::open(root)?;
        let partition_by = checked_layout(root, partition_by, &folder.manifest)?;
        Ok(Self { root: root.to_owned(), folder, partition_by, file_size })
    }

    fn stage(&self, pass: ExportPass, cancel: &Cancel, observer: &dyn Observer) -> Result<(Exported, Vec<PathBuf>)> {
        if pass.columns.is_empty() {
            return Ok((batches::run(pass, false, (cancel, observer), |_| Ok(()))?, Vec::new()));
        }
        let partitioner = Partitioner::new(&self.root, &self.partition_by, &pass.columns)?;
        let files = Files::new(self.folder.staging(".parquet"), partitioner.file_schema(), self.file_size.0)?;
        let mut exported = batches::run(pass, partitioner.needs_record_time(), (cancel, observer), |batch| {
            partitioner.split(&batch, |subfolder, rows| files.add(subfolder, rows))
        })?;
        let mut paths = files.finish()?;
        let staging = self.folder.staging(REJECTED_ENDING);
        paths.extend(Files::of_batches(staging, &rejected_folder(), &mut exported.rejected, self.file_size.0)?);
        Ok((exported, paths))
    }
}

impl Destination for ParquetFolder {
    type Written = Vec<PathBuf>;

    fn name(&self) -> String {
        self.root.to_string_lossy().into_owned()
    }

    /// Files may be moved away or merged at any time, so they have no say.
    fn state(&mut self) -> Result<(ExportState, Option<Evidence>)> {
        Ok((self.folder.manifest.state.clone(), None))
    }

    fn write(
        &mut self,
        pass: ExportPass,
        cancel: &Cancel,
        observer: &dyn Observer,
    ) -> Result<(Exported, Vec<PathBuf>)> {
        // The next export would discard them too.
        self.stage(pass, cancel, observer).inspect_err(|_| drop(self.folder.discard_staged()))
    }

    fn commit(&mut self, unpublished: Vec<PathBuf>, state: ExportState) -> Result<()> {
        let next =
            Manifest { partition_by: self.partition_by.clone(), unpublished, state, ..self.folder.manifest.clone() };
        if next == self.folder.manifest { Ok(()) } else { self.folder.commit(next) }
    }
}

/// Readers refuse a folder whose files lie at different levels.
fn checked_layout(root: &Path, wanted: &[String], manifest: &Manifest) -> Result<Vec<String>> {
    let given: Vec<_> = wanted.iter().map(|name| name.trim().to_ascii_lowercase()).collect();
    let stored = &manifest.partition_by;
    if given.is_empty() && !manifest.state.columns.is_empty() {
        return Ok(stored.clone());
    }
    if given != *stored && !manifest.state.columns.is_empty() {
        let how = if stored.is_empty() { "without partitions".to_owned() } else { format!("by {}", stored.join(", ")) };
        return Err(Error::new(format!("{} is laid out {how}, not by {}", root.display(), given.join(", ")))
            .hint("Leave --partition-by out, or use a new folder."));
    }
    Ok(given)
}

/// Where rejected records go, relative to the folder.
pub fn rejected_folder() -> PathBuf {
    Path::new(BOOKKEEPING).join("rejected")
}
