//! Where a table is, as the user names it.

use std::sync::Arc;
use std::time::Duration;

use kafka_import_base::{Error, Result, excerpt};
use kafka_import_kafka::{Client, Tls};
use kafka_import_request::Properties;

use super::catalog::{Catalog, PathCatalog, RestCatalog};
use crate::storage::{Access, Granted, Storage, bucket_and_key, local_path};

/// Where a table is.
#[derive(Debug, Clone)]
pub enum TablePlace {
    /// A folder, or `s3://bucket/path`.
    Path(String),
    Catalog {
        name: String,
        url: String,
        warehouse: Option<String>,
    },
}

impl TablePlace {
    pub fn name(&self) -> &str {
        match self {
            Self::Path(name) | Self::Catalog { name, .. } => name,
        }
    }

    /// Uses no network.
    pub(super) fn open(
        &self,
        properties: &Properties,
        stall_timeout: Duration,
    ) -> Result<(Arc<dyn Catalog>, Arc<Storage>)> {
        let client = Arc::new(Client::new(Tls::for_lake(properties)?));
        let storage = |grant| Arc::new(Storage::new(Access::new(properties, client.clone(), stall_timeout, grant)));
        Ok(match self {
            Self::Path(path) => {
                (Arc::new(PathCatalog::new(location(path)?)), storage(Box::new(|| Ok(Granted::default()))))
            }
            Self::Catalog { name, url, warehouse } => {
                let catalog =
                    RestCatalog::new((url, warehouse.as_deref()), name, properties, client.clone(), stall_timeout);
                let catalog = Arc::new(catalog?);
                (catalog.clone(), storage(Box::new(move || catalog.granted())))
            }
        })
    }
}

/// As the metadata will have it.
fn location(path: &str) -> Result<String> {
    let location = match bucket_and_key(path) {
        Some((bucket, key)) => format!("s3://{bucket}/{key}"),
        None if local_path(path).is_none() && path.contains("://") => {
            return Err(Error::new(format!("cannot export to {}", excerpt(path)))
                .hint("Give a folder, or s3://bucket/path. AWS_ENDPOINT_URL names another store that speaks S3."));
        }
        None => {
            let folder = std::path::absolute(local_path(path).unwrap_or(path));
            let folder = folder.map_err(|error| Error::new(format!("cannot find {path}: {error}")))?;
            // It must not lead through the working folder, which may not last.
            let (found, rest) = (folder
                .ancestors()
                .find_map(|above| Some((above.canonicalize().ok()?, folder.strip_prefix(above).ok()?))))
            .unwrap_or((folder.clone(), "".as_ref()));
            found.join(rest).into_os_string().into_string().map_err(|_| Error::new("the folder's path is not UTF-8"))?
        }
    };
    if location.contains(['?', '#']) {
        return Err(Error::new(format!("{location} has a ? or a #, where readers take a path to end"))
            .hint("Use another place."));
    }
    Ok(location.trim_end_matches('/').to_owned())
}
