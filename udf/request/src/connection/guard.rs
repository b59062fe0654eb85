//! A connection that names servers keeps its secrets for them. Where it names one, it wins over the statement; this
//! refuses the other ways in which a statement could send them elsewhere.

use kafka_import_base::{Error, Result};

use crate::properties::{Key, Properties, key, table};

const SERVERS: [Key; 2] = [key::BOOTSTRAP_SERVERS, key::SCHEMA_REGISTRY_URL];

/// These decide who counts as the named server, or who else is asked during the login.
const TRUST: [Key; 4] = [
    key::SSL_ENDPOINT_IDENTIFICATION_ALGORITHM,
    key::SASL_KRB5CONF_LOCATION,
    key::SASL_JAAS_LOCATION,
    key::SASL_KERBEROS_SERVICE_NAME,
];

pub(super) fn check(connection: &Properties, statement: &Properties) -> Result<()> {
    if SERVERS.iter().all(|&server| connection.given(server).is_none()) {
        return Ok(());
    }
    let servers_with_secrets = SERVERS.into_iter().filter(|&server| has_secrets_for(server, connection));
    for server in servers_with_secrets {
        let trust: &[Key] = if server == key::BOOTSTRAP_SERVERS { &TRUST } else { &[] };
        let chosen_by_statement = |&name: &Key| {
            let is_default = statement.get(name) == Properties::default().get(name) && statement.given(name).is_some();
            statement.mentions(name) && !connection.mentions(name) && !is_default
        };
        if let Some(name) = [server].iter().chain(trust).copied().find(chosen_by_statement) {
            return Err(Error::new(format!(
                "its secrets go only to the servers it names, so a statement cannot set {name}"
            ))
            .hint(format!("Move {name} into the connection.")));
        }
    }
    Ok(())
}

fn has_secrets_for(server: Key, connection: &Properties) -> bool {
    const NEVER_SENT: [&str; 5] =
        ["CLIENT_PROPERTIES", "TRUSTSTORE", "ENDPOINT_IDENTIFICATION", "CATALOG_", "AWS_ENDPOINT"];
    let for_registry = server == key::SCHEMA_REGISTRY_URL;
    table::all_properties()
        .map(|(_, property)| property)
        .filter(|property| property.secret || property.name == "SASL_JAAS_LOCATION")
        .filter(|property| !NEVER_SENT.iter().any(|part| property.name.contains(part)))
        .filter(|property| property.name.starts_with("SCHEMA_REGISTRY_") == for_registry)
        .any(|property| connection.given(property.key()).is_some())
}
