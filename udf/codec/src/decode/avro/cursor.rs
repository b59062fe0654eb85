//! Avro's binary encoding. No length or count in it is trusted.

use kafka_import_base::varint;

use super::schema::Leaf;
use crate::decode::fault::{Decoded, Fault};
use crate::decode::limits::MAX_EMPTY_ITEMS;
use crate::decode::scalar::{Scalar, TakesScalar, utf8};

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    rest: &'a [u8],
    /// How many more items and records may take no bytes. Those that take some are bounded by the record's size.
    empty_allowance: usize,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, empty_allowance: MAX_EMPTY_ITEMS }
    }

    /// For one field of a record in a run. It leaves items without bytes to a cursor that counts all of the record's.
    #[inline]
    pub(super) fn of_part(bytes: Option<&'a [u8]>) -> Decoded<Self> {
        Ok(Self { rest: bytes.ok_or_else(cut_off)?, empty_allowance: 0 })
    }

    pub(super) fn remaining(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub(super) fn finish(&self) -> Decoded {
        match self.rest.len() {
            0 => Ok(()),
            left => Err(Fault::new(format!("{left} bytes are left over after the Avro value"))),
        }
    }

    #[inline(always)]
    pub(super) fn long(&mut self) -> Decoded<i64> {
        varint::signed(&mut self.rest).ok_or_else(|| no_number(self.rest))
    }

    #[inline(always)]
    fn int(&mut self) -> Decoded<i64> {
        let value = self.long()?;
        i32::try_from(value).map(i64::from).map_err(|_| Fault::new("an Avro int has more than 32 bits"))
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Decoded<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(length).ok_or_else(cut_off)?;
        self.rest = rest;
        Ok(taken)
    }

    #[inline(always)]
    fn array<const LENGTH: usize>(&mut self) -> Decoded<[u8; LENGTH]> {
        let (taken, rest) = self.rest.split_first_chunk().ok_or_else(cut_off)?;
        self.rest = rest;
        Ok(*taken)
    }

    #[inline(always)]
    pub(super) fn bytes(&mut self) -> Decoded<&'a [u8]> {
        let length = usize::try_from(self.long()?).map_err(|_| Fault::new("an Avro length is negative"))?;
        self.take(length)
    }

    #[inline(always)]
    fn sized(&mut self, size: Option<usize>) -> Decoded<&'a [u8]> {
        if let Some(size) = size { self.take(size) } else { self.bytes() }
    }

    /// The union branch or enum symbol that comes next.
    #[inline(always)]
    pub(super) fn choose<'b, T>(&mut self, choices: &'b [T]) -> Decoded<&'b T> {
        let index = self.long()?;
        usize::try_from(index).ok().and_then(|index| choices.get(index)).ok_or_else(|| no_such_choice(index))
    }

    /// Reads a leaf and hands it to `take`. Inlined, so that `take` is specialised for each kind of value.
    #[inline(always)]
    pub(super) fn leaf(&mut self, leaf: Leaf, take: &mut impl TakesScalar) -> Decoded {
        match leaf {
            Leaf::Boolean => match self.array()? {
                [flag @ (0 | 1)] => take.take(Scalar::Bool(flag == 1)),
                _ => Err(Fault::new("an Avro boolean is neither 0 nor 1")),
            },
            Leaf::Int => take.take(Scalar::Int(self.int()?)),
            Leaf::Long => take.take(Scalar::Int(self.long()?)),
            Leaf::Float => take.take(Scalar::Float(f32::from_le_bytes(self.array()?))),
            Leaf::Double => take.take(Scalar::Double(f64::from_le_bytes(self.array()?))),
            Leaf::String | Leaf::UuidString => take.take_string(self.bytes()?),
            Leaf::Bytes => take.take(Scalar::Bytes(self.bytes()?)),
            Leaf::Fixed(size) => take.take(Scalar::Bytes(self.take(size)?)),
            Leaf::Decimal { scale, size, .. } => take.take(Scalar::Decimal { unscaled: self.sized(size)?, scale }),
            Leaf::BigDecimal => {
                let mut inner = Cursor::new(self.bytes()?);
                let (unscaled, scale) = (inner.bytes()?, inner.int()? as i32);
                inner.finish()?;
                take.take(Scalar::Decimal { unscaled, scale })
            }
            Leaf::UuidBytes { size } => {
                let bytes = self.sized(size)?;
                take.take(bytes.try_into().map_or(Scalar::Bytes(bytes), Scalar::Uuid))
            }
            Leaf::Date => take.take(Scalar::Date(self.int()?)),
            Leaf::Time(unit) => take.take(Scalar::Time(self.long()?, unit)),
            Leaf::Timestamp { unit, zoned } => take.take(Scalar::Timestamp { ticks: self.long()?, unit, zoned }),
            Leaf::Duration => {
                let mut part = || self.array().map(|bytes| i64::from(u32::from_le_bytes(bytes)));
                let (months, days, millis) = (part()?, part()?, part()?);
                let (seconds, nanos) = (millis / 1000, (millis % 1000) as i32 * 1_000_000);
                take.take(Scalar::Interval { months, days, seconds, nanos })
            }
        }
    }

    pub(super) fn skip_leaf(&mut self, leaf: Leaf) -> Decoded {
        match leaf {
            Leaf::Int | Leaf::Long | Leaf::Date | Leaf::Time(_) | Leaf::Timestamp { .. } => {
                return self.long().map(drop);
            }
            Leaf::Boolean => self.take(1),
            Leaf::Float => self.take(4),
            Leaf::Double => self.take(8),
            Leaf::Duration => self.take(12),
            Leaf::Fixed(size) => self.take(size),
            Leaf::Bytes | Leaf::String | Leaf::UuidString | Leaf::BigDecimal => self.bytes(),
            Leaf::Decimal { size, .. } | Leaf::UuidBytes { size } => self.sized(size),
        }
        .map(drop)
    }

    /// Calls `item` with the index of each item of an array, which comes in counted blocks.
    #[inline]
    pub(super) fn items(&mut self, mut item: impl FnMut(&mut Self, usize) -> Decoded) -> Decoded {
        let mut index = 0;
        loop {
            let count = self.long()?;
            if count == 0 {
                return Ok(());
            }
            if count < 0 {
                self.long()?; // The block's size in bytes, which only a reader that trusts it could use.
            }
            if count.unsigned_abs() > (self.rest.len() + self.empty_allowance) as u64 {
                return Err(Fault::new(format!("it claims {} items, more than it can hold", count.unsigned_abs())));
            }
            for _ in 0..count.unsigned_abs() {
                let before = self.rest.len();
                item(self, index)?;
                self.count_if_empty(before)?;
                index += 1;
            }
        }
    }

    /// Calls `value` with each key of a map.
    pub(super) fn entries(&mut self, mut value: impl FnMut(&mut Self, &'a str) -> Decoded) -> Decoded {
        self.items(|cursor, _| {
            let key = utf8(cursor.bytes()?)?;
            value(cursor, key).map_err(|fault| fault.in_field(key))
        })
    }

    /// Counts something that began with `before` bytes left, if it took none.
    #[inline]
    pub(super) fn count_if_empty(&mut self, before: usize) -> Decoded {
        if before == self.rest.len() {
            let too_many = || Fault::new(format!("it has more than {MAX_EMPTY_ITEMS} items that take no bytes"));
            self.empty_allowance = self.empty_allowance.checked_sub(1).ok_or_else(too_many)?;
        }
        Ok(())
    }
}

#[cold]
fn cut_off() -> Fault {
    Fault::new("the Avro data is cut off")
}

#[cold]
fn no_number(rest: &[u8]) -> Fault {
    if rest.len() < 10 { cut_off() } else { Fault::new("an Avro number has more than 64 bits") }
}

#[cold]
fn no_such_choice(index: i64) -> Fault {
    Fault::new(format!("the schema has no union branch or enum symbol {index}"))
}
