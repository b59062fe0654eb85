//! Goes through the steps of connecting to a broker one at a time, to say which fails and why. It never logs in.

mod address;
mod requests;

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

pub use address::Address;
use kafka_import_base::{Error, Result};
use requests::Trouble;

use crate::security::{Security, protocol_name};
use crate::settings::BrokerSettings;
use crate::tls::{Handshake, HandshakeFailure, explain_alert};

/// One step on the way to a broker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeStep {
    LookUp,
    Tcp,
    Tls,
    /// Whether the listener wants a login, and offers ours.
    Login,
}

/// The steps that passed, each with what it found, and the one that failed.
#[derive(Default)]
pub struct ProbeReport {
    pub passed: Vec<(ProbeStep, String)>,
    pub failure: Option<(ProbeStep, Error)>,
}

/// A report for each bootstrap address.
pub fn probe_bootstrap(settings: &BrokerSettings, timeout: Duration) -> Vec<ProbeReport> {
    let addresses: Vec<_> = settings.bootstrap_servers.split(',').map(Address::parse).collect();
    all(&addresses, &settings.security, timeout)
}

/// An outcome for each broker, at the address it advertises.
pub fn probe_advertised(brokers: &[(i32, Address)], settings: &BrokerSettings, timeout: Duration) -> Vec<Result<()>> {
    const HINT: &str = "Clients must reach every broker at the address in its advertised.listeners, whatever \
                        BOOTSTRAP_SERVERS says. Open that address, or have the broker advertise another.";
    let addresses: Vec<_> = brokers.iter().map(|(_, address)| address.clone()).collect();
    let outcomes =
        all(&addresses, &settings.security, timeout).into_iter().zip(brokers).map(|(report, (id, address))| {
            let Some((_, error)) = report.failure else { return Ok(()) };
            let error = Error { fact: format!("broker {id} advertises {address}, but {}", error.fact), ..error };
            Err(if error.retryable { error.hint(HINT) } else { error })
        });
    outcomes.collect()
}

fn all(addresses: &[Address], security: &Security, timeout: Duration) -> Vec<ProbeReport> {
    let deadline = Instant::now() + timeout;
    kafka_import_base::side_by_side(addresses, |address| {
        let mut probe = Probe { address, security, deadline, passed: Vec::new() };
        let failure = probe.run().err();
        ProbeReport { passed: probe.passed, failure }
    })
}

struct Probe<'a> {
    address: &'a Address,
    security: &'a Security,
    deadline: Instant,
    passed: Vec<(ProbeStep, String)>,
}

type Failure = (ProbeStep, Error);

