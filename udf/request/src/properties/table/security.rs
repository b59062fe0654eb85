//! The properties of secure connections.

use super::{Effect, Group, choice, flag, secret, text};

pub(super) const GROUPS: &[Group] = &[
    Group {
        title: "Connections",
        effect: Effect::Works,
        properties: &[
            text(
                "CONNECTION_NAME",
                "The [connection](security.md) that holds the secrets. It wins over the statement.",
            ),
            text("CONNECTION_FILE", "The file to find that connection in. By default [the user's own](security.md)."),
            text("CONNECTION_SEPARATOR", "What separates the connection's pairs.").or(";"),
            text("CONNECTION_KEYVALUE_ASSIGNMENT", "What separates a name from its value in the connection.").or("="),
            secret("CLIENT_PROPERTIES_LOCATION", "A Java or librdkafka `client.properties` file."),
            choice("SECURITY_PROTOCOL", &["plaintext", "ssl", "sasl_plaintext", "sasl_ssl"], "How to talk to brokers.")
                .or("plaintext"),
            flag("SSL_ENABLED", "An older way to write `SECURITY_PROTOCOL = 'ssl'`."),
            text("CLIENT_SETTINGS", "Settings for librdkafka, from an allow-list: `client.rack=a,debug=broker`."),
        ],
    },
    Group {
        title: "TLS",
        effect: Effect::Works,
        properties: &[
            secret(
                "SSL_TRUSTSTORE_LOCATION",
                "The certificates to trust: JKS, PKCS#12 or PEM. By default the system's.",
            ),
            secret("SSL_TRUSTSTORE_PASSWORD", "The trust store's password."),
            secret("SSL_KEYSTORE_LOCATION", "The client's key and certificates: JKS, PKCS#12 or PEM.")
                .also("SSL_KEY_LOCATION"),
            secret("SSL_KEYSTORE_PASSWORD", "The key store's password."),
            secret("SSL_KEY_PASSWORD", "The private key's password. By default the key store's."),
            secret("SSL_CERTIFICATE_LOCATION", "The client's certificates, where the key store has only the key."),
            text(
                "SSL_ENDPOINT_IDENTIFICATION_ALGORITHM",
                "`none` or an empty value turns the check of host names off.",
            )
            .or("https"),
        ],
    },
    Group {
        title: "SASL",
        effect: Effect::Works,
        properties: &[
            text(
                "SASL_MECHANISM",
                "`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512`, `OAUTHBEARER`, `GSSAPI` or `AWS_MSK_IAM`. By default the \
                 one that the JAAS entry is for, else `GSSAPI`.",
            ),
            secret("SASL_USERNAME", "The user, for PLAIN and SCRAM."),
            secret("SASL_PASSWORD", "That user's password."),
            secret("SASL_JAAS_CONFIG", "A JAAS login entry. What it sets wins over the other SASL properties."),
            text("SASL_JAAS_LOCATION", "A file with a JAAS login entry. It wins over `SASL_JAAS_CONFIG`."),
            text(
                "SASL_KRB5CONF_LOCATION",
                "A Kerberos configuration file. By default `KRB5_CONFIG` or `/etc/krb5.conf`.",
            ),
            secret(
                "SASL_KERBEROS_KEYTAB_LOCATION",
                "The client's keytab. Without one, the user's ticket cache is used.",
            ),
            secret("SASL_KERBEROS_PRINCIPAL", "The client's principal. By default the keytab's first."),
            text("SASL_KERBEROS_SERVICE_NAME", "The first part of the brokers' principals.").or("kafka"),
            secret("SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL", "Where OIDC tokens are issued for client credentials."),
            secret("SASL_OAUTHBEARER_CLIENT_ID", "The client's id there."),
            secret("SASL_OAUTHBEARER_CLIENT_SECRET", "The client's secret."),
            secret("SASL_OAUTHBEARER_SCOPE", "The scope to ask for."),
            flag("SASL_OAUTHBEARER_URLENCODE", "Percent-encodes the client's id and secret, as RFC 6749 asks."),
            secret("SASL_OAUTHBEARER_EXTENSIONS", "SASL extensions: `logicalCluster=lkc-1,identityPoolId=pool-2`."),
        ],
    },
    Group {
        title: "AWS: MSK's IAM login, and S3",
        effect: Effect::Works,
        properties: &[
            text(
                "AWS_REGION",
                "The cluster's or the bucket's region. By default the one in the brokers' names, for MSK, else the \
                 environment's.",
            ),
            secret(
                "AWS_ENDPOINT_URL",
                "For an [Iceberg table](iceberg.md): a store that speaks S3, in place of Amazon's.",
            ),
            secret("AWS_ACCESS_KEY_ID", "An access key. By default the environment's, then the profile's."),
            secret("AWS_SECRET_ACCESS_KEY", "Its secret."),
            secret("AWS_SESSION_TOKEN", "Its session token, if it is temporary."),
            secret("AWS_PROFILE", "A profile in the shared credentials file."),
            super::Property {
                secret: true,
                ..flag(
                    "AWS_INSTANCE_ROLE",
                    "Ask the container's or the EC2 instance's metadata service for credentials.",
                )
            },
        ],
    },
    Group {
        title: "Iceberg's REST catalog",
        effect: Effect::Works,
        properties: &[
            secret("CATALOG_TOKEN", "A fixed bearer token."),
            secret("CATALOG_OAUTH_CLIENT_ID", "The client's id, for OAuth2's client credentials."),
            secret("CATALOG_OAUTH_CLIENT_SECRET", "The client's secret."),
            secret("CATALOG_OAUTH_SCOPE", "The scope to ask for.").or("catalog"),
            secret(
                "CATALOG_OAUTH_TOKEN_ENDPOINT_URL",
                "Where tokens are issued. By default the catalog's `v1/oauth/tokens`.",
            ),
        ],
    },
    Group {
        title: "The schema registry's security",
        effect: Effect::Works,
        properties: &[
            secret("SCHEMA_REGISTRY_USERNAME", "The user, for basic authentication."),
            secret("SCHEMA_REGISTRY_PASSWORD", "That user's password."),
            secret("SCHEMA_REGISTRY_USER_INFO", "Both, as `user:password`."),
            secret("SCHEMA_REGISTRY_BEARER_TOKEN", "A fixed bearer token."),
            secret("SCHEMA_REGISTRY_OAUTH_TOKEN_ENDPOINT_URL", "Where OIDC tokens are issued for client credentials."),
            secret("SCHEMA_REGISTRY_OAUTH_CLIENT_ID", "The client's id there."),
            secret("SCHEMA_REGISTRY_OAUTH_CLIENT_SECRET", "The client's secret."),
            secret("SCHEMA_REGISTRY_OAUTH_SCOPE", "The scope to ask for."),
            secret("SCHEMA_REGISTRY_LOGICAL_CLUSTER", "For bearer tokens on Confluent Cloud: the registry's id."),
            secret("SCHEMA_REGISTRY_IDENTITY_POOL_ID", "For bearer tokens on Confluent Cloud: the identity pool."),
            secret(
                "SCHEMA_REGISTRY_SSL_TRUSTSTORE_LOCATION",
                "The certificates to trust. By default the system's and those of `SSL_TRUSTSTORE_LOCATION`.",
            ),
            secret("SCHEMA_REGISTRY_SSL_TRUSTSTORE_PASSWORD", "The trust store's password."),
            secret(
                "SCHEMA_REGISTRY_SSL_KEYSTORE_LOCATION",
                "The client's key and certificates. By default none is sent.",
            )
            .also("SCHEMA_REGISTRY_SSL_KEY_LOCATION"),
            secret("SCHEMA_REGISTRY_SSL_KEYSTORE_PASSWORD", "The key store's password."),
            secret("SCHEMA_REGISTRY_SSL_KEY_PASSWORD", "The private key's password. By default the key store's."),
            secret(
                "SCHEMA_REGISTRY_SSL_CERTIFICATE_LOCATION",
                "The client's certificates, where the key store has only the key.",
            ),
            secret(
                "SCHEMA_REGISTRY_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM",
                "`none` turns the check of host names off.",
            )
            .or("https"),
            choice(
                "APICURIO_ID",
                &["auto", "global", "content"],
                "Which of Apicurio's ids starts a record. `auto` takes eight bytes for a global id, and four for a \
                 content id.",
            )
            .or("auto"),
        ],
    },
];
