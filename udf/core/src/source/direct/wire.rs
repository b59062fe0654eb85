//! Kafka's encodings. No length or count in them is trusted.

use crate::{Error, Result};

#[cold]
pub fn malformed() -> Error {
    Error::outage("the broker's answer is malformed")
}

#[derive(Clone, Copy)]
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    #[inline]
    fn array<const LENGTH: usize>(&mut self) -> Result<[u8; LENGTH]> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(malformed)?;
        self.0 = rest;
        Ok(*bytes)
    }

    pub fn i16(&mut self) -> Result<i16> {
        self.array().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    /// Null reads as empty.
    pub fn string(&mut self) -> Result<&'a [u8]> {
        let length = self.i16()?;
        self.take(length.max(0) as usize)
    }

    /// Null reads as empty.
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.i32()?;
        self.take(length.max(0) as usize)
    }

    /// Null reads as empty. `item` must take at least one byte.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.i32()? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `None` if it is cut off or too long.
    #[inline(always)]
    pub fn varint(&mut self) -> Option<i64> {
        crate::varint::signed(&mut self.0)
    }
}

#[derive(Default)]
pub struct Output(pub Vec<u8>);

impl Output {
    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn i16(self, value: i16) -> Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn i32(self, value: i32) -> Self {
        self.raw(&value.to_be_bytes())
    }

    pub fn i64(self, value: i64) -> Self {
        self.raw(&value.to_be_bytes())
    }

    /// Topics, mechanisms and client ids are far shorter than the most that this can hold.
    pub fn string(self, text: &str) -> Self {
        let bytes = &text.as_bytes()[..text.len().min(i16::MAX as usize)];
        self.i16(bytes.len() as i16).raw(bytes)
    }

    pub fn bytes(self, bytes: &[u8]) -> Self {
        self.i32(bytes.len() as i32).raw(bytes)
    }
}
