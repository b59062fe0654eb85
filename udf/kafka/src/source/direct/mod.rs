//! Records through Fetch requests of our own, at a fraction of librdkafka's cost for each record.
//!
//! Only the ordinary course of events is handled here. At any trouble, librdkafka reads the rest of the partition from
//! the same offset: it finds a new leader, waits out an outage, or meets the same fault and explains it.

mod ahead;
mod batches;
mod brokers;
mod codec;
mod connection;
mod epochs;
mod fetch;
mod login;
mod lz4;
mod reader;
mod records;
mod run;
mod schedule;
mod sizing;
mod takeover;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use ahead::ReadAhead;
pub use batches::Batches;
pub(crate) use brokers::Brokers;
pub(crate) use epochs::find_cuts;
pub use fetch::{Chunk, chunks_of_answer};
use kafka_import_base::{Error, Result};
use reader::DirectReader;
use takeover::Takeover;
pub use watch::{Places, Watch, is_past};

use super::{Demand, OpenReader};
use crate::security::Login;
use crate::settings::{BrokerSettings, FetchClient};

/// The readers that the settings ask for. `librdkafka` opens one of librdkafka's.
pub(crate) fn readers(brokers: &Arc<Brokers>, demand: Demand, librdkafka: OpenReader) -> Result<OpenReader> {
    let settings = &brokers.settings;
    let fallback = if can_stream(settings) { with_takeover(brokers.clone(), librdkafka) } else { librdkafka };
    let (patience, fallback) = match (settings.fetch_client, applies(settings)) {
        (FetchClient::Librdkafka, _) | (FetchClient::Auto, false) => return Ok(fallback),
        (FetchClient::Direct, false) => {
            return Err(Error::new("FETCH_CLIENT = 'direct' does not go with this login or these CLIENT_SETTINGS")
                .hint("Leave FETCH_CLIENT out."));
        }
        (FetchClient::Direct, true) => (settings.stall_timeout.max(LEAST_PATIENCE), None),
        (FetchClient::Auto, true) => (patience(settings), Some(fallback)),
    };
    let (brokers, ahead) = (brokers.clone(), Arc::new(ReadAhead::start(brokers, demand, patience)));
    Ok(Arc::new(move || Ok(Box::new(DirectReader::new(&brokers, &ahead, fallback.clone())))))
}

fn with_takeover(brokers: Arc<Brokers>, librdkafka: OpenReader) -> OpenReader {
    Arc::new(move || {
        let ahead = ReadAhead::start(
            &brokers,
            Demand { ranges: Vec::new(), readers: 1 },
            brokers.settings.stall_timeout.max(LEAST_PATIENCE),
        );
        Ok(Box::new(Takeover::new(librdkafka()?, Box::new(DirectReader::new(&brokers, &Arc::new(ahead), None)))))
    })
}

const LEAST_PATIENCE: Duration = Duration::from_millis(10);

/// How long a broker may stay silent where librdkafka can take over. Most of the stall limit is left for that.
fn patience(settings: &BrokerSettings) -> Duration {
    (settings.stall_timeout / 4).clamp(LEAST_PATIENCE, Duration::from_secs(5))
}

/// Whether requests of our own can log in, with the TLS that was asked for.
pub(crate) fn can_stream(settings: &BrokerSettings) -> bool {
    !matches!(settings.security.login, Some(Login::Kerberos(_)))
        && !settings.client_settings.iter().any(|(name, _)| name.starts_with("ssl."))
}

/// Whether they can also heed the other client settings.
pub(crate) fn applies(settings: &BrokerSettings) -> bool {
    const FOR_LIBRDKAFKA: [&str; 4] = ["client.rack", "broker.address.family", "socket.receive", "debug"];
    can_stream(settings)
        && !settings.client_settings.iter().any(|(name, _)| FOR_LIBRDKAFKA.iter().any(|start| name.starts_with(start)))
}
