//! A reader's connection, for its thread to block on. No wait outlasts the warden's call to stop.

use std::sync::Arc;
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use pgwire::messages::{PgWireBackendMessage, PgWireFrontendMessage};
use pgwire::tokio::server::{MaybeTls, PgWireMessageServerCodec};
use tokio::io::{AsyncReadExt, Join, ReadHalf, Take, WriteHalf};
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_util::codec::{Framed, FramedParts};

use super::error::{Result, SqlError, state};
use super::warden::Control;

/// A statement, or the values of its parameters.
const MOST_MESSAGE_BYTES: u64 = 1 << 20;
const SENT_AT_ONCE: usize = 64 << 10;
const LONGEST_IDLE: Duration = Duration::from_secs(3600);

type Codec = PgWireMessageServerCodec<()>;

/// It reads only as many bytes as it has been allowed. The library itself takes messages of a gigabyte.
pub(super) type Wire = Framed<Join<Take<ReadHalf<MaybeTls>>, WriteHalf<MaybeTls>>, Codec>;

pub(super) fn limited(framed: Framed<MaybeTls, Codec>, bytes: u64) -> Wire {
    let old = framed.into_parts();
    let (reading, writing) = tokio::io::split(old.io);
    let mut parts = FramedParts::new::<PgWireBackendMessage>(tokio::io::join(reading.take(bytes), writing), old.codec);
    (parts.read_buf, parts.write_buf) = (old.read_buf, old.write_buf);
    Framed::from_parts(parts)
}

pub(super) struct Socket {
    pub wire: Wire,
    pub runtime: Handle,
    pub control: Arc<Control>,
}

impl Socket {
    /// `None` if the warden has called meanwhile.
    pub(super) fn receive(&mut self) -> Result<Option<PgWireFrontendMessage>> {
        let Self { wire, runtime, control } = self;
        let allowed = MOST_MESSAGE_BYTES.saturating_sub(wire.read_buffer().len() as u64);
        wire.get_mut().reader_mut().set_limit(allowed);
        let received = runtime.block_on(async {
            tokio::select! {
                received = timeout(LONGEST_IDLE, wire.next()) => Some(received),
                () = control.called() => None,
            }
        });
        match received {
            None => Ok(None),
            Some(Ok(Some(Ok(message)))) => Ok(Some(message)),
            Some(Err(_)) => {
                Err(SqlError::fatal(state::IDLE_SESSION_TIMEOUT, "the connection has been idle for an hour"))
            }
            Some(Ok(_)) if wire.get_ref().reader().limit() == 0 => {
                self.drain();
                let limit = MOST_MESSAGE_BYTES >> 20;
                Err(SqlError::fatal(
                    state::PROGRAM_LIMIT_EXCEEDED,
                    format!("a statement or its parameters are larger than the limit of {limit} MiB"),
                ))
            }
            Some(Ok(Some(Err(error)))) => Err(SqlError::fatal(state::PROTOCOL_VIOLATION, error.to_string())),
            Some(Ok(None)) => Err(gone()),
        }
    }

    /// A client listens only once it has sent its whole message.
    fn drain(&mut self) {
        let (reader, mut unread) = (self.wire.get_mut().reader_mut(), vec![0; SENT_AT_ONCE]);
        reader.set_limit(64 * MOST_MESSAGE_BYTES);
        self.runtime.block_on(async {
            while let Ok(Ok(1..)) = timeout(Duration::from_millis(200), reader.read(&mut unread)).await {}
        });
    }

    /// It goes out with the next flush.
    pub(super) fn queue(&mut self, message: PgWireBackendMessage) -> Result<()> {
        let buffer = self.wire.write_buffer_mut();
        let before = buffer.len();
        message.encode(buffer).map_err(|error| {
            buffer.truncate(before);
            SqlError::new(state::PROGRAM_LIMIT_EXCEEDED, error.to_string())
        })
    }

    pub(super) fn flush_if_full(&mut self) -> Result<()> {
        if self.wire.write_buffer().len() >= SENT_AT_ONCE { self.flush() } else { Ok(()) }
    }

    /// If the warden calls meanwhile, it fails with the reason, and the rest stays queued.
    pub(super) fn flush(&mut self) -> Result<()> {
        let Self { wire, runtime, control } = self;
        runtime.block_on(async {
            loop {
                tokio::select! {
                    biased;
                    flushed = timeout(LONGEST_IDLE, wire.flush()) => return flushed.ok().and_then(Result::ok).ok_or_else(gone),
                    () = control.called() => control.check()?,
                }
            }
        })
    }

    pub(super) fn close(mut self) {
        let _ = self.runtime.block_on(async { timeout(Duration::from_secs(1), self.wire.close()).await });
    }
}

pub(super) fn gone() -> SqlError {
    SqlError::fatal(state::CONNECTION_FAILURE, "the connection has ended")
}
