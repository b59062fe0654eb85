//! Requests to a registry: retried across its URLs until the stall limit.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::format::fault::excerpt;
use crate::{Error, Result};

const MAX_REPLY_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    Retry,
    /// One short try, for an answer that the import can do without.
    Once,
}

pub struct Http {
    agent: ureq::Agent,
    urls: Vec<String>,
    /// The URL that answered last.
    current: AtomicUsize,
    stall_timeout: Duration,
}

pub fn escape(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, ESCAPED).to_string()
}

impl Http {
    pub fn new(urls: &str, stall_timeout: Duration) -> Result<Self> {
        let urls = urls.split(',').map(|url| base_url(url.trim())).collect::<Result<_>>()?;
        let config = ureq::Agent::config_builder().http_status_as_error(false).user_agent("kafka-import");
        Ok(Self { agent: config.build().into(), urls, current: AtomicUsize::new(0), stall_timeout })
    }

    /// `None` if the registry says that there is no such thing.
    pub fn get<T: DeserializeOwned>(&self, path: &str, patience: Patience) -> Result<Option<T>> {
        let limit = match patience {
            Patience::Retry => self.stall_timeout,
            Patience::Once => self.stall_timeout.min(Duration::from_secs(2)),
        };
        let deadline = Instant::now() + limit;
        let mut pause = Duration::from_millis(50);
        loop {
            let mut failures = Vec::new();
            for left in (1..=self.urls.len()).rev() {
                let current = self.current.load(Ordering::Relaxed);
                let url = &self.urls[current % self.urls.len()];
                let share = deadline.saturating_duration_since(Instant::now()) / left as u32;
                match self.request(&format!("{url}{path}"), share) {
                    Ok((status @ (408 | 429 | 500 | 502..=504), _)) => failures.push(format!("{url}: HTTP {status}")),
                    Ok((status, body)) => return interpret(url, status, &body),
                    Err(error) => failures.push(format!("{url}: {error}")),
                }
                self.current.store(current + 1, Ordering::Relaxed);
            }
            if patience == Patience::Once || Instant::now() + 2 * pause >= deadline {
                return Err(Error::outage(format!(
                    "the schema registry did not answer within {} ms",
                    limit.as_millis()
                ))
                .detail(failures.join("; "))
                .hint("Check SCHEMA_REGISTRY_URL and that the registry is up; STALL_TIMEOUT_MS sets the wait."));
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }

    fn request(&self, url: &str, timeout: Duration) -> Result<(u16, Vec<u8>), ureq::Error> {
        let request = self.agent.get(url).header("Accept", "application/vnd.schemaregistry.v1+json, application/json");
        let mut reply = request.config().timeout_global(Some(timeout)).build().call()?;
        let body = reply.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        Ok((reply.status().as_u16(), body))
    }
}

fn base_url(url: &str) -> Result<String> {
    let uri = url.parse::<ureq::http::Uri>().ok().filter(|uri| uri.host().is_some() && uri.query().is_none());
    match uri.as_ref().and_then(|uri| uri.scheme_str()) {
        Some("http") => Ok(url.trim_end_matches('/').to_owned()),
        Some("https") => Err(Error::new("SCHEMA_REGISTRY_URL is refused: secure connections are not supported yet")),
        _ => Err(Error::new("SCHEMA_REGISTRY_URL is not a URL").hint("Write it as 'http://host:8081'.")),
    }
}

fn interpret<T: DeserializeOwned>(url: &str, status: u16, body: &[u8]) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Refusal {
        error_code: i64,
    }
    let not_a_registry = || {
        Error::new(format!("{url} did not answer as a schema registry does"))
            .detail(format!("HTTP {status}: {}", excerpt(&String::from_utf8_lossy(body))))
            .hint("Check SCHEMA_REGISTRY_URL, and its path too.")
    };
    match status {
        200 => serde_json::from_slice(body).map(Some).map_err(|_| not_a_registry()),
        // Only the registry's own "no such subject, version or schema" counts: any web server can say 404.
        404 if matches!(serde_json::from_slice(body), Ok(Refusal { error_code: 40401..=40403 })) => Ok(None),
        401 | 403 => Err(Error::new(format!("the schema registry at {url} refused the request: HTTP {status}"))
            .hint("It wants credentials, or other ones.")),
        _ => Err(not_a_registry()),
    }
}
