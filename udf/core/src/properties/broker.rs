//! How to reach the brokers.

use std::sync::Arc;
use std::time::Duration;

use super::{Properties, client_settings};
use crate::format::fault::excerpt;
use crate::security::Security;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FetchClient {
    Auto,
    Direct,
    Librdkafka,
}

#[derive(Debug, Clone)]
pub struct BrokerSettings {
    pub bootstrap_servers: String,
    pub stall_timeout: Duration,
    pub max_fetch_bytes: u64,
    pub fetch_client: FetchClient,
    pub security: Arc<Security>,
    pub client_settings: Vec<(&'static str, String)>,
}

impl BrokerSettings {
    pub fn new(properties: &Properties) -> Result<Self> {
        const DEFAULT_STALL_MS: u64 = 30_000;
        const LONGEST_STALL_MS: u64 = 1 << 40;
        let properties = &crate::connection::resolve(properties)?;
        let poll_ms = properties.count("POLL_TIMEOUT_MS").unwrap_or(0);
        let stall_ms = properties.count("STALL_TIMEOUT_MS").unwrap_or(poll_ms.max(DEFAULT_STALL_MS));
        let fetch_limits = ["FETCH_MAX_BYTES", "MAX_PARTITION_FETCH_BYTES"].map(|name| properties.count(name));
        let stall_timeout = Duration::from_millis(stall_ms.min(LONGEST_STALL_MS));
        Ok(Self {
            bootstrap_servers: bootstrap_servers(properties)?,
            stall_timeout,
            max_fetch_bytes: fetch_limits.into_iter().flatten().min().unwrap_or(u64::MAX),
            fetch_client: match properties.get("FETCH_CLIENT") {
                Some("direct") => FetchClient::Direct,
                Some("librdkafka") => FetchClient::Librdkafka,
                _ => FetchClient::Auto,
            },
            security: Arc::new(Security::new(properties, stall_timeout)?),
            client_settings: client_settings::parse(properties.given("CLIENT_SETTINGS").unwrap_or_default())?,
        })
    }
}

pub fn bootstrap_servers(properties: &Properties) -> Result<String> {
    let list = properties.required("BOOTSTRAP_SERVERS")?;
    // A scheme may repeat the protocol, as cloud consoles write it, but cannot be the only sign that TLS is wanted.
    let schemes = ["plaintext", properties.get("SECURITY_PROTOCOL").unwrap_or_default()];
    let servers = list.split([',', ' ', '\t', '\r', '\n']).filter(|server| !server.is_empty()).map(|server| {
        let address = match server.split_once("://") {
            None => server,
            Some((scheme, address)) if schemes.iter().any(|known| known.eq_ignore_ascii_case(scheme)) => address,
            Some((scheme, _)) => {
                return Err(Error::new(format!("BOOTSTRAP_SERVERS cannot use {}://", excerpt(scheme)))
                    .hint("Write host:port. SECURITY_PROTOCOL says how to connect."));
            }
        };
        let port = address.rsplit_once(':').map(|(_, port)| port).filter(|port| !port.ends_with(']'));
        let plain = address.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]%".contains(c));
        if !plain || address.starts_with(':') || port.is_some_and(|port| !matches!(port.parse::<u16>(), Ok(1..))) {
            return Err(Error::new("BOOTSTRAP_SERVERS is not a list of host:port pairs")
                .hint("Write it as 'kafka1:9092,kafka2:9092'."));
        }
        Ok(address)
    });
    let servers = servers.collect::<Result<Vec<_>>>()?;
    if servers.is_empty() { Err(Error::new("BOOTSTRAP_SERVERS names no broker")) } else { Ok(servers.join(",")) }
}
