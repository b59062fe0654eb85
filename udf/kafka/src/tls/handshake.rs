//! A client's TLS handshake, and why it failed.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};

use kafka_import_base::{Error, Result, lock};
use openssl::asn1::Asn1Time;
use openssl::error::ErrorStack;
use openssl::ssl::{
    HandshakeError, Ssl, SslContext, SslMethod, SslMode, SslOptions, SslStream, SslVerifyMode, SslVersion,
};
use openssl::x509::verify::X509CheckFlags;
use openssl::x509::{X509, X509NameRef, X509VerifyResult};

use super::{Tls, system_trust_store};

// OpenSSL's X509_V_ERR_ codes.
const ISSUER_MISSING: i32 = 2;
const NOT_YET_VALID: i32 = 9;
const EXPIRED: i32 = 10;
const ISSUER_NOT_TRUSTED: i32 = 20;
const LEAF_UNVERIFIED: i32 = 21;
const HOST_NAME_MISMATCH: i32 = 62;
const ADDRESS_MISMATCH: i32 = 64;

pub(crate) enum HandshakeFailure {
    /// Trying again would not help.
    Refused(Error),
    /// The server answered with something else, or hung up.
    NotTls {
        why: String,
        has_hung_up: bool,
    },
    Io(io::Error),
}

#[derive(Clone)]
pub(crate) struct Handshake {
    tls: Tls,
    context: SslContext,
}

impl Tls {
    /// Java trusts whatever is in a trust store; OpenSSL on its own, only a chain that ends in a root.
    pub fn excuses(&self, verify_error: i32, certificate_der: &[u8]) -> bool {
        matches!(verify_error, ISSUER_MISSING | ISSUER_NOT_TRUSTED | LEAF_UNVERIFIED)
            && self.trusted.iter().any(|trusted| trusted.to_der().is_ok_and(|der| der == certificate_der))
    }

    fn context(&self) -> Result<SslContext, ErrorStack> {
        let mut context = SslContext::builder(SslMethod::tls_client())?;
        context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
        context.set_mode(SslMode::AUTO_RETRY);
        // Kafka and HTTP both frame their own messages, and many servers close without a TLS goodbye.
        context.set_options(SslOptions::IGNORE_UNEXPECTED_EOF);
        if let Some(path) = system_trust_store().filter(|_| self.trusts_system) {
            let (file, folder) =
                if path.is_dir() { (None, Some(path.as_path())) } else { (Some(path.as_path()), None) };
            context.load_verify_locations(file, folder)?;
        }
        for certificate in &self.trusted {
            context.cert_store_mut().add_cert(certificate.clone())?;
        }
        if let Some(identity) = &self.identity {
            context.set_certificate(&identity.chain[0])?;
            context.set_private_key(&identity.key)?;
            identity.chain[1..].iter().try_for_each(|issuer| context.add_extra_chain_cert(issuer.clone()))?;
        }
        Ok(context.build())
    }
}

impl Handshake {
    pub(crate) fn new(tls: &Tls) -> Result<Self> {
        let context =
            tls.context().map_err(|error| Error::new("the TLS settings cannot be used").detail(reasons(&error)))?;
        Ok(Self { tls: tls.clone(), context })
    }

    /// Whether the other side speaks TLS at all, trusted or not.
    pub(crate) fn is_answered(host: &str, stream: impl Read + Write) -> bool {
        let trusting_nobody = Self::new(&Tls { trusts_system: false, ..Tls::system() });
        trusting_nobody.is_ok_and(|handshake| {
            matches!(handshake.run(host, host, stream), Ok(_) | Err(HandshakeFailure::Refused(_)))
        })
    }

    /// `server` is how errors name the other side.
    pub(crate) fn run<S: Read + Write>(
        &self,
        host: &str,
        server: &str,
        stream: S,
    ) -> Result<SslStream<S>, HandshakeFailure> {
        let rejected = Arc::new(Mutex::new(None));
        let failed = |why: String| {
            HandshakeFailure::Refused(Error::new(format!("the TLS handshake with {server} failed")).detail(why))
        };
        let session = self.session(host, rejected.clone()).map_err(|error| failed(reasons(&error)))?;
        let error = match session.connect(stream) {
            Ok(stream) => return Ok(stream),
            Err(HandshakeError::SetupFailure(error)) => return Err(failed(reasons(&error))),
            Err(HandshakeError::WouldBlock(_)) => return Err(HandshakeFailure::Io(io::ErrorKind::TimedOut.into())),
            Err(HandshakeError::Failure(stream)) => stream.into_error(),
        };
        if let Some((result, certificate)) = lock(&rejected).take() {
            return Err(HandshakeFailure::Refused(self.explain_certificate(host, server, result, &certificate)));
        }
        let has_hung_up = error.ssl_error().is_none();
        let why = error.ssl_error().map_or_else(|| "it closed the connection".to_owned(), reasons);
        Err(match error.into_io_error() {
            Ok(error) if error.kind() != io::ErrorKind::ConnectionReset => HandshakeFailure::Io(error),
            _ => explain_alert(&self.tls, server, &why)
                .map_or(HandshakeFailure::NotTls { why, has_hung_up }, HandshakeFailure::Refused),
        })
    }

