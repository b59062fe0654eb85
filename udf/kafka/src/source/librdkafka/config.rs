//! librdkafka's settings. Each one that differs from its default says why.

use kafka_import_base::MAX_RECORD_BYTES;
use openssl::x509::X509;
use rdkafka::ClientConfig;

use crate::security::Login;
use crate::settings::BrokerSettings;
use crate::source::direct::can_stream;
use crate::tls::{Tls, system_trust_store};

/// Larger fetches were no faster, and a fetch is decompressed whole.
const FETCH_BYTES: u64 = 256 << 10;
/// Likewise for records held ahead.
const QUEUED_RECORDS: usize = 20_000;

/// Just above what a broker accepts by default.
const LARGEST_REQUEST: usize = 101 << 20;

pub(super) fn for_metadata(settings: &BrokerSettings) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", &settings.bootstrap_servers)
        .set("client.id", "kafka-import")
        // A mistyped topic must not come into being.
        .set("allow.auto.create.topics", "false")
        // Nothing is reported to the broker that the user did not ask for.
        .set("enable.metrics.push", "false")
        // The default of 10 s would spend a third of the stall limit on one pause.
        .set("reconnect.backoff.max.ms", "1000")
        // Requests are small and wait for each other.
        .set("socket.nagle.disable", "true")
        // The topic is known to exist, so one that goes missing was deleted: do not wait 30 s for it.
        .set("topic.metadata.propagation.max.ms", "1000")
        // Azure closes a connection in silence after four idle minutes.
        .set("socket.keepalive.enable", "true")
        .set("metadata.max.age.ms", "180000")
        .set("security.protocol", settings.security.protocol());
    if let Some(tls) = &settings.security.tls {
        set_tls(&mut config, tls);
    }
    if let Some(login) = &settings.security.login {
        set_login(&mut config, login);
    }
    for (name, value) in &settings.client_settings {
        if let Some(value) = from_java(name, value) {
            config.set(*name, value);
        }
    }
    // Java takes the first wait for the longest too, if that is shorter.
    let millis = |name| config.get(name).and_then(|value| value.parse::<u64>().ok());
    if let Some(longest) = millis("reconnect.backoff.ms").max(millis("reconnect.backoff.max.ms")) {
        config.set("reconnect.backoff.max.ms", longest.to_string());
    }
    config
}

/// A value as librdkafka takes it, where Java's client has other ranges or names. `None` leaves the default.
fn from_java(name: &str, value: &str) -> Option<String> {
    match (name, value) {
        ("retry.backoff.ms" | "retry.backoff.max.ms", "0") => Some("1".to_owned()),
        ("connections.max.idle.ms", "-1") => Some("0".to_owned()),
        ("ssl.cipher.suites", _) => {
            let suites =
                value.split([',', ':']).map(str::trim).filter(|suite| !suite.is_empty() && !suite.contains('\0'));
            // Those of TLS 1.3 are not chosen through this list.
            let older = suites.filter(|suite| !suite.starts_with("TLS_") || suite.contains("_WITH_"));
            let known =
                |suite| Some(openssl::ssl::cipher_name(suite)).filter(|name| *name != "(NONE)").unwrap_or(suite);
            Some(older.map(known).collect::<Vec<_>>().join(":")).filter(|list| !list.is_empty())
        }
        _ => Some(value.to_owned()),
    }
}

/// Keys and certificates are handed over in memory, whatever kind of store they came from.
fn set_tls(config: &mut ClientConfig, tls: &Tls) {
    let text = |pem: Result<Vec<u8>, _>| String::from_utf8_lossy(&pem.unwrap_or_default()).into_owned();
    let bundle = |certificates: &[X509]| certificates.iter().map(|one| text(one.to_pem())).collect::<String>();
    config.set("ssl.endpoint.identification.algorithm", if tls.checks_host_name { "https" } else { "none" });
    if !tls.trusts_system {
        config.set("ssl.ca.pem", bundle(&tls.trusted));
    } else if let Some(path) = system_trust_store() {
        config.set("ssl.ca.location", path.to_string_lossy());
    }
    if let Some(identity) = &tls.identity {
        config.set("ssl.certificate.pem", bundle(&identity.chain));
        config.set("ssl.key.pem", text(identity.key.private_key_to_pem_pkcs8()));
    }
}

fn set_login(config: &mut ClientConfig, login: &Login) {
    config.set("sasl.mechanism", login.mechanism());
    match login {
        Login::Password { username, password, .. } => {
            config.set("sasl.username", username).set("sasl.password", password)
        }
        Login::Token { .. } => config,
        Login::Kerberos(kerberos) => config
            .set("sasl.kerberos.service.name", &kerberos.service_name)
            // Otherwise it runs kinit through a shell.
            .set("sasl.kerberos.min.time.before.relogin", "0"),
    };
}

pub(super) fn for_reading(settings: &BrokerSettings, memory: usize) -> ClientConfig {
    /// The least that librdkafka takes as the size of a whole fetch.
    const LEAST_FETCH_BYTES: u64 = 1000;
    let (mut config, fetch_bytes) =
        (for_metadata(settings), settings.max_fetch_bytes.min(settings.max_partition_bytes));
    let whole_fetch = fetch_bytes.clamp(LEAST_FETCH_BYTES, FETCH_BYTES).to_string();
    config
        .set("isolation.level", "read_committed")
        // The position belongs to the table: the client must neither move it nor store it.
        .set("auto.offset.reset", "error")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        // The only sign of a range that ends in markers or holes.
        .set("enable.partition.eof", "true")
        .set("check.crcs", "true")
        .set("max.partition.fetch.bytes", fetch_bytes.clamp(1, FETCH_BYTES).to_string())
        // After a fetch that has only aborted records, it doubles the size above for good. These two bound that.
        .set("fetch.max.bytes", &whole_fetch)
        .set("message.max.bytes", &whole_fetch)
        // It bounds what a zstd batch expands to as well. Where another reader can take over, it can be low.
        .set(
            "receive.message.max.bytes",
            (if can_stream(settings) { LARGEST_REQUEST } else { MAX_RECORD_BYTES }).to_string(),
        )
        .set("queued.min.messages", QUEUED_RECORDS.to_string())
        .set("queued.max.messages.kbytes", (memory >> 10).max(1).to_string())
        // By default a full queue pauses fetching for a second, far longer than it takes to drain.
        .set("fetch.queue.backoff.ms", "2")
        .set("fetch.error.backoff.ms", "100");
    // A fetch that waits at the end of one partition holds up the start of the next.
    if config.get("fetch.wait.max.ms").is_none() {
        config.set("fetch.wait.max.ms", "2");
    }
    config
}
