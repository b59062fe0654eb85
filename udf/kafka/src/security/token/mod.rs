//! Bearer tokens, shared by all of an import's clients and renewed before they expire.

mod aws;
mod oidc;

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

pub use aws::{Credentials as AwsCredentials, Provider as AwsKeys};
pub(crate) use aws::{MskSigner, names_msk};
use kafka_import_base::{Result, lock};
pub use oidc::{Grant, Oidc};

use super::Redactor;

#[derive(Clone)]
pub struct Token {
    pub value: String,
    pub expires: SystemTime,
}

/// Where tokens come from.
pub enum Issuer {
    Oidc(Oidc),
    Msk(MskSigner),
}

/// Keeps a token, and gets the next in time.
pub struct Tokens {
    pub issuer: Issuer,
    stall_timeout: Duration,
    redactor: Redactor,
    /// The newest token, and when half of its life is over.
    newest: Mutex<Option<(Token, SystemTime)>>,
}

impl Tokens {
    pub fn new(issuer: Issuer, stall_timeout: Duration, redactor: Redactor) -> Self {
        Self { issuer, stall_timeout, redactor, newest: Mutex::default() }
    }

    pub fn current(&self) -> Result<Token> {
        let mut newest = lock(&self.newest);
        if let Some((token, _)) = newest.as_ref().filter(|(_, stale)| SystemTime::now() < *stale) {
            return Ok(token.clone());
        }
        let token = self.issue_patiently()?;
        self.redactor.add(&token.value);
        let now = SystemTime::now();
        *newest = Some((token.clone(), now + token.expires.duration_since(now).unwrap_or_default() / 2));
        Ok(token)
    }

    fn issue_patiently(&self) -> Result<Token> {
        const PAUSE: Duration = Duration::from_millis(250);
        let deadline = Instant::now() + self.stall_timeout;
        loop {
            let timeout = deadline.saturating_duration_since(Instant::now());
            let outcome = match &self.issuer {
                Issuer::Oidc(oidc) => oidc.issue(timeout, &self.redactor),
                Issuer::Msk(signer) => signer.issue(timeout),
            };
            match outcome {
                Err(error) if error.retryable && Instant::now() + 2 * PAUSE < deadline => std::thread::sleep(PAUSE),
                outcome => return outcome,
            }
        }
    }
}
