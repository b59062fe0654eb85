//! Whom to trust and who we are, for brokers, registries and token endpoints alike.

mod handshake;
mod jks;
mod pem;
mod store;

use std::env;
use std::path::{Path, PathBuf};

pub use handshake::{Handshake, HandshakeFailure, explain_alert};
use openssl::pkey::{PKey, Private};
use openssl::x509::X509;

use crate::properties::Properties;
use crate::{Error, Result};

const REGISTRY: &str = "SCHEMA_REGISTRY_";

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
        Self::new(properties, "")
    }

    pub fn for_registry(properties: &Properties) -> Result<Self> {
        let tls = Self::new(properties, REGISTRY)?;
        Ok(if tls.trusts_system { Self { trusted: trusted(properties, "")?, ..tls } } else { tls })
    }

    /// An identity provider may be public, or have its certificate from the cluster's own authority.
    pub fn for_token_endpoint(properties: &Properties) -> Result<Self> {
        let trusted = [trusted(properties, "")?, trusted(properties, REGISTRY)?].concat();
        Ok(Self { trusted, ..Self::system() })
    }

    pub fn system() -> Self {
        Self { prefix: "", trusted: Vec::new(), trusts_system: true, identity: None, checks_host_name: true }
    }

    fn new(properties: &Properties, prefix: &'static str) -> Result<Self> {
        let trusted = trusted(properties, prefix)?;
        let name = format!("{prefix}SSL_ENDPOINT_IDENTIFICATION_ALGORITHM");
        let checks_host_name = match properties.given(&name).map(str::to_ascii_lowercase).as_deref() {
            Some("https") => true,
            Some("none") => false,
            // Java's way to turn it off is an empty value.
            None => !properties.mentions(&name),
            Some(_) => return Err(Error::new(format!("{name} must be 'https', 'none' or empty"))),
        };
        Ok(Self {
            prefix,
            trusts_system: trusted.is_empty(),
            trusted,
            identity: identity(properties, prefix)?,
            checks_host_name,
        })
    }
}

/// The system's bundle or folder of authorities. OpenSSL is linked in, so it does not know where this system has it.
pub fn system_trust_store() -> Option<PathBuf> {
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

fn trusted(properties: &Properties, prefix: &str) -> Result<Vec<X509>> {
    let name = format!("{prefix}SSL_TRUSTSTORE_LOCATION");
    // "probe" is librdkafka's word for the system's store.
    let Some(location) = properties.given(&name).filter(|location| *location != "probe") else { return Ok(Vec::new()) };
    let password_name = format!("{prefix}SSL_TRUSTSTORE_PASSWORD");
    store::certificates(
        &name,
        location,
        store::Password { name: &password_name, value: properties.given(&password_name) },
    )
}

fn identity(properties: &Properties, prefix: &str) -> Result<Option<Identity>> {
    let [name, certificate_name, store_password, key_password] =
        ["KEYSTORE_LOCATION", "CERTIFICATE_LOCATION", "KEYSTORE_PASSWORD", "KEY_PASSWORD"]
            .map(|end| format!("{prefix}SSL_{end}"));
    let password = |name| store::Password { name, value: properties.given(name) };
    let Some(location) = properties.given(&name) else {
        return match properties.given(&certificate_name) {
            Some(_) => {
                Err(Error::new(format!("{certificate_name} is set, but its key is missing"))
                    .hint(format!("Add {name}.")))
            }
            None => Ok(None),
        };
    };
    let store = store::with_key(&name, location, password(&store_password), password(&key_password))?;
    // Exasol wants a key store even where the broker asks for no certificate, so its users' may have no key.
    let (Some(key), mut chain) = (store.key, store.certificates) else { return Ok(None) };
    if let Some(location) = properties.given(&certificate_name) {
        chain = store::certificates(&certificate_name, location, password(&store_password))?;
    }
    let own = chain.iter().position(|certificate| certificate.public_key().is_ok_and(|public| public.public_eq(&key)));
    let Some(own) = own else {
        return Err(Error::new(format!("no certificate belongs to the key in {name}"))
            .hint(format!("Put the key's certificate into the same store, or into {certificate_name}.")));
    };
    chain[..=own].rotate_right(1);
    Ok(Some(Identity { key, chain }))
}
