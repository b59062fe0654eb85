//! What may be shown of the connections.

use kafka_import_base::Result;

use super::pairs::{self, Syntax};
use super::store::{self, Definition};
use crate::properties::bootstrap_servers;

pub struct Listed {
    pub name: String,
    pub defined_in: &'static str,
    pub bootstrap_servers: Option<String>,
    /// The names of its properties, never their values.
    pub properties: Vec<&'static str>,
}

/// Every connection, without its secrets.
pub fn list_connections() -> Result<Vec<Listed>> {
    let mut all = std::collections::BTreeMap::new();
    for (defined_in, connections) in
        [("file", store::connections_in_file(None)?), ("environment", store::connections_in_environment())]
    {
        all.extend(connections.into_iter().map(|(name, definition)| (name, (defined_in, definition))));
    }
    let listed = all.into_iter().map(|(name, (defined_in, definition))| Listed {
        name,
        defined_in,
        bootstrap_servers: servers(&definition),
        properties: pairs::names_assigned(&definition.identified_by, "=").collect(),
    });
    Ok(listed.collect())
}

/// Only an import names the separator, so this tries the two that Exasol's guide uses.
fn servers(definition: &Definition) -> Option<String> {
    let read = |separator| super::read(definition, &Syntax { separator, assignment: "=" }).ok();
    let servers = bootstrap_servers(&read(";").or_else(|| read("#"))?).ok()?;
    // Without a port it may be a user's name, put into USER by mistake.
    servers.contains(':').then_some(servers)
}
