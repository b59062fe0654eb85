//! Decodes many records column by column, which takes a fraction of the time that one after another does.
//!
//! A run only ever gives the rows that its records would give one by one. It ends before the first record of which
//! it is not sure, so every message about a bad record comes from the decoder of single records.

use std::collections::HashSet;

use kafka_import_base::{RecordPlace, RecordRun, Span, word_at};

use super::fault::Decoded;
use super::path::Side;
use super::{ColumnBuilder, Payload, Row};

/// The keys or the values of a run. None is null or compressed.
#[derive(Clone, Copy)]
pub struct Payloads<'a> {
    pub(crate) side: Side,
    pub(crate) topic: &'a str,
    pub(crate) run: RecordRun<'a>,
}

impl Payloads<'_> {
    #[inline(always)]
    pub(crate) fn span(&self, place: &RecordPlace) -> Span {
        if self.side == Side::Key { place.key } else { place.value }
    }

    #[inline(always)]
    pub(crate) fn with_payload<T>(&self, place: &RecordPlace, take: impl FnOnce(Payload) -> T) -> T {
        let (Self { side, topic, run }, span) = (*self, self.span(place));
        run.with_record(place, |record| {
            take(Payload { side, topic, bytes: span.of(run.bytes).unwrap_or_default(), headers: record.headers })
        })
    }

    /// Fills `bodies` with what `unframe` leaves of each payload, while it finds the same key as in the first.
    ///
    /// Gives that key, unless so few have it that the run is better decoded record by record.
    pub(crate) fn bodies<K: PartialEq>(
        &self,
        bodies: &mut Vec<Span>,
        unframe: impl Fn(Payload) -> Option<(K, usize)>,
    ) -> Option<K> {
        const ENOUGH: usize = 16;
        let first = self.run.places.first()?;
        let (key, length) = self.with_payload(first, &unframe)?;
        // A payload that starts as the first does has its schema, unless a header says otherwise.
        let prefix = self.span(first).size() - length;
        let mask = u64::MAX.unbounded_shr(64u32.saturating_sub(8 * prefix as u32));
        let word = |span: Span| word_at(self.run.bytes, span.start as usize);
        let known = word(self.span(first))
            .filter(|_| (1..=8).contains(&prefix) && first.headers.size() == 0)
            .map(|word| word & mask);
        // Zeros alone may be the start of a longer id.
        let known = known.filter(|word| *word != 0);
        bodies.clear();
        bodies.extend(self.run.places.iter().map_while(|place| {
            let span = self.span(place);
            let is_alike = known.is_some()
                && place.headers.size() == 0
                && span.size() >= prefix
                && word(span).map(|word| word & mask) == known;
            let length = match is_alike {
                true => span.size().wrapping_sub(prefix),
                false => self.with_payload(place, &unframe).filter(|(own, _)| *own == key)?.1,
            };
            Some(Span { start: span.end.wrapping_sub(length as u32), ..span })
        }));
        (bodies.len() >= ENOUGH.min(self.run.len())).then_some(key)
    }
}

/// Whether a column is named twice. Which of its two fields wins is known only record by record.
pub(crate) fn shares_a_column(filled: impl IntoIterator<Item = usize>) -> bool {
    let mut seen = HashSet::new();
    !filled.into_iter().all(|column| seen.insert(column))
}

/// How many more bytes a run may add to its batch before it ends. A small record can stand for a large row.
pub struct Room(pub(crate) usize);

impl Room {
    /// Lets `read` write the next rows of `filled`, one by one. Gives how many are done, or an outage.
    #[inline(always)]
    pub(crate) fn one_by_one(
        &mut self,
        count: usize,
        filled: &[usize],
        row: &mut Row,
        mut read: impl FnMut(usize, &mut Row) -> Decoded,
    ) -> Decoded<usize> {
        let bytes = |columns: &[ColumnBuilder]| filled.iter().map(|&column| columns[column].bytes()).sum::<usize>();
        let (first, before) = (row.index, bytes(row.columns));
        let (mut done, mut now) = (0, before);
        while done < count && (done == 0 || now <= before + self.0) {
            row.index = first + done;
            let ended = read(done, row).and_then(|()| {
                filled.iter().try_fold(0usize, |sum, &column| {
                    let column = &mut row.columns[column];
                    if column.rows() != row.index + 1 {
                        column.end_row(row.index + 1)?;
                    }
                    Ok(sum.wrapping_add(column.bytes()))
                })
            });
            match ended {
                Ok(bytes) => (done, now) = (done + 1, bytes),
                Err(fault) if fault.is_bad_record() => break,
                Err(outage) => return Err(outage),
            }
        }
        (row.index, self.0) = (first, self.0.saturating_sub(now.saturating_sub(before)));
        Ok(done)
    }
}
