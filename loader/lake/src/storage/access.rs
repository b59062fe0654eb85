//! Where the object store is, and the keys for it: from the catalog, the connection or the environment.

use std::env;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kafka_import_base::{Error, Result, lock};
use kafka_import_kafka::{AwsCredentials, AwsKeys, Client, origin};
use kafka_import_request::{Properties, all_properties, key};

/// Temporary keys last a quarter of an hour at least.
const KEYS_KEPT_FOR: Duration = Duration::from_secs(300);

/// What a catalog says of a table's store.
#[derive(Clone, Default)]
pub(crate) struct Granted {
    pub keys: Option<AwsCredentials>,
    pub endpoint: Option<String>,
    pub region: Option<String>,
}

/// Gives what the catalog says, with keys that are still valid.
pub(crate) type Grant = Box<dyn Fn() -> Result<Granted> + Send + Sync>;

pub(crate) struct Access {
    pub(super) client: Arc<Client>,
    pub(super) stall_timeout: Duration,
    properties: Properties,
    grant: Grant,
    own_keys: Mutex<Option<(AwsCredentials, Instant)>>,
}

impl Access {
    /// Uses no network. `properties` come with their connection.
    pub(crate) fn new(properties: &Properties, client: Arc<Client>, stall_timeout: Duration, grant: Grant) -> Self {
        Self { client, stall_timeout, properties: properties.clone(), grant, own_keys: Mutex::default() }
    }

    /// The endpoint, unless it is Amazon's, and the region.
    pub(super) fn place(&self) -> Result<(Option<String>, String)> {
        let granted = (self.grant)()?;
        let given = |key| self.properties.given(key).map(str::to_owned);
        let set =
            |names: [&str; 2]| names.into_iter().find_map(|name| env::var(name).ok().filter(|set| !set.is_empty()));
        let endpoint =
            given(key::AWS_ENDPOINT_URL).or(granted.endpoint).or(set(["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]));
        if endpoint.as_deref().is_some_and(|endpoint| origin(endpoint).is_none()) {
            return Err(Error::new("AWS_ENDPOINT_URL is not an HTTP or HTTPS URL without credentials")
                .hint("Write it as in http://localhost:9000."));
        }
        let region = given(key::AWS_REGION).or(granted.region).or(set(["AWS_REGION", "AWS_DEFAULT_REGION"]));
        let region = region.unwrap_or_else(|| "us-east-1".to_owned());
        // It becomes a part of the host's name.
        if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(Error::new("AWS_REGION is not a region's name").hint("Write it as in eu-west-1."));
        }
        Ok((endpoint, region))
    }

    pub(super) fn keys(&self) -> Result<AwsCredentials> {
        let keys = (self.grant)()?.keys.map_or_else(|| self.own_keys(), Ok)?;
        let sent = keys.access_key_id.bytes().chain(keys.session_token.iter().flat_map(|token| token.bytes()));
        if sent.into_iter().any(|byte| !byte.is_ascii_graphic()) {
            return Err(Error::new(
                "AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN has a space, or another character that no key has",
            ));
        }
        Ok(keys)
    }

    fn own_keys(&self) -> Result<AwsCredentials> {
        let mut kept = lock(&self.own_keys);
        if let Some((keys, _)) = kept.as_ref().filter(|(_, since)| since.elapsed() < KEYS_KEPT_FOR) {
            return Ok(keys.clone());
        }
        let source = AwsKeys::choose(&self.properties, self.properties.given(key::AWS_PROFILE))?;
        Ok(kept.insert((source.credentials(self.stall_timeout)?, Instant::now())).0.clone())
    }
}

/// For the brokers. AWS keys beside no `SECURITY_PROTOCOL` are for the store, and are no login that lacks one.
pub fn without_store_keys(properties: &Properties) -> Properties {
    let keys = all_properties().map(|(_, property)| property.key());
    let for_store = keys.filter(|name| name.name().starts_with("AWS_") && !properties.mentions(key::SECURITY_PROTOCOL));
    properties.clone().without(&Vec::from_iter(for_store))
}
