//! Kafka's encodings. No length or count in them is trusted.

use bytes::Bytes;
use kafka_import_base::{Error, Result};

#[cold]
pub(super) fn malformed() -> Error {
    Error::outage("the broker's answer is malformed")
}

/// Fails for any error code.
pub(super) fn check(code: i16) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error::outage(format!("the broker answered with Kafka error {code}"))) }
}

#[derive(Clone, Copy)]
pub(super) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub(super) fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    #[inline]
    fn array<const LENGTH: usize>(&mut self) -> Result<[u8; LENGTH]> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(malformed)?;
        self.0 = rest;
        Ok(*bytes)
    }

    pub(super) fn i16(&mut self) -> Result<i16> {
        self.array().map(i16::from_be_bytes)
    }

    pub(super) fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub(super) fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    /// Null reads as empty.
    pub(super) fn string(&mut self) -> Result<&'a [u8]> {
        let length = self.i16()?;
        self.take(length.max(0) as usize)
    }

    /// Null reads as empty.
    pub(super) fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.i32()?;
        self.take(length.max(0) as usize)
    }

    /// Null reads as empty. `item` must take at least one byte.
    pub(super) fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.i32()? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `None` if it is cut off or too long.
    #[inline(always)]
    pub(super) fn varint(&mut self) -> Option<i64> {
        kafka_import_base::varint::signed(&mut self.0)
    }
}

#[derive(Default)]
pub(super) struct Output(pub Vec<u8>);

impl Output {
    pub(super) fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub(super) fn i16(self, value: i16) -> Self {
        self.raw(&value.to_be_bytes())
    }

    pub(super) fn i32(self, value: i32) -> Self {
        self.raw(&value.to_be_bytes())
    }

    pub(super) fn i64(self, value: i64) -> Self {
        self.raw(&value.to_be_bytes())
    }

    /// Topics, mechanisms and client ids are far shorter than the most that this can hold.
    pub(super) fn string(self, text: &str) -> Self {
        let bytes = &text.as_bytes()[..text.len().min(i16::MAX as usize)];
        self.i16(bytes.len() as i16).raw(bytes)
    }

    pub(super) fn bytes(self, bytes: &[u8]) -> Self {
        self.i32(bytes.len() as i32).raw(bytes)
    }

    pub(super) fn list<T>(self, items: &[T], item: impl FnMut(Self, &T) -> Self) -> Self {
        items.iter().fold(self.i32(items.len() as i32), item)
    }
}

/// A request's key and version.
pub(super) type Api = (i16, i16);

/// A request as it is sent, from its length on.
pub(super) fn request((key, version): Api, correlation_id: i32, client_id: &str, body: &Output) -> Vec<u8> {
    let request = Output::default().i16(key).i16(version).i32(correlation_id).string(client_id).raw(&body.0);
    Output::default().bytes(&request.0).0
}

/// How many more bytes an answer needs, of which `received` have come. One longer than `most` is malformed.
pub(super) fn missing_bytes(received: &[u8], most: usize) -> Result<usize> {
    let length = received.first_chunk().map(|length| u32::from_be_bytes(*length) as usize);
    if length.is_some_and(|length| !(4..=most).contains(&length)) {
        return Err(malformed());
    }
    Ok(4 + length.unwrap_or(0) - received.len())
}

/// What follows the header of a whole answer.
pub(super) fn answer_body(answer: Vec<u8>, correlation_id: i32) -> Result<Bytes> {
    if Input(&answer[4..]).i32()? == correlation_id { Ok(Bytes::from(answer).slice(8..)) } else { Err(malformed()) }
}
