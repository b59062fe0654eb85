//! Properties as keys, certificates and logins. Files are read here once, so a wrong one fails before any network use.

mod jaas;
pub(crate) mod kerberos;
mod login;
mod redactor;
pub(crate) mod token;

use std::fmt;
use std::time::Duration;

use kafka_import_base::{Error, Result};
use kafka_import_request::{Properties, all_properties, key};
pub(crate) use login::Login;
pub use redactor::Redactor;

use crate::tls::Tls;

/// How to reach the brokers safely.
pub struct Security {
    pub tls: Option<Tls>,
    pub login: Option<Login>,
    pub redactor: Redactor,
}

impl Security {
    pub fn new(properties: &Properties, stall_timeout: Duration) -> Result<Self> {
        let protocol = protocol(properties)?;
        let redactor = Redactor::of(properties);
        let tls = protocol.ends_with("ssl").then(|| Tls::for_brokers(properties)).transpose()?;
        let login =
            protocol.starts_with("sasl").then(|| Login::new(properties, stall_timeout, &redactor)).transpose()?;
        if tls.is_none() && login.as_ref().is_some_and(Login::needs_tls) {
            return Err(Error::new("AWS_MSK_IAM needs TLS").hint("Set SECURITY_PROTOCOL = 'SASL_SSL'."));
        }
        Ok(Self { tls, login, redactor })
    }

    pub fn protocol(&self) -> &'static str {
        protocol_name(self.tls.is_some(), self.login.is_some())
    }
}

impl fmt::Debug for Security {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.protocol())
    }
}

pub(crate) fn protocol_name(tls: bool, sasl: bool) -> &'static str {
    match (sasl, tls) {
        (false, false) => "PLAINTEXT",
        (false, true) => "SSL",
        (true, false) => "SASL_PLAINTEXT",
        (true, true) => "SASL_SSL",
    }
}

/// Whoever gives a key store or a login wants it used: forgetting the protocol must not mean plaintext.
fn protocol(properties: &Properties) -> Result<&str> {
    let first_given = |starts: &[&str]| {
        let mut names = all_properties().map(|(_, property)| property.key());
        names.find(|&key| starts.iter().any(|start| key.name().starts_with(start)) && properties.given(key).is_some())
    };
    match (properties.given(key::SECURITY_PROTOCOL), properties.flag(key::SSL_ENABLED)) {
        (Some(protocol), true) if !protocol.ends_with("ssl") => {
            Err(Error::new(format!("SSL_ENABLED is true, but SECURITY_PROTOCOL is {}", protocol.to_uppercase()))
                .hint("Remove SSL_ENABLED, and let SECURITY_PROTOCOL say how to connect."))
        }
        (Some(protocol), _) => Ok(protocol),
        (None, true) if first_given(&["SASL_"]).is_none() => Ok("ssl"),
        (None, _) => match first_given(&["SASL_", "SSL_KEY", "SSL_TRUST", "SSL_CERT", "AWS_"]) {
            Some(name) => Err(Error::new(format!("{name} is set, but SECURITY_PROTOCOL is missing")).hint(
                "Add SECURITY_PROTOCOL: 'SSL', 'SASL_SSL' or 'SASL_PLAINTEXT'. Nothing falls back to plaintext.",
            )),
            None => Ok("plaintext"),
        },
    }
}
