//! Lets a later import take over the connections of an earlier one.

use std::sync::{Arc, Mutex};

use kafka_import_base::{Result, lock};
use kafka_import_request::{Properties, key};

use super::Settings;
use crate::clients::Clients;

type ByProperties = Vec<(Properties, Clients)>;

/// Gives imports from the same servers the same clients, with their logins and schemas. Its clones share them.
#[derive(Clone, Default)]
pub struct KeptClients(Option<Arc<Mutex<ByProperties>>>);

impl KeptClients {
    /// The default keeps none.
    pub fn keeping(self) -> Self {
        Self(Some(self.0.unwrap_or_default()))
    }

    /// The settings of these properties. Uses no network.
    pub fn settings(&self, properties: Properties) -> Result<Settings> {
        Settings::new(properties).map(|settings| self.shared(settings))
    }

    pub(crate) fn shared(&self, mut settings: Settings) -> Settings {
        // Any other difference may matter to a client.
        let of_one_pass = [
            key::TOPIC_NAME,
            key::TOPIC_PATTERN,
            key::TABLE_NAME,
            *key::CREATE_TABLE,
            key::START_AT,
            *key::LAST_RECORDS,
            key::END_AT,
            key::SKIP_OFFSETS,
            key::RESUME_FROM,
            *key::MAX_RECORDS_PER_RUN,
            *key::CONSUME_ALL_OFFSETS,
        ];
        let Some(mut kept) = self.0.as_deref().map(lock) else { return settings };
        kept.retain(|(_, clients)| clients.is_young());
        let own = settings.properties.clone().without(&of_one_pass);
        match kept.iter().find(|(properties, _)| *properties == own) {
            Some((_, clients)) => settings.clients = clients.clone(),
            None => kept.push((own, settings.clients.clone())),
        }
        settings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_imports_from_the_same_servers_share_their_clients() {
        let share = |kept: KeptClients, name, value| {
            let first = Properties::parse([("BOOTSTRAP_SERVERS", "127.0.0.1:1"), ("TOPIC_NAME", "t")]).unwrap();
            let second = Properties::parse([(name, value)]).unwrap().over(first.clone());
            let [first, second] = [first, second].map(|properties| kept.settings(properties).unwrap().clients);
            first == second
        };
        let keeping = || KeptClients::default().keeping();
        assert!(share(keeping(), "END_AT", "0:5") && share(keeping(), "TOPIC_NAME", "u"));
        assert!(!share(keeping(), "BOOTSTRAP_SERVERS", "127.0.0.1:2") && !share(keeping(), "STALL_TIMEOUT_MS", "5"));
        assert!(!share(KeptClients::default(), "END_AT", "0:5"));
    }
}
