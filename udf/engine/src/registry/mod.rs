//! Clients for schema registries.

mod access;
mod apicurio;
mod confluent;
mod http;
mod remembering;
mod rule_set;

use std::sync::Arc;
use std::time::Duration;

use access::Access;
use apicurio::Apicurio;
use confluent::Confluent;
use http::{Http, Patience};
use kafka_import_base::{Error, Result};
use kafka_import_codec::{Fault, RegisteredSchema, SchemaId, SchemaSource};
use kafka_import_request::{Properties, key, with_connection};
pub(crate) use remembering::Registry;
use serde::de::IgnoredAny;

/// The registry that the properties name, if any. Uses no network.
fn open_registry(properties: &Properties, stall_timeout: Duration) -> Result<Option<Arc<dyn SchemaSource>>> {
    let properties = &with_connection(properties)?;
    let Some(urls) = properties.given(key::SCHEMA_REGISTRY_URL) else { return Ok(None) };
    let access = Arc::new(Access::new(urls, properties, stall_timeout)?);
    let http = |urls| Http::new(access.clone(), urls, stall_timeout);
    let confluent =
        Confluent { http: http(access.urls.clone()), heeds_rules: !properties.flag(key::IGNORE_SCHEMA_RULES) };
    Ok(Some(match access.urls.iter().map(|url| apicurio::own_api(url)).collect::<Option<Vec<_>>>() {
        Some(own) => {
            let compatible = (own != access.urls).then_some(confluent);
            Arc::new(Apicurio::new(own[0].ends_with("/v2"), http(own), compatible, properties))
        }
        None => Arc::new(confluent),
    }))
}

/// A registry, as a writer needs it.
pub(crate) struct Subjects(Confluent);

impl Subjects {
    /// Uses no network.
    pub(crate) fn open(properties: &Properties, stall_timeout: Duration) -> Result<Self> {
        let urls = properties.given(key::SCHEMA_REGISTRY_URL).ok_or_else(|| {
            Error::new("the format 'avro' needs SCHEMA_REGISTRY_URL")
                .hint("Add it, or set RECORD_VALUE_FORMAT = 'json'.")
        })?;
        let access = Arc::new(Access::new(urls, properties, stall_timeout)?);
        let http = Http::new(access.clone(), access.urls.clone(), stall_timeout);
        Ok(Self(Confluent { http, heeds_rules: !properties.flag(key::IGNORE_SCHEMA_RULES) }))
    }

    pub(crate) fn newest(&self, subject: &str) -> Result<Option<(u32, RegisteredSchema)>> {
        self.0.newest(subject)
    }

    pub(crate) fn register(&self, subject: &str, schema: &str) -> Result<u32> {
        self.0.register(subject, schema)
    }
}

/// Asks each of the registry's URLs a question about `subject`, all at once.
pub fn probe_registry(properties: &Properties, subject: &str, timeout: Duration) -> Result<Vec<(String, Result<()>)>> {
    let Some(urls) = properties.given(key::SCHEMA_REGISTRY_URL) else { return Ok(Vec::new()) };
    let access = Arc::new(Access::new(urls, properties, timeout)?);
    let ask = |url: &String| {
        let path = match apicurio::own_api(url) {
            Some(own) if own == *url => "/search/artifacts?limit=1".to_owned(),
            _ => format!("/subjects/{}/versions/latest", kafka_import_kafka::escape(subject)),
        };
        let http = Http::new(access.clone(), vec![url.clone()], timeout);
        (url.clone(), http.get::<IgnoredAny>(&path, Patience::Retry).map(drop))
    };
    Ok(kafka_import_base::side_by_side(&access.urls, ask))
}

fn unknown_id(id: SchemaId) -> Fault {
    Fault::new(format!("the registry has no schema with id {id}"))
        .hint("Check that SCHEMA_REGISTRY_URL names the registry that the producer uses.")
}

fn check_references(count: usize, depth: usize) -> Result<()> {
    const MOST: usize = 1000;
    const DEEPEST: usize = 64;
    if count >= MOST || depth >= DEEPEST {
        return Err(Error::new(format!("a schema has more than {MOST} references, or they nest over {DEEPEST} deep")));
    }
    Ok(())
}
