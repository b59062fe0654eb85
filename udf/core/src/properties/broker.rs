//! How to reach the brokers.

use std::time::Duration;

use super::Properties;
use crate::format::fault::excerpt;
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct BrokerSettings {
    pub bootstrap_servers: String,
    pub stall_timeout: Duration,
    pub max_fetch_bytes: u64,
}

impl BrokerSettings {
    pub fn new(properties: &Properties) -> Result<Self> {
        const DEFAULT_STALL_MS: u64 = 30_000;
        const LONGEST_STALL_MS: u64 = 1 << 40;
        let poll_ms = properties.count("POLL_TIMEOUT_MS").unwrap_or(0);
        let stall_ms = properties.count("STALL_TIMEOUT_MS").unwrap_or(poll_ms.max(DEFAULT_STALL_MS));
        let fetch_limits = ["FETCH_MAX_BYTES", "MAX_PARTITION_FETCH_BYTES"].map(|name| properties.count(name));
        Ok(Self {
            bootstrap_servers: bootstrap_servers(properties.required("BOOTSTRAP_SERVERS")?)?,
            stall_timeout: Duration::from_millis(stall_ms.min(LONGEST_STALL_MS)),
            max_fetch_bytes: fetch_limits.into_iter().flatten().min().unwrap_or(u64::MAX),
        })
    }
}

fn bootstrap_servers(list: &str) -> Result<String> {
    let servers = list.split([',', ' ', '\t', '\r', '\n']).filter(|server| !server.is_empty()).map(|server| {
        let address = match server.split_once("://") {
            None => server,
            Some((scheme, address)) if scheme.eq_ignore_ascii_case("plaintext") => address,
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
