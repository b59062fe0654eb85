//! One connection to a broker, with one request under way at most.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use bytes::Bytes;
use kafka_import_base::{Error, Result};

use crate::settings::BrokerSettings;
use crate::source::probe::Address;
use crate::source::wire::{Api, Output, answer_body, missing_bytes, request};
use crate::tls::{Handshake, HandshakeFailure};

/// As for librdkafka: one batch may be as large as the broker allows.
const MAX_ANSWER_BYTES: usize = 1_000_000_000;

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub(super) struct Connection {
    pub address: Address,
    stream: Box<dyn Stream>,
    client_id: String,
    correlation_id: i32,
    /// As much of the answer as has come, from its length on.
    answer: Vec<u8>,
    /// How long the broker may stay silent, and when it must have sent its next byte.
    patience: Duration,
    deadline: Instant,
    /// When the login is about to run out.
    pub renew_at: Option<Instant>,
    /// A broker does not read from a client that is over its quota.
    pub ignored_until: Instant,
    /// Of each request that the broker offers.
    pub versions: Vec<(i16, RangeInclusive<i16>)>,
}

impl Connection {
    /// `moment` is the longest that one call to `receive` waits.
    pub(super) fn open(
        address: &Address,
        settings: &BrokerSettings,
        patience: Duration,
        moment: Duration,
    ) -> Result<Self> {
        let failed = |cause| broken(address, cause);
        let socket = connect(address, patience).map_err(failed)?;
        let timeouts = socket.try_clone().map_err(failed)?;
        socket
            .set_nodelay(true)
            .and(socket.set_read_timeout(Some(patience)))
            .and(socket.set_write_timeout(Some(patience)))
            .map_err(failed)?;
        let stream: Box<dyn Stream> =
            match &settings.security.tls {
                None => Box::new(socket),
                Some(tls) => Box::new(Handshake::new(tls)?.run(&address.host, &address.to_string(), socket).map_err(
                    |failure| match failure {
                        HandshakeFailure::Refused(error) => error,
                        HandshakeFailure::NotTls { why, .. } => failed(io::Error::other(why)),
                        HandshakeFailure::Io(cause) => failed(cause),
                    },
                )?),
            };
        timeouts.set_read_timeout(Some(moment)).map_err(failed)?;
        Ok(Self {
            address: address.clone(),
            stream,
            client_id: settings.client_setting("client.id").unwrap_or("kafka-import").to_owned(),
            correlation_id: 0,
            answer: Vec::new(),
            patience,
            deadline: Instant::now(),
            renew_at: None,
            ignored_until: Instant::now(),
            versions: Vec::new(),
        })
    }

    /// The broker may stay silent for `patience`, and before its first byte for `wait` longer.
    pub(super) fn send(&mut self, api: Api, body: &Output, patience: Duration, wait: Duration) -> Result<()> {
        self.correlation_id = self.correlation_id.wrapping_add(1);
        (self.patience, self.deadline) = (patience, self.ignored_until.max(Instant::now()) + patience + wait);
        self.stream
            .write_all(&request(api, self.correlation_id, &self.client_id, body))
            .map_err(|cause| broken(&self.address, cause))
    }

    /// The answer's body, or `None` if it needs longer than a moment.
    pub(super) fn receive(&mut self) -> Result<Option<Bytes>> {
        const RESERVED_AT_ONCE: usize = 16 << 20;
        loop {
            let (had, missing) = (self.answer.len(), missing_bytes(&self.answer, MAX_ANSWER_BYTES)?);
            if missing == 0 {
                return answer_body(std::mem::take(&mut self.answer), self.correlation_id).map(Some);
            }
            self.answer.reserve(missing.min(RESERVED_AT_ONCE));
            let read = (&mut self.stream).take(missing as u64).read_to_end(&mut self.answer);
            if self.answer.len() > had {
                self.deadline = Instant::now() + self.patience;
            }
            let cause = match read {
                Ok(read) if read == missing => continue,
                Ok(_) => ErrorKind::UnexpectedEof.into(),
                Err(cause) if cause.kind() != ErrorKind::WouldBlock => cause,
                Err(_) if Instant::now() >= self.deadline => ErrorKind::TimedOut.into(),
                Err(_) => return Ok(None),
            };
            return Err(broken(&self.address, cause));
        }
    }

    /// For the short exchanges before the first fetch.
    pub(super) fn ask(&mut self, api: Api, body: &Output) -> Result<Bytes> {
        self.send(api, body, self.patience, Duration::ZERO)?;
        let deadline = self.deadline;
        loop {
            match self.receive()? {
                Some(answer) => return Ok(answer),
                None if Instant::now() >= deadline => return Err(broken(&self.address, ErrorKind::TimedOut.into())),
                None => {}
            }
        }
    }
}

fn broken(address: &Address, cause: io::Error) -> Error {
    Error::outage(format!("the connection to {address} failed")).detail(cause.to_string())
}

fn connect(address: &Address, patience: Duration) -> io::Result<TcpStream> {
    let Address { host, port } = address.clone();
    let found = kafka_import_base::within(patience, move || (host, port).to_socket_addrs().map(Vec::from_iter))
        .ok_or(ErrorKind::TimedOut)??;
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for address in &found {
        outcome = outcome.or_else(|_: io::Error| TcpStream::connect_timeout(address, patience / found.len() as u32));
    }
    outcome
}
