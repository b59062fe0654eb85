//! JSON, bare or behind a registry's prefix.

mod columns;
mod connect;
mod describe;
pub(crate) mod events;
mod idioms;
mod read;
mod shortcut;
mod surrogates;
mod text;

use std::borrow::Cow;
use std::sync::Arc;

use columns::{KeyOrder, Positions};
pub use connect::ConnectJson;
use connect::ConnectSchema;
pub(crate) use connect::JsonSchema;
use describe::describe_document;
pub(crate) use describe::describe_number;
use jiter::{Jiter, Peek};
use kafka_import_base::ColumnType;
use read::Reader;
use shortcut::Shortcut;
use surrogates::despite_half_characters;

use super::fault::{Decoded, Fault};
use super::run::{Payloads, Room};
use super::schema_id::{id_header, split_id};
use super::selection::{Selection, Target};
use super::{Decoder, FieldNaming, Format, Payload, Row, Survey, lines};

/// The format `json`.
pub struct Json;

impl Format for Json {
    fn fields(&self) -> FieldNaming {
        FieldNaming::SelfNamed
    }

    fn describe(&self, payload: Payload, survey: &mut Survey) -> Decoded<ColumnType> {
        describe_document(&document(payload)?, None, survey.conversions)
    }

    fn describe_lines(&self, payload: Payload, survey: &mut Survey) -> Decoded<ColumnType> {
        describe_lines(&document(payload)?, None, survey)
    }

    fn decoder(self: Arc<Self>, selection: Arc<Selection>) -> Box<dyn Decoder> {
        Box::new(JsonDecoder::new(selection))
    }
}

fn describe_lines(text: &[u8], declared: Option<&ConnectSchema>, survey: &Survey) -> Decoded<ColumnType> {
    let describe = |line| describe_document(line, declared, survey.conversions);
    lines(text).try_fold(ColumnType::Unknown, |ty, line| Ok(ty.merge(describe(line)?)))
}

struct JsonDecoder {
    selection: Arc<Selection>,
    shortcut: Shortcut,
    /// Of the shortcut's keys.
    order: KeyOrder,
    positions: Positions,
    /// Where the parser puts strings that have escapes.
    scratch: Vec<u8>,
}

impl Decoder for JsonDecoder {
    fn decode_run(&mut self, payloads: Payloads, room: &mut Room, row: &mut Row) -> Option<Decoded<usize>> {
        let Self { selection, shortcut, order, positions, .. } = self;
        let bytes = Some(payloads.run.bytes).filter(|_| selection.targets.is_empty() && selection.looks_inside())?;
        payloads.bodies(&mut positions.bodies, |payload| match document(payload) {
            Ok(Cow::Borrowed(text)) => Some(((), text.len())),
            _ => None,
        })?;
        if order.is_empty() {
            order.learn(positions.bodies[0].of(bytes)?, shortcut, selection, row)?;
        }
        let read = positions.read((order, shortcut, selection), bytes, room, row);
        // The run may have ended at a key that was not known in its place.
        if let Some(object) = read.as_ref().ok().and_then(|count| positions.bodies.get(*count)?.of(bytes)) {
            order.learn(object, shortcut, selection, row);
        }
        Some(read)
    }

    fn decode(&mut self, payload: Payload, row: &mut Row) -> Decoded {
        self.read(&document(payload)?, row)
    }

    fn decode_lines(&mut self, payload: Payload, row: &mut Row) -> Decoded {
        row.fill_from(lines(&document(payload)?), |line, row| self.read(line, row))
    }
}

impl JsonDecoder {
    fn new(selection: Arc<Selection>) -> Self {
        Self {
            selection,
            shortcut: Shortcut::default(),
            order: KeyOrder::default(),
            positions: Positions::default(),
            scratch: Vec::new(),
        }
    }

    #[inline]
    fn read(&mut self, text: &[u8], row: &mut Row) -> Decoded {
        for target in &self.selection.targets {
            read_document(text, target, row)?;
        }
        if self.selection.looks_inside() && self.shortcut.read(text, &self.selection, row).is_none() {
            return self.read_fields(text, row);
        }
        Ok(())
    }

    #[inline(never)]
    fn read_fields(&mut self, text: &[u8], row: &mut Row) -> Decoded {
        let known = row.new_fields.0.len();
        despite_half_characters(text, |text| {
            self.selection.fields.iter().for_each(|field| undo(&field.selection, row));
            self.selection.items.iter().for_each(|(_, item)| undo(item, row));
            let mut reader = Reader::new(text, row.new_fields, row.conversions);
            reader.tokens = tokens(text, std::mem::take(&mut self.scratch));
            let peek = reader.tokens.peek()?;
            reader.inside(peek, &self.selection, row.columns, row.index)?;
            reader.tokens.finish()?;
            self.scratch = reader.tokens.into_tape();
            Ok(())
        })?;
        // A key that it took for a selected one may have turned out to be a field of its own.
        if row.new_fields.0.len() > known {
            (self.shortcut, self.order) = Default::default();
        }
        Ok(())
    }
}

