//! Gives `object_store` the HTTP client and the keys that all else uses, so that it looks none up by itself.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use http::{Request, Response, header};
use http_body_util::BodyExt;
use kafka_import_base::{Error, Result, excerpt};
use object_store::aws::AwsCredential;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{ClientOptions, CredentialProvider};

use super::access::Access;

const MOST_ANSWER_BYTES: u64 = 1 << 30;
/// A transfer gets time for this many bytes a second, on top of the stall limit.
const SLOWEST_RATE: u64 = 256 << 10;

#[derive(Clone)]
pub(super) struct Transport {
    pub access: Arc<Access>,
    pub bucket: String,
}

impl fmt::Debug for Transport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.bucket)
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let (body, this) = (body.collect().await?.to_bytes(), self.clone());
        let exchange = tokio::task::spawn_blocking(move || this.exchange(Request::from_parts(head, &body[..])));
        let reply = exchange.await.unwrap_or_else(|error| Err(Error::new(error.to_string())));
        // Every request here is safe to send twice: a commit looks at the table before it believes a refusal.
        let kind = |error: &Error| if error.retryable { HttpErrorKind::Request } else { HttpErrorKind::Unknown };
        reply.map(|reply| reply.map(Into::into)).map_err(|error| HttpError::new(kind(&error), error))
    }
}

#[async_trait]
impl CredentialProvider for Transport {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let keys = self.access.keys();
        let keys = keys.map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })?;
        let (key_id, secret_key, token) = (keys.access_key_id, keys.secret_access_key, keys.session_token);
        Ok(Arc::new(AwsCredential { key_id, secret_key, token }))
    }
}

impl Transport {
    fn exchange(&self, request: Request<&[u8]>) -> Result<Response<Vec<u8>>> {
        let asked = |range: &str| {
            let (first, last) = range.strip_prefix("bytes=")?.split_once('-')?;
            last.parse::<u64>().ok()?.checked_sub(first.parse().ok()?)
        };
        let asked = request.headers().get(header::RANGE).and_then(|range| asked(range.to_str().ok()?));
        let bytes = asked.unwrap_or(request.body().len() as u64);
        let timeout = self.access.stall_timeout + Duration::from_secs(bytes / SLOWEST_RATE);
        let server = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let is_conditional = request.headers().contains_key(header::IF_NONE_MATCH);
        let reply = match request.method().as_str() {
            "GET" | "HEAD" | "DELETE" => self.access.client.exchange(request.map(drop), timeout, MOST_ANSWER_BYTES),
            _ => self.access.client.exchange(request, timeout, MOST_ANSWER_BYTES),
        };
        let reply = reply.map_err(|error| match error.retryable {
            true => Error::outage(format!("the store at {server} did not answer: {}", error.fact))
                .hint("Check AWS_ENDPOINT_URL, and that the store is up."),
            false => error,
        })?;
        if reply.status().is_success() { Ok(reply) } else { self.refusal(reply, is_conditional) }
    }

    /// Keeps only the error's code, since its body may repeat the request with its session token.
    fn refusal(&self, reply: Response<Vec<u8>>, is_conditional: bool) -> Result<Response<Vec<u8>>> {
        let (status, body) = (reply.status().as_u16(), String::from_utf8_lossy(reply.body()));
        let code = body.split_once("<Code>").and_then(|(_, rest)| Some(rest.split_once('<')?.0)).unwrap_or("no code");
        let fact = format!("the store answered HTTP {status}, {}", excerpt(code));
        let region = reply.headers().get("x-amz-bucket-region").and_then(|region| region.to_str().ok());
        Err(match (status, code, region) {
            (404, "NoSuchBucket", _) => Error::new(format!("there is no bucket {}", self.bucket)).hint("Create it first."),
            (304 | 404 | 409 | 412, ..) => return Ok(reply.map(|_| Vec::new())),
            (400 | 501, "NotImplemented", _) if is_conditional => super::no_conditional_writes(),
            (408 | 429 | 500 | 502..=504, ..) | (_, "RequestTimeout", _) => Error::outage(fact),
            (301 | 400, _, Some(region)) => Error::new(fact).hint(format!("Set AWS_REGION to {}.", excerpt(region))),
            (401 | 403, ..) => Error::new(fact).hint(
                "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. They must be allowed to list, get, put and delete there.",
            ),
            _ => Error::new(fact).hint("Check AWS_ENDPOINT_URL and AWS_REGION."),
        })
    }
}
