//! Gives ureq the same TLS as the brokers get: one set of key stores, checks and explanations.

use std::fmt;
use std::io::{self, Read, Write};
use std::sync::OnceLock;

use kafka_import_base::Error;
use openssl::ssl::SslStream;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

use crate::tls::{Handshake, HandshakeFailure, Tls, explain_alert};

pub(super) struct TlsConnector {
    tls: Tls,
    /// Made on first use: reading the system's authorities takes longer than a small import.
    handshake: OnceLock<Result<Handshake, Error>>,
}

impl TlsConnector {
    pub(super) fn new(tls: Tls) -> Self {
        Self { tls, handshake: OnceLock::new() }
    }
}

pub(super) struct TlsTransport {
    stream: SslStream<TransportAdapter>,
    buffers: LazyBuffers,
    tls: Tls,
    server: String,
}

fn refusal(error: Error) -> ureq::Error {
    ureq::Error::Io(io::Error::other(error))
}

impl<In: Transport> Connector<In> for TlsConnector {
    type Out = Either<In, TlsTransport>;

    fn connect(&self, details: &ConnectionDetails, chained: Option<In>) -> Result<Option<Self::Out>, ureq::Error> {
        let Some(transport) = chained else { return Ok(None) };
        if !details.needs_tls() {
            return Ok(Some(Either::A(transport)));
        }
        let handshake = self.handshake.get_or_init(|| Handshake::new(&self.tls)).clone().map_err(refusal)?;
        let server = details.uri.authority().map(ToString::to_string).unwrap_or_default();
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let mut adapter = TransportAdapter::new(transport.boxed(), details.current_time.clone());
        adapter.set_timeout(details.timeout);
        let stream = handshake.run(host, &server, adapter).map_err(|failure| match failure {
            HandshakeFailure::Refused(error) => refusal(error),
            HandshakeFailure::NotTls { why, has_hung_up } => {
                let error = Error::new(format!("{server} does not speak TLS"))
                    .hint("If it is a plain HTTP port, write http://.");
                // A server that is going down hangs up too.
                refusal(Error { retryable: has_hung_up, ..error.detail(why) })
            }
            HandshakeFailure::Io(error) => error.into(),
        })?;
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Either::B(TlsTransport { stream, buffers, tls: self.tls.clone(), server })))
    }
}

impl TlsTransport {
    fn explain(&self, error: io::Error) -> ureq::Error {
        explain_alert(&self.tls, &self.server, &error.to_string()).map_or_else(|| error.into(), refusal)
    }
}

impl Transport for TlsTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.get_mut().set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount]).map_err(|error| {
            // The server may have said why before it hung up.
            let said = self.stream.read(&mut [0]).err();
            self.explain(said.unwrap_or(error))
        })
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.get_mut().set_timeout(timeout);
        let amount = self.stream.read(self.buffers.input_append_buf()).map_err(|error| self.explain(error))?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.get_mut().get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl fmt::Debug for TlsConnector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("TlsConnector")
    }
}

impl fmt::Debug for TlsTransport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("TlsTransport")
    }
}
