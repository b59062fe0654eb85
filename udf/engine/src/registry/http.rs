//! Requests to a registry: retried across its URLs until the stall limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use kafka_import_base::{Error, Result, excerpt};
use kafka_import_kafka::{Reply, origin};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::access::Access;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patience {
    Retry,
    /// One short try, for an answer that the import can do without.
    Once,
}

impl Patience {
    pub(super) fn of(waits: bool) -> Self {
        if waits { Self::Retry } else { Self::Once }
    }

    /// For an answer that a client need not have the right to: only an outage that was waited out is an error.
    pub(super) fn if_granted<T>(self, answer: Result<Option<T>>) -> Result<Option<T>> {
        answer.or_else(|error| if error.retryable && self == Self::Retry { Err(error) } else { Ok(None) })
    }
}

pub(super) struct Http {
    access: Arc<Access>,
    urls: Vec<String>,
    /// The URL that answered last.
    current: AtomicUsize,
    stall_timeout: Duration,
}

impl Http {
    pub(super) fn new(access: Arc<Access>, urls: Vec<String>, stall_timeout: Duration) -> Self {
        Self { access, urls, current: AtomicUsize::new(0), stall_timeout }
    }

    /// `None` if the registry says that there is no such thing.
    pub(super) fn get<T: DeserializeOwned>(&self, path: &str, patience: Patience) -> Result<Option<T>> {
        self.get_with(path, patience, |body| serde_json::from_slice(body).ok())
    }

    /// `read` gives `None` for a body that no registry would send.
    pub(super) fn get_with<T>(
        &self,
        path: &str,
        patience: Patience,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        self.ask(path, None, patience, read)
    }

    /// For a request that may be repeated.
    pub(super) fn post<T: DeserializeOwned>(&self, path: &str, body: &str) -> Result<Option<T>> {
        self.ask(path, Some(body), Patience::Retry, |body| serde_json::from_slice(body).ok())
    }

    fn ask<T>(
        &self,
        path: &str,
        body: Option<&str>,
        patience: Patience,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        let limit = match patience {
            Patience::Retry => self.stall_timeout,
            Patience::Once => self.stall_timeout.min(Duration::from_secs(2)),
        };
        let deadline = Instant::now() + limit;
        let mut pause = Duration::from_millis(50);
        loop {
            let (mut failures, mut asked) = (Vec::new(), None::<Duration>);
            for left in (1..=self.urls.len()).rev() {
                let current = self.current.load(Ordering::Relaxed);
                let url = &self.urls[current % self.urls.len()];
                let share = deadline.saturating_duration_since(Instant::now()) / left as u32;
                match self.request(url, path, body, share) {
                    Ok(reply) if reply.is_transient() => {
                        let wait = reply.retry_after.unwrap_or_default();
                        asked = Some(asked.map_or(wait, |shortest| shortest.min(wait)));
                        let said = reply.retry_after.map(|wait| format!(", retry after {} s", wait.as_secs()));
                        failures
                            .push((url, Error::outage(format!("HTTP {}{}", reply.status, said.unwrap_or_default()))))
                    }
                    Ok(reply) if body.is_some() && matches!(reply.status, 409 | 422) => {
                        return Err(not_registered(&reply));
                    }
                    Ok(reply) => return self.interpret(url, &reply, read),
                    Err(error) => failures.push((url, error)),
                }
                self.current.store(current + 1, Ordering::Relaxed);
            }
            if failures.iter().all(|(_, error)| !error.retryable) {
                let (_, error) = failures.swap_remove(0);
                return Err(Error { fact: format!("cannot use the schema registry: {}", error.fact), ..error });
            }
            let wait = asked.unwrap_or_default().min(limit).max(pause);
            if patience == Patience::Once || Instant::now() + wait + pause >= deadline {
                let failures: Vec<_> = failures.iter().map(|(url, error)| format!("{url}: {}", error.fact)).collect();
                return Err(Error::outage(format!(
                    "the schema registry did not answer within {} ms",
                    limit.as_millis()
                ))
                .detail(failures.join("; "))
                .hint("Check SCHEMA_REGISTRY_URL and that the registry is up; STALL_TIMEOUT_MS sets the wait."));
            }
            std::thread::sleep(wait);
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    fn request(&self, base: &str, path: &str, body: Option<&str>, timeout: Duration) -> Result<Reply> {
        const MOST_REDIRECTS: usize = 5;
        let deadline = Instant::now() + timeout;
        let mut url = format!("{base}{path}");
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.access.send(&url, body, deadline.saturating_duration_since(Instant::now()))?;
            let Some(location) = reply.location.as_ref().filter(|_| (300..400).contains(&reply.status)) else {
                return Ok(reply);
            };
            url = if location.starts_with('/') {
                format!("{}{location}", origin(&url).unwrap_or_default())
            } else {
                location.clone()
            };
            let Some(target) = origin(&url) else { return Ok(reply) };
            let is_named = self.urls.iter().any(|named| origin(named).as_ref() == Some(&target));
            let leaves_tls = base.starts_with("https") && !target.starts_with("https");
            if !is_named && (self.access.has_credentials() || leaves_tls) {
                let why = if leaves_tls {
                    "which has no TLS"
                } else {
                    "and credentials do not follow a redirect to another host"
                };
                return Err(Error::new(format!("{base} redirects to {target}, {why}"))
                    .hint("If that is the registry, name it in SCHEMA_REGISTRY_URL."));
            }
        }
        Err(Error::new(format!("{base} redirects more than {MOST_REDIRECTS} times")))
    }

    fn interpret<T>(&self, url: &str, reply: &Reply, read: impl Fn(&[u8]) -> Option<T>) -> Result<Option<T>> {
        let Reply { status, body, .. } = reply;
        let not_a_registry = || {
            // A proxy's error page may repeat the request's headers, whole or in part.
            let said = if self.access.has_credentials() {
                String::new()
            } else {
                format!(": {}", excerpt(&String::from_utf8_lossy(body)))
            };
            Error::new(format!("{url} did not answer as a schema registry does"))
                .detail(format!("HTTP {status}{said}"))
                .hint("Check SCHEMA_REGISTRY_URL, and its path too.")
        };
        match status {
            200 => read(body).map(Some).ok_or_else(not_a_registry),
            404 if says_not_found(body) => Ok(None),
            401 | 403 => Err(Error::new(format!("the schema registry at {url} refused the request: HTTP {status}"))
                .hint(if self.access.has_credentials() {
                    "Check the registry's credentials in the connection, and that they may read schemas, or for an export register them."
                } else {
                    "Put SCHEMA_REGISTRY_USERNAME and SCHEMA_REGISTRY_PASSWORD, or a bearer token, into the connection."
                })),
            _ => Err(not_a_registry()),
        }
    }
}

fn not_registered(reply: &Reply) -> Error {
    let answer: serde_json::Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let why = answer["message"].as_str().map(|message| kafka_import_base::text::shortened(message, 500));
    Error::new("the registry will not take the export's schema")
        .detail(why.unwrap_or_else(|| format!("HTTP {}", reply.status)))
}

/// Only the registry's own "no such subject, version or schema" counts: any web server can say 404.
fn says_not_found(body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Refusal {
        error_code: Option<i64>,
        /// Apicurio names its exception.
        name: Option<String>,
    }
    const APICURIO: [&str; 3] = ["ArtifactNotFoundException", "ContentNotFoundException", "VersionNotFoundException"];
    serde_json::from_slice(body).is_ok_and(|Refusal { error_code, name }| {
        matches!(error_code, Some(40401..=40403)) || name.is_some_and(|name| APICURIO.contains(&name.as_str()))
    })
}
