//! The properties of secure connections.

use super::{Effect, Group, choice, flag, secret, text};

pub const GROUPS: &[Group] = &[Group {
    title: "Security: refused, since only plaintext works so far",
    effect: Effect::NotYet,
    properties: &[
        choice(
            "SECURITY_PROTOCOL",
            &["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"],
            "How to talk to brokers. Only the default is accepted.",
        )
        .or("plaintext"),
        flag("SSL_ENABLED", "An older way to ask for TLS. Only the default is accepted."),
        text("CONNECTION_NAME", "The connection that holds the secrets."),
        text("CONNECTION_SEPARATOR", "What separates a connection's pairs."),
        text("CONNECTION_KEYVALUE_ASSIGNMENT", "What separates a name from its value in a connection."),
        secret("SSL_KEYSTORE_LOCATION", "The client's key store."),
        secret("SSL_KEYSTORE_PASSWORD", "The key store's password."),
        secret("SSL_KEY_PASSWORD", "The private key's password."),
        secret("SSL_TRUSTSTORE_LOCATION", "The certificates to trust."),
        secret("SSL_TRUSTSTORE_PASSWORD", "The trust store's password."),
        text("SSL_ENDPOINT_IDENTIFICATION_ALGORITHM", "Whether host names are checked."),
        text("SASL_MECHANISM", "How to log in."),
        secret("SASL_USERNAME", "The user to log in as."),
        secret("SASL_PASSWORD", "That user's password."),
        secret("SASL_JAAS_CONFIG", "A JAAS login entry."),
        text("SASL_JAAS_LOCATION", "A file with a JAAS login entry."),
        text("SASL_KRB5CONF_LOCATION", "A Kerberos configuration file."),
    ],
}];
