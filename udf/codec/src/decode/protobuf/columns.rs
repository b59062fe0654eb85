//! Reads a run of flat messages: first where each field of each is, then field by field.

use kafka_import_base::{ColumnType, Span, TimeUnit, varint, word_at};

use super::index::Index;
use super::plan::Step;
use super::read::read;
use super::schema::{Leaf, Schema, Type};
use super::well_known::WellKnown;
use super::wire::{Occurrence, WireType};
use crate::decode::column::{CellKind, Cells, decimal_cell, text_cell};
use crate::decode::fault::Decoded;
use crate::decode::run::{Room, shares_a_column};
use crate::decode::{ColumnBuilder, Row};

/// Which fields are read, and where each is noted.
pub(super) struct Passes {
    /// By field number. Those with higher ones are left to the decoder of single records.
    slots: Vec<Slot>,
    /// One for each of the root's steps.
    targets: Vec<Target>,
}

#[derive(Clone, Copy)]
struct Slot {
    /// For each wire type that the field may have, the bit of its number.
    wire_types: u8,
    /// One past the last target for a field that is not read.
    target: u32,
    /// The bit of a message, which would merge with an earlier one, or of a oneof, whose members replace each other.
    once: u64,
}

struct Target {
    column: usize,
    /// `None` if the column takes the values one by one.
    kind: Option<CellKind>,
}

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const SIZED: u64 = 2;
const FIXED32: u64 = 5;

fn wire_bit(wire_type: WireType) -> u8 {
    match wire_type {
        WireType::Varint => 1 << VARINT,
        WireType::Fixed64 => 1 << FIXED64,
        WireType::Sized => 1 << SIZED,
        WireType::Fixed32 => 1 << FIXED32,
        WireType::Absent | WireType::Group | WireType::GroupEnd => 0,
    }
}

impl Passes {
    /// `None` unless each field that is read is a single value with a column of its own.
    pub(super) fn new(schema: &Schema, root: &Step, columns: &[ColumnBuilder]) -> Option<Self> {
        const HIGHEST_NUMBER: usize = 4095;
        let (Step::Fields(steps), message) = (root, &schema.messages[0]) else { return None };
        let targets = steps.iter().map(|(place, step)| Target::new(step, message.fields[*place].default, columns));
        let targets = targets.collect::<Option<Vec<_>>>()?;
        if shares_a_column(targets.iter().map(|target| target.column)) {
            return None;
        }
        let unknown = Slot { wire_types: u8::MAX, target: targets.len() as u32, once: 0 };
        let highest = message.numbers().last().map_or(0, |number| number as usize).min(HIGHEST_NUMBER);
        let (mut slots, mut bits) = (vec![unknown; highest + 1], (0..64).map(|bit| 1 << bit));
        let members = |oneof| message.fields.iter().filter(|field| field.oneof == Some(oneof)).count();
        let of_oneof = (0..message.oneofs).map(|oneof| if members(oneof) > 1 { bits.next() } else { Some(0) });
        let of_oneof = of_oneof.collect::<Option<Vec<u64>>>()?;
        for (number, slot) in slots.iter_mut().enumerate() {
            let Some(place) = message.place(number as u32) else { continue };
            let (field, target) = (&message.fields[place], steps.iter().position(|(read, _)| *read == place));
            let may_be_packed = matches!(field.ty, Type::List(_, item) if item.can_be_packed());
            let merges = target.is_some() && matches!(field.ty, Type::Message(_));
            slot.wire_types = wire_bit(field.wire_type) | u8::from(may_be_packed) << SIZED;
            slot.target = target.map_or(unknown.target, |target| target as u32);
            slot.once = field.oneof.map_or(0, |oneof| of_oneof[oneof]) | if merges { bits.next()? } else { 0 };
        }
        // No field has the number 0.
        slots[0].wire_types = 0;
        Some(Self { slots, targets })
    }
}

