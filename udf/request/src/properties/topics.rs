//! Which topics an import reads.

use kafka_import_base::{Error, Result, excerpt};
use regex::{Regex, RegexBuilder};

use super::Properties;
use crate::properties::key;

/// The topics that an import reads: by name, or by pattern.
#[derive(Debug, Clone)]
pub enum Topics {
    Named(Vec<String>),
    /// Anchored at both ends.
    Pattern(Regex),
}

impl Topics {
    pub fn new(properties: &Properties) -> Result<Self> {
        match properties.given(key::TOPIC_PATTERN) {
            Some(_) if properties.given(key::TOPIC_NAME).is_some() => {
                Err(Error::new("TOPIC_NAME and TOPIC_PATTERN are both given").hint("Keep one of them."))
            }
            Some(pattern) => anchored(pattern).map(Self::Pattern),
            None => {
                let names = properties.required(key::TOPIC_NAME)?.split(',').map(|name| checked_name(name.trim()));
                let mut names = names.collect::<Result<Vec<_>>>()?;
                names.sort();
                names.dedup();
                Ok(Self::Named(names))
            }
        }
    }

    /// Whether a row needs its topic to say where it came from.
    pub fn may_be_several(&self) -> bool {
        !matches!(self, Self::Named(names) if names.len() == 1)
    }
}

/// Whether it is one of Kafka's own, such as `__consumer_offsets`.
pub fn is_internal_topic(name: &str) -> bool {
    name.starts_with("__")
}

fn anchored(pattern: &str) -> Result<Regex> {
    const MOST_BYTES: usize = 1 << 20;
    let compile = |pattern: &str| RegexBuilder::new(pattern).size_limit(MOST_BYTES).build();
    // Alone first, so that a stray parenthesis cannot get past the anchors.
    compile(pattern).and_then(|_| compile(&format!("^(?:{pattern})$"))).map_err(|error| {
        Error::new(format!("TOPIC_PATTERN '{}' is not a regular expression", excerpt(pattern)))
            .detail(error.to_string().lines().last().unwrap_or_default())
            .hint("It must match a topic's whole name, as in 'shop\\..*'.")
    })
}

fn checked_name(name: &str) -> Result<String> {
    const LONGEST: usize = 249;
    if name.is_empty() || name.len() > LONGEST || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    {
        return Err(Error::new(format!("TOPIC_NAME '{}' cannot be a topic's name", excerpt(name))).hint(format!(
            "A topic's name has 1 to {LONGEST} letters, digits, dots, dashes and underscores. \
             TOPIC_PATTERN takes a regular expression."
        )));
    }
    Ok(name.to_owned())
}
