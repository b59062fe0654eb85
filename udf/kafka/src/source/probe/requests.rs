//! The two requests that a broker answers before a login.

use std::io::{self, Read, Write};

use bytes::Bytes;
use kafka_import_base::{Error, excerpt};

use crate::source::wire::{Api, Input, Output, answer_body, missing_bytes, request};

pub(super) enum Trouble {
    Io(io::Error),
    NotKafka,
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// A malformed answer.
impl From<Error> for Trouble {
    fn from(_: Error) -> Self {
        Self::NotKafka
    }
}

pub(super) fn api_versions(stream: &mut (impl Read + Write)) -> Result<(), Trouble> {
    const API_VERSIONS: Api = (18, 0);
    ask(stream, API_VERSIONS, &Output::default()).map(drop)
}

/// What the listener offers: nothing if it takes no login.
pub(super) fn sasl_mechanisms(stream: &mut (impl Read + Write), wanted: &str) -> Result<Vec<String>, Trouble> {
    const SASL_HANDSHAKE: Api = (17, 1);
    const UNSUPPORTED_MECHANISM: i16 = 33;
    const ILLEGAL_STATE: i16 = 34;
    let answer = ask(stream, SASL_HANDSHAKE, &Output::default().string(wanted))?;
    let mut answer = Input(&answer);
    let (code, offered) = (answer.i16()?, answer.list(|name| Ok(excerpt(&String::from_utf8_lossy(name.string()?))))?);
    match code {
        0 if offered.is_empty() => Ok(vec![wanted.to_owned()]),
        0 | UNSUPPORTED_MECHANISM => Ok(offered),
        ILLEGAL_STATE => Ok(Vec::new()),
        _ => Err(Trouble::NotKafka),
    }
}

fn ask(stream: &mut (impl Read + Write), api: Api, body: &Output) -> Result<Bytes, Trouble> {
    const CORRELATION_ID: i32 = i32::from_be_bytes(*b"ping");
    const LONGEST_ANSWER: usize = 64 << 10;
    stream.write_all(&request(api, CORRELATION_ID, "kafka-import", body))?;
    let mut answer = Vec::new();
    while let missing @ 1.. = missing_bytes(&answer, LONGEST_ANSWER)? {
        let had = answer.len();
        answer.resize(had + missing, 0);
        stream.read_exact(&mut answer[had..])?;
    }
    Ok(answer_body(answer, CORRELATION_ID)?)
}
