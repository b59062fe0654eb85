//! A folder of Parquet files, and the protocol that makes an append to it atomic.
//!
//! Files are written and synced in `_kafka/staging`, under names that no `*.parquet` matches. Renaming the manifest
//! commits them with the checkpoints. They are then renamed into place, by this process or by the next.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use kafka_import_base::{Error, Result};
use parquet::file::metadata::RowGroupMetaData;

use crate::encoder::Encodings;
use crate::files::{Sink, cannot_write};
use crate::manifest::{Manifest, WITHOUT_MANIFEST};
use crate::storage::local::{cannot, create_folders, sync};

/// Spark and pyarrow skip names that start with an underscore.
pub(crate) const BOOKKEEPING: &str = "_kafka";

pub(crate) struct Folder {
    root: PathBuf,
    pub manifest: Manifest,
    _lock: File,
}

impl Folder {
    /// Takes the lock, and completes or undoes whatever the last export left.
    pub(crate) fn open(root: &Path) -> Result<Self> {
        refuse_stray_files(root)?;
        let staging = staging(root);
        create_folders(&staging).map_err(cannot("create", &staging))?;
        let lock = lock(root)?;
        let path = manifest_path(root);
        let manifest = match fs::read(&path) {
            Ok(bytes) => Manifest::parse(&bytes, &path)?,
            Err(error) if error.kind() == ErrorKind::NotFound => Manifest::default(),
            Err(error) => return Err(cannot("read", &path)(error)),
        };
        let mut folder = Self { root: root.to_owned(), manifest, _lock: lock };
        folder.publish()?;
        folder.discard_staged()?;
        Ok(folder)
    }

    pub(crate) fn staging(&self, ending: &'static str) -> Staging {
        let unique = uuid::Uuid::new_v4().simple().to_string();
        let prefix = format!("{:08}-{}", self.manifest.commit + 1, &unique[..8]);
        Staging { folder: staging(&self.root), prefix, ending, count: AtomicUsize::new(0) }
    }

    /// The files in `next.unpublished` must be in staging, and synced.
    pub(crate) fn commit(&mut self, next: Manifest) -> Result<()> {
        let staging = staging(&self.root);
        sync(&staging).map_err(cannot("sync", &staging))?;
        self.store(Manifest { commit: self.manifest.commit + 1, ..next })?;
        self.publish().map_err(|error| error.detail("The records are committed, and the next export publishes them."))
    }

    /// Only while no commit has failed: a failed one may have renamed the manifest.
    pub(crate) fn discard_staged(&self) -> Result<()> {
        let staging = staging(&self.root);
        let remove = || fs::read_dir(&staging)?.try_for_each(|entry| fs::remove_file(entry?.path()));
        remove().map_err(cannot("empty", &staging))
    }

    fn store(&mut self, manifest: Manifest) -> Result<()> {
        let path = manifest_path(&self.root);
        let draft = path.with_extension("new");
        let replace = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(&manifest)?)?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            sync(&self.root.join(BOOKKEEPING))
        };
        replace().map_err(cannot("write", &path))?;
        self.manifest = manifest;
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        if self.manifest.unpublished.is_empty() {
            return Ok(());
        }
        // An export that was killed may have renamed the manifest without making that last.
        let mut changed = BTreeSet::from([self.root.join(BOOKKEEPING)]);
        changed.iter().try_for_each(|folder| sync(folder).map_err(cannot("sync", folder)))?;
        for file in &self.manifest.unpublished {
            let (staged, path) = (staged_path(&staging(&self.root), file), self.root.join(file));
            let parent = path.parent().unwrap_or(&self.root);
            match fs::create_dir_all(parent).and_then(|()| fs::rename(&staged, &path)) {
                Err(error) if error.kind() == ErrorKind::NotFound && path.exists() => {}
                Err(error) if error.kind() == ErrorKind::NotFound => return Err(self.missing(&path)),
                moved => moved.map_err(cannot("publish", &path))?,
            }
            changed.extend(parent.ancestors().take(file.components().count()).map(Path::to_owned));
        }
        changed.iter().try_for_each(|folder| sync(folder).map_err(cannot("sync", folder)))?;
        // From here on the files are the user's, to move or to merge.
        self.store(Manifest { unpublished: Vec::new(), ..self.manifest.clone() })
    }

    fn missing(&self, path: &Path) -> Error {
        Error::new(format!("{} was committed by an export that was cut short, and is gone", path.display())).hint(
            format!(
                "Put it back. If it was moved on purpose, take it out of \"unpublished\" in {}.",
                manifest_path(&self.root).display()
            ),
        )
    }
}

