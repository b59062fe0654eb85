//! Files on a disk, written so that they outlast a power cut.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::Bytes;
use kafka_import_base::{Error, Result};

use super::Store;

pub(super) struct Disk;

impl Store for Disk {
    fn read(&self, path: &str, range: Option<Range<u64>>) -> Result<Option<Bytes>> {
        let read = || {
            let Some(range) = range else { return fs::read(path) };
            let file = File::open(path)?;
            let mut bytes = vec![0; range.end.min(file.metadata()?.len()).saturating_sub(range.start) as usize];
            file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
        };
        Ok(if_there(read()).map_err(cannot("read", path.as_ref()))?.map(Bytes::from))
    }

    fn write(&self, path: &str, bytes: Bytes, scratch: &str, may_replace: bool) -> Result<bool> {
        let (path, scratch) = (Path::new(path), Path::new(path).with_file_name(scratch));
        let write = || {
            let mut file = create(&scratch)?;
            file.write_all(&bytes)?;
            file.sync_all()?;
            // Unlike a rename, a link fails where the name is taken.
            match if may_replace { fs::rename(&scratch, path) } else { fs::hard_link(&scratch, path) } {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
                placed => placed.and_then(|()| sync(parent(path))).map(|()| true),
            }
        };
        let written = write();
        let _ = fs::remove_file(&scratch);
        written.map_err(cannot("write", path))
    }

    fn begin(&self, path: &str) -> Result<File> {
        create(path.as_ref()).map_err(cannot("create", path.as_ref()))
    }

    fn end(&self, path: &str, file: File) -> Result<()> {
        file.sync_all().and_then(|()| sync(parent(path.as_ref()))).map_err(cannot("write", path.as_ref()))
    }

    fn names(&self, folder: &str, start: &str) -> Result<Vec<String>> {
        let names = || {
            let entries = if_there(fs::read_dir(folder))?.into_iter().flatten();
            entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect::<io::Result<Vec<_>>>()
        };
        let names = names().map_err(cannot("list", folder.as_ref()))?;
        Ok(names.into_iter().filter(|name| name.as_str() > start).collect())
    }

    fn is_used(&self, folder: &str) -> Result<bool> {
        Ok(!self.names(folder, "")?.is_empty())
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        let folder = parent(to.as_ref());
        let rename = || {
            create_folders(folder)?;
            if_there(fs::rename(from, to))?.map_or(Ok(()), |()| sync(folder))
        };
        rename().map_err(cannot("publish", to.as_ref()))
    }

    fn delete(&self, paths: &[&str]) -> Result<()> {
        let delete = |path: &&str| if_there(fs::remove_file(path)).map(drop).map_err(cannot("delete", path.as_ref()));
        paths.iter().try_for_each(delete)
    }
}

fn if_there<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn create(path: &Path) -> io::Result<File> {
    create_folders(parent(path)).and_then(|()| File::create_new(path))
}

/// A new folder lasts only once its parent is synced.
pub(crate) fn create_folders(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(sync)
}

pub(crate) fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

pub(crate) fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::new(format!("cannot {verb} {}: {error}", path.display()))
}
