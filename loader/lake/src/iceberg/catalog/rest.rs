//! A catalog that speaks Iceberg's REST protocol.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use http::{Method, Request, Response};
use kafka_import_base::{Error, Result, excerpt, lock};
use kafka_import_kafka::{AwsCredentials, Client, Redactor, escape, origin};
use kafka_import_request::Properties;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::login::Login;
use super::{Answer, Catalog};
use crate::iceberg::draft::now_ms;
use crate::iceberg::metadata::{MAIN, Metadata, Texts, Update};
use crate::iceberg::schema::Schema;
use crate::storage::{Granted, Storage, bucket_and_key};

const MOST_ANSWER_BYTES: u64 = 256 << 20;
/// For keys that do not say how long they last.
const KEYS_KEPT_MS: i64 = 300_000;

pub(in crate::iceberg) struct RestCatalog {
    url: String,
    warehouse: Option<String>,
    namespace: Vec<String>,
    table: String,
    client: Arc<Client>,
    login: Login,
    redactor: Redactor,
    stall_timeout: Duration,
    settings: OnceLock<Texts>,
    vended: Mutex<Vended>,
}

/// The store's settings, as the table was last loaded with them.
#[derive(Default)]
struct Vended {
    config: Texts,
    stale_at_ms: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Loaded<'a> {
    #[serde(borrow)]
    metadata: &'a RawValue,
    config: Option<Texts>,
    storage_credentials: Option<Vec<StorageCredential>>,
}

#[derive(Deserialize)]
struct StorageCredential {
    prefix: String,
    config: Texts,
}

impl RestCatalog {
    /// Uses no network.
    pub(in crate::iceberg) fn new(
        (url, warehouse): (&str, Option<&str>),
        name: &str,
        properties: &Properties,
        client: Arc<Client>,
        stall_timeout: Duration,
    ) -> Result<Self> {
        if origin(url).is_none() || url.contains(['?', '#']) {
            return Err(Error::new("the catalog is not an HTTP or HTTPS URL without credentials")
                .hint("Write it as in https://catalog.example.com, and put the login into a connection."));
        }
        let mut namespace = Vec::from_iter(name.split('.').map(str::to_owned));
        if namespace.len() < 2 || namespace.iter().any(String::is_empty) || name.contains('/') {
            return Err(Error::new(format!("'{}' is not the name of a table in a catalog", excerpt(name)))
                .hint("Write its namespace and its name, as in shop.sales."));
        }
        let (url, redactor) = (url.trim_end_matches('/').trim_end_matches("/v1").to_owned(), Redactor::of(properties));
        Ok(Self {
            login: Login::new(properties, &url, stall_timeout, &redactor)?,
            table: namespace.pop().unwrap_or_default(),
            warehouse: warehouse.map(str::to_owned),
            settings: OnceLock::new(),
            vended: Mutex::default(),
            url,
            namespace,
            client,
            redactor,
            stall_timeout,
        })
    }

    /// What it says of the table's store. Keys are fetched again once half of their life is over.
    pub(in crate::iceberg) fn granted(&self) -> Result<Granted> {
        if lock(&self.vended).stale_at_ms.is_some_and(|stale| now_ms() >= stale) {
            self.load_table()?;
        }
        let (settings, vended) = (self.settings()?, lock(&self.vended));
        let get = |name: &str| vended.config.get(name).or(settings.get(name)).cloned();
        let keys =
            get("s3.access-key-id").zip(get("s3.secret-access-key")).map(|(access_key_id, secret_access_key)| {
                AwsCredentials { access_key_id, secret_access_key, session_token: get("s3.session-token") }
            });
        Ok(Granted { keys, endpoint: get("s3.endpoint"), region: get("client.region").or(get("s3.region")) })
    }

    fn settings(&self) -> Result<&Texts> {
        #[derive(Deserialize)]
        struct Config {
            defaults: Option<Texts>,
            overrides: Option<Texts>,
        }
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let query = self.warehouse.as_ref().map(|name| format!("?warehouse={}", escape(name))).unwrap_or_default();
        let reply = self.ask(&format!("{}/v1/config{query}", self.url), None)?;
        let hint = "Check the catalog's URL, and whether it needs --warehouse.";
        let reply =
            self.accepted(reply).map_err(|error| Error { hint: error.hint.clone().or(Some(hint.into())), ..error })?;
        let Config { defaults, overrides } = self.parse(&reply)?;
        Ok(self.settings.get_or_init(|| defaults.into_iter().chain(overrides).flatten().collect()))
    }

