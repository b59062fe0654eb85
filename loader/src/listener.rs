//! Accepts connections, of which strangers may hold only a few.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{io, thread};

use kafka_import_base::{Error, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

/// One more ends the oldest, so that idle connections can neither use up files nor shut others out.
const MOST_AT_ONCE: usize = 128;
const LONGEST_GREETING: Duration = Duration::from_secs(10);

/// Reads a port, or an address with one.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().or(Err("write a port, or an IP address and a port such as 0.0.0.0:9308")),
    }
}

/// Gives each connection to `greet` for a few seconds, on one thread, until the process ends. Returns its address.
pub(crate) fn listen<F>(address: SocketAddr, greet: impl Fn(TcpStream) -> F + Send + 'static) -> Result<SocketAddr>
where
    F: Future<Output = ()> + Send + 'static,
{
    let start = || -> io::Result<SocketAddr> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind(address))?;
        let bound = listener.local_addr()?;
        thread::Builder::new().name("listener".into()).spawn(move || runtime.block_on(accept(listener, greet)))?;
        Ok(bound)
    };
    start().map_err(|error| {
        Error::new(format!("cannot listen on {address}: {error}")).hint("Give another port or address.")
    })
}

async fn accept<F: Future<Output = ()> + Send + 'static>(listener: TcpListener, greet: impl Fn(TcpStream) -> F) {
    let mut greetings = VecDeque::<JoinHandle<_>>::new();
    loop {
        // Files may have run out for a moment.
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        greetings.retain(|greeting| !greeting.is_finished());
        greetings.push_back(tokio::spawn(tokio::time::timeout(LONGEST_GREETING, greet(stream))));
        if greetings.len() > MOST_AT_ONCE {
            greetings.pop_front().inspect(|oldest| oldest.abort());
        }
        // So that each gets its turn, and each that was ended closes its file, before the next is accepted.
        tokio::task::yield_now().await;
    }
}
