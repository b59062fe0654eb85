//! Many values of one kind into a column at once. Each is stored as [`ColumnBuilder::push`] would store it.

use kafka_import_base::{ColumnType, RecordRun, TimeUnit};

use super::{ColumnBuilder, Layout};

/// What the bits of a cell stand for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum CellKind {
    Int,
    Date,
    Timestamp(TimeUnit),
    /// The unscaled value.
    Decimal {
        scale: i32,
    },
    Bool,
    Float,
    Double,
    /// Made by [`text_cell`]. The bytes ought to be UTF-8.
    Text,
}

/// One field's values in some records.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub kind: CellKind,
    /// 0 in a gap.
    pub bits: &'a [u64],
    /// Which cells have no value. It may be empty if all have one.
    pub gaps: &'a [bool],
    /// Whether their records lack the field, rather than say that it is null.
    pub gaps_are_absent: bool,
    /// Where texts lie. It goes on for [`RecordRun::SLACK`] bytes after each.
    pub bytes: &'a [u8],
}

#[inline(always)]
pub(crate) fn text_cell(start: usize, length: usize) -> u64 {
    (start as u64) << 32 | length as u64
}

/// The integer in the first `length` bytes of `word`, in big-endian two's complement. There must be 1 to 8.
#[inline(always)]
pub(crate) fn decimal_cell(word: [u8; 8], length: usize) -> u64 {
    i64::from_be_bytes(word).wrapping_shr(64u32.wrapping_sub((length as u32).wrapping_mul(8))) as u64
}

/// How the numbers in cells become a column's.
struct Scaling {
    /// Of the cells that need no further check.
    min: i64,
    max: i64,
    factor: i64,
}

impl ColumnBuilder {
    /// Whether [`Self::push_cells`] takes that kind.
    pub(crate) fn takes_cells(&self, kind: CellKind) -> bool {
        match (kind, self.layout) {
            (CellKind::Bool, Layout::Boolean) | (CellKind::Double, Layout::Double) | (CellKind::Text, Layout::Text) => {
                true
            }
            (CellKind::Float, _) => self.ty == ColumnType::Float,
            _ => self.scaling(kind).is_some(),
        }
    }

    fn scaling(&self, kind: CellKind) -> Option<Scaling> {
        let within = |most: i64, factor| Some(Scaling { min: -most, max: most, factor });
        match (kind, self.layout) {
            (CellKind::Int, Layout::Exact { scale: 0, min, max }) => Some(Scaling { min, max, factor: 1 }),
            (CellKind::Decimal { scale: from }, Layout::Exact { scale, min, max }) if from == i32::from(scale) => {
                Some(Scaling { min, max, factor: 1 })
            }
            (CellKind::Date, _) if self.ty == ColumnType::Date => within(i64::from(i32::MAX) - 1, 1),
            (CellKind::Timestamp(from), Layout::Timestamp(unit)) if from.nanos() >= unit.nanos() => {
                // Well inside DuckDB's range, which is that of microseconds.
                let finest = unit.nanos().min(TimeUnit::Micro.nanos());
                within((1 << 62) / (from.nanos() / finest), from.nanos() / unit.nanos())
            }
            _ => None,
        }
    }

    /// Takes the cells up to the first that needs a closer look, and says how many.
    pub(crate) fn push_cells(&mut self, cells: Cells) -> usize {
        let bits = cells.bits;
        let count = match (cells.kind, self.scaling(cells.kind)) {
            (_, Some(scaling)) => self.extend_scaled(bits, scaling),
            (CellKind::Bool, _) => self.extend_fixed(bits, |flag| [u8::from(flag != 0)]),
            (CellKind::Float, _) => self.extend_fixed(bits, |bits| (bits as u32).to_ne_bytes()),
            (CellKind::Double, _) => self.extend_fixed(bits, u64::to_ne_bytes),
            (CellKind::Text, _) => self.extend_texts(bits, cells.bytes),
            (kind, None) => unreachable!("the column takes no {kind:?}"),
        };
        if cells.gaps.contains(&true) {
            self.note_gaps(&cells.gaps[..count], cells.gaps_are_absent);
        }
        self.len += count;
        count
    }