    fn namespaces_url(&self) -> Result<String> {
        let prefix = self.settings()?.get("prefix").map(|prefix| format!("/{}", prefix.trim_matches('/')));
        Ok(format!("{}/v1{}/namespaces", self.url, prefix.unwrap_or_default().trim_end_matches('/')))
    }

    fn tables_url(&self) -> Result<String> {
        let separator = self.settings()?.get("namespace-separator").map_or("%1F", String::as_str);
        let namespace = Vec::from_iter(self.namespace.iter().map(|part| escape(part))).join(separator);
        Ok(format!("{}/{namespace}/tables", self.namespaces_url()?))
    }

    fn table_url(&self) -> Result<String> {
        Ok(format!("{}/{}", self.tables_url()?, escape(&self.table)))
    }

    fn name(&self) -> String {
        format!("{}.{}", self.namespace.join("."), self.table)
    }

    /// A GET, or with a body a POST. A reply that may be better later is an outage.
    fn send(&self, url: &str, body: Option<&Value>) -> Result<Response<Vec<u8>>> {
        let mut request = Request::builder()
            .method(if body.is_some() { Method::POST } else { Method::GET })
            .uri(url)
            .header("Content-Type", "application/json")
            .header("X-Iceberg-Access-Delegation", "vended-credentials");
        if let Some(authorization) = self.login.header()? {
            request = request.header("Authorization", authorization);
        }
        let request = request
            .body(())
            .map_err(|_| Error::new("the catalog's token or URL has characters that HTTP cannot carry"))?;
        let reply = match body {
            Some(body) => {
                self.client.exchange(request.map(|()| body.to_string()), self.stall_timeout, MOST_ANSWER_BYTES)
            }
            None => self.client.exchange(request, self.stall_timeout, MOST_ANSWER_BYTES),
        };
        match reply {
            Err(error) if error.retryable => {
                Err(Error::outage(format!("the catalog at {} did not answer: {}", self.url, error.fact))
                    .hint("Check its URL, and that it is up."))
            }
            Ok(reply) if matches!(reply.status().as_u16(), 408 | 429 | 500..) => {
                Err(Error { retryable: true, ..self.refusal(&reply) })
            }
            reply => reply,
        }
    }

    /// For a request that may be repeated.
    fn ask(&self, url: &str, body: Option<&Value>) -> Result<Response<Vec<u8>>> {
        let (deadline, mut pause) = (Instant::now() + self.stall_timeout, Duration::from_millis(50));
        loop {
            match self.send(url, body) {
                Err(error) if error.retryable && Instant::now() + pause < deadline => thread::sleep(pause),
                outcome => return outcome,
            }
            pause = (2 * pause).min(Duration::from_secs(2));
        }
    }

    fn accepted(&self, reply: Response<Vec<u8>>) -> Result<Vec<u8>> {
        if reply.status().is_success() { Ok(reply.into_body()) } else { Err(self.refusal(&reply)) }
    }

    fn refusal(&self, reply: &Response<Vec<u8>>) -> Error {
        let (status, answer) =
            (reply.status().as_u16(), serde_json::from_slice::<Value>(reply.body()).unwrap_or_default());
        let message = answer["error"]["message"].as_str().map(|message| self.redactor.clean(message));
        let message =
            message.map(|message| format!(": {}", String::from_iter(message.chars().take(300)).escape_debug()));
        let fact = format!(
            "the catalog at {} answered HTTP {status} for {}{}",
            self.url,
            self.name(),
            message.unwrap_or_default()
        );
        match status {
            300..=399 => Error::new(fact).hint("A login does not follow a redirect. Give the catalog's final URL."),
            401 | 403 | 419 => Error::new(fact).hint(
                "Check CATALOG_TOKEN, or CATALOG_OAUTH_CLIENT_ID and its secret, in the connection, and what they may do.",
            ),
            409 => Error::outage(fact),
            _ => Error::new(fact),
        }
    }

