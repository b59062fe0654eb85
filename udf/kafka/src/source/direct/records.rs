//! The records of one batch, parsed where they were decompressed.

use std::io::Read;
use std::ops::Range;

use bytes::Bytes;
use kafka_import_base::{
    Error, Header, Headers, MAX_RECORD_BYTES, Record, RecordPlace, RecordRun, Result, TOO_LARGE_HEADER,
};

use super::batches::Header as BatchHeader;
use super::codec::{self, Stream};
use super::run::{self, Base};
use crate::source::wire::{Input, malformed};

/// Small enough to stay in the processor's cache. It grows for a larger record.
const WINDOW_BYTES: usize = 128 << 10;

/// Of a record's attributes, time and offset.
const LONGEST_START: usize = 21;

/// A place in the window; `None` for null.
type Part = Option<Range<usize>>;

#[derive(Default)]
pub(super) struct Records {
    stream: Option<Stream>,
    window: Vec<u8>,
    unread: Range<usize>,
    left: i32,
    base: Base,
    /// Of the last run.
    places: Vec<RecordPlace>,
    offset: i64,
    time: i64,
    key: Part,
    value: Part,
    headers: Vec<(Range<usize>, Part)>,
    /// The size of a record that was passed over, as text.
    too_large: Option<String>,
}

fn corrupt(cause: std::io::Error) -> Error {
    Error::outage("a batch cannot be decompressed").detail(cause.to_string())
}

/// `input` ends at `end` in the window.
#[inline(always)]
fn next_part(input: &mut Input, end: usize) -> Option<Part> {
    let length = match input.varint()? {
        -1 => return Some(None),
        length => usize::try_from(length).ok()?,
    };
    let start = end - input.0.len();
    input.0 = input.0.get(length..)?;
    Some(Some(start..start + length))
}

impl Records {
    pub(super) fn start(&mut self, header: &BatchHeader, bytes: Bytes) -> Result<()> {
        self.clear();
        if header.count > 0 {
            self.stream = Some(codec::open(header.codec(), bytes).map_err(corrupt)?);
            self.left = header.count;
            self.base = Base { offset: header.base_offset, time: header.base_time, append_time: header.append_time };
        }
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        (self.stream, self.unread, self.left) = (None, 0..0, 0);
    }

    /// Moves to the next record, and gives its offset.
    #[inline]
    pub(super) fn advance(&mut self) -> Result<Option<i64>> {
        if self.left == 0 {
            return self.finish().map(|()| None);
        }
        self.too_large = None;
        let body = loop {
            let mut input = Input(&self.window[self.unread.clone()]);
            match input.varint() {
                Some(length) if (length as u64) <= input.0.len() as u64 => {
                    let start = self.unread.end - input.0.len();
                    break start..start + length as usize;
                }
                Some(length @ 0..=0x7fff_ffff)
                    if length as usize > MAX_RECORD_BYTES && input.0.len() >= LONGEST_START =>
                {
                    return self.pass_over(self.unread.end - input.0.len(), length as usize).map(Some);
                }
                Some(0..=0x7fff_ffff) => {}
                None if self.unread.len() < 10 => {}
                _ => return Err(malformed()),
            }
            if self.refill()? == 0 {
                return Err(malformed());
            }
        };
        self.unread.start = body.end;
        self.left -= 1;
        self.parse(body).ok_or_else(malformed)?;
        Ok(Some(self.offset))
    }

