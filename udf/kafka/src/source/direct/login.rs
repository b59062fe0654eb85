//! SASL PLAIN (RFC 4616), SCRAM (RFC 5802) and OAUTHBEARER (RFC 7628), which also carries MSK's signatures.
//!
//! librdkafka has logged in before this does, and explains refusals.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use kafka_import_base::{Error, Result};
use openssl::error::ErrorStack;
use openssl::hash::{MessageDigest, hash};
use openssl::pkey::PKey;
use openssl::sign::Signer;

use super::connection::Connection;
use crate::security::Login;
use crate::source::wire::{Api, Input, Output};

const HANDSHAKE: Api = (17, 1);
const AUTHENTICATE: Api = (36, 1);

fn refused() -> Error {
    Error::outage("the broker refused the login")
}

pub(super) fn log_in(connection: &mut Connection, login: &Login) -> Result<()> {
    if Input(&connection.ask(HANDSHAKE, &Output::default().string(login.mechanism()))?).i16()? != 0 {
        return Err(refused());
    }
    let mut exchange = |message: &str| {
        let answer = connection.ask(AUTHENTICATE, &Output::default().bytes(message.as_bytes()))?;
        let mut answer = Input(&answer);
        let (code, _why, reply, lifetime_ms) = (answer.i16()?, answer.string()?, answer.bytes()?, answer.i64()?);
        // A new connection costs little more than logging in again on this one.
        let lifetime = u64::try_from(lifetime_ms).ok().filter(|&millis| millis > 0).map(Duration::from_millis);
        connection.renew_at = lifetime.and_then(|lifetime| Instant::now().checked_add(lifetime / 2));
        if code == 0 { Ok(String::from_utf8_lossy(reply).into_owned()) } else { Err(refused()) }
    };
    let nonce = uuid::Uuid::new_v4().simple().to_string();
    match login {
        Login::Password { mechanism, username, password } => match *mechanism {
            "SCRAM-SHA-256" => scram(MessageDigest::sha256(), username, password, &nonce, &mut exchange),
            "SCRAM-SHA-512" => scram(MessageDigest::sha512(), username, password, &nonce, &mut exchange),
            _ => exchange(&format!("\0{username}\0{password}")).map(drop),
        },
        Login::Token { tokens, extensions } => {
            let extensions: String = extensions.iter().map(|(name, value)| format!("{name}={value}\x01")).collect();
            let reply = exchange(&format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", tokens.current()?.value))?;
            // A broker that takes the token has nothing to say.
            if reply.is_empty() { Ok(()) } else { Err(refused()) }
        }
        Login::Kerberos(_) => unreachable!("librdkafka fetches under Kerberos"),
    }
}

fn scram(
    digest: MessageDigest,
    username: &str,
    password: &str,
    nonce: &str,
    exchange: &mut dyn FnMut(&str) -> Result<String>,
) -> Result<()> {
    /// Kafka's own bounds. Fewer would weaken the proof, and more could take for ever.
    const ITERATIONS: std::ops::RangeInclusive<usize> = 4096..=16384;
    let first = format!("n={},r={nonce}", username.replace('=', "=3D").replace(',', "=2C"));
    let challenge = exchange(&format!("n,,{first}"))?;
    let attribute = |name: &str| challenge.split(',').find_map(|item| item.strip_prefix(name));
    let both_nonces = attribute("r=").filter(|both| both.starts_with(nonce)).ok_or_else(refused)?;
    let salt = attribute("s=").and_then(|salt| BASE64_STANDARD.decode(salt).ok()).ok_or_else(refused)?;
    let iterations = attribute("i=")
        .and_then(|count| count.parse().ok())
        .filter(|count| ITERATIONS.contains(count))
        .ok_or_else(refused)?;

    let last = format!("c=biws,r={both_nonces}");
    let transcript = format!("{first},{challenge},{last}");
    let sign = || -> Result<_, ErrorStack> {
        let hmac =
            |key: &[u8], text: &str| Signer::new(digest, &*PKey::hmac(key)?)?.sign_oneshot_to_vec(text.as_bytes());
        let mut salted = vec![0; digest.size()];
        openssl::pkcs5::pbkdf2_hmac(password.as_bytes(), &salt, iterations, digest, &mut salted)?;
        let client_key = hmac(&salted, "Client Key")?;
        let signature = hmac(&hash(digest, &client_key)?, &transcript)?;
        let proof: Vec<u8> = client_key.iter().zip(signature).map(|(key, signed)| key ^ signed).collect();
        Ok((proof, hmac(&hmac(&salted, "Server Key")?, &transcript)?))
    };
    let (proof, server_signature) = sign().map_err(|_| refused())?;
    let verdict = exchange(&format!("{last},p={}", BASE64_STANDARD.encode(proof)))?;
    if verdict.split(',').next() != Some(&format!("v={}", BASE64_STANDARD.encode(server_signature))) {
        return Err(Error::outage("the broker did not prove that it knows the password"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The exchange of RFC 7677, section 3, ending in `verdict`.
    fn published_exchange(verdict: &str) -> (Result<()>, Vec<String>) {
        let challenge = "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096";
        let mut sent = Vec::new();
        let mut exchange = |message: &str| {
            sent.push(message.to_owned());
            Ok([challenge, verdict][sent.len() - 1].to_owned())
        };
        (scram(MessageDigest::sha256(), "user", "pencil", "rOprNGfwEbeRWgbNEkqO", &mut exchange), sent)
    }

    #[test]
    fn scram_gives_the_published_proof_and_checks_the_servers() {
        let (outcome, sent) = published_exchange("v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
        assert_eq!(outcome, Ok(()));
        assert!(sent[1].ends_with(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert!(published_exchange("v=AAAA").0.is_err());
    }
}
