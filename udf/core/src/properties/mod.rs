//! What the user asked for, checked against the table of properties.

mod broker;
pub mod client_settings;
mod reference;
mod settings;
pub mod table;
mod topics;

use std::collections::BTreeMap;
use std::fmt;

pub use broker::{BrokerSettings, FetchClient, bootstrap_servers};
pub use reference::reference_page;
pub use settings::{OnNewField, Settings};
use table::{Kind, Property};
pub use topics::{Topics, is_internal_topic};

use crate::format::fault::excerpt;
use crate::{Error, Result};

const MAX_VALUE_BYTES: usize = 1 << 20;

/// These shape the statement's SQL, or say how to read the connection.
const STATEMENT_ONLY: [&str; 11] = [
    "TOPIC_NAME",
    "TOPIC_PATTERN",
    "TABLE_NAME",
    "DRY_RUN",
    "CREATE_TABLE",
    "ON_NEW_FIELD",
    "COLUMNS",
    "STORED_OFFSETS",
    "CONNECTION_NAME",
    "CONNECTION_SEPARATOR",
    "CONNECTION_KEYVALUE_ASSIGNMENT",
];

type Values = BTreeMap<&'static str, String>;

/// The properties that were given, under their own names, with flags and choices in lower case.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Properties {
    own: Values,
    /// These win over `own`, but can only be asked for by name: nothing lists, prints or stores them.
    connection: Option<Values>,
}

impl Properties {
    /// A statement's properties.
    pub fn parse<N: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (N, V)>) -> Result<Self> {
        let mut own = Values::new();
        for (name, value) in pairs {
            let property = find(name.as_ref())?;
            refuse_secret(property, value.as_ref())?;
            let value = checked(property, value.as_ref(), |value| format!("cannot be '{}'", excerpt(value)))?;
            if own.get(property.name).is_some_and(|earlier| *earlier != value) {
                return Err(Error::new(format!("{} is given twice, with different values", property.name))
                    .hint("Keep one of them."));
            }
            own.insert(property.name, value);
        }
        Ok(Self { own, connection: None })
    }

    /// Fails only for a pair that holds a secret, or whose mistyped name suggests one.
    pub fn refuse_secret(name: &str, value: &str) -> Result<()> {
        let sounds_secret =
            || ["PASS", "PASW", "SECRET", "TOKEN", "JAAS"].iter().any(|word| name.to_uppercase().contains(word));
        match table::named(name) {
            Some(property) => refuse_secret(property, value),
            None if !value.is_empty() && (sounds_secret() || value.contains('@')) => find(name).map(drop),
            None => Ok(()),
        }
    }

    /// A connection's properties. As in Exasol, a repeated one keeps its last value.
    pub(crate) fn of_connection<N: AsRef<str>>(pairs: impl IntoIterator<Item = (N, String)>) -> Result<Self> {
        let mut own = Values::new();
        for (name, value) in pairs {
            let property = find(name.as_ref())?;
            if STATEMENT_ONLY.contains(&property.name) {
                return Err(Error::new(format!("{} cannot be set in a connection", property.name))
                    .hint("Move it into the statement."));
            }
            own.insert(property.name, checked(property, &value, unquoted_complaint)?);
        }
        Ok(Self { own, connection: None })
    }

    pub(crate) fn with_connection(self, connection: Self) -> Self {
        Self { connection: Some(connection.own), ..self }
    }

    pub(crate) fn has_connection(&self) -> bool {
        self.connection.is_some()
    }

    /// The statement's own, even after its connection was added.
    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.own.iter().map(|(name, value)| (*name, value.as_str()))
    }

    /// Whether the user gave a value, even a blank one.
    pub fn mentions(&self, name: &str) -> bool {
        self.value(name).is_some()
    }

    /// The value, if the user gave one that is not blank.
    pub fn given(&self, name: &str) -> Option<&str> {
        self.value(name).filter(|value| !value.is_empty())
    }

    fn value(&self, name: &str) -> Option<&str> {
        debug_assert!(find(name).is_ok(), "{name} is not in the table");
        self.connection.iter().chain([&self.own]).find_map(|values| values.get(name)).map(String::as_str)
    }

    /// The value, else the default.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.given(name).or_else(|| table::named(name)?.default)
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
        for values in self.connection.iter_mut().chain([&mut self.own]) {
            values.retain(|name, _| !names.contains(name));
        }
        self
    }

    /// These properties, and of `defaults` those that are not among them.
    pub fn over(mut self, defaults: Self) -> Self {
        for (name, value) in defaults.own {
            self.own.entry(name).or_insert(value);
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

impl fmt::Debug for Properties {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.own.keys()).finish()
    }
}

