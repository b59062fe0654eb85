//! What the user asked for: properties, connections and statements. Nothing here uses the network.

mod connection;
mod properties;
mod statement;

pub use connection::store::{
    ConnectionChange, VARIABLE_PREFIX, change_connection, connections_in_environment, connections_in_file,
    save_connections,
};
pub use connection::{list_connections, with_connection};
pub use properties::client_settings::{ALLOWED_CLIENT_SETTINGS, parse_client_settings};
pub use properties::table::{all_properties, groups, property_named};
pub use properties::{
    Key, OnNewField, Properties, Topics, bootstrap_servers, is_internal_topic, key, reference_page, widens_columns,
};
pub use statement::{
    Definition, Enclosing, Export, ExportSource, Import, ImportTarget, MAX_SCRIPT_BYTES, Parameter, Purpose, Statement,
    StatementKind, TableName, Transfer, column_names, copies_to_kafka, outlasts_its_connection, parse_definitions,
    parse_export, parse_import, parse_script, parse_script_with, pragma, purpose, script_too_large,
};