impl Target {
    fn new(step: &Step, default: Option<Occurrence>, columns: &[ColumnBuilder]) -> Option<Self> {
        let (column, kind) = match *step {
            Step::Leaf { leaf, column } => match leaf {
                Leaf::Bool => (column, Some(CellKind::Bool)),
                Leaf::Int32 | Leaf::Int64 | Leaf::Uint32 | Leaf::Uint64 | Leaf::Sint32 | Leaf::Sint64 => {
                    (column, Some(CellKind::Int))
                }
                Leaf::Float => (column, Some(CellKind::Float)),
                Leaf::Double => (column, Some(CellKind::Double)),
                Leaf::String => (column, Some(CellKind::Text)),
                Leaf::Bytes | Leaf::Enum(_) => (column, None),
            },
            Step::WellKnown { known: WellKnown::Timestamp, column } => {
                (column, Some(CellKind::Timestamp(TimeUnit::Micro)))
            }
            Step::WellKnown { known: WellKnown::Decimal, column } => {
                (column, columns[column].ty().digits().map(|(_, places)| CellKind::Decimal { scale: places.into() }))
            }
            Step::WellKnown { column, .. } => (column, None),
            _ => return None,
        };
        let is_zero_by_default = default.is_none_or(|default| default.bits == 0 && matches!(step, Step::Leaf { .. }));
        Some(Self { column, kind: kind.filter(|kind| is_zero_by_default && columns[column].takes_cells(*kind)) })
    }
}

/// For each target and each record of a run, what the record has.
#[derive(Default)]
pub(super) struct Found {
    pub bodies: Vec<Span>,
    /// A number itself, or a [`text_cell`].
    bits: Vec<u64>,
    gaps: Vec<bool>,
    converted: Vec<u64>,
    slots: Vec<Occurrence>,
}

impl Found {
    /// Gives how many of the records have their rows.
    pub(super) fn read(
        &mut self,
        plan: (&Schema, &Step, &Passes),
        bytes: &[u8],
        room: &mut Room,
        row: &mut Row,
    ) -> Decoded<usize> {
        let (schema, Step::Fields(steps), passes) = plan else { unreachable!("only a message has passes") };
        let (records, cells) = (self.bodies.len(), self.bodies.len() * (passes.targets.len() + 1));
        self.bits.clear();
        self.bits.resize(cells, 0);
        self.gaps.clear();
        self.gaps.resize(cells, true);
        let mut count = (0..records).take_while(|&record| self.note(passes, bytes, record).is_some()).count();
        for (number, ((place, step), target)) in steps.iter().zip(&passes.targets).enumerate() {
            let (field, own) = (&schema.messages[0].fields[*place], number * records..number * records + count);
            let (bits, gaps) = (&self.bits[own.clone()], &self.gaps[own]);
            let column = &mut row.columns[target.column];
            let done = target.kind.map_or(0, |kind| {
                let keeps_digits =
                    column.is_inferred() || matches!(column.ty(), ColumnType::Timestamp { unit: TimeUnit::Nano, .. });
                let bits = convert(step, kind, keeps_digits, bits, gaps, bytes, &mut self.converted);
                let gaps = &gaps[..if field.default.is_none() { bits.len() } else { 0 }];
                column.push_cells(Cells { kind, bits, gaps, gaps_are_absent: true, bytes })
            });
            // Such as decimals whose scales differ from the column's.
            let rest = &mut Row {
                index: row.index + done,
                columns: row.columns,
                new_fields: row.new_fields,
                conversions: row.conversions,
            };
            let one = |record: usize, row: &mut Row| {
                let Some(at) = (if gaps[done + record] {
                    field.default
                } else {
                    Some(occurrence(field.wire_type, bits[done + record]))
                }) else {
                    return Ok(());
                };
                read(&mut Index::new(schema, bytes, &mut self.slots).0, step, &field.ty, at, row)
            };
            count = done + room.one_by_one(count - done, &[target.column], rest, one)?;
        }
        Ok(count)
    }

    #[inline(always)]
    fn note(&mut self, passes: &Passes, bytes: &[u8], record: usize) -> Option<()> {
        let (Span { start, end }, records) = (self.bodies[record], self.bodies.len());
        let (mut at, mut seen) = (start as usize, 0);
        while at < end as usize {
            let (tag, bits) = field(bytes, &mut at)?;
            let slot = passes.slots.get((tag >> 3) as usize)?;
            if slot.wire_types >> (tag & 7) & 1 == 0 || seen & slot.once != 0 {
                return None;
            }
            let cell = (slot.target as usize).wrapping_mul(records).wrapping_add(record);
            (self.bits[cell], self.gaps[cell], seen) = (bits, false, seen | slot.once);
        }
        (at == end as usize).then_some(())
    }
}

fn occurrence(wire_type: WireType, bits: u64) -> Occurrence {
    let range = || (bits >> 32) as usize..((bits >> 32) + u64::from(bits as u32)) as usize;
    Occurrence::new(wire_type, if wire_type == WireType::Sized { Occurrence::range_bits(range()) } else { bits })
}