    /// The error does not quote the answer, which may hold keys.
    fn parse<'a, T: Deserialize<'a>>(&self, body: &'a [u8]) -> Result<T> {
        serde_json::from_slice(body)
            .map_err(|_| Error::new(format!("{} does not answer as an Iceberg catalog does", self.url)))
    }

    fn load_table(&self) -> Result<Option<Metadata>> {
        let reply = self.ask(&self.table_url()?, None)?;
        if reply.status() == 404 {
            return Ok(None);
        }
        let body = self.accepted(reply)?;
        let Loaded { metadata, config, storage_credentials } = self.parse(&body)?;
        let metadata = Metadata::parse(metadata.get().as_bytes(), &self.name())?;
        let applies =
            |given: &StorageCredential| match bucket_and_key(&given.prefix).zip(bucket_and_key(&metadata.folder(""))) {
                Some(((bucket, prefix), (own_bucket, key))) => bucket == own_bucket && key.starts_with(prefix),
                None => metadata.location.starts_with(&given.prefix),
            };
        let closest = storage_credentials.into_iter().flatten().filter(applies).max_by_key(|given| given.prefix.len());
        let config: Texts = config.into_iter().chain(closest.map(|given| given.config)).flatten().collect();
        let expires = config.get("s3.session-token-expires-at-ms").and_then(|time| time.parse::<i64>().ok());
        let kept_for = expires.map_or(KEYS_KEPT_MS, |time| (time.saturating_sub(now_ms()) / 2).max(1000));
        let stale_at_ms = config.contains_key("s3.access-key-id").then(|| now_ms() + kept_for);
        *lock(&self.vended) = Vended { config, stale_at_ms };
        Ok(Some(metadata))
    }
}

impl Catalog for RestCatalog {
    fn load(&self, _: &Storage) -> Result<Option<Metadata>> {
        self.load_table()
    }

    fn create(&self, _: &Storage, schema: &Schema, mut properties: Texts) -> Result<()> {
        properties.insert("format-version".to_owned(), "2".to_owned());
        let table = json!({ "name": self.table, "schema": schema, "properties": properties });
        let made = |reply: Response<_>| if reply.status() == 409 { Ok(()) } else { self.accepted(reply).map(drop) };
        let reply = self.ask(&self.tables_url()?, Some(&table))?;
        if reply.status() != 404 {
            return made(reply);
        }
        for depth in 1..=self.namespace.len() {
            made(self.ask(
                &self.namespaces_url()?,
                Some(&json!({ "namespace": self.namespace[..depth], "properties": {} })),
            )?)?;
        }
        made(self.ask(&self.tables_url()?, Some(&table))?)
    }

    fn commit(&self, _: &Storage, base: &Metadata, updates: Vec<Update>) -> Answer {
        let requirements = json!([
            { "type": "assert-table-uuid", "uuid": base.table_uuid },
            { "type": "assert-ref-snapshot-id", "ref": MAIN, "snapshot-id": base.current_snapshot_id },
            { "type": "assert-current-schema-id", "current-schema-id": base.current_schema_id },
            { "type": "assert-last-assigned-field-id", "last-assigned-field-id": base.last_column_id },
            { "type": "assert-default-spec-id", "default-spec-id": base.default_spec_id },
            { "type": "assert-last-assigned-partition-id", "last-assigned-partition-id": base.last_partition_id },
        ]);
        let identifier = json!({ "namespace": self.namespace, "name": self.table });
        let request = json!({ "identifier": identifier, "requirements": requirements, "updates": updates });
        let reply = match self.table_url().and_then(|url| self.send(&url, Some(&request))) {
            // A proxy may have sent it twice, so that the conflict is with itself.
            Ok(reply) if reply.status().is_client_error() && reply.status() != 409 => {
                return Answer::Refused(self.refusal(&reply));
            }
            reply => reply.and_then(|reply| self.accepted(reply)),
        };
        let metadata = reply
            .and_then(|body| Metadata::parse(self.parse::<Loaded>(&body)?.metadata.get().as_bytes(), &self.name()));
        metadata.map_or_else(Answer::Unknown, |metadata| Answer::Committed(Box::new(metadata)))
    }
}
