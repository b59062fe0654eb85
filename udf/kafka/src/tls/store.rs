//! Key and trust stores. Their kind is told by their first bytes, since `.jks` files are often PKCS#12.

use std::fs;
use std::sync::OnceLock;

use kafka_import_base::{Error, Result, files, text};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::provider::Provider;
use openssl::x509::X509;

use super::{jks, pem};

#[derive(Clone, Copy)]
pub(super) struct Password<'a> {
    pub name: &'a str,
    pub value: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct Contents {
    /// The first private key, if keys were asked for.
    pub key: Option<PKey<Private>>,
    /// With a key, its chain; else all.
    pub certificates: Vec<X509>,
}

pub(super) enum Problem {
    StorePassword,
    KeyPassword,
    Damaged,
    Jceks,
    UnknownKind,
}

pub(super) fn certificates(name: &str, location: &str, password: Password) -> Result<Vec<X509>> {
    let folder = fs::read_dir(files::locate(location));
    let certificates = match folder {
        // As in the system's own folder, some files may be no certificates.
        Ok(entries) => {
            let stores = entries.flatten().filter_map(|entry| open(name, entry.path().to_str()?, password, None).ok());
            stores.flat_map(|store| store.certificates).collect()
        }
        Err(_) => open(name, location, password, None)?.certificates,
    };
    if certificates.is_empty() {
        return Err(Error::new(format!("{} holds no certificate", place(name, location))));
    }
    Ok(certificates)
}

pub(super) fn with_key(
    name: &str,
    location: &str,
    store_password: Password,
    key_password: Password,
) -> Result<Contents> {
    let key_password = Password { value: key_password.value.or(store_password.value), ..key_password };
    open(name, location, store_password, Some(key_password))
}

fn is_inline(location: &str) -> bool {
    location.contains("-----BEGIN")
}

fn place(name: &str, location: &str) -> String {
    if is_inline(location) { name.to_owned() } else { format!("{name} {}", files::shown(&files::locate(location))) }
}

fn open(name: &str, location: &str, store_password: Password, key_password: Option<Password>) -> Result<Contents> {
    let bytes = if is_inline(location) { location.into() } else { files::read(name, &files::locate(location))? };
    let place = place(name, location);
    let wrong = |password: Password, what: &str| match password.value {
        Some(_) => {
            Error::new(format!("{} does not open {what}{place}", password.name)).hint("Correct it in the connection.")
        }
        None => Error::new(format!("{what}{place} needs a password"))
            .hint(format!("Add {} to the connection.", password.name)),
    };
    parse(&bytes, store_password.value, key_password.map(|password| password.value.unwrap_or_default())).map_err(
        |problem| match problem {
            Problem::StorePassword => wrong(store_password, ""),
            Problem::KeyPassword => wrong(key_password.unwrap_or(store_password), "the key in "),
            Problem::Damaged => Error::new(format!("{place} is damaged or cut short")),
            Problem::Jceks => Error::new(format!("{place} is a JCEKS store, whose keys cannot be read"))
                .hint("Convert it with keytool -importkeystore -srcstoretype JCEKS -deststoretype PKCS12."),
            Problem::UnknownKind => Error::new(format!("{place} is not a JKS, PKCS#12 or PEM file")),
        },
    )
}

/// Keys are read only if there is a `key_password`, which may be empty.
fn parse(bytes: &[u8], store_password: Option<&str>, key_password: Option<&str>) -> Result<Contents, Problem> {
    const DER_SEQUENCE: u8 = 0x30;
    if jks::is_java_store(bytes) {
        return jks::parse(bytes, store_password, key_password);
    }
    if let Ok(store) = Pkcs12::from_der(bytes) {
        return pkcs12(&store, store_password.or(key_password).unwrap_or_default());
    }
    if let Ok(certificate) = X509::from_der(bytes) {
        return Ok(Contents { key: None, certificates: vec![certificate] });
    }
    match text::decode(bytes) {
        Ok(text) if is_inline(&text) => pem::parse(&text, key_password),
        _ if bytes.starts_with(&[DER_SEQUENCE, 0x82]) => Err(Problem::Damaged),
        _ => Err(Problem::UnknownKind),
    }
}

fn pkcs12(store: &Pkcs12, password: &str) -> Result<Contents, Problem> {
    let parsed = store.parse2(password).or_else(|_| {
        allow_old_ciphers();
        store.parse2(password)
    });
    let parsed = parsed.map_err(|_| Problem::StorePassword)?;
    Ok(Contents {
        key: parsed.pkey,
        certificates: parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).collect(),
    })
}

/// Java 8 and OpenSSL 1 protect stores with RC2 and DES, which OpenSSL now keeps in a provider of their own.
pub(super) fn allow_old_ciphers() {
    static LEGACY: OnceLock<Option<Provider>> = OnceLock::new();
    LEGACY.get_or_init(|| Provider::try_load(None, "legacy", true).ok());
}