fn find(name: &str) -> Result<&'static Property> {
    table::named(name).ok_or_else(|| {
        let name = excerpt(name);
        let names = table::all().flat_map(|(_, property)| property.names());
        let nearest = crate::nearest(&name.replace('.', "_"), names).unwrap_or_default();
        Error::new(format!("there is no property {name}")).hint(format!("Did you mean {nearest}?"))
    })
}

/// A statement is logged, stored and quoted in errors.
fn refuse_secret(property: &Property, value: &str) -> Result<()> {
    let name = property.name;
    let fact = match name {
        _ if property.secret => format!("{name} cannot be set in a statement"),
        "SCHEMA_REGISTRY_URL" | "BOOTSTRAP_SERVERS" if value.contains('@') => {
            format!("{name} must not hold a user name or password")
        }
        "CLIENT_SETTINGS" => return client_settings::parse(value).map(drop),
        _ => return Ok(()),
    };
    Err(Error::new(fact).hint(format!(
        "Put it into a connection, and name that in CONNECTION_NAME: \
         CREATE CONNECTION c TO '' USER '' IDENTIFIED BY '{name}=...'."
    )))
}

/// In a connection that was cut in the wrong place, any value can be part of a secret.
fn unquoted_complaint(value: &str) -> String {
    let is_quoted = value.starts_with(['"', '\'']);
    if is_quoted { "has quotes around its value" } else { "has a value that is not allowed" }.to_owned()
}

fn checked(property: &Property, value: &str, complaint: fn(&str) -> String) -> Result<String> {
    let name = property.name;
    if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
        return Err(Error::new(format!("{name} is longer than 1 MiB, or has a NUL character")));
    }
    let word = value.trim().to_ascii_lowercase();
    let wrong =
        |expected: String| Error::new(format!("{name} {}", complaint(value))).hint(format!("It must be {expected}."));
    Ok(match property.kind {
        Kind::Text => value.trim().to_owned(),
        Kind::Flag if word == "true" || word == "false" => word,
        Kind::Flag => return Err(wrong("'true' or 'false'".into())),
        Kind::Count { min } => match word.parse::<i64>() {
            Ok(count) if count >= min => count.to_string(),
            _ => return Err(wrong(format!("a whole number, {min} or more"))),
        },
        Kind::Choice(choices) if choices.contains(&word.as_str()) => word,
        Kind::Choice(choices) => return Err(wrong(format!("one of {}", choices.join(", ")))),
    })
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
            let parsed = property.default.map(|default| checked(property, default, str::to_owned).unwrap());
            assert_eq!(parsed.as_deref(), property.default);
        }
    }

    #[test]
    fn a_connection_wins_and_is_never_listed_or_printed() {
        let pairs = [("SASL_PASSWORD", "hunter2".to_owned()), ("BOOTSTRAP_SERVERS", "b:1".to_owned())];
        let connection = Properties::of_connection(pairs).unwrap();
        let resolved = Properties::parse([("BOOTSTRAP_SERVERS", "a:1")]).unwrap().with_connection(connection.clone());
        assert_eq!(resolved.given("BOOTSTRAP_SERVERS"), Some("b:1"));
        assert_eq!(resolved.pairs().collect::<Vec<_>>(), [("BOOTSTRAP_SERVERS", "a:1")]);
        assert!(!format!("{resolved:?} {connection:?}").contains("hunter2"));
    }

    #[test]
    fn a_refused_secret_is_not_repeated() {
        for pair in [("SASL_PASSWORD", "hunter2"), ("SCHEMA_REGISTRY_URL", "http://me:hunter2@localhost")] {
            assert!(!Properties::parse([pair]).unwrap_err().to_string().contains("hunter2"));
        }
    }
}
