//! One bucket, through `object_store`.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use kafka_import_base::{Error, Result};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use tokio::runtime::Runtime;

use super::Store;
use super::access::Access;
use super::transport::Transport;

/// S3 takes 10,000 parts, so a file can have 78 GiB.
const PART_BYTES: u64 = 8 << 20;
const PARTS_AT_ONCE: usize = 4;

pub(super) struct Bucket {
    name: String,
    store: AmazonS3,
    runtime: Runtime,
}

pub(crate) fn no_conditional_writes() -> Error {
    Error::new("the store does not honour conditional writes, so two commits could overwrite each other")
        .hint("Use a store that supports If-None-Match, or keep the table in a REST catalog with --catalog.")
}

impl Bucket {
    pub(super) fn open(name: &str, access: &Arc<Access>) -> Result<Self> {
        let ((endpoint, region), transport) =
            (access.place()?, Transport { access: access.clone(), bucket: name.to_owned() });
        let retry = RetryConfig { retry_timeout: access.stall_timeout, ..RetryConfig::default() };
        let builder = AmazonS3Builder::new().with_bucket_name(name).with_region(region).with_retry(retry);
        let builder = match endpoint {
            Some(endpoint) => builder.with_endpoint(endpoint),
            // Amazon's certificate covers only one label in front.
            None => builder.with_virtual_hosted_style_request(!name.contains('.')),
        };
        let store = builder.with_credentials(Arc::new(transport.clone())).with_http_connector(transport).build();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        Ok(Self {
            name: name.to_owned(),
            store: store.map_err(|error| Error::new(format!("cannot use bucket {name}: {error}")))?,
            runtime: runtime.map_err(|error| Error::outage(format!("cannot use bucket {name}: {error}")))?,
        })
    }

    fn call<T, F>(&self, verb: &str, key: &str, request: impl FnOnce(Path) -> F) -> Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let outcome = self.runtime.block_on(async { request(Path::parse(key)?).await });
        outcome.map_err(|error| {
            let causes = std::iter::successors(Some::<&dyn std::error::Error>(&error), |error| (*error).source());
            let cause = causes.filter_map(|cause| cause.downcast_ref::<Error>()).next().cloned();
            let is_lasting = matches!(error, object_store::Error::InvalidPath { .. });
            let cause = cause.unwrap_or_else(|| Error { retryable: !is_lasting, ..Error::new(error.to_string()) });
            Error { fact: format!("cannot {verb} s3://{}/{key}: {}", self.name, cause.fact), ..cause }
        })
    }

    async fn upload(&self, path: Path, mut file: File) -> object_store::Result<()> {
        let unreadable = |error: io::Error| object_store::Error::Generic { store: "S3", source: error.into() };
        let length = file.rewind().and_then(|()| file.metadata()).map_err(unreadable)?.len();
        let mut next_part = || {
            let mut part = Vec::with_capacity(PART_BYTES.min(length) as usize);
            file.by_ref().take(PART_BYTES).read_to_end(&mut part).map(|_| part).map_err(unreadable)
        };
        if length <= PART_BYTES {
            return self.store.put(&path, next_part()?.into()).await.map(drop);
        }
        let mut upload = self.store.put_multipart(&path).await?;
        let parts = (0..length.div_ceil(PART_BYTES)).map(|_| next_part().map(|part| upload.put_part(part.into())));
        let sent = stream::iter(parts).try_buffer_unordered(PARTS_AT_ONCE).try_collect::<()>().await;
        if sent.is_err() {
            let _ = upload.abort().await;
            return sent;
        }
        match upload.complete().await {
            // A second try, after the reply to the first was lost.
            Err(object_store::Error::NotFound { .. }) => self.store.head(&path).await.map(drop),
            completed => completed.map(drop),
        }
    }
}

fn if_there<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Store for Bucket {
    fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<Option<Bytes>> {
        let options = GetOptions { range: range.map(Into::into), ..GetOptions::default() };
        self.call("read", key, async |path| match if_there(self.store.get_opts(&path, options).await)? {
            Some(found) => found.bytes().await.map(Some),
            None => Ok(None),
        })
    }

    fn write(&self, key: &str, bytes: Bytes, _: &str, may_replace: bool) -> Result<bool> {
        let mode = if may_replace { PutMode::Overwrite } else { PutMode::Create };
        self.call("write", key, async |path| match self.store.put_opts(&path, bytes.into(), mode.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) if !may_replace => Ok(false),
            outcome => outcome.map(|_| true),
        })
    }

    /// It has no name, so it cannot be left behind.
    fn begin(&self, _: &str) -> Result<File> {
        tempfile::tempfile()
            .map_err(|error| Error::new(format!("cannot create a temporary file: {error}")).hint("Check TMPDIR."))
    }

    fn end(&self, key: &str, file: File) -> Result<()> {
        self.call("write", key, |path| self.upload(path, file))
    }

    fn names(&self, folder: &str, start: &str) -> Result<Vec<String>> {
        self.call("list", folder, async |path| {
            let objects: Vec<_> =
                self.store.list_with_offset(Some(&path), &path.clone().join(start)).try_collect().await?;
            let own = objects.iter().filter(|object| object.location.parts().count() == path.parts().count() + 1);
            Ok(own.filter_map(|object| object.location.filename().map(str::to_owned)).collect())
        })
    }

    fn is_used(&self, folder: &str) -> Result<bool> {
        self.call("list", folder, async |path| Ok(self.store.list(Some(&path)).try_next().await?.is_some()))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.call("publish", to, async |to| if_there(self.store.rename(&Path::parse(from)?, &to).await).map(drop))
    }

    fn delete(&self, keys: &[&str]) -> Result<()> {
        let paths = Vec::from_iter(keys.iter().map(|key| Ok(Path::parse(key)?)));
        let deleted = self.store.delete_stream(stream::iter(paths).boxed()).map(|outcome| if_there(outcome).map(drop));
        self.call("delete", keys.first().unwrap_or(&""), |_| deleted.try_collect())
    }
}