    /// Some of the next records that are in the window, within `offsets`. It does not move past them.
    pub(super) fn peek_run(&mut self, most: usize, offsets: Range<i64>) -> RecordRun<'_> {
        let (most, bytes) = (most.min(self.left as usize), &self.window[self.unread.start..]);
        self.places.resize(self.places.len().max(most), RecordPlace::default());
        let count =
            run::locate(bytes, self.unread.len().min(WINDOW_BYTES), self.base, offsets, &mut self.places[..most]);
        RecordRun { bytes, places: &self.places[..count] }
    }

    /// Moves past the first `count` records of the last run, and gives the last one's offset.
    pub(super) fn pass_run(&mut self, count: usize) -> i64 {
        let last = self.places[count - 1];
        (self.unread.start, self.left) = (self.unread.start + last.headers.end as usize, self.left - count as i32);
        last.offset
    }

    #[inline]
    pub(super) fn record(&self) -> Record<'_> {
        let timestamp = Some(self.base.append_time.unwrap_or(self.time)).filter(|&time| time != -1);
        Record {
            offset: self.offset,
            timestamp,
            key: self.part(&self.key),
            value: self.part(&self.value),
            headers: self,
        }
    }

    #[inline(always)]
    fn part(&self, part: &Part) -> Option<&[u8]> {
        part.clone().map(|range| &self.window[range])
    }

    #[inline(always)]
    fn parse(&mut self, body: Range<usize>) -> Option<()> {
        let end = body.end;
        let mut input = Input(&self.window[body]);
        (self.time, self.offset) = self.time_and_offset(&mut input)?;
        (self.key, self.value) = (next_part(&mut input, end)?, next_part(&mut input, end)?);
        self.headers.clear();
        for _ in 0..u32::try_from(input.varint()?).ok()? {
            self.headers.push((next_part(&mut input, end)??, next_part(&mut input, end)?));
        }
        input.0.is_empty().then_some(())
    }

    #[inline(always)]
    fn time_and_offset(&self, input: &mut Input) -> Option<(i64, i64)> {
        // The first byte holds attributes, of which none is defined.
        input.0 = input.0.get(1..)?;
        let time = self.base.time.wrapping_add(input.varint()?);
        Some((time, self.base.offset.checked_add(input.varint().filter(|delta| *delta >= 0)?)?))
    }

    /// Keeps only the place of a record that is too large, and gives its offset.
    #[cold]
    fn pass_over(&mut self, start: usize, length: usize) -> Result<i64> {
        let (read, stream) = (&self.window[start..self.unread.end], self.stream.take().ok_or_else(malformed)?);
        let mut rest = stream.take((length - read.len()) as u64);
        (self.time, self.offset) = self.time_and_offset(&mut Input(read)).ok_or_else(malformed)?;
        std::io::copy(&mut rest, &mut std::io::sink()).map_err(corrupt)?;
        if rest.limit() > 0 {
            return Err(malformed());
        }
        (self.stream, self.unread, self.left) = (Some(rest.into_inner()), 0..0, self.left - 1);
        (self.key, self.value, self.too_large) = (None, None, Some(length.to_string()));
        self.headers.clear();
        Ok(self.offset)
    }

    /// The window grows only as bytes really arrive, whatever length a record claims.
    #[inline(never)]
    fn refill(&mut self) -> Result<usize> {
        let Some(stream) = &mut self.stream else { return Ok(0) };
        if self.unread.start > 0 {
            self.window.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if self.unread.end == self.window.len() {
            self.window.resize((2 * self.window.len()).max(WINDOW_BYTES), 0);
        }
        let read = stream.read(&mut self.window[self.unread.end..]).map_err(corrupt)?;
        self.unread.end += read;
        Ok(read)
    }

    /// Bytes after the last record would be records that the batch's count hides.
    #[inline(never)]
    fn finish(&mut self) -> Result<()> {
        if !self.unread.is_empty() || self.refill()? > 0 {
            return Err(malformed());
        }
        self.clear();
        Ok(())
    }
}

impl Headers for Records {
    #[inline]
    fn get(&self, index: usize) -> Option<Header<'_>> {
        match self.headers.as_slice().get(index) {
            Some((name, value)) => Some((&self.window[name.clone()], self.part(value))),
            None => self
                .too_large
                .as_ref()
                .filter(|_| index == 0)
                .map(|size| (TOO_LARGE_HEADER.as_bytes(), Some(size.as_bytes()))),
        }
    }
}