fn undo(selection: &Selection, row: &mut Row) {
    selection.targets.iter().for_each(|target| row.columns[target.column].truncate(row.index));
    selection.fields.iter().for_each(|field| undo(&field.selection, row));
    selection.items.iter().for_each(|(_, item)| undo(item, row));
}

/// Reads a whole JSON text into one column. A text column gets the document, so a string keeps its quotes.
pub(crate) fn read_document(text: &[u8], target: &Target, row: &mut Row) -> Decoded {
    despite_half_characters(text, |text| {
        let column = &mut row.columns[target.column];
        column.truncate(row.index);
        let mut reader = Reader::new(text, row.new_fields, row.conversions);
        match reader.tokens.peek()? {
            peek if peek != Peek::Null && column.ty().holds_documents() => reader.copy(peek, column)?,
            peek => reader.whole(peek, target, column, row.index)?,
        }
        Ok(reader.tokens.finish()?)
    })
}

/// Reads a JSON text that is part of a record, as a field of a JSON record would be read.
pub(crate) fn read_selected(text: &[u8], selection: &Selection, row: &mut Row) -> Decoded {
    read_declared(text, None, selection, row)
}

fn read_declared(text: &[u8], declared: Option<&ConnectSchema>, selection: &Selection, row: &mut Row) -> Decoded {
    let mut is_again = false;
    despite_half_characters(text, |text| {
        if std::mem::replace(&mut is_again, true) {
            undo(selection, row);
        }
        let mut reader = Reader { declared, ..Reader::new(text, row.new_fields, row.conversions) };
        let peek = reader.tokens.peek()?;
        reader.select(peek, selection, row.columns, row.index)?;
        Ok(reader.tokens.finish()?)
    })
}

/// Reads a field's text for a path that goes on into it, or for a nested column.
pub(crate) fn read_embedded(text: &[u8], selection: &Selection, row: &mut Row) -> Decoded {
    // A line of a log may start with a bracket too.
    let wants_list = !selection.items.is_empty() || !selection.targets.is_empty();
    if may_be_document(text) && (wants_list || text.trim_ascii_start().starts_with(b"{")) {
        return read_selected(text, selection, row);
    }
    if selection.wants_all && row.conversions.null_text.as_ref().is_none_or(|null| null.as_bytes() != text) {
        return Err(has_no_fields());
    }
    selection
        .targets
        .iter()
        .try_for_each(|target| row.columns[target.column].push(super::scalar::Scalar::text_or_bytes(text)))
}

fn has_no_fields() -> Fault {
    Fault::new("it is not a JSON object, so it has no fields")
}

/// Whether it starts like an object or an array.
pub(crate) fn may_be_document(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start(), [b'{' | b'[', ..])
}

pub(crate) fn is_document(text: &[u8]) -> bool {
    let mut tokens = tokens(text, Vec::new());
    tokens.next_skip().and_then(|()| tokens.finish()).is_ok()
}

/// Python's encoder, among others, writes NaN and Infinity.
fn tokens(text: &[u8], scratch: Vec<u8>) -> Jiter<'_> {
    Jiter::with_tape(text, scratch).with_allow_inf_nan()
}

/// The JSON text in a payload, as UTF-8 without a prefix or a byte-order mark.
#[inline]
fn document(payload: Payload<'_>) -> Decoded<Cow<'_, [u8]>> {
    if matches!(payload.bytes, [b'{', 1..=255, ..]) {
        return Ok(payload.bytes.into());
    }
    let bytes = match (payload.bytes, split_id(payload.bytes)) {
        // Big-endian UTF-16 starts with a zero byte too, but no schema id is that large.
        ([0, 1..=255, 0, ..], _) | (_, None) => payload.bytes,
        _ if id_header(payload).is_some() => payload.bytes,
        (_, Some((_, body))) => body,
    };
    let (encoding, bytes) = match bytes {
        [0xef, 0xbb, 0xbf, rest @ ..] => return Ok(rest.into()),
        [0xff, 0xfe, rest @ ..] => (encoding_rs::UTF_16LE, rest),
        [0xfe, 0xff, rest @ ..] => (encoding_rs::UTF_16BE, rest),
        [b'{' | b'[', 0, ..] => (encoding_rs::UTF_16LE, bytes),
        [0, b'{' | b'[', ..] => (encoding_rs::UTF_16BE, bytes),
        _ => return Ok(bytes.into()),
    };
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
    Ok(text.ok_or_else(|| Fault::new("it starts like UTF-16 but is not"))?.into_owned().into_bytes().into())
}
