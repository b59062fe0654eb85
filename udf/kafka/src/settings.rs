//! How to reach the brokers.

use std::sync::Arc;
use std::time::Duration;

use kafka_import_base::Result;
use kafka_import_request::{Properties, bootstrap_servers, key, parse_client_settings};

use crate::security::Security;

/// Which client fetches the records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FetchClient {
    Auto,
    Direct,
    Librdkafka,
}

/// How to reach the brokers and log in to them.
#[derive(Debug, Clone)]
pub struct BrokerSettings {
    pub bootstrap_servers: String,
    pub stall_timeout: Duration,
    pub max_fetch_bytes: u64,
    pub max_partition_bytes: u64,
    pub fetch_client: FetchClient,
    pub security: Arc<Security>,
    pub client_settings: Vec<(&'static str, String)>,
}

impl BrokerSettings {
    pub fn new(properties: &Properties) -> Result<Self> {
        const DEFAULT_STALL_MS: u64 = 30_000;
        const LONGEST_STALL_MS: u64 = 1 << 40;
        let properties = &kafka_import_request::with_connection(properties)?;
        let poll_ms = properties.count(key::POLL_TIMEOUT_MS).unwrap_or(0);
        let stall_ms = properties.count(key::STALL_TIMEOUT_MS).unwrap_or(poll_ms.max(DEFAULT_STALL_MS));
        let limit = |name| properties.count(name).unwrap_or(u64::MAX);
        let stall_timeout = Duration::from_millis(stall_ms.min(LONGEST_STALL_MS));
        Ok(Self {
            bootstrap_servers: bootstrap_servers(properties)?,
            stall_timeout,
            max_fetch_bytes: limit(key::FETCH_MAX_BYTES),
            max_partition_bytes: limit(key::MAX_PARTITION_FETCH_BYTES),
            fetch_client: match properties.get(key::FETCH_CLIENT) {
                Some("direct") => FetchClient::Direct,
                Some("librdkafka") => FetchClient::Librdkafka,
                _ => FetchClient::Auto,
            },
            security: Arc::new(Security::new(properties, stall_timeout)?),
            client_settings: parse_client_settings(properties.given(key::CLIENT_SETTINGS).unwrap_or_default())?,
        })
    }

    /// Of several values, the last counts.
    pub(crate) fn client_setting(&self, name: &str) -> Option<&str> {
        self.client_settings.iter().rfind(|(given, _)| *given == name).map(|(_, value)| value.as_str())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_client_setting_is_known_to_librdkafka_and_documented() {
        let page = std::fs::read_to_string("../../docs/security.md").unwrap();
        for name in kafka_import_request::ALLOWED_CLIENT_SETTINGS {
            // The value may be wrong, which is another error.
            let is_unknown = |error: rdkafka::error::KafkaError| error.to_string().contains("No such");
            assert!(
                !rdkafka::ClientConfig::new().set(*name, "1").create_native_config().is_err_and(is_unknown),
                "{name}"
            );
            assert!(page.contains(&format!("`{name}`")), "{name}");
        }
    }
}
