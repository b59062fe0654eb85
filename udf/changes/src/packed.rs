//! Values in scratch files. They are written with postcard, and the parts that every change has as plain bytes.

use kafka_import_base::{Result, Shelf};
use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::stamp::{Position, Stamp};

/// Postcard's own writers copy a byte at a time, or take the vector over.
struct Appender<'a>(&'a mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match bytes {
            [byte] => self.0.push(*byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[inline]
pub(crate) fn append(out: &mut Vec<u8>, value: &impl Serialize) {
    postcard::serialize_with_flavor(value, Appender(out)).expect("writing to memory cannot fail");
}

pub(crate) fn shelve(shelf: &mut Shelf, value: &impl Serialize) -> Result<()> {
    shelf.push(0, |out| append(out, value))
}

/// Takes a value from the front of what this process has written.
#[inline]
pub(crate) fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> T {
    let value;
    (value, *bytes) = postcard::take_from_bytes(bytes).expect("a scratch file holds what was written to it");
    value
}

#[inline]
pub(crate) fn read<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> T {
    take(&mut bytes)
}

#[inline]
pub(crate) fn as_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

/// A value that is a fixed number of 64-bit words.
pub(crate) trait Words<const COUNT: usize> {
    fn to_words(&self) -> [u64; COUNT];
    fn from_words(words: [u64; COUNT]) -> Self;
}

impl Words<2> for u128 {
    fn to_words(&self) -> [u64; 2] {
        [(self >> 64) as u64, *self as u64]
    }

    fn from_words([high, low]: [u64; 2]) -> Self {
        Self::from(high) << 64 | Self::from(low)
    }
}

impl Words<5> for Stamp {
    fn to_words(&self) -> [u64; 5] {
        let (log, [high, low]) = self.position.map_or((0, [0; 2]), |at| (at.log, at.place.to_words()));
        [log, high, low, self.time, self.sent]
    }

    fn from_words([log, high, low, time, sent]: [u64; 5]) -> Self {
        Self { position: (log != 0).then(|| Position { log, place: u128::from_words([high, low]) }), time, sent }
    }
}

/// With [`deserialize`], for `#[serde(with)]`. Large numbers are slow to read as varints.
#[inline]
pub(crate) fn serialize<const COUNT: usize, S: Serializer>(
    value: &impl Words<COUNT>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(value.to_words().map(u64::to_ne_bytes).as_flattened())
}

#[inline]
pub(crate) fn deserialize<'de, const COUNT: usize, T: Words<COUNT>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    let (words, _) = <&[u8]>::deserialize(deserializer)?.as_chunks();
    Ok(T::from_words(std::array::from_fn(|place| u64::from_ne_bytes(words[place]))))
}
