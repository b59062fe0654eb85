//! JSON, bare or behind a registry's prefix.

mod connect;
mod describe;
pub(crate) mod events;
mod read;
mod shortcut;

use std::borrow::Cow;
use std::sync::Arc;

pub use connect::ConnectJson;
pub(crate) use describe::{describe_number, describe_text};
use jiter::{Jiter, Peek};
use kafka_import_base::ColumnType;
use read::Reader;
use shortcut::Shortcut;

use super::fault::{Decoded, Fault};
use super::schema_id::{id_header, split_id};
use super::selection::{FieldHistory, Selection, Target};
use super::{Decoder, FieldNaming, Format, Payload, Row};

/// The format `json`.
pub struct Json;

impl Format for Json {
    fn fields(&self) -> FieldNaming {
        FieldNaming::SelfNamed
    }

    fn describe(&self, payload: Payload, _: &mut FieldHistory) -> Decoded<ColumnType> {
        describe_document(&document(payload)?)
    }

    fn decoder(self: Arc<Self>, selection: Arc<Selection>) -> Box<dyn Decoder> {
        Box::new(JsonDecoder { selection, shortcut: Shortcut::default(), scratch: Vec::new() })
    }
}

struct JsonDecoder {
    selection: Arc<Selection>,
    shortcut: Shortcut,
    /// Where the parser puts strings that have escapes.
    scratch: Vec<u8>,
}

impl Decoder for JsonDecoder {
    fn decode(&mut self, payload: Payload, row: &mut Row) -> Decoded {
        let text = document(payload)?;
        for target in &self.selection.targets {
            read_document(&text, target, row)?;
        }
        if self.selection.looks_inside() && self.shortcut.read(&text, &self.selection, row).is_none() {
            self.selection.fields.iter().for_each(|field| undo(&field.selection, row));
            let mut reader = Reader {
                tokens: tokens(&text, std::mem::take(&mut self.scratch)),
                new_fields: row.new_fields,
                declared: None,
            };
            let peek = reader.tokens.peek()?;
            reader.inside(peek, &self.selection, row.columns, row.index)?;
            reader.tokens.finish()?;
            self.scratch = reader.tokens.into_tape();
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
    let column = &mut row.columns[target.column];
    let mut reader = Reader { tokens: tokens(text, Vec::new()), new_fields: row.new_fields, declared: None };
    match reader.tokens.peek()? {
        peek if peek != Peek::Null && column.ty().holds_documents() => reader.copy(peek, column)?,
        peek => reader.whole(peek, target, column, row.index)?,
    }
    Ok(reader.tokens.finish()?)
}

/// Reads a JSON text that is part of a record, as a field of a JSON record would be read.
pub(crate) fn read_selected(text: &[u8], selection: &Selection, row: &mut Row) -> Decoded {
    let mut reader = Reader { tokens: tokens(text, Vec::new()), new_fields: row.new_fields, declared: None };
    let peek = reader.tokens.peek()?;
    reader.select(peek, selection, row.columns, row.index)?;
    Ok(reader.tokens.finish()?)
}

fn describe_document(text: &[u8]) -> Decoded<ColumnType> {
    let mut tokens = tokens(text, Vec::new());
    let peek = tokens.peek()?;
    let ty = describe::describe(&mut tokens, peek, 0)?;
    tokens.finish()?;
    Ok(ty)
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