impl Probe<'_> {
    fn run(&mut self) -> Result<(), Failure> {
        let address = self.address;
        let found = self.look_up().map_err(|error| (ProbeStep::LookUp, error))?;
        let list = found.iter().map(|found| found.ip().to_string()).collect::<Vec<_>>().join(", ");
        let meaning = if list == address.host { "an address" } else { &list };
        self.passed.push((ProbeStep::LookUp, format!("{} is {meaning}", address.host)));
        let socket = self.connect(&found).map_err(|error| (ProbeStep::Tcp, error))?;
        self.passed.push((ProbeStep::Tcp, format!("{address} accepts connections")));
        let Some(tls) = &self.security.tls else {
            return self.talk(socket, format!("not used: {address} speaks plaintext"), &found);
        };
        let stream = Handshake::new(tls).map_err(|error| (ProbeStep::Tls, error))?.run(
            &address.host,
            &address.to_string(),
            socket,
        );
        let stream = stream.map_err(|failure| (ProbeStep::Tls, self.explain_handshake(failure, &found)))?;
        let expiry =
            stream.ssl().peer_certificate().map(|certificate| certificate.not_after().to_string()).unwrap_or_default();
        let unchecked = if tls.checks_host_name { "" } else { "; its host name is not checked" };
        let version = stream.ssl().version_str();
        self.talk(
            stream,
            format!("{address} speaks {version}, with a certificate valid until {expiry}{unchecked}"),
            &found,
        )
    }

    fn look_up(&self) -> Result<Vec<SocketAddr>> {
        let Address { host, port } = self.address.clone();
        let found = kafka_import_base::within(time_left(self.deadline), move || {
            (host, port).to_socket_addrs().map(Vec::from_iter)
        });
        found.unwrap_or_else(|| Err(io::Error::other("the name server did not answer"))).map_err(|cause| {
            Error::outage(format!("the host name {} cannot be looked up", self.address.host))
                .detail(cause.to_string())
                .hint("Check its spelling, and that this machine's DNS or hosts file knows it.")
        })
    }

    fn connect(&self, found: &[SocketAddr]) -> Result<Socket> {
        let mut cause = io::Error::from(io::ErrorKind::AddrNotAvailable);
        for (index, address) in found.iter().enumerate() {
            match TcpStream::connect_timeout(address, time_left(self.deadline) / (found.len() - index) as u32) {
                Ok(stream) => return Ok(Socket { stream, deadline: self.deadline }),
                Err(error) => cause = error,
            }
        }
        let address = self.address;
        Err(match cause.kind() {
            io::ErrorKind::ConnectionRefused => Error::outage(format!("{address} refuses connections"))
                .hint("Check the port, and that the broker is up."),
            _ => Error::outage(format!("{address} cannot be reached"))
                .detail(cause.to_string())
                .hint("Check the address, and the firewalls and routes between here and there."),
        })
    }

    fn explain_handshake(&self, failure: HandshakeFailure, found: &[SocketAddr]) -> Error {
        let speaks_plaintext =
            || self.connect(found).is_ok_and(|mut socket| requests::api_versions(&mut socket).is_ok());
        match failure {
            HandshakeFailure::Refused(error) => error,
            HandshakeFailure::NotTls { .. } if speaks_plaintext() => {
                self.mismatch("is a plaintext port", false, self.has_login())
            }
            HandshakeFailure::NotTls { why, .. } => self.hung_up().detail(format!("In the TLS handshake: {why}.")),
            HandshakeFailure::Io(error) => self.explain(Trouble::Io(error)),
        }
    }

    /// `transport` is reported only once the broker has answered over it.
    fn talk(&mut self, mut stream: impl Read + Write, transport: String, found: &[SocketAddr]) -> Result<(), Failure> {
        let has_tls = self.security.tls.is_some();
        requests::api_versions(&mut stream).map_err(|trouble| {
            let is_silence = matches!(&trouble, Trouble::Io(error) if is_timeout(error));
            let speaks_tls =
                || self.connect(found).is_ok_and(|socket| Handshake::is_answered(&self.address.host, socket));
            let wants_tls = !has_tls && !is_silence && speaks_tls();
            (
                ProbeStep::Tls,
                if wants_tls { self.mismatch("expects TLS", true, self.has_login()) } else { self.explain(trouble) },
            )
        })?;
        self.passed.push((ProbeStep::Tls, transport));

        let ours = self.security.login.as_ref().map(|login| login.mechanism());
        // A broker that will not say is left to the client's own attempt.
        let Ok(offered) = requests::sasl_mechanisms(&mut stream, ours.unwrap_or("PLAIN")) else { return Ok(()) };
        let error = match (ours, offered.join(", ")) {
            (None, list) if list.is_empty() => return Ok(()),
            (None, list) => self.mismatch("wants a SASL login", has_tls, true).detail(format!("It offers {list}.")),
            (Some(_), list) if list.is_empty() => self.mismatch("takes no SASL login", has_tls, false),
            (Some(ours), _) if offered.iter().any(|mechanism| mechanism == ours) => return Ok(()),
            (Some(ours), list) => Error::new(format!("{} does not offer the mechanism {ours}", self.address))
                .hint(format!("Set SASL_MECHANISM to one that it offers: {list}.")),
        };
        Err((ProbeStep::Login, error))
    }

    fn has_login(&self) -> bool {
        self.security.login.is_some()
    }

    fn mismatch(&self, fact: &str, tls: bool, sasl: bool) -> Error {
        Error::new(format!("{} {fact}, but SECURITY_PROTOCOL is {}", self.address, self.security.protocol()))
            .hint(format!("Check the port, or set SECURITY_PROTOCOL = '{}'.", protocol_name(tls, sasl)))
    }

    fn hung_up(&self) -> Error {
        Error::outage(format!("{} closes connections without an answer", self.address))
            .hint("Check that it is a Kafka broker's port, and that the broker behind any proxy is up.")
    }

    fn explain(&self, trouble: Trouble) -> Error {
        let address = self.address;
        match trouble {
            Trouble::NotKafka => {
                Error::new(format!("{address} answers, but not as a Kafka broker does")).hint("Check the port.")
            }
            Trouble::Io(error) if is_timeout(&error) => {
                Error::outage(format!("{address} accepts connections and does not answer"))
                    .hint("Check that it is a Kafka broker's port, and that the broker is not stalled.")
            }
            Trouble::Io(error) => {
                let alert = self
                    .security
                    .tls
                    .as_ref()
                    .and_then(|tls| explain_alert(tls, &address.to_string(), &error.to_string()));
                alert.unwrap_or_else(|| self.hung_up())
            }
        }
    }
}

fn is_timeout(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::TimedOut
}

fn time_left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1))
}

/// All of its reads together end at the deadline, however slowly the bytes come.
struct Socket {
    stream: TcpStream,
    deadline: Instant,
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(time_left(self.deadline)))?;
        // OpenSSL would take the system's "would block" for a reason to try again.
        self.stream.read(buffer).map_err(|error| {
            if error.kind() == io::ErrorKind::WouldBlock { io::ErrorKind::TimedOut.into() } else { error }
        })
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(time_left(self.deadline)))?;
        match self.stream.write(bytes) {
            // The next read tells more: a server that hangs up may have said why.
            Err(error) if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) => {
                Ok(bytes.len())
            }
            outcome => outcome,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
