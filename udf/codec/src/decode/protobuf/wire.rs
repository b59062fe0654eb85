//! Protobuf's binary encoding. No length in it is trusted.

use std::ops::Range;

use crate::decode::fault::{Decoded, Fault};
use crate::decode::limits::deeper;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum WireType {
    /// Not in the record: the value is a default.
    Absent,
    Varint,
    Fixed64,
    Sized,
    Group,
    GroupEnd,
    Fixed32,
}

impl WireType {
    pub(super) fn can_be_packed(self) -> bool {
        matches!(self, Self::Varint | Self::Fixed32 | Self::Fixed64)
    }
}

/// One appearance of a field in a record.
#[derive(Debug, Clone, Copy)]
pub(super) struct Occurrence {
    pub wire_type: WireType,
    /// The number itself, or where the bytes are.
    pub bits: u64,
    /// Where the index keeps the field's next and last occurrence; 0 if this is the only one.
    pub next: u32,
    pub last: u32,
}

impl Occurrence {
    /// Reads as zero, or as empty.
    pub(super) const ABSENT: Self = Self::new(WireType::Absent, 0);

    pub(super) const fn new(wire_type: WireType, bits: u64) -> Self {
        Self { wire_type, bits, next: 0, last: 0 }
    }

    /// The limit on a record's size keeps both ends within 32 bits.
    pub(super) fn range_bits(range: Range<usize>) -> u64 {
        (range.start as u64) << 32 | range.end as u64
    }

    pub(super) fn range(self) -> Range<usize> {
        (self.bits >> 32) as usize..self.bits as u32 as usize
    }
}

pub(super) struct Cursor<'a> {
    /// The record, up to the end of the part being read.
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(record: &'a [u8], part: Range<usize>) -> Self {
        Self { bytes: &record[..part.end], at: part.start }
    }

    pub(super) fn is_done(&self) -> bool {
        self.at >= self.bytes.len()
    }

    pub(super) fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }

    #[inline(always)]
    pub(super) fn varint(&mut self) -> Decoded<u64> {
        let mut rest = self.rest();
        let before = rest.len();
        let Some(bits) = kafka_import_base::varint::unsigned(&mut rest) else {
            return Err(if before < 10 { cut_off() } else { Fault::new("a Protobuf number has more than 64 bits") });
        };
        self.at += before - rest.len();
        Ok(bits)
    }

    #[inline(always)]
    fn array<const LENGTH: usize>(&mut self) -> Decoded<[u8; LENGTH]> {
        let taken = *self.rest().first_chunk().ok_or_else(cut_off)?;
        self.at += LENGTH;
        Ok(taken)
    }

    /// A field's number, and how its value is written.
    #[inline(always)]
    fn tag(&mut self) -> Decoded<(u32, WireType)> {
        use WireType::*;
        let tag = self.varint()?;
        let wire_type = [Varint, Fixed64, Sized, Group, GroupEnd, Fixed32].get(tag as usize & 7);
        match (u32::try_from(tag), wire_type) {
            (Ok(tag @ 8..), Some(&wire_type)) => Ok((tag >> 3, wire_type)),
            _ => Err(not_a_tag(tag)),
        }
    }

    #[inline(always)]
    pub(super) fn field(&mut self) -> Decoded<(u32, Occurrence)> {
        let (number, wire_type) = self.tag()?;
        let occurrence = if wire_type == WireType::Group { self.group(number, 0)? } else { self.value(wire_type)? };
        Ok((number, occurrence))
    }

    #[inline(always)]
    pub(super) fn value(&mut self, wire_type: WireType) -> Decoded<Occurrence> {
        let bits = match wire_type {
            WireType::Varint => self.varint()?,
            WireType::Fixed64 => u64::from_le_bytes(self.array()?),
            WireType::Fixed32 => u32::from_le_bytes(self.array()?).into(),
            WireType::Sized => {
                let length = self.varint()?;
                if length > self.rest().len() as u64 {
                    return Err(cut_off());
                }
                let start = self.at;
                self.at += length as usize;
                Occurrence::range_bits(start..self.at)
            }
            _ => return Err(Fault::new("a Protobuf group ends that was not begun")),
        };
        Ok(Occurrence::new(wire_type, bits))
    }

    #[inline(never)]
    fn group(&mut self, number: u32, depth: usize) -> Decoded<Occurrence> {
        let start = self.at;
        loop {
            let end = self.at;
            match self.tag()? {
                (ended, WireType::GroupEnd) if ended == number => {
                    return Ok(Occurrence::new(WireType::Group, Occurrence::range_bits(start..end)));
                }
                (inner, WireType::Group) => self.group(inner, deeper(depth)?)?,
                (_, wire_type) => self.value(wire_type)?,
            };
        }
    }
}

#[cold]
fn cut_off() -> Fault {
    Fault::new("the Protobuf data is cut off")
}

#[cold]
fn not_a_tag(tag: u64) -> Fault {
    Fault::new(format!("it is not Protobuf: no field can start with the tag {tag}"))
}
