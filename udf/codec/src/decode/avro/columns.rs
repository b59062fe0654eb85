//! Reads a run of records field by field. Each record has a position, which each field moves on.

use std::hint::select_unpredictable;

use kafka_import_base::{Span, varint, word_at};

use super::cursor::Cursor;
use super::plan::Step;
use super::read::{Reading, read};
use super::schema::{Leaf, Node, WriterSchema};
use crate::decode::column::{CellKind, Cells, decimal_cell, text_cell};
use crate::decode::fault::Decoded;
use crate::decode::run::{Room, shares_a_column};
use crate::decode::{ColumnBuilder, Row};

/// How to read one field of all records.
pub(super) enum Pass {
    /// A plain or optional value, into a column that takes it as it is, or into none.
    Cells { encoding: Encoding, null_tag: Option<u8>, target: Option<(usize, CellKind)> },
    /// By its step, which fills these columns.
    OneByOne(Vec<usize>),
}

#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Int,
    Long,
    Boolean,
    Float,
    Double,
    Bytes,
    Decimal,
}

/// One for each field of a record. `None` if the root is no record, or if two fields feed one column.
pub(super) fn passes(schema: &WriterSchema, root: &Step, columns: &[ColumnBuilder]) -> Option<Vec<Pass>> {
    let Step::Fields(fields) = root else { return None };
    let pass =
        |(step, _): &(Step, String)| cells(schema, step, columns).unwrap_or_else(|| Pass::OneByOne(step.columns()));
    (!shares_a_column(fields.iter().flat_map(|(step, _)| step.columns()))).then(|| fields.iter().map(pass).collect())
}

fn cells(schema: &WriterSchema, step: &Step, columns: &[ColumnBuilder]) -> Option<Pass> {
    const TAGS: [u8; 2] = [0, 2];
    let (leaf, column, null_tag) = match step {
        Step::Leaf { leaf, column } => (*leaf, Some(*column), None),
        Step::Union(branches) => match branches.as_slice() {
            [Step::Null { column: same }, Step::Leaf { leaf, column }] if same == column => {
                (*leaf, Some(*column), Some(TAGS[0]))
            }
            [Step::Leaf { leaf, column }, Step::Null { column: same }] if same == column => {
                (*leaf, Some(*column), Some(TAGS[1]))
            }
            _ => return None,
        },
        Step::Skip(node) => match &schema[*node] {
            Node::Leaf(leaf) => (*leaf, None, None),
            Node::Union(branches) => match branches.iter().map(|node| &schema[*node]).collect::<Vec<_>>()[..] {
                [Node::Null, Node::Leaf(leaf)] => (*leaf, None, Some(TAGS[0])),
                [Node::Leaf(leaf), Node::Null] => (*leaf, None, Some(TAGS[1])),
                _ => return None,
            },
            _ => return None,
        },
        _ => return None,
    };
    let (encoding, kind) = match leaf {
        Leaf::Boolean => (Encoding::Boolean, CellKind::Bool),
        Leaf::Int => (Encoding::Int, CellKind::Int),
        Leaf::Long => (Encoding::Long, CellKind::Int),
        Leaf::Float => (Encoding::Float, CellKind::Float),
        Leaf::Double => (Encoding::Double, CellKind::Double),
        Leaf::String | Leaf::UuidString => (Encoding::Bytes, CellKind::Text),
        Leaf::Bytes | Leaf::Decimal { size: None, .. } if column.is_none() => (Encoding::Bytes, CellKind::Text),
        // One with more digits may often take more than eight bytes.
        Leaf::Decimal { scale, size: None, precision: ..=18 } => (Encoding::Decimal, CellKind::Decimal { scale }),
        Leaf::Date => (Encoding::Int, CellKind::Date),
        Leaf::Timestamp { unit, .. } => (Encoding::Long, CellKind::Timestamp(unit)),
        _ => return None,
    };
    let target = column.map(|column| (column, kind));
    column.is_none_or(|column| columns[column].takes_cells(kind)).then_some(Pass::Cells { encoding, null_tag, target })
}

/// Where each record of a run has got to, and the values of the field just read.
#[derive(Default)]
pub(super) struct Positions {
    /// What is left of each record.
    pub rests: Vec<Span>,
    bits: Vec<u64>,
    gaps: Vec<bool>,
}

