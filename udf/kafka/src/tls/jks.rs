//! Java's own key store format. The `jks` crate mis-encodes passwords that are not ASCII.

use openssl::pkey::{PKey, Private};
use openssl::sha::sha1;
use openssl::x509::X509;

use super::store::{Contents, Problem};

const JKS: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
const JCEKS: [u8; 4] = [0xce; 4];
const DIGEST_BYTES: usize = 20;

pub(super) fn is_java_store(bytes: &[u8]) -> bool {
    bytes.starts_with(&JKS) || bytes.starts_with(&JCEKS)
}

/// As in Java, the store's password only proves that it is whole, and may be left out.
pub(super) fn parse(
    bytes: &[u8],
    store_password: Option<&str>,
    key_password: Option<&str>,
) -> Result<Contents, Problem> {
    let (body, digest) = bytes.split_last_chunk::<DIGEST_BYTES>().ok_or(Problem::Damaged)?;
    let is_jceks = bytes.starts_with(&JCEKS);
    let entries = entries(body).ok_or(if is_jceks { Problem::Jceks } else { Problem::Damaged })?;
    if store_password
        .is_some_and(|password| sha1(&[&utf16(password), &b"Mighty Aphrodite"[..], body].concat()) != *digest)
    {
        return Err(Problem::StorePassword);
    }
    let Some(password) = key_password else {
        // Java trusts a key's own certificate too, so one file can serve as both stores.
        let certificates = entries.into_iter().filter_map(|entry| entry.chain.into_iter().next());
        return Ok(Contents { key: None, certificates: certificates.collect() });
    };
    let mut keys = entries.into_iter().filter_map(|entry| Some((entry.protected_key?, entry.chain))).peekable();
    if keys.peek().is_none() {
        return Ok(Contents::default());
    }
    let opened =
        keys.find_map(|(key, chain)| Some(Contents { key: Some(unprotect(key, password)?), certificates: chain }));
    opened.ok_or(if is_jceks { Problem::Jceks } else { Problem::KeyPassword })
}

struct StoreEntry<'a> {
    protected_key: Option<&'a [u8]>,
    chain: Vec<X509>,
}

fn entries(body: &[u8]) -> Option<Vec<StoreEntry<'_>>> {
    const PRIVATE_KEY: usize = 1;
    const TRUSTED_CERTIFICATE: usize = 2;
    let mut input = Input(body);
    let (_magic, version, count) = (input.number(4)?, input.number(4)?, input.number(4)?);
    let mut entries = Vec::new();
    for _ in 0..count {
        let (tag, _alias, _date) = (input.number(4)?, input.sized(2)?, input.take(8)?);
        let (protected_key, certificates) = match tag {
            PRIVATE_KEY => (Some(input.sized(4)?), input.number(4)?),
            TRUSTED_CERTIFICATE => (None, 1),
            _ => return None,
        };
        let chain = (0..certificates).map(|_| {
            if version == 2 {
                let _kind = input.sized(2)?;
            }
            X509::from_der(input.sized(4)?).ok()
        });
        entries.push(StoreEntry { protected_key, chain: chain.collect::<Option<_>>()? });
    }
    input.0.is_empty().then_some(entries)
}

/// The key lies between a salt and a checksum, masked with a chain of SHA-1 digests.
fn unprotect(encrypted_key_info: &[u8], password: &str) -> Option<PKey<Private>> {
    let mut fields = Input(Input(encrypted_key_info).der_value()?);
    let (_algorithm, data) = (fields.der_value()?, fields.der_value()?);
    let (salt, rest) = data.split_first_chunk::<DIGEST_BYTES>()?;
    let (masked, checksum) = rest.split_last_chunk::<DIGEST_BYTES>()?;
    let password = utf16(password);
    let masks = std::iter::successors(Some(*salt), |last| Some(sha1(&[&password[..], last].concat()))).skip(1);
    let key: Vec<u8> = masked.iter().zip(masks.flatten()).map(|(byte, mask)| byte ^ mask).collect();
    (sha1(&[&password[..], &key].concat()) == *checksum).then(|| PKey::private_key_from_pkcs8(&key).ok())?
}

fn utf16(password: &str) -> Vec<u8> {
    password.encode_utf16().flat_map(u16::to_be_bytes).collect()
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        self.take(width)?.iter().try_fold(0_usize, |number, &byte| Some(number.checked_mul(256)? + usize::from(byte)))
    }

    fn sized(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.take(length)
    }

    fn der_value(&mut self) -> Option<&'a [u8]> {
        let _tag = self.take(1)?;
        match self.number(1)? {
            length @ ..0x80 => self.take(length),
            width => self.sized(width - 0x80),
        }
    }
}
