//! Reads a run of JSON objects key by key, where their keys come in one order. An object may leave any of them out.

use jiter::Jiter;
use kafka_import_base::{ColumnType, Span, TimeUnit};

use super::shortcut::{Role, Shortcut, read_value};
use super::text::{Literal, Text, plain_length, plain_number};
use crate::decode::column::{CellKind, Cells, text_cell, usual_micros};
use crate::decode::fault::{Decoded, Fault};
use crate::decode::run::{Room, shares_a_column};
use crate::decode::selection::Selection;
use crate::decode::{ColumnBuilder, Row};

/// The keys that objects have had, in their order.
#[derive(Default)]
pub(super) struct KeyOrder(Vec<Member>);

struct Member {
    /// Its place in the shortcut.
    key: usize,
    /// With its quotes and its colon.
    written: Literal,
    filled: Vec<usize>,
    /// For a column that takes plain values together.
    kind: Option<CellKind>,
}

impl KeyOrder {
    /// Adds the keys of an object, or starts afresh with them if they do not fit in. `None` if it is no plain object.
    pub(super) fn learn(
        &mut self,
        object: &[u8],
        shortcut: &mut Shortcut,
        selection: &Selection,
        row: &Row,
    ) -> Option<()> {
        /// Each key that an object lacks still takes a look.
        const MOST_FOR_EACH_KEY: usize = 8;
        let (mut tokens, mut own) = (Jiter::new(object), Vec::new());
        let mut name = tokens.next_object_bytes().ok()?;
        while let Some(written) = name {
            own.push(Member::new(written, shortcut, selection, row)?);
            name = tokens.next_skip().ok().and_then(|()| tokens.next_key_bytes().ok())?;
        }
        let mut known = std::mem::take(&mut self.0);
        let places: Vec<_> = own.iter().map(|member| known.iter().position(|known| known.key == member.key)).collect();
        if !places.iter().flatten().is_sorted_by(|one, next| one < next) || known.len() > MOST_FOR_EACH_KEY * own.len()
        {
            known.clear();
        }
        let (mut known, mut merged) = (known.into_iter().enumerate().peekable(), Vec::new());
        for (member, place) in own.into_iter().zip(places) {
            merged.extend(std::iter::from_fn(|| known.next_if(|(at, _)| Some(*at) < place)).map(|(_, known)| known));
            known.next_if(|(at, _)| Some(*at) == place);
            merged.push(member);
        }
        merged.extend(known.map(|(_, known)| known));
        (!shares_a_column(merged.iter().flat_map(|member| member.filled.iter().copied()))).then(|| self.0 = merged)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Member {
    fn new(name: &[u8], shortcut: &mut Shortcut, selection: &Selection, row: &Row) -> Option<Self> {
        let key = shortcut.learn(Some(name).filter(|name| !name.contains(&b'\\'))?, selection, row)?;
        let (filled, kind) = match *shortcut.role(key) {
            Role::Column { column, .. } => (vec![column], cell_kind(&row.columns[column])),
            Role::Field(field) => (selection.fields[field].selection.columns(), None),
            Role::New(_) | Role::Unwanted => (Vec::new(), None),
        };
        Some(Self { key, written: Literal::new([b"\"", name, b"\":"].concat()), filled, kind })
    }
}

fn cell_kind(column: &ColumnBuilder) -> Option<CellKind> {
    let kind = match column.ty() {
        ColumnType::Boolean => CellKind::Bool,
        ColumnType::Double => CellKind::Double,
        ColumnType::Timestamp { unit: TimeUnit::Micro, .. } if column.reads_iso_times() => {
            CellKind::Timestamp(TimeUnit::Micro)
        }
        ty => ty.digits().map_or(CellKind::Text, |(_, places)| CellKind::Decimal { scale: places.into() }),
    };
    // Cells cannot tell a null from a key that is left out.
    (column.takes_cells(kind) && !column.has_default()).then_some(kind)
}

/// Where each object of a run has got to, and the values of the key just read.
#[derive(Default)]
pub(super) struct Positions {
    pub bodies: Vec<Span>,
    /// What is left of each: it starts at a key, or is empty.
    rests: Vec<Span>,
    bits: Vec<u64>,
    gaps: Vec<bool>,
}

impl Positions {
    /// Gives how many of the objects have their rows.
    pub(super) fn read(
        &mut self,
        plan: (&KeyOrder, &Shortcut, &Selection),
        bytes: &[u8],
        room: &mut Room,
        row: &mut Row,
    ) -> Decoded<usize> {
        /// A value that is not plain seldom comes alone.
        const AFTER_AN_ODD_ONE: usize = 8;
        let ((KeyOrder(members), shortcut, selection), first) = (plan, row.index);
        self.rests.clear();
        self.rests.extend(self.bodies.iter().map_while(|body| match body.of(bytes)? {
            [b'{', b'"', ..] | [b'{', b' ', b'"', ..] => Some(inside_braces(*body, bytes)),
            _ => None,
        }));
        self.bits.resize(self.rests.len(), 0);
        self.gaps.resize(self.rests.len(), false);
        for member in members {
            let mut done = 0;
            while done < self.rests.len() {
                let mut singly = self.rests.len() - done;
                if let Some(kind) = member.kind {
                    let column = &mut row.columns[member.filled[0]];
                    let cells = done..done + self.gather(done, &member.written, kind, column.is_inferred(), bytes);
                    let (bits, gaps) = (&self.bits[cells.clone()], &self.gaps[cells.clone()]);
                    done += column.push_cells(Cells { kind, bits, gaps, gaps_are_absent: false, bytes });
                    if done < cells.end {
                        self.rests.truncate(done);
                    }
                    singly = (self.rests.len() - done).min(AFTER_AN_ODD_ONE);
                }
                row.index = first + done;
                let (rests, role) = (&mut self.rests[done..], shortcut.role(member.key));
                let read = room.one_by_one(singly, &member.filled, row, |record, row| {
                    read_member(&mut rests[record], &member.written, role, bytes, selection, row)
                        .ok_or_else(|| Fault::new("it is not plain"))
                });
                row.index = first;
                let read = read?;
                done += read;
                if read < singly {
                    self.rests.truncate(done);
                }
            }
        }
        Ok(self.rests.iter().take_while(|rest| rest.start == rest.end).count())
    }

    /// Reads plain values from object `first` on, and says how many there were.
    fn gather(&mut self, first: usize, key: &Literal, kind: CellKind, keeps_digits: bool, bytes: &[u8]) -> usize {
        match kind {
            CellKind::Text => self.gather_by(first, key, bytes, |text| {
                let length = plain_string(text)?.len();
                Some((text_cell(bytes.len().wrapping_sub(text.len()).wrapping_add(1), length), length.wrapping_add(2)))
            }),
            CellKind::Decimal { scale } => self.gather_by(first, key, bytes, |text| {
                let number = plain_number(text)?;
                Some((number.scaled(scale as usize)? as u64, number.length))
            }),
            CellKind::Double => self.gather_by(first, key, bytes, |text| {
                let number = plain_number(text)?;
                Some((number.double()?.to_bits(), number.length))
            }),
            CellKind::Bool => self.gather_by(first, key, bytes, |text| {
                let is_true = text.starts_with(b"true");
                (is_true || text.starts_with(b"false")).then(|| (is_true.into(), 5 - usize::from(is_true)))
            }),
            _ => self.gather_by(first, key, bytes, |text| {
                let time = plain_string(text)?;
                Some((usual_micros(time, keeps_digits)? as u64, time.len() + 2))
            }),
        }
    }

    /// `value` gives the bits of the value that a text starts with, and its length.
    #[inline(always)]
    fn gather_by(
        &mut self,
        first: usize,
        key: &Literal,
        bytes: &[u8],
        value: impl Fn(&[u8]) -> Option<(u64, usize)>,
    ) -> usize {
        let read = |rest: &mut Span| {
            let Some(at) = after_key(*rest, key, bytes) else { return Some((0, true)) };
            let text = bytes.get(at..)?;
            let ((bits, length), is_null) =
                if text.starts_with(b"null") { ((0, 4), true) } else { (value(text)?, false) };
            rest.start = after_separator(at.wrapping_add(length), rest.end, bytes)?;
            Some((bits, is_null))
        };
        let cells = self.bits[first..].iter_mut().zip(&mut self.gaps[first..]);
        let each = self.rests[first..].iter_mut().zip(cells);
        each.map_while(|(rest, (bits, gap))| read(rest).map(|cell| (*bits, *gap) = cell)).count()
    }
}

/// From its first key, and without the white space after it.
fn inside_braces(body: Span, bytes: &[u8]) -> Span {
    let text = body.of(bytes).unwrap_or_default();
    let space = text.iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count();
    Span { start: body.start + 1 + u32::from(text[1] == b' '), end: body.end - space as u32 }
}

fn read_member(
    rest: &mut Span,
    key: &Literal,
    role: &Role,
    bytes: &[u8],
    selection: &Selection,
    row: &mut Row,
) -> Option<()> {
    let Some(at) = after_key(*rest, key, bytes) else { return Some(()) };
    let mut text = Text(bytes.get(at..rest.end as usize)?);
    read_value(role, &mut text, selection, row)?;
    rest.start = after_separator(rest.end as usize - text.0.len(), rest.end, bytes)?;
    Some(())
}

#[inline(always)]
fn plain_string(text: &[u8]) -> Option<&[u8]> {
    let inside = text.strip_prefix(b"\"")?;
    let (string, rest) = inside.split_at_checked(plain_length(inside)?)?;
    rest.starts_with(b"\"").then_some(string)
}

/// Where the value starts, if the object goes on with that key.
#[inline(always)]
fn after_key(rest: Span, key: &Literal, bytes: &[u8]) -> Option<usize> {
    let is_next = rest.start < rest.end && key.starts(bytes.get(rest.start as usize..)?);
    is_next.then(|| after_space((rest.start as usize).wrapping_add(key.len()), bytes))
}

/// Where the next key starts, or the object's end.
#[inline(always)]
fn after_separator(at: usize, end: u32, bytes: &[u8]) -> Option<u32> {
    let next = at.wrapping_add(1);
    match bytes.get(at)? {
        b',' => Some(after_space(next, bytes)).filter(|next| *next < end as usize).map(|next| next as u32),
        b'}' => (next == end as usize).then_some(end),
        _ => None,
    }
}

/// Python's encoder, among others, writes one after each comma and colon.
#[inline(always)]
fn after_space(at: usize, bytes: &[u8]) -> usize {
    at.wrapping_add((bytes.get(at) == Some(&b' ')).into())
}
