//! HTTP and HTTPS, for registries, token endpoints, catalogs and object stores. It follows no redirect: its callers
//! know what they may send on.

mod tls;

use std::time::Duration;

use kafka_import_base::{Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{Method, Request, Response, Uri};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, TcpConnector};

use crate::tls::Tls;

const MAX_REPLY_BYTES: u64 = 16 << 20;

/// Makes HTTP requests, within limits of time and size.
pub struct Client(ureq::Agent);

/// A server's answer, whatever its status.
pub struct Reply {
    pub status: u16,
    pub location: Option<String>,
    /// How long the server asks to be left alone.
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

impl Reply {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self.status, 408 | 429 | 500 | 502..=504)
    }
}

impl Client {
    pub fn new(tls: Tls) -> Self {
        Self::with_proxy(tls, ureq::Proxy::try_from_env())
    }

    /// For addresses that mean something only on this machine.
    pub fn local() -> Self {
        Self::with_proxy(Tls::system(), None)
    }

    fn with_proxy(tls: Tls, proxy: Option<ureq::Proxy>) -> Self {
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).user_agent("kafka-import");
        let connector =
            ().chain(ConnectProxyConnector::default())
                .chain(TcpConnector::default())
                .chain(tls::TlsConnector::new(tls));
        Self(ureq::Agent::with_parts(config.proxy(proxy).build(), connector, DefaultResolver::default()))
    }

    /// For a webhook: the system's certificates, and the environment's proxy.
    pub fn post_json(url: &str, body: &[u8], timeout: Duration) -> Result<Reply> {
        Self::new(Tls::system()).post(url, &[("Content-Type", "application/json")], body, timeout)
    }

    pub fn post(&self, url: &str, headers: &[(&str, &str)], body: &[u8], timeout: Duration) -> Result<Reply> {
        self.send(Method::POST, url, headers, body, timeout)
    }

    pub fn get(&self, url: &str, headers: &[(&str, &str)], timeout: Duration) -> Result<Reply> {
        self.send(Method::GET, url, headers, (), timeout)
    }

    /// An error is an outage unless TLS was refused. It never holds the URL's path or a header.
    pub fn send(
        &self,
        method: Method,
        url: &str,
        headers: &[(&str, &str)],
        body: impl ureq::AsSendBody,
        timeout: Duration,
    ) -> Result<Reply> {
        let request = headers
            .iter()
            .fold(Request::builder().method(method).uri(url), |request, (name, value)| request.header(*name, *value));
        let request = request
            .body(body)
            .map_err(|_| Error::new("a credential or a URL has characters that HTTP cannot carry"))?;
        let reply = self.exchange(request, timeout, MAX_REPLY_BYTES)?;
        let header = |name| reply.headers().get(name).and_then(|value| value.to_str().ok());
        let (location, retry_after) = (header("location").map(str::to_owned), header("retry-after").and_then(wait_of));
        Ok(Reply { status: reply.status().as_u16(), location, retry_after, body: reply.into_body() })
    }

    /// The same, for a caller that needs every header, or an answer of up to `most_bytes`.
    pub fn exchange(
        &self,
        request: Request<impl ureq::AsSendBody>,
        timeout: Duration,
        most_bytes: u64,
    ) -> Result<Response<Vec<u8>>> {
        let request = self.0.configure_request(request).timeout_global(Some(timeout)).build();
        let (head, mut body) = self.0.run(request).map_err(explain)?.into_parts();
        Ok(Response::from_parts(head, body.with_config().limit(most_bytes).read_to_vec().map_err(explain)?))
    }
}

/// `Retry-After` has seconds or a date.
fn wait_of(header: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
        jiff::Timestamp::now().duration_until(date).try_into().ok()
    };
    header.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}

fn explain(error: ureq::Error) -> Error {
    match error {
        ureq::Error::Io(error) => error.downcast::<Error>().unwrap_or_else(|error| Error::outage(error.to_string())),
        ureq::Error::Timeout(_) => Error::outage("no answer in time"),
        ureq::Error::BodyExceedsLimit(limit) => {
            Error::new(format!("an HTTP answer is larger than the limit of {} MiB", limit >> 20))
        }
        ureq::Error::Protocol(_) => Error::outage("the answer is not HTTP; if the port expects TLS, write https://"),
        other => Error::outage(other.to_string()),
    }
}

/// `scheme://host:port` of an HTTP or HTTPS URL that holds no credentials.
pub fn origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    let scheme = uri.scheme_str()?.to_ascii_lowercase();
    let default_port = match scheme.as_str() {
        "http" => 80,
        "https" => 443,
        _ => return None,
    };
    let authority = uri.authority()?;
    let port = match authority.as_str().strip_prefix(authority.host()).filter(|_| !authority.as_str().contains('@'))? {
        "" => default_port,
        _ => authority.port_u16()?,
    };
    Some(format!("{scheme}://{}:{port}", authority.host().to_ascii_lowercase()))
        .filter(|_| !authority.host().is_empty())
}

/// All but the characters that RFC 3986 leaves unreserved.
pub fn escape(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// The `Authorization` header for `user:password`.
pub fn basic_authorization(user_info: &str) -> String {
    use base64::Engine;
    format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(user_info))
}
