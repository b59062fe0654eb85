//! How an export proves itself to a REST catalog.

use std::time::Duration;

use kafka_import_base::{Error, Result};
use kafka_import_kafka::{Grant, Issuer, Oidc, Redactor, Tokens};
use kafka_import_request::{Properties, key};

pub(super) enum Login {
    None,
    Token(String),
    OAuth(Box<Tokens>),
}

impl Login {
    /// Uses no network.
    pub(super) fn new(
        properties: &Properties,
        url: &str,
        stall_timeout: Duration,
        redactor: &Redactor,
    ) -> Result<Self> {
        let given = [key::CATALOG_TOKEN, key::CATALOG_OAUTH_CLIENT_ID, key::CATALOG_OAUTH_CLIENT_SECRET];
        match given.map(|name| properties.given(name)) {
            [None, None, None] => Ok(Self::None),
            [Some(token), None, None] => Ok(Self::Token(token.to_owned())),
            [None, Some(id), Some(secret)] => {
                let (name, own) = (key::CATALOG_OAUTH_TOKEN_ENDPOINT_URL, format!("{url}/v1/oauth/tokens"));
                let (url, scope) = (properties.given(name).or(Some(&own)), properties.get(key::CATALOG_OAUTH_SCOPE));
                let issuer = Oidc::new(properties, name, Grant { url, id, secret, scope, ..Grant::default() })?;
                Ok(Self::OAuth(Box::new(Tokens::new(Issuer::Oidc(issuer), stall_timeout, redactor.clone()))))
            }
            _ => Err(Error::new("the connection does not say clearly how to log in to the catalog")
                .hint("Give it CATALOG_TOKEN, or both CATALOG_OAUTH_CLIENT_ID and CATALOG_OAUTH_CLIENT_SECRET.")),
        }
    }

    /// The `Authorization` header.
    pub(super) fn header(&self) -> Result<Option<String>> {
        Ok(match self {
            Self::None => None,
            Self::Token(token) => Some(format!("Bearer {token}")),
            Self::OAuth(tokens) => Some(format!("Bearer {}", tokens.current()?.value)),
        })
    }
}