    fn session(&self, host: &str, rejected: Arc<Mutex<Option<(X509VerifyResult, X509)>>>) -> Result<Ssl, ErrorStack> {
        let mut session = Ssl::new(&self.context)?;
        let host = host.trim_end_matches('.');
        let address = host.parse().ok();
        if address.is_none() {
            session.set_hostname(host)?;
        }
        session.param_mut().set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
        match address {
            _ if !self.tls.checks_host_name => {}
            Some(address) => session.param_mut().set_ip(address)?,
            None => session.param_mut().set_host(host)?,
        }
        let tls = self.tls.clone();
        session.set_verify_callback(SslVerifyMode::PEER, move |passed, check| {
            let Some(certificate) = check.current_cert().map(ToOwned::to_owned).filter(|_| !passed) else {
                return passed;
            };
            if certificate.to_der().is_ok_and(|der| tls.excuses(check.error().as_raw(), &der)) {
                check.set_error(X509VerifyResult::OK);
                return true;
            }
            *lock(&rejected) = Some((check.error(), certificate));
            false
        });
        Ok(session)
    }

    fn explain_certificate(&self, host: &str, server: &str, result: X509VerifyResult, certificate: &X509) -> Error {
        let prefix = self.tls.prefix;
        let switch = format!("{prefix}SSL_ENDPOINT_IDENTIFICATION_ALGORITHM");
        let issuer = common_name(certificate.issuer_name());
        let subject = common_name(certificate.subject_name());
        match result.as_raw() {
            EXPIRED => Error::new(format!("the certificate of {server} has expired"))
                .detail(format!("\"{subject}\" was valid until {}.", certificate.not_after()))
                .hint("Have it renewed, or check this machine's clock."),
            NOT_YET_VALID => Error::new(format!("the certificate of {server} is not valid yet"))
                .detail(format!("\"{subject}\" is valid from {}.", certificate.not_before()))
                .hint("Check this machine's clock."),
            HOST_NAME_MISMATCH | ADDRESS_MISMATCH => {
                Error::new(format!("the certificate of {server} is not for the host name {host}"))
                    .detail(format!("It is for {}.", host_names(certificate).unwrap_or(subject)))
                    .hint(format!("Connect by one of those names, or turn this check off with {switch}=none."))
            }
            _ => Error::new(format!("the certificate of {server} is not trusted"))
                .detail(format!("\"{subject}\" was issued by \"{issuer}\": {}.", result.error_string()))
                .hint(format!("Put that issuer's certificate into the connection's {prefix}SSL_TRUSTSTORE_LOCATION.")),
        }
    }
}

/// Under TLS 1.3 a server's verdict on the client's certificate comes after the handshake, as a failed read.
pub(crate) fn explain_alert(tls: &Tls, server: &str, failure: &str) -> Option<Error> {
    let alert = failure.split_once("alert ")?.1.split([':', ';', ',']).next()?;
    let key_store = format!("{}SSL_KEYSTORE_LOCATION", tls.prefix);
    let is_about_certificate = alert.contains("certificate") || alert == "unknown ca";
    let error = match &tls.identity {
        None if is_about_certificate => Error::new(format!("{server} wants a client certificate"))
            .hint(format!("Set {key_store} in the connection to a store that holds a private key.")),
        Some(identity) if Asn1Time::days_from_now(0).is_ok_and(|now| identity.chain[0].not_after() < now) => {
            Error::new(format!(
                "the client's certificate expired on {}, and {server} refuses it",
                identity.chain[0].not_after()
            ))
            .hint(format!("Renew the certificate of {key_store}."))
        }
        Some(identity) if is_about_certificate => {
            Error::new(format!("{server} does not accept the client's certificate")).hint(format!(
                "Check that it trusts \"{}\", which issued the one in {key_store}.",
                common_name(identity.chain[0].issuer_name())
            ))
        }
        _ if alert == "internal error" => return None,
        _ => Error::new(format!("{server} refused the TLS handshake"))
            .hint(format!("It may want a client certificate ({key_store}), or offer nothing newer than TLS 1.1.")),
    };
    Some(error.detail(format!("It sent the TLS alert \"{alert}\".")))
}

fn reasons(errors: &ErrorStack) -> String {
    errors.errors().iter().filter_map(|error| error.reason()).collect::<Vec<_>>().join("; ")
}

fn common_name(name: &X509NameRef) -> String {
    let entry = name.entries_by_nid(openssl::nid::Nid::COMMONNAME).next().or_else(|| name.entries().last());
    kafka_import_base::excerpt(&entry.and_then(|entry| entry.data().to_string().ok()).unwrap_or_default())
}

fn host_names(certificate: &X509) -> Option<String> {
    const MOST: usize = 10;
    let address = |bytes: &[u8]| {
        let four = <[u8; 4]>::try_from(bytes).map(std::net::IpAddr::from);
        four.or_else(|_| <[u8; 16]>::try_from(bytes).map(std::net::IpAddr::from)).ok()
    };
    let names = certificate.subject_alt_names()?;
    let names = names.iter().filter_map(|name| {
        name.dnsname().map(kafka_import_base::excerpt).or_else(|| Some(address(name.ipaddress()?)?.to_string()))
    });
    Some(names.take(MOST).collect::<Vec<_>>().join(", "))
}
