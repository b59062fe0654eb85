//! Takes secrets out of text that others wrote: a server's answer, or the Kafka client's log.

use std::sync::{Arc, Mutex};

use kafka_import_base::lock;
use kafka_import_request::{Properties, all_properties};

/// Clones share their secrets, so a token that is issued later is known to all.
#[derive(Clone, Default)]
pub struct Redactor(Arc<Mutex<Vec<String>>>);

impl Redactor {
    pub fn of(properties: &Properties) -> Self {
        const CREDENTIALS: [&str; 7] = ["PASSWORD", "USERNAME", "USER_INFO", "SECRET", "TOKEN", "KEY_ID", "ACCESS_KEY"];
        let redactor = Self::default();
        let names = all_properties().map(|(_, property)| property.key());
        let names = names.filter(|name| CREDENTIALS.iter().any(|end| name.name().ends_with(end)));
        names.filter_map(|name| properties.given(name)).for_each(|secret| redactor.add(secret));
        redactor
    }

    pub fn add(&self, secret: &str) {
        /// Blanking a shorter one would garble ordinary words, and so give it away.
        const SHORTEST: usize = 4;
        let mut secrets = lock(&self.0);
        if secret.len() >= SHORTEST && !secrets.iter().any(|known| known == secret) {
            secrets.push(secret.to_owned());
            // One secret may be part of another.
            secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
    }

    /// `text` without the secrets.
    pub fn clean(&self, text: &str) -> String {
        lock(&self.0).iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}
