//! Finds where many records of a batch lie, in one go. It leaves out whatever is unusual or wrong.

use std::ops::Range;

use kafka_import_base::{RecordPlace, RecordRun, Span, varint, word_at};

/// What a batch's records count their offsets and times from.
#[derive(Clone, Copy, Default)]
pub(super) struct Base {
    pub offset: i64,
    pub time: i64,
    /// The broker's time, where it replaces the records' own.
    pub append_time: Option<i64>,
}

/// Fills `places` from the first `length` of `bytes`, as long as offsets rise within `offsets`. Gives their number.
pub(super) fn locate(
    bytes: &[u8],
    length: usize,
    base: Base,
    mut offsets: Range<i64>,
    places: &mut [RecordPlace],
) -> usize {
    let (end, mut at) = (length.min(bytes.len().saturating_sub(RecordRun::SLACK)), 0);
    for (count, place) in places.iter_mut().enumerate() {
        match record(bytes, at, end, base).filter(|found| offsets.contains(&found.offset)) {
            Some(found) => (*place, at, offsets.start) = (found, found.headers.end as usize, found.offset + 1),
            None => return count,
        }
    }
    places.len()
}

#[inline(always)]
fn record(bytes: &[u8], start: usize, most: usize, base: Base) -> Option<RecordPlace> {
    let mut at = start;
    let length = number(bytes, &mut at)?;
    let end = at.checked_add(usize::try_from(length).ok()?).filter(|&end| end <= most)?;
    // The first byte holds attributes, of which none is defined.
    at = at.wrapping_add(1);
    let time = base.time.wrapping_add(number(bytes, &mut at)?);
    let offset = base.offset.checked_add(number(bytes, &mut at).filter(|delta| *delta >= 0)?)?;
    let (key, value) = (part(bytes, &mut at)?, part(bytes, &mut at)?);
    let count = number(bytes, &mut at).filter(|count| (0..=RecordRun::MOST_HEADERS as i64).contains(count))?;
    let headers = Span { start: at as u32, end: end as u32 };
    for _ in 0..count {
        part(bytes, &mut at).filter(|name| *name != Span::NULL).and_then(|_| part(bytes, &mut at))?;
    }
    (at == end).then_some(RecordPlace { offset, timestamp: base.append_time.unwrap_or(time), key, value, headers })
}

/// `at` only grows, so a part that leaves the record shows at the record's end.
#[inline(always)]
fn part(bytes: &[u8], at: &mut usize) -> Option<Span> {
    let length = match number(bytes, at)? {
        -1 => return Some(Span::NULL),
        length => usize::try_from(length).ok()?,
    };
    let start = std::mem::replace(at, at.wrapping_add(length));
    Some(Span { start: start as u32, end: *at as u32 })
}

#[inline(always)]
fn number(bytes: &[u8], at: &mut usize) -> Option<i64> {
    let (bits, length) = varint::in_word(word_at(bytes, *at)?)?;
    *at = at.wrapping_add(length);
    Some(varint::unzigzag(bits))
}
