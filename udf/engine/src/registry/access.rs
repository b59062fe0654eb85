//! A registry's URLs, and the TLS and credentials that go with each request to them.

use std::time::Duration;

use kafka_import_base::{Error, Result};
use kafka_import_kafka::{Client, Grant, Issuer, Oidc, Redactor, Reply, Tls, Tokens, basic_authorization, origin};
use kafka_import_request::{Key, Properties, key};
use percent_encoding::percent_decode_str;

enum Authorization {
    None,
    Fixed(String),
    Oidc(Box<Tokens>),
}

pub(super) struct Access {
    pub urls: Vec<String>,
    client: Client,
    has_identity: bool,
    authorization: Authorization,
    /// Confluent Cloud wants these beside a bearer token.
    routing: Vec<(&'static str, String)>,
}

impl Access {
    pub(super) fn new(urls: &str, properties: &Properties, stall_timeout: Duration) -> Result<Self> {
        let urls = urls.split(',').map(str::trim).filter(|url| !url.is_empty());
        let (urls, user_infos): (Vec<_>, Vec<_>) = urls.map(split_url).collect::<Result<_>>()?;
        if urls.is_empty() {
            return Err(not_a_url());
        }
        let tls = Tls::for_registry(properties)?;
        let routing = [
            ("target-sr-cluster", key::SCHEMA_REGISTRY_LOGICAL_CLUSTER),
            ("Confluent-Identity-Pool-Id", key::SCHEMA_REGISTRY_IDENTITY_POOL_ID),
        ];
        Ok(Self {
            urls,
            has_identity: tls.identity.is_some(),
            client: Client::new(tls),
            authorization: authorization(properties, user_infos.into_iter().flatten().next(), stall_timeout)?,
            routing: routing
                .into_iter()
                .filter_map(|(header, name)| Some((header, properties.given(name)?.to_owned())))
                .collect(),
        })
    }

    pub(super) fn has_credentials(&self) -> bool {
        self.has_identity || !matches!(self.authorization, Authorization::None)
    }

    /// A GET, or with a body a POST.
    pub(super) fn send(&self, url: &str, body: Option<&str>, timeout: Duration) -> Result<Reply> {
        let authorization = match &self.authorization {
            Authorization::None => None,
            Authorization::Fixed(header) => Some(header.clone()),
            Authorization::Oidc(tokens) => Some(format!("Bearer {}", tokens.current()?.value)),
        };
        let mut headers = vec![("Accept", "application/vnd.schemaregistry.v1+json, application/json, */*")];
        headers.extend(authorization.as_deref().map(|value| ("Authorization", value)));
        headers.extend(self.routing.iter().map(|(name, value)| (*name, value.as_str())));
        let Some(body) = body else { return self.client.get(url, &headers, timeout) };
        headers.push(("Content-Type", "application/vnd.schemaregistry.v1+json"));
        self.client.post(url, &headers, body.as_bytes(), timeout)
    }
}

fn not_a_url() -> Error {
    Error::new("SCHEMA_REGISTRY_URL is not a URL").hint("Write it as 'https://host:8081'.")
}

/// The URL as errors may show it, and the `user:password` that a connection may have put into it.
fn split_url(url: &str) -> Result<(String, Option<String>)> {
    let (scheme, rest) = url.split_once("://").ok_or_else(not_a_url)?;
    let (user_info, rest) = rest.rsplit_once('@').map_or((None, rest), |(user_info, rest)| (Some(user_info), rest));
    let url = format!("{}://{}", scheme.to_ascii_lowercase(), rest.trim_end_matches('/'));
    if url.contains(['?', '#']) || origin(&url).is_none() {
        return Err(not_a_url());
    }
    Ok((url, user_info.map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned())))
}

fn authorization(properties: &Properties, in_url: Option<String>, stall_timeout: Duration) -> Result<Authorization> {
    const TOKEN_URL: Key = key::SCHEMA_REGISTRY_OAUTH_TOKEN_ENDPOINT_URL;
    let required = |name: Key| {
        properties.given(name).ok_or_else(|| Error::new(format!("{name} is missing")).hint("Add it to the connection."))
    };
    let any_given = |names: [Key; 2]| names.iter().any(|&name| properties.given(name).is_some());
    let user_info = if any_given([key::SCHEMA_REGISTRY_USERNAME, key::SCHEMA_REGISTRY_PASSWORD]) {
        Some(format!("{}:{}", required(key::SCHEMA_REGISTRY_USERNAME)?, required(key::SCHEMA_REGISTRY_PASSWORD)?))
    } else {
        properties.given(key::SCHEMA_REGISTRY_USER_INFO).map(str::to_owned).or(in_url)
    };
    let uses_oidc = any_given([TOKEN_URL, key::SCHEMA_REGISTRY_OAUTH_CLIENT_ID]);
    Ok(match (user_info, properties.given(key::SCHEMA_REGISTRY_BEARER_TOKEN), uses_oidc) {
        (None, None, false) => Authorization::None,
        (Some(user_info), None, false) => Authorization::Fixed(basic_authorization(&user_info)),
        (None, Some(token), false) => Authorization::Fixed(format!("Bearer {token}")),
        (None, None, true) => {
            let (id, secret) =
                (required(key::SCHEMA_REGISTRY_OAUTH_CLIENT_ID)?, required(key::SCHEMA_REGISTRY_OAUTH_CLIENT_SECRET)?);
            let scope = properties.given(key::SCHEMA_REGISTRY_OAUTH_SCOPE);
            let oidc = Oidc::new(properties, TOKEN_URL, Grant { id, secret, scope, ..Grant::default() })?;
            Authorization::Oidc(Box::new(Tokens::new(Issuer::Oidc(oidc), stall_timeout, Redactor::of(properties))))
        }
        _ => {
            return Err(Error::new("the connection has more than one login for the schema registry")
                .hint("Keep the user and password, the bearer token, or the OAuth client."));
        }
    })
}
