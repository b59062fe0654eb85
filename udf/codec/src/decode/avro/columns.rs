//! Reads a run of records field by field. Each record has a position, which each field moves on.

use std::hint::select_unpredictable;

use kafka_import_base::{Span, varint};

use super::cursor::Cursor;
use super::plan::Step;
use super::read::{Reading, read};
use super::schema::{Leaf, Node, WriterSchema};
use crate::decode::column::{CellKind, Cells, decimal_cell, text_cell};
use crate::decode::fault::Decoded;
use crate::decode::run::Room;
use crate::decode::{ColumnBuilder, Row};

/// The position of a record that is not what its schema says. No later field moves it, and it is no record's end.
const LOST: usize = u32::MAX as usize;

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
    let mut is_fed = vec![false; columns.len()];
    let pass = |(step, _): &(Step, String)| {
        let filled = step.columns();
        let is_shared = filled.iter().any(|&column| std::mem::replace(&mut is_fed[column], true));
        (!is_shared).then(|| cells(schema, step, columns).unwrap_or(Pass::OneByOne(filled)))
    };
    fields.iter().map(pass).collect()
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
                    self.gather(encoding, null_tag, bytes);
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

    fn gather(&mut self, encoding: Encoding, null_tag: Option<u8>, bytes: &[u8]) {
        let word = |at: usize| bytes.get(at..).and_then(<[u8]>::first_chunk::<8>).copied();
        let long = |at: usize| {
            let short = word(at).and_then(|word| varint::in_word_evenly(u64::from_le_bytes(word)));
            let (bits, length) = short.unwrap_or_else(|| long_number(bytes, at));
            (varint::unzigzag(bits), at.wrapping_add(length))
        };
        let fixed = |at: usize, width: usize| {
            word(at).map_or((0, LOST), |word| (u64::from_le_bytes(word), at.wrapping_add(width)))
        };
        let or_lost = |is_valid, next| select_unpredictable(is_valid, next, LOST);
        match encoding {
            Encoding::Long => self.gather_by(null_tag, bytes, |at| (long(at).0 as u64, long(at).1)),
            Encoding::Int => self.gather_by(null_tag, bytes, |at| {
                let (value, next) = long(at);
                (value as u64, or_lost(i64::from(value as i32) == value, next))
            }),
            Encoding::Boolean => self.gather_by(null_tag, bytes, |at| {
                let flag = bytes.get(at).copied().unwrap_or(u8::MAX);
                (flag.into(), or_lost(flag <= 1, at.wrapping_add(1)))
            }),
            Encoding::Float => self.gather_by(null_tag, bytes, |at| fixed(at, 4)),
            Encoding::Double => self.gather_by(null_tag, bytes, |at| fixed(at, 8)),
            Encoding::Bytes => self.gather_by(null_tag, bytes, |at| {
                let (length, start) = long(at);
                (
                    text_cell(start, length as usize),
                    or_lost(length as u64 <= LOST as u64, start.wrapping_add(length as usize)),
                )
            }),
            Encoding::Decimal => self.gather_by(null_tag, bytes, |at| {
                let (length, start) = long(at);
                let bits = decimal_cell(word(start).unwrap_or_default(), length as usize);
                (bits, or_lost((1..=8).contains(&length), start.wrapping_add(length as usize)))
            }),
        }
    }

    /// `value` gives the bits at a position, and the position after them. It is also tried after a null, since the
    /// processor would often guess wrong whether a value follows.
    #[inline(always)]
    fn gather_by(&mut self, null_tag: Option<u8>, bytes: &[u8], value: impl Fn(usize) -> (u64, usize)) {
        let cells = self.rests.iter_mut().zip(&mut self.bits);
        let store = |rest: &mut Span, cell: &mut u64, (bits, next): (u64, usize)| {
            (*cell, rest.start) =
                select_unpredictable(next <= rest.end as usize, (bits, next as u32), (0, LOST as u32));
        };
        let Some(null_tag) = null_tag else {
            return cells.for_each(|(rest, cell)| store(rest, cell, value(rest.start as usize)));
        };
        for ((rest, cell), gap) in cells.zip(&mut self.gaps) {
            let (tag, at) = (bytes.get(rest.start as usize).copied().unwrap_or(u8::MAX), rest.start as usize + 1);
            let (bits, next) = value(at);
            *gap = tag == null_tag;
            let next = select_unpredictable(*gap, at, select_unpredictable(tag == null_tag ^ 2, next, LOST));
            store(rest, cell, (select_unpredictable(*gap, 0, bits), next));
        }
    }
}

/// One of more than eight bytes, and its length.
#[inline(never)]
fn long_number(bytes: &[u8], at: usize) -> (u64, usize) {
    let mut rest = bytes.get(at..).unwrap_or_default();
    varint::unsigned(&mut rest).map_or((0, LOST), |bits| (bits, bytes.len() - rest.len() - at))
}
