//! The two requests that a broker answers before a login.

use std::io::{self, Read, Write};

use crate::format::fault::excerpt;

pub enum Trouble {
    Io(io::Error),
    NotKafka,
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

pub fn api_versions(stream: &mut (impl Read + Write)) -> Result<(), Trouble> {
    const API_VERSIONS: i16 = 18;
    ask(stream, API_VERSIONS, 0, &[]).map(drop)
}

/// What the listener offers: nothing if it takes no login.
pub fn sasl_mechanisms(stream: &mut (impl Read + Write), wanted: &str) -> Result<Vec<String>, Trouble> {
    const SASL_HANDSHAKE: i16 = 17;
    let answer = ask(stream, SASL_HANDSHAKE, 1, &string(wanted))?;
    mechanisms(&answer, wanted).ok_or(Trouble::NotKafka)
}

fn mechanisms(answer: &[u8], wanted: &str) -> Option<Vec<String>> {
    const UNSUPPORTED_MECHANISM: i16 = 33;
    const ILLEGAL_STATE: i16 = 34;
    let (code, rest) = answer.split_first_chunk()?;
    let (_count, mut rest) = rest.split_first_chunk::<4>()?;
    let mut offered = Vec::new();
    while let Some((length, more)) = rest.split_first_chunk() {
        let (name, more) = more.split_at_checked(u16::from_be_bytes(*length).into())?;
        offered.push(excerpt(&String::from_utf8_lossy(name)));
        rest = more;
    }
    match i16::from_be_bytes(*code) {
        0 if offered.is_empty() => Some(vec![wanted.to_owned()]),
        0 | UNSUPPORTED_MECHANISM => Some(offered),
        ILLEGAL_STATE => Some(Vec::new()),
        _ => None,
    }
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

fn ask(stream: &mut (impl Read + Write), key: i16, version: i16, body: &[u8]) -> Result<Vec<u8>, Trouble> {
    const CORRELATION_ID: [u8; 4] = *b"ping";
    const LONGEST_ANSWER: u32 = 64 << 10;
    let request =
        [&key.to_be_bytes()[..], &version.to_be_bytes(), &CORRELATION_ID, &string("kafka-import"), body].concat();
    stream.write_all(&[&(request.len() as u32).to_be_bytes()[..], &request].concat())?;
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length);
    if length > LONGEST_ANSWER {
        return Err(Trouble::NotKafka);
    }
    let mut answer = vec![0; length as usize];
    stream.read_exact(&mut answer)?;
    answer.strip_prefix(&CORRELATION_ID).map(<[u8]>::to_vec).ok_or(Trouble::NotKafka)
}
