//! What the user asked for, checked against the table of properties.

mod broker;
mod reference;
mod settings;
pub mod table;
mod topics;

use std::collections::BTreeMap;

pub use broker::BrokerSettings;
pub use reference::reference_page;
pub use settings::{OnNewField, Settings};
use table::{Effect, Group, Kind, Property};
pub use topics::{Topics, is_internal_topic};

use crate::format::fault::excerpt;
use crate::{Error, Result};

const MAX_VALUE_BYTES: usize = 1 << 20;

/// The properties that were given, under their own names, with flags and choices in lower case.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Properties(BTreeMap<&'static str, String>);

impl Properties {
    pub fn parse<N: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (N, V)>) -> Result<Self> {
        let mut properties = BTreeMap::new();
        for (name, value) in pairs {
            let (group, property) = find(name.as_ref())?;
            let value = checked(group, property, value.as_ref())?;
            if properties.get(property.name).is_some_and(|earlier| *earlier != value) {
                return Err(Error::new(format!("{} is given twice, with different values", property.name))
                    .hint("Keep one of them."));
            }
            properties.insert(property.name, value);
        }
        Ok(Self(properties))
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(name, value)| (*name, value.as_str()))
    }

    /// The value, if the user gave one that is not blank.
    pub fn given(&self, name: &str) -> Option<&str> {
        debug_assert!(find(name).is_ok(), "{name} is not in the table");
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The value, else the default.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.given(name).or_else(|| find(name).ok()?.1.default)
    }

    pub fn required(&self, name: &str) -> Result<&str> {
        self.given(name).ok_or_else(|| Error::new(format!("{name} is missing")).hint(format!("Add {name} = '...'.")))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }

    pub fn count(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.0.retain(|name, _| !names.contains(name));
        self
    }

    /// These properties, and of `defaults` those that are not among them.
    pub fn over(mut self, defaults: Self) -> Self {
        for (name, value) in defaults.0 {
            self.0.entry(name).or_insert(value);
        }
        self
    }

    /// Refuses properties that would be ignored in `place`, where that could mislead.
    pub fn refuse(&self, names: &[&str], place: &str, hint: &str) -> Result<()> {
        match names.iter().find(|name| self.given(name).is_some()) {
            Some(name) => Err(Error::new(format!("{name} does not apply to {place}")).hint(hint)),
            None => Ok(()),
        }
    }
}

fn find(name: &str) -> Result<(&'static Group, &'static Property)> {
    let known = table::all().find(|(_, property)| property.names().any(|known| known.eq_ignore_ascii_case(name)));
    known.ok_or_else(|| {
        let name = excerpt(name);
        let names = table::all().flat_map(|(_, property)| property.names());
        let nearest = crate::nearest(&name.replace('.', "_"), names).unwrap_or_default();
        Error::new(format!("there is no property {name}")).hint(format!("Did you mean {nearest}?"))
    })
}

fn checked(group: &Group, property: &Property, value: &str) -> Result<String> {
    let name = property.name;
    let not_yet = || {
        Error::new(format!("{name} is refused: secure connections are not supported yet"))
            .hint("Nothing falls back to plaintext. Use a plaintext listener, without security properties.")
    };
    if property.secret {
        return Err(not_yet());
    }
    if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
        return Err(Error::new(format!("{name} is longer than 1 MiB, or has a NUL character")));
    }
    let word = value.trim().to_ascii_lowercase();
    let wrong = |expected: String| {
        Error::new(format!("{name} cannot be '{}'", excerpt(value))).hint(format!("It must be {expected}."))
    };
    let value = match property.kind {
        Kind::Text if name.ends_with("_URL") && value.contains('@') => {
            return Err(Error::new(format!("{name} must not hold a user name or password")));
        }
        Kind::Text => value.trim().to_owned(),
        Kind::Flag if word == "true" || word == "false" => word,
        Kind::Flag => return Err(wrong("'true' or 'false'".into())),
        Kind::Count { min } => match word.parse::<i64>() {
            Ok(count) if count >= min => count.to_string(),
            _ => return Err(wrong(format!("a whole number, {min} or more"))),
        },
        Kind::Choice(choices) if choices.contains(&word.as_str()) => word,
        Kind::Choice(choices) => return Err(wrong(format!("one of {}", choices.join(", ")))),
    };
    if group.effect == Effect::NotYet && property.default != Some(&value) {
        return Err(not_yet());
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_in_any_case_and_by_their_other_name() {
        let properties = Properties::parse([("max_record_per_run", " 5"), ("Record_Value_Format", "JSON")]).unwrap();
        assert_eq!(properties.count("MAX_RECORDS_PER_RUN"), Some(5));
        assert_eq!(properties.get("RECORD_VALUE_FORMAT"), Some("json"));
        assert!(Properties::parse([("MAX_RECORD_PER_RUN", "5"), ("MAX_RECORDS_PER_RUN", "6")]).is_err());
    }

    #[test]
    fn an_unknown_name_gets_the_nearest_known_one() {
        for (typed, meant) in [("TOPIC", "TOPIC_NAME"), ("bootstrap.servers", "BOOTSTRAP_SERVERS")] {
            assert_eq!(Properties::parse([(typed, "x")]).unwrap_err().hint, Some(format!("Did you mean {meant}?")));
        }
    }

    #[test]
    fn every_default_is_a_valid_value() {
        for (_, property) in table::all() {
            let parsed = Properties::parse(property.default.map(|default| (property.name, default))).unwrap();
            assert_eq!(parsed.given(property.name), property.default);
        }
    }

    #[test]
    fn a_refused_secret_is_not_repeated() {
        for pair in [("SASL_PASSWORD", "hunter2"), ("SCHEMA_REGISTRY_URL", "http://me:hunter2@localhost")] {
            assert!(!Properties::parse([pair]).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
