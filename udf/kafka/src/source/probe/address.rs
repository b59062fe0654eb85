//! A broker's host and port.

use std::fmt;

/// Where a broker listens.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn new(host: &str, port: u16) -> Self {
        Self { host: host.trim_matches(['[', ']']).to_owned(), port }
    }

    pub fn parse(text: &str) -> Self {
        const DEFAULT_PORT: u16 = 9092;
        let with_port = text.rsplit_once(':').and_then(|(host, port)| Some(Self::new(host, port.parse().ok()?)));
        with_port.unwrap_or_else(|| Self::new(text, DEFAULT_PORT))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(out, "[{host}]:{port}") } else { write!(out, "{host}:{port}") }
    }
}