    fn extend_scaled(&mut self, bits: &[u64], Scaling { min, max, factor }: Scaling) -> usize {
        let fits = |bits: &u64| (min..=max).contains(&(*bits as i64));
        let bits = &bits[..bits.iter().position(|bits| !fits(bits)).unwrap_or(bits.len())];
        match self.width {
            8 if factor != 1 => self.extend_fixed(bits, |bits| (bits as i64).wrapping_mul(factor).to_ne_bytes()),
            8 => self.extend_fixed(bits, u64::to_ne_bytes),
            4 => self.extend_fixed(bits, |bits| (bits as u32).to_ne_bytes()),
            16 => self.extend_fixed(bits, |bits| i128::from(bits as i64).to_ne_bytes()),
            2 => self.extend_fixed(bits, |bits| (bits as u16).to_ne_bytes()),
            _ => self.extend_fixed(bits, |bits| [bits as u8]),
        }
    }

    fn extend_fixed<const WIDTH: usize>(&mut self, bits: &[u64], stored: impl Fn(u64) -> [u8; WIDTH]) -> usize {
        let start = self.data.len();
        self.data.resize(start + bits.len() * WIDTH, 0);
        self.data[start..].as_chunks_mut().0.iter_mut().zip(bits).for_each(|(to, bits)| *to = stored(*bits));
        bits.len()
    }

    fn extend_texts(&mut self, cells: &[u64], bytes: &[u8]) -> usize {
        const WORD: usize = RecordRun::SLACK;
        let (start, first) = (self.data.len(), self.offsets.len());
        let total: usize = cells.iter().map(|cell| *cell as u32 as usize).fold(0, usize::wrapping_add);
        if i32::try_from(start + total).is_err() {
            return 0;
        }
        self.data.resize(start + total + WORD, 0);
        self.offsets.resize(first + cells.len(), 0);
        let (data, mut at) = (&mut self.data[..], start);
        for (cell, offset) in cells.iter().zip(&mut self.offsets[first..]) {
            let (from, length) = (&bytes[(cell >> 32) as usize..], *cell as u32 as usize);
            // A copy of a fixed size needs no call, and the next text overwrites what is too much.
            match (length, from.first_chunk::<WORD>(), data[at..].first_chunk_mut()) {
                (..=WORD, Some(from), Some(to)) => *to = *from,
                _ => data[at..][..length].copy_from_slice(&from[..length]),
            }
            at = at.wrapping_add(length);
            *offset = at as i32;
        }
        let texts = self.offsets[first - 1..].windows(2).map(|ends| &data[ends[0] as usize..ends[1] as usize]);
        let count = match data[start..at].is_ascii() {
            true => cells.len(),
            false => texts.take_while(|text| text.is_ascii() || simdutf8::basic::from_utf8(text).is_ok()).count(),
        };
        self.offsets.truncate(first + count);
        self.data.truncate(self.offsets[first + count - 1] as usize);
        count
    }

    /// Without a branch for each, which the processor would often guess wrong.
    fn note_gaps(&mut self, gaps: &[bool], are_absent: bool) {
        let (first, mut noted) = (self.null_rows.len(), 0usize);
        self.null_rows.resize(first + gaps.len(), 0);
        let rows = &mut self.null_rows[first..];
        for (row, &is_gap) in (self.len..self.len + gaps.len()).zip(gaps) {
            rows[noted] = row;
            noted = noted.wrapping_add(is_gap.into());
        }
        self.null_rows.truncate(first + noted);
        if let Some(absent) = self.absent_rows.as_mut().filter(|_| are_absent) {
            absent.extend_from_slice(&self.null_rows[first..]);
        }
    }
}
