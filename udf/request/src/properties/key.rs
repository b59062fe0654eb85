//! A key for each property that code reads. The compiler checks each against the table, by name and by kind.

use std::fmt;
use std::ops::Deref;

use super::table::{Property, ValueKind, find_at_compile_time};

/// Any property. Its value is read as text.
#[derive(Debug, Clone, Copy)]
pub struct Key(pub(super) &'static Property);

/// A property that is true or false.
#[derive(Debug, Clone, Copy)]
pub struct FlagKey(Key);

/// A property that is a whole number.
#[derive(Debug, Clone, Copy)]
pub struct CountKey(Key);

impl Key {
    const fn new(name: &str) -> Self {
        Self(find_at_compile_time(name))
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }
}

impl Property {
    pub fn key(&'static self) -> Key {
        Key(self)
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl AsRef<str> for Key {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

macro_rules! key_of_kind {
    ($key:ident, $kind:pat) => {
        impl $key {
            const fn new(name: &str) -> Self {
                let key = Key::new(name);
                assert!(matches!(key.0.kind, $kind), "the property is of another kind");
                Self(key)
            }

            /// For a constant, where `*` does not work.
            pub const fn untyped(self) -> Key {
                self.0
            }
        }

        impl Deref for $key {
            type Target = Key;

            fn deref(&self) -> &Key {
                &self.0
            }
        }

        impl From<$key> for Key {
            fn from(key: $key) -> Self {
                key.0
            }
        }
    };
}

key_of_kind!(FlagKey, ValueKind::Flag);
key_of_kind!(CountKey, ValueKind::Count { .. });

macro_rules! keys {
    ($key:ident: $($name:ident)*) => {
        $(pub const $name: $key = $key::new(stringify!($name));)*
    };
}

keys! { Key:
    ADD_SOURCE APICURIO_ID AUTO_OFFSET_RESET AWS_ACCESS_KEY_ID AWS_ENDPOINT_URL AWS_PROFILE AWS_REGION
    AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN BEFORE_PREFIX BINARY_ENCODING BOOTSTRAP_SERVERS CATALOG_OAUTH_CLIENT_ID
    CATALOG_OAUTH_CLIENT_SECRET CATALOG_OAUTH_SCOPE CATALOG_OAUTH_TOKEN_ENDPOINT_URL CATALOG_TOKEN
    CDC_FORMAT CDC_MODE CLIENT_PROPERTIES_LOCATION
    CLIENT_SETTINGS COLUMNS CONNECTION_FILE CONNECTION_KEYVALUE_ASSIGNMENT CONNECTION_NAME CONNECTION_SEPARATOR
    CONSISTENCY CSV_COLUMNS CSV_DECIMAL_MARK CSV_ENCODING CSV_SEPARATOR DATE_FORMAT DECIMAL_ENCODING DELIMITED_COLUMNS
    DELIMITED_METADATA END_AT EPOCH_UNIT EPOCH_UNITS EXCLUDE_TABLES FETCH_CLIENT FIELD_DELIMITER GOLDENGATE_FORMAT
    GROUP_ID KEY_COLUMNS KEY_MESSAGE_NAME KEY_SCHEMA_FILE LINE_DELIMITER MATCH_COLUMNS METADATA_FIELDS NULL_IN_UPDATE
    NULL_TEXT ON_NEW_FIELD OPERATION_CODES PARTITIONS RECORD_FIELDS RECORD_FORMAT RECORD_KEY_FORMAT
    RECORD_VALUE_FORMAT REJECT_LIMIT RENAME_TABLES REPLACE_SOURCE RESCUE_COLUMN RESUME_FROM RETENTION
    RETENTION_COLUMN SASL_JAAS_CONFIG
    SASL_JAAS_LOCATION SASL_KERBEROS_KEYTAB_LOCATION SASL_KERBEROS_PRINCIPAL SASL_KERBEROS_SERVICE_NAME
    SASL_KRB5CONF_LOCATION SASL_MECHANISM SASL_OAUTHBEARER_CLIENT_ID SASL_OAUTHBEARER_CLIENT_SECRET
    SASL_OAUTHBEARER_EXTENSIONS SASL_OAUTHBEARER_SCOPE SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL SASL_PASSWORD SASL_USERNAME
    SCHEMA_REGISTRY_BEARER_TOKEN SCHEMA_REGISTRY_IDENTITY_POOL_ID SCHEMA_REGISTRY_LOGICAL_CLUSTER
    SCHEMA_REGISTRY_OAUTH_CLIENT_ID SCHEMA_REGISTRY_OAUTH_CLIENT_SECRET SCHEMA_REGISTRY_OAUTH_SCOPE
    SCHEMA_REGISTRY_OAUTH_TOKEN_ENDPOINT_URL SCHEMA_REGISTRY_PASSWORD SCHEMA_REGISTRY_SSL_CERTIFICATE_LOCATION
    SCHEMA_REGISTRY_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM SCHEMA_REGISTRY_SSL_KEYSTORE_LOCATION
    SCHEMA_REGISTRY_SSL_KEYSTORE_PASSWORD SCHEMA_REGISTRY_SSL_KEY_PASSWORD SCHEMA_REGISTRY_SSL_TRUSTSTORE_LOCATION
    SCHEMA_REGISTRY_SSL_TRUSTSTORE_PASSWORD SCHEMA_REGISTRY_URL SCHEMA_REGISTRY_USERNAME SCHEMA_REGISTRY_USER_INFO
    SCHEMA_TOPIC SECURITY_PROTOCOL SKIP_OFFSETS SOURCE_TABLES SOURCE_TIME_ZONE SOURCE_TOPIC_PREFIX
    SSL_CERTIFICATE_LOCATION SSL_ENDPOINT_IDENTIFICATION_ALGORITHM SSL_KEYSTORE_LOCATION SSL_KEYSTORE_PASSWORD
    SSL_KEY_PASSWORD SSL_TRUSTSTORE_LOCATION SSL_TRUSTSTORE_PASSWORD START_AT STORED_OFFSETS TABLE_NAME
    TIMESTAMP_FORMAT TOPIC_NAME TOPIC_PATTERN UNAVAILABLE_VALUE UNNEST VALUE_MESSAGE_NAME VALUE_SCHEMA_FILE
}

keys! { Key:
    COMPRESSION_TYPE CURSOR_COLUMN DELIVERY EXPORT_NAME HEADER_COLUMNS TIMESTAMP_COLUMN TOMBSTONE_COLUMN
    TRANSACTION_TOPIC VALUE_COLUMNS
}

keys! { FlagKey:
    AS_JSON_DOC AWS_INSTANCE_ROLE COMMIT_GROUP_OFFSETS CONSUME_ALL_OFFSETS CREATE_TABLE CSV_HEADER DRY_RUN
    IGNORE_SCHEMA_RULES REMOVE_STALE_ROWS SASL_OAUTHBEARER_URLENCODE SSL_ENABLED WIDEN_COLUMNS
}

keys! { CountKey:
    DUPLICATE_WINDOW_HOURS FETCH_MAX_BYTES LAST_RECORDS MAX_PARTITION_FETCH_BYTES MAX_RECORDS_PER_RUN POLL_TIMEOUT_MS
    SOURCE_GENERATION STALL_TIMEOUT_MS TRANSACTION_TIMEOUT_MS
}
