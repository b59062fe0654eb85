//! Files by their locations: absolute paths, `file:` URLs, or objects in a bucket.

mod access;
pub(crate) mod local;
mod s3;
mod transport;

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

pub use access::without_store_keys;
pub(crate) use access::{Access, Granted};
use bytes::Bytes;
use kafka_import_base::{Error, Result, excerpt, lock};
use local::Disk;
use s3::Bucket;
pub(crate) use s3::no_conditional_writes;

/// One kind of place for files. Each call leaves what it has done durable.
trait Store: Send + Sync {
    /// `None` if there is no such file.
    fn read(&self, path: &str, range: Option<Range<u64>>) -> Result<Option<Bytes>>;

    /// Nobody sees a part of the file. A disk needs the name `scratch` for that. Says whether it was written.
    fn write(&self, path: &str, bytes: Bytes, scratch: &str, may_replace: bool) -> Result<bool>;

    fn begin(&self, path: &str) -> Result<File>;

    fn end(&self, path: &str, file: File) -> Result<()>;

    /// The files directly in a folder whose names sort after `start`.
    fn names(&self, folder: &str, start: &str) -> Result<Vec<String>>;

    /// Whether the folder has a file at any depth.
    fn is_used(&self, folder: &str) -> Result<bool>;

    /// A file that is not there is no error, here and in `delete`.
    fn rename(&self, from: &str, to: &str) -> Result<()>;

    fn delete(&self, paths: &[&str]) -> Result<()>;
}

pub(crate) struct Storage {
    access: Arc<Access>,
    buckets: Mutex<HashMap<String, Arc<Bucket>>>,
}

impl Storage {
    pub(crate) fn new(access: Access) -> Self {
        Self { access: Arc::new(access), buckets: Mutex::default() }
    }

    fn locate<'a>(&self, location: &'a str) -> Result<(Arc<dyn Store>, &'a str)> {
        if let Some(path) = local_path(location) {
            return Ok((Arc::new(Disk), path));
        }
        let (name, key) = bucket_and_key(location).ok_or_else(|| {
            Error::new(format!("cannot reach {}", excerpt(location)))
                .hint("A table must be in a folder, or in a bucket as in s3://bucket/path.")
        })?;
        let mut buckets = lock(&self.buckets);
        if !buckets.contains_key(name) {
            buckets.insert(name.to_owned(), Arc::new(Bucket::open(name, &self.access)?));
        }
        Ok((buckets[name].clone(), key))
    }

    /// For a file that a table's metadata names.
    pub(crate) fn read(&self, location: &str) -> Result<Bytes> {
        self.read_if_there(location)?.ok_or_else(|| missing(location))
    }

    pub(crate) fn read_if_there(&self, location: &str) -> Result<Option<Bytes>> {
        self.locate(location).and_then(|(store, path)| store.read(path, None))
    }

    pub(crate) fn read_range(&self, location: &str, range: Range<u64>) -> Result<Bytes> {
        self.locate(location).and_then(|(store, path)| store.read(path, Some(range)))?.ok_or_else(|| missing(location))
    }

    /// Writes a file unless it is there, and says whether it did. After a lost reply it may say no though it did.
    pub(crate) fn create(&self, location: &str, bytes: impl Into<Bytes>, scratch: &str) -> Result<bool> {
        self.locate(location).and_then(|(store, path)| store.write(path, bytes.into(), scratch, false))
    }

    pub(crate) fn put(&self, location: &str, bytes: impl Into<Bytes>, scratch: &str) -> Result<()> {
        self.locate(location).and_then(|(store, path)| store.write(path, bytes.into(), scratch, true)).map(drop)
    }

    /// A file to write into, which is at `location` for certain only after [`Self::end`].
    pub(crate) fn begin(&self, location: &str) -> Result<File> {
        self.locate(location).and_then(|(store, path)| store.begin(path))
    }

    pub(crate) fn end(&self, location: &str, file: File) -> Result<()> {
        self.locate(location).and_then(|(store, path)| store.end(path, file))
    }

    /// The files directly in a folder whose names are `prefix` and more.
    pub(crate) fn names(&self, folder: &str, prefix: &str) -> Result<Vec<String>> {
        let mut names = self.locate(folder).and_then(|(store, path)| store.names(path, prefix))?;
        names.retain(|name| name.starts_with(prefix));
        Ok(names)
    }

    pub(crate) fn is_used(&self, folder: &str) -> Result<bool> {
        self.locate(folder).and_then(|(store, path)| store.is_used(path))
    }

    /// Within one bucket or file system. It may be repeated.
    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<()> {
        let ((store, from), (_, to)) = (self.locate(from)?, self.locate(to)?);
        store.rename(from, to)
    }

    pub(crate) fn delete(&self, locations: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let (locations, mut by_bucket) = (Vec::from_iter(locations), HashMap::new());
        for location in locations.iter().map(AsRef::as_ref) {
            let (store, path) = self.locate(location)?;
            let bucket = bucket_and_key(location).map(|(bucket, _)| bucket);
            by_bucket.entry(bucket).or_insert((store, Vec::new())).1.push(path);
        }
        by_bucket.values().try_for_each(|(store, paths)| store.delete(paths))
    }
}

/// An outage, since a rival's upkeep may have removed what an older state of the table named.
fn missing(location: &str) -> Error {
    Error::outage(format!("{location} is missing, though the table's metadata names it"))
}

/// Hadoop writes `file:/a`, others `file:///a`. Neither escapes anything.
pub(crate) fn local_path(location: &str) -> Option<&str> {
    let path = location.strip_prefix("file://").or(location.strip_prefix("file:")).unwrap_or(location);
    path.starts_with('/').then_some(path)
}

pub(crate) fn bucket_and_key(location: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = location.split_once("://")?;
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let is_name =
        !bucket.is_empty() && bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    (is_name && ["s3", "s3a", "s3n"].iter().any(|known| scheme.eq_ignore_ascii_case(known))).then_some((bucket, key))
}

/// Whether two spellings lead to one folder.
pub(crate) fn is_same_folder(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|location| location.trim_end_matches('/'));
    let on_disk = |location| Path::new(local_path(location)?).canonicalize().ok();
    on_disk(one).is_some_and(|one| on_disk(other) == Some(one))
        || bucket_and_key(one).is_some_and(|one| bucket_and_key(other) == Some(one))
}
