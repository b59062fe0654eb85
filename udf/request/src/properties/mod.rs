//! What the user asked for, checked against the table of properties.

pub(crate) mod client_settings;
pub mod key;
mod new_fields;
mod reference;
mod servers;
pub(crate) mod table;
mod topics;

use std::collections::BTreeMap;
use std::fmt;

use kafka_import_base::{Error, Result, excerpt, quote};
pub use key::Key;
use key::{CountKey, FlagKey};
pub use new_fields::{OnNewField, widens_columns};
pub use reference::reference_page;
pub use servers::bootstrap_servers;
use table::{Property, ValueKind};
pub use topics::{Topics, is_internal_topic};

const MAX_VALUE_BYTES: usize = 1 << 20;

/// These shape the statement's SQL, or say how to read the connection.
const STATEMENT_ONLY: [Key; 17] = [
    key::EXPORT_NAME,
    key::CURSOR_COLUMN,
    key::RETENTION,
    key::RETENTION_COLUMN,
    key::TOPIC_NAME,
    key::TOPIC_PATTERN,
    key::TABLE_NAME,
    key::DRY_RUN.untyped(),
    key::CREATE_TABLE.untyped(),
    key::ON_NEW_FIELD,
    key::RESCUE_COLUMN,
    key::COLUMNS,
    key::STORED_OFFSETS,
    key::CONNECTION_NAME,
    key::CONNECTION_FILE,
    key::CONNECTION_SEPARATOR,
    key::CONNECTION_KEYVALUE_ASSIGNMENT,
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
        match table::property_named(name) {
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
            if STATEMENT_ONLY.contains(&property.key()) {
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

    /// The statement's own, to keep or to pass on.
    pub fn to_map(&self) -> BTreeMap<String, String> {
        self.pairs().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// Each as `NAME = 'value'`.
    pub fn as_arguments(&self) -> Vec<String> {
        self.pairs().map(|(name, value)| format!("{name} = {}", quote::literal(value))).collect()
    }

    /// Whether the user gave a value, even a blank one.
    pub fn mentions(&self, key: impl Into<Key>) -> bool {
        self.value(key.into()).is_some()
    }

    /// The value, if the user gave one that is not blank.
    pub fn given(&self, key: impl Into<Key>) -> Option<&str> {
        self.value(key.into()).filter(|value| !value.is_empty())
    }

    fn value(&self, key: Key) -> Option<&str> {
        self.connection.iter().chain([&self.own]).find_map(|values| values.get(key.name())).map(String::as_str)
    }

    /// The value, else the default.
    pub fn get(&self, key: impl Into<Key>) -> Option<&str> {
        let key = key.into();
        self.given(key).or(key.0.default)
    }

    /// Its value or its default; with neither, an error.
    pub fn required(&self, key: Key) -> Result<&str> {
        self.given(key).ok_or_else(|| Error::new(format!("{key} is missing")).hint(format!("Add {key} = '...'.")))
    }

    pub fn flag(&self, key: FlagKey) -> bool {
        self.get(key) == Some("true")
    }

    pub fn count(&self, key: CountKey) -> Option<u64> {
        self.get(key)?.parse().ok()
    }

    pub fn without(mut self, keys: &[Key]) -> Self {
        for values in self.connection.iter_mut().chain([&mut self.own]) {
            values.retain(|name, _| keys.iter().all(|key| key.name() != *name));
        }
        self
    }

    /// Those that say how to reach the brokers, and those whose names start with one of `also`.
    pub fn for_brokers(&self, also: &[&str]) -> Result<Self> {
        const STARTS: [&str; 9] =
            ["BOOTSTRAP_", "CONNECTION_", "CLIENT_", "SECURITY_", "SSL_", "SASL_", "AWS_", "STALL_", "POLL_"];
        Self::parse(self.pairs().filter(|(name, _)| STARTS.iter().chain(also).any(|start| name.starts_with(start))))
    }

    /// Refuses those of the statement that only `EXPORT` has.
    pub fn check_for_reading(&self) -> Result<()> {
        match self.pairs().find(|(name, _)| is_for_writing(name)) {
            Some((name, _)) => {
                Err(Error::new(format!("{name} does not apply to reading a topic")).hint("It is for EXPORT."))
            }
            None => Ok(()),
        }
    }

    /// Refuses those of the statement that have no effect on `EXPORT`.
    pub fn check_for_writing(&self) -> Result<()> {
        let shared = [
            key::TOPIC_NAME,
            key::RECORD_VALUE_FORMAT,
            key::RECORD_KEY_FORMAT,
            key::RECORD_FORMAT,
            key::KEY_COLUMNS,
            key::CDC_FORMAT,
            key::UNAVAILABLE_VALUE,
            key::BINARY_ENCODING,
            key::CSV_SEPARATOR,
            *key::CSV_HEADER,
            key::ON_NEW_FIELD,
            key::RESUME_FROM,
            *key::IGNORE_SCHEMA_RULES,
        ];
        let of_servers = self.for_brokers(&["SCHEMA_REGISTRY_"])?;
        let applies = |name: &str| is_for_writing(name) || of_servers.own.contains_key(name);
        match self.clone().without(&shared).pairs().find(|(name, _)| !applies(name)) {
            Some((name, _)) => Err(Error::new(format!("{name} does not apply to EXPORT")).hint("It is for imports.")),
            None => Ok(()),
        }
    }

    /// These properties, and of `defaults` those that are not among them.
    pub fn over(mut self, defaults: Self) -> Self {
        for (name, value) in defaults.own {
            self.own.entry(name).or_insert(value);
        }
        self
    }

    /// Refuses properties that would be ignored in `place`, where that could mislead.
    pub fn refuse(&self, keys: &[Key], place: &str, hint: &str) -> Result<()> {
        match keys.iter().find(|&&key| self.given(key).is_some()) {
            Some(key) => Err(Error::new(format!("{key} does not apply to {place}")).hint(hint)),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.own.keys()).finish()
    }
}

fn is_for_writing(name: &str) -> bool {
    table::export::TO_KAFKA.properties.iter().any(|property| property.name == name)
}

fn find(name: &str) -> Result<&'static Property> {
    table::property_named(name).ok_or_else(|| {
        let name = excerpt(name);
        let names = table::all_properties().flat_map(|(_, property)| property.names());
        let nearest = kafka_import_base::nearest(&name.replace('.', "_"), names).unwrap_or_default();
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
        "CLIENT_SETTINGS" => return client_settings::parse_client_settings(value).map(drop),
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
        ValueKind::Text => value.trim().to_owned(),
        ValueKind::Flag if word == "true" || word == "false" => word,
        ValueKind::Flag => return Err(wrong("'true' or 'false'".into())),
        ValueKind::Count { min } => match word.parse::<i64>() {
            Ok(count) if count >= min => count.to_string(),
            _ => return Err(wrong(format!("a whole number, {min} or more"))),
        },
        ValueKind::Choice(choices) if choices.contains(&word.as_str()) => word,
        ValueKind::Choice(choices) => return Err(wrong(format!("one of {}", choices.join(", ")))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_in_any_case_and_by_their_other_name() {
        let properties = Properties::parse([("max_record_per_run", " 5"), ("Record_Value_Format", "JSON")]).unwrap();
        assert_eq!(properties.count(key::MAX_RECORDS_PER_RUN), Some(5));
        assert_eq!(properties.get(key::RECORD_VALUE_FORMAT), Some("json"));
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
        for (_, property) in table::all_properties() {
            let parsed = property.default.map(|default| checked(property, default, str::to_owned).unwrap());
            assert_eq!(parsed.as_deref(), property.default);
        }
    }

    #[test]
    fn a_connection_wins_and_is_never_listed_or_printed() {
        let pairs = [("SASL_PASSWORD", "hunter2".to_owned()), ("BOOTSTRAP_SERVERS", "b:1".to_owned())];
        let connection = Properties::of_connection(pairs).unwrap();
        let resolved = Properties::parse([("BOOTSTRAP_SERVERS", "a:1")]).unwrap().with_connection(connection.clone());
        assert_eq!(resolved.given(key::BOOTSTRAP_SERVERS), Some("b:1"));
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
