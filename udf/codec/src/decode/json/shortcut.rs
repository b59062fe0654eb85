//! The fields of a JSON object, read at about twice the speed of the general reader where records look alike.
//!
//! Each key is guessed from the one before it, and plain values are read in place. Any other value goes to the general
//! reader, and so does the whole record at any surprise or error, so results and messages are always that reader's.

use std::collections::HashMap;

use super::read::{Reader, takes_text_as_it_is};
use super::text::{Literal, Plain, Text};
use crate::decode::scalar::{Scalar, TakesScalar};
use crate::decode::selection::Selection;
use crate::decode::{ColumnBuilder, Row};

/// Where keys are data, such as ids, there is nothing to learn.
const MOST_KEYS: usize = 4096;
const LONGEST_KEY: usize = 256;
/// Stands before an object's first key.
const START: usize = 0;

pub(super) struct Shortcut {
    keys: Vec<Key>,
    places: HashMap<Vec<u8>, usize>,
}

struct Key {
    /// With its quotes.
    written: Literal,
    role: Role,
    /// The key that came after this one last time.
    next: usize,
}

pub(super) enum Role {
    /// The value goes to one column, as it is.
    Column {
        field: usize,
        column: usize,
    },
    Field(usize),
    New(String),
    Unwanted,
}

impl Default for Shortcut {
    fn default() -> Self {
        Self {
            keys: vec![Key { written: Literal::default(), role: Role::Unwanted, next: START }],
            places: HashMap::new(),
        }
    }
}

impl Shortcut {
    /// `None` if the record is left to the general reader. Part of the row may then have been written.
    pub(super) fn read(&mut self, document: &[u8], selection: &Selection, row: &mut Row) -> Option<()> {
        let (mut text, mut key) = (Text(document), START);
        text.expect(b'{')?;
        loop {
            key = self.key_after(key, &mut text, selection, row)?;
            text.expect(b':')?;
            read_value(&self.keys[key].role, &mut text, selection, row)?;
            if text.expect(b',').is_none() {
                return text.expect(b'}').filter(|()| text.0.is_empty());
            }
        }
    }

    #[inline(always)]
    fn key_after(&mut self, last: usize, text: &mut Text, selection: &Selection, row: &Row) -> Option<usize> {
        match &self.keys[self.keys[last].next] {
            guess if guess.written.starts(text.0) => text.0 = &text.0[guess.written.len()..],
            _ => self.keys[last].next = self.learn(text.string()?, selection, row)?,
        }
        Some(self.keys[last].next)
    }

    pub(super) fn role(&self, key: usize) -> &Role {
        &self.keys[key].role
    }

    /// The place of the key that is written so between its quotes.
    #[inline(never)]
    pub(super) fn learn(&mut self, name: &[u8], selection: &Selection, row: &Row) -> Option<usize> {
        if let Some(&place) = self.places.get(name) {
            return Some(place);
        }
        let text = str::from_utf8(name).ok().filter(|_| self.keys.len() < MOST_KEYS && name.len() <= LONGEST_KEY)?;
        let role = match selection
            .find_unless_new(text, 0, row.new_fields)
            .map(|found| (found.index, &selection.fields[found.index].selection))
        {
            Some((field, wanted)) => match wanted.targets.as_slice() {
                [to] if !wanted.looks_inside() && takes_text_as_it_is(row.columns[to.column].ty()) => {
                    Role::Column { field, column: to.column }
                }
                _ => Role::Field(field),
            },
            None => selection.new_field(text).map_or(Role::Unwanted, Role::New),
        };
        self.places.insert(name.to_vec(), self.keys.len());
        self.keys.push(Key { written: Literal::new([b"\"", name, b"\""].concat()), role, next: START });
        Some(self.keys.len() - 1)
    }
}

#[inline(always)]
pub(super) fn read_value(role: &Role, text: &mut Text, selection: &Selection, row: &mut Row) -> Option<()> {
    match *role {
        Role::Column { column, .. } if row.columns[column].rows() == row.index => {
            let column = &mut row.columns[column];
            let pushed = match text.plain_value() {
                Some(Plain::Null) => {
                    column.push_null();
                    Ok(())
                }
                Some(Plain::Bool(flag)) => column.push(Scalar::Bool(flag)),
                Some(Plain::Number(digits)) => column.push(Scalar::Number(digits)),
                Some(Plain::String(bytes)) if bytes.is_ascii() => column.take_string(bytes),
                Some(Plain::String(bytes)) => column.push(Scalar::Text(simdutf8::basic::from_utf8(bytes).ok()?)),
                None => return read_generally(role, text, selection, row),
            };
            pushed.ok()
        }
        Role::Unwanted if text.plain_value().is_some() => Some(()),
        _ => read_generally(role, text, selection, row),
    }
}

#[inline(never)]
fn read_generally(role: &Role, text: &mut Text, selection: &Selection, row: &mut Row) -> Option<()> {
    let mut reader = Reader::new(text.0, row.new_fields, row.conversions);
    let peek = reader.tokens.peek().ok()?;
    match role {
        Role::Column { field, .. } | Role::Field(field) => {
            let wanted = &selection.fields[*field].selection;
            // Which of two keys for one column wins depends on how each is spelled.
            if is_filled(wanted, row.columns, row.index) {
                return None;
            }
            reader.select(peek, wanted, row.columns, row.index).ok()?;
        }
        Role::New(path) => reader.new_field(peek, path).ok()?,
        Role::Unwanted => reader.tokens.known_skip(peek).ok()?,
    }
    text.0 = &text.0[reader.tokens.current_index()..];
    Some(())
}

fn is_filled(selection: &Selection, columns: &[ColumnBuilder], row: usize) -> bool {
    selection.targets.iter().any(|target| columns[target.column].rows() > row)
        || selection.fields.iter().any(|field| is_filled(&field.selection, columns, row))
}
