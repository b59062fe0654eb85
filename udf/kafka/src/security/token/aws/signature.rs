//! AWS Signature Version 4, for a GET that carries its signature in the query.

use std::time::{Duration, SystemTime};

use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sha::sha256;
use openssl::sign::Signer;

use super::credentials::Credentials;
use crate::http::escape;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

pub(super) struct Request<'a> {
    pub service: &'a str,
    pub region: &'a str,
    pub host: &'a str,
    pub path: &'a str,
    pub query: &'a [(&'a str, &'a str)],
    pub payload_hash: &'a str,
    pub life: Duration,
}

pub(super) fn presign(request: &Request, credentials: &Credentials, time: SystemTime) -> String {
    let Request { service, region, host, path, payload_hash, .. } = *request;
    let time = jiff::Timestamp::try_from(time).unwrap_or_default().strftime("%Y%m%dT%H%M%SZ").to_string();
    let scope_parts = [&time[..8], region, service, "aws4_request"];
    let scope = scope_parts.join("/");
    let credential = format!("{}/{scope}", credentials.access_key_id);
    let seconds = request.life.as_secs().to_string();

    let mut query = request.query.to_vec();
    query.extend([
        ("X-Amz-Algorithm", ALGORITHM),
        ("X-Amz-Credential", &credential),
        ("X-Amz-Date", &time),
        ("X-Amz-Expires", &seconds),
        ("X-Amz-SignedHeaders", "host"),
    ]);
    query.extend(credentials.session_token.as_deref().map(|token| ("X-Amz-Security-Token", token)));
    query.sort_unstable();
    let query = query.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect::<Vec<_>>().join("&");

    let canonical = format!("GET\n{path}\n{query}\nhost:{host}\n\nhost\n{payload_hash}");
    let secret = format!("AWS4{}", credentials.secret_access_key).into_bytes();
    let key = scope_parts.iter().fold(secret, |key, part| hmac(&key, part));
    let signature = hmac(&key, &format!("{ALGORITHM}\n{time}\n{scope}\n{}", hash(&canonical)));
    format!("https://{host}{path}?{query}&X-Amz-Signature={}", hex(&signature))
}

pub(super) fn hash(text: &str) -> String {
    hex(&sha256(text.as_bytes()))
}

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let sign = || Signer::new(MessageDigest::sha256(), &*PKey::hmac(key)?)?.sign_oneshot_to_vec(text.as_bytes());
    sign().expect("HMAC-SHA256 is built in, and takes any key that is not empty")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