/// Where one commit's files are written.
pub(crate) struct Staging {
    folder: PathBuf,
    /// Sorts by commit, and differs even from that of an export that lost its manifest.
    prefix: String,
    ending: &'static str,
    count: AtomicUsize,
}

/// A file's key is its subfolder, and it is known by the path in the folder that it will be published at.
impl Sink for Staging {
    type Key = PathBuf;
    type Name = PathBuf;
    type Done = PathBuf;

    const ENCODINGS: Encodings = Encodings::WithDeltas;

    fn create(&self, subfolder: &PathBuf) -> Result<(File, PathBuf)> {
        let number = self.count.fetch_add(1, Ordering::Relaxed);
        let published = subfolder.join(format!("{}-{number:04}{}", self.prefix, self.ending));
        let staged = staged_path(&self.folder, &published);
        Ok((File::create_new(&staged).map_err(cannot("create", &staged))?, published))
    }

    fn complete(&self, _: PathBuf, published: PathBuf, file: File, _: &[RowGroupMetaData]) -> Result<PathBuf> {
        file.sync_all().map_err(cannot_write).map(|()| published)
    }
}

fn staging(root: &Path) -> PathBuf {
    root.join(BOOKKEEPING).join("staging")
}

fn staged_path(staging: &Path, published: &Path) -> PathBuf {
    staging.join(published.file_name().unwrap_or_default()).with_extension("staged")
}

fn manifest_path(root: &Path) -> PathBuf {
    root.join(BOOKKEEPING).join("manifest.json")
}

fn lock(root: &Path) -> Result<File> {
    let path = root.join(BOOKKEEPING).join("lock");
    let file = File::options().append(true).create(true).open(&path).map_err(cannot("open", &path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::outage(format!("another export is writing to {}", root.display()))
            .hint("Try again when it has ended, or wait for it with --lock-timeout.")),
        Err(TryLockError::Error(error)) => Err(cannot("lock", &path)(error)),
    }
}

/// Another export publishes files only after it has written the manifest, so that is looked for last.
fn refuse_stray_files(root: &Path) -> Result<()> {
    let lacks_manifest = || !manifest_path(root).exists();
    if lacks_manifest() && root.join("metadata/version-hint.text").exists() {
        return Err(Error::new(format!("{} is an Iceberg table", root.display())).hint("Add --table-format iceberg."));
    }
    if root.is_dir() && lacks_manifest() && has_parquet_file(root).map_err(cannot("list", root))? && lacks_manifest() {
        return Err(Error::new(format!(
            "{} has Parquet files but no manifest, so there is no telling where to resume",
            root.display()
        ))
        .hint(format!("Restore {}. {WITHOUT_MANIFEST}", manifest_path(root).display())));
    }
    Ok(())
}

fn has_parquet_file(folder: &Path) -> io::Result<bool> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_parquet = path.extension().is_some_and(|ending| ending == "parquet" || ending == "pq");
        // A folder that cannot be listed, such as lost+found, holds nothing that a reader would see.
        if if entry.file_type()?.is_dir() { has_parquet_file(&path).unwrap_or(false) } else { is_parquet } {
            return Ok(true);
        }
    }
    Ok(false)
}
