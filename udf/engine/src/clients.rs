//! The connections of an import.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use kafka_import_base::{Result, lock};
use kafka_import_kafka::{BrokerSettings, Source, connect};
use kafka_import_request::Properties;

use crate::registry::Registry;

/// After this long they are made anew, so that a renewed certificate or Kerberos ticket is read.
const LONGEST_LIFE: Duration = Duration::from_secs(300);

/// What an import's settings and their clones have connected to. Each client is made on first use.
#[derive(Clone)]
pub struct Clients(Arc<Made>);

struct Made {
    since: Instant,
    brokers: Mutex<Option<Arc<dyn Source>>>,
    registry: OnceLock<Result<Option<Arc<Registry>>>>,
}

impl Default for Clients {
    fn default() -> Self {
        Self(Arc::new(Made { since: Instant::now(), brokers: Mutex::default(), registry: OnceLock::new() }))
    }
}

#[cfg(test)]
impl PartialEq for Clients {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Clients {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Clients")
    }
}

impl Clients {
    pub(crate) fn is_young(&self) -> bool {
        self.0.since.elapsed() < LONGEST_LIFE
    }

    pub(crate) fn brokers(&self, settings: &BrokerSettings) -> Result<Arc<dyn Source>> {
        let mut kept = lock(&self.0.brokers);
        let source = kept.take().filter(|_| self.is_young()).map_or_else(|| connect(settings), Ok)?;
        Ok(kept.insert(source).clone())
    }

    pub(crate) fn registry(&self, properties: &Properties, stall_timeout: Duration) -> Result<Option<Arc<Registry>>> {
        self.0.registry.get_or_init(|| Registry::open(properties, stall_timeout)).clone()
    }
}
