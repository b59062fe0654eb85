//! `BOOTSTRAP_SERVERS`.

use kafka_import_base::{Error, Result, excerpt};

use super::Properties;
use crate::properties::key;

/// The brokers as `host:port`, separated by commas.
pub fn bootstrap_servers(properties: &Properties) -> Result<String> {
    let list = properties.required(key::BOOTSTRAP_SERVERS)?;
    // A scheme may repeat the protocol, as cloud consoles write it, but cannot be the only sign that TLS is wanted.
    let schemes = ["plaintext", properties.get(key::SECURITY_PROTOCOL).unwrap_or_default()];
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
