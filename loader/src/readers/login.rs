//! From a new connection to a session: TLS, and SCRAM with the one password.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use futures::{SinkExt, StreamExt};
use kafka_import_base::{Error, Result, files};
use pgwire::api::auth::sasl::SASLAuthStartupHandler;
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramAuth, gen_salted_password};
use pgwire::api::auth::{self, AuthSource, LoginInfo, ServerParameterProvider, StartupHandler};
use pgwire::api::{ClientInfo, PgWireConnectionState};
use pgwire::error::{ErrorInfo, PgWireResult};
use pgwire::messages::{PgWireBackendMessage, PgWireFrontendMessage};
use pgwire::tokio::TlsAcceptor;
use pgwire::tokio::server::negotiate_tls;
use pgwire::tokio::tokio_rustls::rustls::pki_types::pem::PemObject;
use pgwire::tokio::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use pgwire::tokio::tokio_rustls::rustls::{ServerConfig, crypto};
use tokio::net::TcpStream;

use super::error::{SqlError, state};
use super::socket::{self, Wire};
use super::warden::Seat;
use super::{Shared, session, settings};

/// All that a client may send before it has logged in.
const MOST_LOGIN_BYTES: u64 = 32 << 10;

/// The readers' password, salted as SCRAM needs it.
pub struct Password(auth::Password);

impl Password {
    pub fn new(password: &str) -> Self {
        let salt = uuid::Uuid::new_v4().into_bytes();
        Self(auth::Password::new(Some(salt.into()), gen_salted_password(password, &salt, SCRAM_ITERATIONS)))
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Password")
    }
}

#[async_trait::async_trait]
impl AuthSource for Password {
    async fn get_password(&self, _: &LoginInfo) -> PgWireResult<auth::Password> {
        Ok(self.0.clone())
    }
}

struct Greeting;

impl ServerParameterProvider for Greeting {
    fn server_parameters<C: ClientInfo>(&self, client: &C) -> Option<HashMap<String, String>> {
        Some(settings::first_reported(client.metadata()))
    }
}

pub(super) struct Login {
    password: Arc<Password>,
    /// With the certificate as PEM.
    tls: Option<(TlsAcceptor, String)>,
}

impl Login {
    pub(super) fn new(password: Password, tls: Option<(PathBuf, PathBuf)>) -> Result<Self> {
        let read = |(certificate, key): (PathBuf, PathBuf)| {
            let chain = files::read_text("the certificate", &certificate)?;
            let acceptor = acceptor(&chain, &files::read_text("the key", &key)?).map_err(|cause| {
                Error::new(format!("cannot use {} with {}: {cause}", certificate.display(), key.display()))
                    .hint("Both must be PEM, and the key must be the certificate's and have no passphrase.")
            });
            acceptor.map(|acceptor| (acceptor, chain))
        };
        Ok(Self { password: Arc::new(password), tls: tls.map(read).transpose()? })
    }

    pub(super) async fn admit(self: Arc<Self>, stream: TcpStream, shared: Arc<Shared>) {
        let acceptor = self.tls.as_ref().map(|(acceptor, _)| acceptor.clone());
        let Ok(Some(framed)) = negotiate_tls(stream, acceptor).await else { return };
        let mut wire = socket::limited(framed, MOST_LOGIN_BYTES);
        match self.log_in(&mut wire, &shared).await {
            Ok(seat) => session::start(wire, seat, shared),
            Err(refusal) => drop(wire.send_all(&mut futures::stream::iter(refusal.map(Ok))).await),
        }
    }

    /// Fails with what the client is to be told, if anything.
    async fn log_in(&self, wire: &mut Wire, shared: &Shared) -> Result<Seat, Option<PgWireBackendMessage>> {
        let mut scram = ScramAuth::new(self.password.clone());
        // Not every kind of signature allows channel binding, and TLS works without.
        let _ = self.tls.as_ref().map(|(_, chain)| scram.configure_certificate(chain.as_bytes()));
        let handler = SASLAuthStartupHandler::new(Arc::new(Greeting))
            .with_scram(scram)
            .with_pid_secret_key_generator(shared.readers.keys.clone());
        let refusal = |state, message: &str| Some(SqlError::fatal(state, message).response());
        loop {
            let message = wire.next().await.and_then(Result::ok).ok_or(None)?;
            let seat = match &message {
                PgWireFrontendMessage::CancelRequest(request) => {
                    shared.readers.cancel(request.pid, &request.secret_key);
                    return Err(None);
                }
                _ if self.tls.is_some() && !wire.is_secure() => {
                    return Err(refusal(
                        state::INVALID_AUTHORIZATION,
                        "this server needs TLS: connect with sslmode=require",
                    ));
                }
                PgWireFrontendMessage::Startup(_) => None,
                // Only for this one message, so that a stranger cannot keep it.
                PgWireFrontendMessage::PasswordMessageFamily(_) => {
                    Some(shared.readers.seat().map_err(|full| Some(full.response()))?)
                }
                _ => return Err(refusal(state::PROTOCOL_VIOLATION, "log in first")),
            };
            handler.on_startup(wire, message).await.map_err(|error| {
                let mut refusal = ErrorInfo::from(error);
                refusal.severity = "FATAL".to_owned();
                Some(PgWireBackendMessage::ErrorResponse(refusal.into()))
            })?;
            if matches!(wire.state(), PgWireConnectionState::ReadyForQuery) {
                return seat.ok_or(None);
            }
        }
    }
}

fn acceptor(chain: &str, key: &str) -> Result<TlsAcceptor, Box<dyn std::error::Error>> {
    let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<Vec<_>, _>>()?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).or(Err("there is no private key that can be read"))?;
    if chain.is_empty() {
        return Err("there is no certificate".into());
    }
    #[allow(deprecated, reason = "the other provider would add a second large C library beside OpenSSL")]
    let builder = ServerConfig::builder_with_provider(crypto::ring::default_provider().into());
    let mut config =
        builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(Arc::new(config).into())
}