/// A field's tag, and its number or the place of its bytes. `at` may end up beyond the message.
#[inline(always)]
fn field(bytes: &[u8], at: &mut usize) -> Option<(u64, u64)> {
    let tag = number(bytes, at)?;
    let mut take = |length: usize| std::mem::replace(at, at.wrapping_add(length));
    let bits = match tag & 7 {
        FIXED64 => word_at(bytes, take(8))?,
        FIXED32 => word_at(bytes, take(4))? & u64::from(u32::MAX),
        VARINT => number(bytes, at)?,
        SIZED => {
            let length = u32::try_from(number(bytes, at)?).ok()? as usize;
            text_cell(std::mem::replace(at, at.wrapping_add(length)), length)
        }
        _ => return None,
    };
    Some((tag, bits))
}

#[inline(always)]
fn number(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let word = word_at(bytes, *at)?;
    let short = if word & 0x80 == 0 { Some((word & 0x7f, 1)) } else { varint::in_word_evenly(word) };
    let (bits, length) = short.or_else(|| varint::byte_by_byte(&bytes[*at..]))?;
    *at = at.wrapping_add(length);
    Some(bits)
}

/// The cells of `kind`, up to the first value that is not plainly one.
fn convert<'a>(
    step: &Step,
    kind: CellKind,
    keeps_digits: bool,
    bits: &'a [u64],
    gaps: &[bool],
    bytes: &[u8],
    out: &'a mut Vec<u64>,
) -> &'a [u64] {
    let unsigned = |most: u64| &bits[..bits.iter().take_while(|bits| **bits <= most).count()];
    let messages = bits.iter().zip(gaps).map(|(cell, is_gap)| (!is_gap).then_some(*cell));
    out.clear();
    match (step, kind) {
        (Step::Leaf { leaf: Leaf::Int32, .. }, _) => {
            return &bits[..bits.iter().take_while(|bits| i32::try_from(**bits as i64).is_ok()).count()];
        }
        (Step::Leaf { leaf: Leaf::Uint32, .. }, _) => return unsigned(u32::MAX.into()),
        (Step::Leaf { leaf: Leaf::Uint64, .. }, _) => return unsigned(i64::MAX as u64),
        (Step::Leaf { leaf: Leaf::Sint32, .. }, _) => {
            out.extend(unsigned(u32::MAX.into()).iter().map(|bits| varint::unzigzag(*bits) as u64))
        }
        (Step::Leaf { leaf: Leaf::Sint64, .. }, _) => {
            out.extend(bits.iter().map(|bits| varint::unzigzag(*bits) as u64))
        }
        (Step::Leaf { .. }, _) => return bits,
        (_, CellKind::Decimal { scale }) => {
            out.extend(messages.map_while(|cell| cell.map_or(Some(0), |cell| decimal(bytes, cell, scale))))
        }
        _ => out.extend(messages.map_while(|cell| cell.map_or(Some(0), |cell| micros(bytes, cell, keeps_digits)))),
    }
    out
}

/// The values of a message that has no fields but those with these tags, in this order. A missing one is 0.
#[inline(always)]
fn parts<const COUNT: usize>(bytes: &[u8], cell: u64, tags: [u8; COUNT]) -> Option<[u64; COUNT]> {
    let (mut at, mut parts) = ((cell >> 32) as usize, [0; COUNT]);
    let end = at.wrapping_add(cell as u32 as usize);
    for (part, tag) in parts.iter_mut().zip(tags) {
        if at < end && bytes[at] == tag {
            *part = field(bytes, &mut at)?.1;
        }
    }
    (at == end).then_some(parts)
}

#[inline(always)]
fn micros(bytes: &[u8], cell: u64, keeps_digits: bool) -> Option<u64> {
    let [seconds, nanos] = parts(bytes, cell, [1 << 3, 2 << 3])?;
    let is_plain =
        (seconds as i64).unsigned_abs() < 1 << 40 && nanos < 1_000_000_000 && (!keeps_digits || nanos % 1000 == 0);
    is_plain.then(|| seconds.wrapping_mul(1_000_000).wrapping_add(nanos / 1000))
}

#[inline(always)]
fn decimal(bytes: &[u8], cell: u64, wanted_scale: i32) -> Option<u64> {
    let [unscaled, _precision, scale] = parts(bytes, cell, [1 << 3 | SIZED as u8, 2 << 3, 3 << 3])?;
    let (word, length) = (bytes.get((unscaled >> 32) as usize..)?.first_chunk()?, unscaled as u32 as usize);
    ((1..=8).contains(&length) && scale == wanted_scale as u64).then(|| decimal_cell(*word, length))
}
