//! Whom to trust and who we are, for brokers, registries and token endpoints alike.

mod handshake;
mod jks;
mod pem;
mod store;

use std::env;
use std::path::{Path, PathBuf};

pub(crate) use handshake::{Handshake, HandshakeFailure, explain_alert};
use kafka_import_base::{Error, Result};
use kafka_import_request::{Key, Properties, key};
use openssl::pkey::{PKey, Private};
use openssl::x509::X509;

/// The properties for one kind of server.
struct TlsKeys {
    prefix: &'static str,
    host_check: Key,
    trust_store: Key,
    trust_store_password: Key,
    key_store: Key,
    key_store_password: Key,
    key_password: Key,
    certificate: Key,
}

const BROKERS: TlsKeys = TlsKeys {
    prefix: "",
    host_check: key::SSL_ENDPOINT_IDENTIFICATION_ALGORITHM,
    trust_store: key::SSL_TRUSTSTORE_LOCATION,
    trust_store_password: key::SSL_TRUSTSTORE_PASSWORD,
    key_store: key::SSL_KEYSTORE_LOCATION,
    key_store_password: key::SSL_KEYSTORE_PASSWORD,
    key_password: key::SSL_KEY_PASSWORD,
    certificate: key::SSL_CERTIFICATE_LOCATION,
};

const REGISTRY: TlsKeys = TlsKeys {
    prefix: "SCHEMA_REGISTRY_",
    host_check: key::SCHEMA_REGISTRY_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM,
    trust_store: key::SCHEMA_REGISTRY_SSL_TRUSTSTORE_LOCATION,
    trust_store_password: key::SCHEMA_REGISTRY_SSL_TRUSTSTORE_PASSWORD,
    key_store: key::SCHEMA_REGISTRY_SSL_KEYSTORE_LOCATION,
    key_store_password: key::SCHEMA_REGISTRY_SSL_KEYSTORE_PASSWORD,
    key_password: key::SCHEMA_REGISTRY_SSL_KEY_PASSWORD,
    certificate: key::SCHEMA_REGISTRY_SSL_CERTIFICATE_LOCATION,
};

/// Whom a client trusts, and the certificate that it shows.
#[derive(Clone)]
pub struct Tls {
    /// Starts the names of the properties that a hint should name.
    prefix: &'static str,
    pub trusted: Vec<X509>,
    pub trusts_system: bool,
    pub identity: Option<Identity>,
    pub checks_host_name: bool,
}

#[derive(Clone)]
pub struct Identity {
    pub key: PKey<Private>,
    /// The key's own certificate comes first.
    pub chain: Vec<X509>,
}

impl Tls {
    pub fn for_brokers(properties: &Properties) -> Result<Self> {
        Self::new(properties, &BROKERS)
    }

    pub fn for_registry(properties: &Properties) -> Result<Self> {
        let tls = Self::new(properties, &REGISTRY)?;
        Ok(if tls.trusts_system { Self { trusted: trusted(properties, &BROKERS)?, ..tls } } else { tls })
    }

    /// An identity provider may be public, or have its certificate from the cluster's own authority.
    pub fn for_token_endpoint(properties: &Properties, own_store: Option<(&str, Option<&str>)>) -> Result<Self> {
        let own = own_store.map(|(location, value)| {
            let password = store::Password { name: "ssl.truststore.password in the JAAS entry", value };
            store::certificates("the JAAS entry's trust store", location, password)
        });
        let trusted =
            [trusted(properties, &BROKERS)?, trusted(properties, &REGISTRY)?, own.transpose()?.unwrap_or_default()]
                .concat();
        Ok(Self { trusted, ..Self::system() })
    }

    /// For an object store and its catalog: the same, and the file in `AWS_CA_BUNDLE`.
    pub fn for_lake(properties: &Properties) -> Result<Self> {
        let mut tls = Self::for_token_endpoint(properties, None)?;
        if let Some(bundle) = env::var("AWS_CA_BUNDLE").ok().filter(|bundle| !bundle.is_empty()) {
            let password = password(properties, BROKERS.trust_store_password);
            tls.trusted.extend(store::certificates("AWS_CA_BUNDLE", &bundle, password)?);
        }
        Ok(tls)
    }

    pub fn system() -> Self {
        Self { prefix: "", trusted: Vec::new(), trusts_system: true, identity: None, checks_host_name: true }
    }

    fn new(properties: &Properties, keys: &TlsKeys) -> Result<Self> {
        let (trusted, name) = (trusted(properties, keys)?, keys.host_check);
        let checks_host_name = match properties.given(name).map(str::to_ascii_lowercase).as_deref() {
            Some("https") => true,
            Some("none") => false,
            // Java's way to turn it off is an empty value.
            None => !properties.mentions(name),
            Some(_) => return Err(Error::new(format!("{name} must be 'https', 'none' or empty"))),
        };
        Ok(Self {
            prefix: keys.prefix,
            trusts_system: trusted.is_empty(),
            trusted,
            identity: identity(properties, keys)?,
            checks_host_name,
        })
    }
}

/// The system's bundle or folder of authorities. OpenSSL is linked in, so it does not know where this system has it.
pub(crate) fn system_trust_store() -> Option<PathBuf> {
    const USUAL: [&str; 6] = [
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
        "/etc/ssl/certs",
    ];
    let named = ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    named.chain(USUAL.map(PathBuf::from)).find(|path| Path::exists(path))
}

fn trusted(properties: &Properties, keys: &TlsKeys) -> Result<Vec<X509>> {
    let name = keys.trust_store;
    // "probe" is librdkafka's word for the system's store.
    let Some(location) = properties.given(name).filter(|location| *location != "probe") else { return Ok(Vec::new()) };
    store::certificates(name.name(), location, password(properties, keys.trust_store_password))
}

fn password(properties: &Properties, key: Key) -> store::Password<'_> {
    store::Password { name: key.name(), value: properties.given(key) }
}

fn identity(properties: &Properties, keys: &TlsKeys) -> Result<Option<Identity>> {
    let &TlsKeys { key_store: name, certificate: certificate_name, key_store_password, key_password, .. } = keys;
    let [store_password, key_password] =
        [key_store_password, key_password].map(|key| move || password(properties, key));
    let Some(location) = properties.given(name) else {
        return match properties.given(certificate_name) {
            Some(_) => {
                Err(Error::new(format!("{certificate_name} is set, but its key is missing"))
                    .hint(format!("Add {name}.")))
            }
            None => Ok(None),
        };
    };
    let store = store::with_key(name.name(), location, store_password(), key_password())?;
    // Exasol wants a key store even where the broker asks for no certificate, so its users' may have no key.
    let (Some(key), mut chain) = (store.key, store.certificates) else { return Ok(None) };
    if let Some(location) = properties.given(certificate_name) {
        chain = store::certificates(certificate_name.name(), location, store_password())?;
    }
    let own = chain.iter().position(|certificate| certificate.public_key().is_ok_and(|public| public.public_eq(&key)));
    let Some(own) = own else {
        return Err(Error::new(format!("no certificate belongs to the key in {name}"))
            .hint(format!("Put the key's certificate into the same store, or into {certificate_name}.")));
    };
    chain[..=own].rotate_right(1);
    Ok(Some(Identity { key, chain }))
}