impl Positions {
    /// Gives how many of the records have their rows.
    pub(super) fn read(
        &mut self,
        plan: (&WriterSchema, &Step, &[Pass]),
        bytes: &[u8],
        room: &mut Room,
        row: &mut Row,
    ) -> Decoded<usize> {
        let (schema, Step::Fields(fields), passes) = plan else { unreachable!("only a record has passes") };
        self.bits.resize(self.rests.len(), 0);
        self.gaps.resize(self.rests.len(), false);
        for ((step, _), pass) in fields.iter().zip(passes) {
            let count = match pass {
                &Pass::Cells { encoding, null_tag, target } => {
                    let count = self.gather(encoding, null_tag, bytes);
                    self.rests.truncate(count);
                    let Some((column, kind)) = target else { continue };
                    let (bits, gaps) =
                        (&self.bits[..self.rests.len()], &self.gaps[..null_tag.map_or(0, |_| self.rests.len())]);
                    row.columns[column].push_cells(Cells { kind, bits, gaps, gaps_are_absent: false, bytes })
                }
                Pass::OneByOne(filled) => room.one_by_one(self.rests.len(), filled, row, |record, row| {
                    let rest = &mut self.rests[record];
                    let mut cursor = Cursor::of_part(rest.of(bytes))?;
                    let mut reading = Reading { schema, new_fields: row.new_fields, conversions: row.conversions };
                    read(&mut reading, step, &mut cursor, row.columns)?;
                    rest.start = rest.end - cursor.remaining() as u32;
                    Ok(())
                })?,
            };
            self.rests.truncate(count);
        }
        Ok(self.rests.iter().take_while(|rest| rest.start == rest.end).count())
    }

    /// Gives how many of the records have such a value.
    fn gather(&mut self, encoding: Encoding, null_tag: Option<u8>, bytes: &[u8]) -> usize {
        let length = |word: u64, at: usize| {
            let (bits, own) = varint::in_word(word).filter(|(bits, _)| bits & 1 == 0)?;
            Some(((bits >> 1) as usize, at.wrapping_add(own)))
        };
        match encoding {
            Encoding::Int => self.gather_by(null_tag, bytes, |word, at| {
                let (bits, own) = varint::in_half_word(word)
                    .or_else(|| varint::in_word_evenly(word).filter(|(bits, _)| bits >> 32 == 0))?;
                Some((varint::unzigzag(bits) as u64, at.wrapping_add(own)))
            }),
            Encoding::Long => self.gather_by(null_tag, bytes, |word, at| {
                let (bits, own) = varint::in_word_evenly(word).or_else(|| varint::byte_by_byte(&bytes[at..]))?;
                Some((varint::unzigzag(bits) as u64, at.wrapping_add(own)))
            }),
            Encoding::Boolean => {
                self.gather_by(null_tag, bytes, |word, at| (word as u8 <= 1).then_some((word & 1, at.wrapping_add(1))))
            }
            Encoding::Float => self.gather_by(null_tag, bytes, |word, at| Some((word, at.wrapping_add(4)))),
            Encoding::Double => self.gather_by(null_tag, bytes, |word, at| Some((word, at.wrapping_add(8)))),
            Encoding::Bytes => self.gather_by(null_tag, bytes, |word, at| {
                length(word, at).map(|(length, start)| (text_cell(start, length), start.wrapping_add(length)))
            }),
            Encoding::Decimal => self.gather_by(null_tag, bytes, |word, at| {
                let (length, start) = length(word, at).filter(|(length, _)| *length <= 8)?;
                let unscaled = decimal_cell(*bytes.get(start..)?.first_chunk()?, length);
                // A value without bytes is left to the decoder of single records, by an end that no record has.
                Some((unscaled, select_unpredictable(length > 0, start.wrapping_add(length), usize::MAX)))
            }),
        }
    }

    /// `value` takes the eight bytes at a position, and gives the cell and the position after it. After a null it gets
    /// zeros, since the processor would often guess wrong whether to call it.
    #[inline(always)]
    fn gather_by(
        &mut self,
        null_tag: Option<u8>,
        bytes: &[u8],
        value: impl Fn(u64, usize) -> Option<(u64, usize)>,
    ) -> usize {
        let cells = self.rests.iter_mut().zip(&mut self.bits);
        let Some(null_tag) = null_tag else {
            let read = |(rest, cell): (&mut Span, &mut u64)| {
                let at = rest.start as usize;
                let (bits, next) = value(word_at(bytes, at)?, at)?;
                (next <= rest.end as usize).then(|| (*cell, rest.start) = (bits, next as u32))
            };
            return cells.map_while(read).count();
        };
        let read = |((rest, cell), gap): ((&mut Span, &mut u64), &mut bool)| {
            let at = rest.start as usize + 1;
            let (&tag, word) = bytes.get(at - 1..at + 8)?.split_first().filter(|(tag, _)| **tag & !2 == 0)?;
            *gap = tag == null_tag;
            let read = value(select_unpredictable(*gap, 0, u64::from_le_bytes(*word.first_chunk()?)), at)?;
            let (bits, next) = (select_unpredictable(*gap, 0, read.0), select_unpredictable(*gap, at, read.1));
            (next <= rest.end as usize).then(|| (*cell, rest.start) = (bits, next as u32))
        };
        cells.zip(&mut self.gaps).map_while(read).count()
    }
}
