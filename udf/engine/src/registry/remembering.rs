//! Keeps each schema that was asked for by its id, which never comes to mean another.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafka_import_base::{Result, lock, side_by_side};
use kafka_import_codec::{Decoded, RegisteredSchema, SchemaId, SchemaSource};
use kafka_import_request::Properties;

/// A schema registry, and what it has answered.
pub(crate) struct Registry {
    client: Arc<dyn SchemaSource>,
    /// By id and subject.
    known: Mutex<HashMap<(SchemaId, String), RegisteredSchema>>,
}

impl Registry {
    pub(crate) fn open(properties: &Properties, stall_timeout: Duration) -> Result<Option<Arc<Self>>> {
        let client = super::open_registry(properties, stall_timeout)?;
        Ok(client.map(|client| Arc::new(Self { client, known: Mutex::default() })))
    }

    /// Asks for many schemas side by side. Only an outage is an error: any other is met again at its record.
    pub(crate) fn fetch_ahead(&self, wanted: &[(SchemaId, String)]) -> Result<()> {
        const AT_ONCE: usize = 64;
        for wanted in wanted.chunks(AT_ONCE) {
            let faults = side_by_side(wanted, |(id, subject)| self.by_id(*id, subject).err());
            if let Some(outage) = faults.iter().flatten().find(|fault| fault.error().retryable) {
                return Err(outage.error().clone());
            }
        }
        Ok(())
    }
}

impl SchemaSource for Registry {
    fn by_id(&self, id: SchemaId, subject: &str) -> Decoded<RegisteredSchema> {
        let key = (id, subject.to_owned());
        if let Some(schema) = lock(&self.known).get(&key) {
            return Ok(schema.clone());
        }
        self.client.by_id(id, subject).inspect(|schema| drop(lock(&self.known).insert(key, schema.clone())))
    }

    fn latest(&self, subject: &str, waits: bool) -> Decoded<Option<RegisteredSchema>> {
        self.client.latest(subject, waits)
    }
}
