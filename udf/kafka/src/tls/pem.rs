//! PEM, also as it arrives in a property's value: on one line, indented, or with `\n` spelled out.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use openssl::pkey::{PKey, Private};
use openssl::x509::X509;
use regex::Regex;

use super::store::{Contents, Problem, allow_old_ciphers};

pub(super) fn parse(text: &str, key_password: Option<&str>) -> Result<Contents, Problem> {
    let text = text.replace("\\n", "\n").replace("\\r", "\n");
    let mut contents = Contents::default();
    for block in text.split("-----BEGIN ").skip(1) {
        let (label, rest) = block.split_once("-----").ok_or(Problem::Damaged)?;
        let (body, _) = rest.split_once("-----END ").ok_or(Problem::Damaged)?;
        if matches!(label, "CERTIFICATE" | "TRUSTED CERTIFICATE" | "X509 CERTIFICATE") {
            let der =
                BASE64_STANDARD.decode(body.split_whitespace().collect::<String>()).map_err(|_| Problem::Damaged)?;
            contents.certificates.push(X509::from_der(&der).map_err(|_| Problem::Damaged)?);
        } else if let Some(password) = key_password.filter(|_| label.ends_with("PRIVATE KEY") && contents.key.is_none())
        {
            contents.key = Some(private_key(label, body, password)?);
        }
    }
    Ok(contents)
}

fn private_key(label: &str, body: &str, password: &str) -> Result<PKey<Private>, Problem> {
    /// How keys older than PKCS#8 say that they are encrypted. The IV has 8 or 16 bytes.
    static OLD_HEADER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"Proc-Type: *4,ENCRYPTED\s+(DEK-Info: *[\w-]+,[[:xdigit:]]+)\s").expect("the pattern is valid")
    });
    let (header, base64) = match OLD_HEADER.captures(body) {
        Some(found) => (format!("Proc-Type: 4,ENCRYPTED\n{}\n\n", &found[1]), &body[found.get_match().end()..]),
        None => (String::new(), body),
    };
    let base64: Vec<char> = base64.split_whitespace().flat_map(str::chars).collect();
    let lines: String = base64.chunks(64).flat_map(|line| line.iter().chain(&['\n'])).collect();
    let pem = format!("-----BEGIN {label}-----\n{header}{lines}-----END {label}-----\n");
    // With a password, even an empty one, OpenSSL never asks on the terminal.
    let read = || PKey::private_key_from_pem_passphrase(pem.as_bytes(), password.as_bytes());
    let is_encrypted = !header.is_empty() || label.starts_with("ENCRYPTED");
    if !is_encrypted {
        return read().map_err(|_| Problem::Damaged);
    }
    let key = read().or_else(|_| {
        allow_old_ciphers();
        read()
    });
    key.map_err(|_| Problem::KeyPassword)
}
