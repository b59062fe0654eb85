//! Reads JSON as tokens, straight into the selected columns.

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};
use kafka_import_base::ColumnType;

use super::connect::ConnectSchema;
use super::describe::describe;
use crate::decode::fault::{Decoded, Fault};
use crate::decode::limits::too_deep;
use crate::decode::scalar::{Scalar, utf8};
use crate::decode::selection::{Selection, Target};
use crate::decode::{ColumnBuilder, NewFields};

impl From<JiterError> for Fault {
    #[cold]
    fn from(error: JiterError) -> Self {
        if error.error_type == JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) {
            return too_deep();
        }
        Fault::new(format!("it is not valid JSON: {} at byte {}", error.error_type, error.index))
    }
}

/// Recursion here is as deep as the selection; what lies deeper is skipped, within the parser's own limit.
pub(super) struct Reader<'j, 'a> {
    pub tokens: Jiter<'j>,
    pub new_fields: &'a mut NewFields,
    /// What a Connect schema says of the value that comes next.
    pub declared: Option<&'a ConnectSchema>,
}

impl Reader<'_, '_> {
    /// Reads the value that starts with `peek` into row `row` of `columns`.
    #[inline]
    pub(super) fn select(
        &mut self,
        peek: Peek,
        selection: &Selection,
        columns: &mut [ColumnBuilder],
        row: usize,
    ) -> Decoded {
        match selection.targets.as_slice() {
            [target] if !selection.looks_inside() => self.whole(peek, target, &mut columns[target.column], row),
            _ => self.select_several(peek, selection, columns, row),
        }
    }

    fn select_several(
        &mut self,
        peek: Peek,
        selection: &Selection,
        columns: &mut [ColumnBuilder],
        row: usize,
    ) -> Decoded {
        for target in &selection.targets {
            let mut again =
                Reader { tokens: self.tokens.clone(), new_fields: self.new_fields, declared: self.declared };
            again.whole(peek, target, &mut columns[target.column], row)?;
        }
        self.inside(peek, selection, columns, row)
    }

    pub(super) fn inside(
        &mut self,
        peek: Peek,
        selection: &Selection,
        columns: &mut [ColumnBuilder],
        row: usize,
    ) -> Decoded {
        match peek {
            Peek::Object => self.fields(selection, columns, row),
            Peek::Null => Ok(self.tokens.known_null()?),
            _ if selection.wants_all => {
                self.tokens.known_skip(peek)?;
                Err(Fault::new("it is not a JSON object, so it has no fields"))
            }
            Peek::Array => self.items(|reader, peek, index| match selection.item(index) {
                Some(item) => reader.select(peek, item, columns, row),
                None => Ok(reader.tokens.known_skip(peek)?),
            }),
            _ => Ok(self.tokens.known_skip(peek)?),
        }
    }

    fn fields(&mut self, selection: &Selection, columns: &mut [ColumnBuilder], row: usize) -> Decoded {
        let (mut expected, declared) = (0, self.declared);
        let mut key = self.tokens.known_object()?;
        while let Some(name) = key {
            self.declared = declared.and_then(|node| node.field(name));
            let found = selection.find(name, expected).filter(|found| {
                let mut targets = selection.fields[found.index].selection.targets.iter();
                found.exact || targets.all(|target| columns[target.column].rows() == row)
            });
            if let Some(found) = found {
                let field = &selection.fields[found.index];
                let peek = self.tokens.peek()?;
                self.select(peek, &field.selection, columns, row).map_err(|fault| fault.in_field(&field.name))?;
                expected = found.index + 1;
            } else if let Some(path) = selection.new_field(name) {
                let peek = self.tokens.peek()?;
                let ty = describe(&mut self.tokens, peek, 0)?;
                self.new_fields.add(&path, self.declared.map_or(ty, ConnectSchema::column_type));
            } else {
                self.tokens.next_skip()?;
            }
            key = self.tokens.next_key()?;
        }
        Ok(())
    }

    pub(super) fn items(&mut self, mut item: impl FnMut(&mut Self, Peek, usize) -> Decoded) -> Decoded {
        let mut next = self.tokens.known_array()?;
        let (mut index, declared) = (0, self.declared.and_then(ConnectSchema::item));
        while let Some(peek) = next {
            self.declared = declared;
            item(self, peek, index).map_err(|fault| fault.in_item(index))?;
            index += 1;
            next = self.tokens.array_step()?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn whole(&mut self, peek: Peek, target: &Target, column: &mut ColumnBuilder, row: usize) -> Decoded {
        // Of a repeated key, the last value counts.
        if column.rows() > row {
            column.truncate(row);
        }
        match peek {
            Peek::Null => {
                self.tokens.known_null()?;
                column.push_null();
                Ok(())
            }
            _ if self.declared.is_some_and(ConnectSchema::needs_conversion) => self.converted(peek, target, column),
            Peek::Object | Peek::Array => self.nested(peek, target, column),
            _ if matches!(column.ty(), ColumnType::Json) => self.copy(peek, column),
            Peek::String => column.push(Scalar::Text(self.tokens.known_str()?)),
            Peek::True | Peek::False => column.push(Scalar::Bool(self.tokens.known_bool(peek)?)),
            _ => column.push(Scalar::Number(self.tokens.known_number_bytes(peek)?)),
        }
    }

    #[inline(never)]
    pub(super) fn nested(&mut self, peek: Peek, target: &Target, column: &mut ColumnBuilder) -> Decoded {
        match (peek, column.ty()) {
            (_, ty) if ty.holds_documents() => self.copy(peek, column),
            (Peek::Object, ColumnType::Struct(_)) => {
                let row = column.rows();
                self.fields(&target.children, column.children(), row)?;
                column.end_struct();
                Ok(())
            }
            (Peek::Object, ColumnType::Map { .. }) => {
                let (entries, declared) = (column.children(), self.declared);
                let mut key = self.tokens.known_object()?;
                while let Some(name) = key {
                    let row = entries[0].rows();
                    self.declared = declared.and_then(|node| node.field(name));
                    entries[0].push(Scalar::Text(name))?;
                    let peek = self.tokens.peek()?;
                    self.select(peek, &target.children, entries, row)?;
                    key = self.tokens.next_key()?;
                }
                column.end_repeated()
            }
            (Peek::Array, ColumnType::List { .. }) => {
                let items = column.children();
                let first = items[0].rows();
                self.items(|reader, peek, index| reader.select(peek, &target.children, items, first + index))?;
                column.end_repeated()
            }
            (Peek::Array, _) => Err(column.refuse("an array")),
            _ => Err(column.refuse("an object")),
        }
    }

    pub(super) fn copy(&mut self, peek: Peek, column: &mut ColumnBuilder) -> Decoded {
        column.push_written(|out| copy_compact(&mut self.tokens, peek, out))
    }
}

/// Copies the value's text, less the white space between tokens. Numbers and strings stay as written.
pub(super) fn copy_compact(tokens: &mut Jiter, peek: Peek, out: &mut Vec<u8>) -> Decoded {
    let start = tokens.current_index();
    tokens.known_skip(peek)?;
    compact(utf8(tokens.slice_to_current(start))?.as_bytes(), out);
    Ok(())
}

fn compact(mut text: &[u8], out: &mut Vec<u8>) {
    let mut in_string = false;
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        at += 1;
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => at += 1,
            ..=b' ' if !in_string => {
                out.extend_from_slice(&text[..at - 1]);
                (text, at) = (&text[at..], 0);
            }
            _ => {}
        }
    }
    out.extend_from_slice(text);
}
