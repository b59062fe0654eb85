//! Records that lie together in one buffer, so that they can be decoded column by column.

use crate::record::{Header, Headers, Record};
use crate::varint;

/// The next records of one partition, in the order of their offsets.
#[derive(Clone, Copy, Default)]
pub struct RecordRun<'a> {
    /// It goes on for [`Self::SLACK`] bytes after the last record.
    pub bytes: &'a [u8],
    pub places: &'a [RecordPlace],
}

/// Where one record of a run lies.
#[derive(Debug, Clone, Copy, Default)]
pub struct RecordPlace {
    pub offset: i64,
    /// -1 if it has none.
    pub timestamp: i64,
    pub key: Span,
    pub value: Span,
    /// As Kafka writes them, less their count. They end where the record does.
    pub headers: Span,
}

/// Some bytes of a run, or null.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub const NULL: Self = Self { start: u32::MAX, end: u32::MAX };

    /// `None` for null.
    #[inline(always)]
    pub fn of(self, bytes: &[u8]) -> Option<&[u8]> {
        bytes.get(self.start as usize..self.end as usize)
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.end.wrapping_sub(self.start) as usize
    }
}

impl RecordRun<'_> {
    /// So that a value can be loaded or copied as whole words, wherever it ends.
    pub const SLACK: usize = 32;
    /// Headers are found by walking them, so a record with more is not put into a run.
    pub const MOST_HEADERS: usize = 32;

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn first(self, count: usize) -> Self {
        Self { places: &self.places[..count], ..self }
    }

    /// Calls `take` with the record at one of its places.
    #[inline(always)]
    pub fn with_record<T>(&self, place: &RecordPlace, take: impl FnOnce(&Record) -> T) -> T {
        let headers = &WrittenHeaders(place.headers.of(self.bytes).unwrap_or_default());
        let (key, value) = (place.key.of(self.bytes), place.value.of(self.bytes));
        take(&Record {
            offset: place.offset,
            timestamp: Some(place.timestamp).filter(|&time| time != -1),
            key,
            value,
            headers,
        })
    }
}

/// The eight bytes at a position of a run, the first as the lowest.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(at..at.wrapping_add(8))?.first_chunk()?))
}

struct WrittenHeaders<'a>(&'a [u8]);

impl Headers for WrittenHeaders<'_> {
    #[inline]
    fn get(&self, index: usize) -> Option<Header<'_>> {
        let mut rest = Some(self.0).filter(|bytes| !bytes.is_empty())?;
        let mut part = || match varint::signed(&mut rest)? {
            -1 => Some(None),
            length => rest.split_off(..length as usize).map(Some),
        };
        std::iter::from_fn(|| Some((part()??, part()?))).nth(index)
    }
}
