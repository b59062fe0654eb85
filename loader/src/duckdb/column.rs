//! Turns DuckDB's vectors into cells.

use std::marker::PhantomData;
use std::{ptr, slice};

use super::api::{Handle, Owned, Str, call, get, own};
use super::{Cell, Connection, Nesting, Result};

const CAST_MODE_NORMAL: u32 = 0;

/// What a type's values become.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Scalar(fn(String) -> Cell),
    List,
    Struct,
    Map,
    Union,
    Variant,
}

impl Shape {
    /// # Safety
    /// `logical_type` must be a live type.
    pub(super) unsafe fn of(logical_type: Handle) -> Result<Self> {
        // SAFETY: by the caller's promise.
        let (id, name) = unsafe {
            (get!(logical_type_get_id(logical_type))?, get!(logical_type_get_name(logical_type))?.to_owned())
        };
        Ok(match id {
            10 => Self::Scalar(Cell::Boolean),
            // Signed integers; DECIMAL, FLOAT and DOUBLE; unsigned integers; BIGNUM; the 128-bit integers.
            11..=14 | 21..=23 | 28..=31 | 39 | 49..=50 => Self::Scalar(Cell::Number),
            100 => Self::Struct,
            // LIST, ARRAY and TUPLE.
            101 | 108 | 110 => Self::List,
            102 => Self::Map,
            107 => Self::Union,
            109 => Self::Variant,
            _ if name.eq_ignore_ascii_case("JSON") => Self::Scalar(Cell::Json),
            _ => Self::Scalar(Cell::Text),
        })
    }
}

/// A VARCHAR in a vector. A text of up to 12 bytes takes the place of `prefix` and `pointer`.
#[repr(C)]
struct StoredText {
    length: u32,
    prefix: [u8; 4],
    pointer: *const u8,
}

pub(super) struct ColumnReader<'a> {
    /// Casts with the connection's settings, such as its time zone.
    factory: Handle,
    varchar: Owned,
    nesting: Nesting,
    connection: PhantomData<&'a Connection>,
}

impl<'a> ColumnReader<'a> {
    pub(super) fn new(connection: &'a Connection, nesting: Nesting) -> Result<Self> {
        // SAFETY: the connection is alive, and its factory lives as long.
        unsafe {
            let factory = get!(connection_get_factory(connection.handle()))?;
            let varchar = own!(factory_create_type_from_text(factory, &Str::new("VARCHAR")), logical_type_destroy)?;
            Ok(Self { factory, varchar, nesting, connection: PhantomData })
        }
    }

    /// # Safety
    /// `vector` must be a live vector of `count` rows.
    pub(super) unsafe fn read(&self, vector: Handle, shape: Shape, count: u64) -> Result<Vec<Cell>> {
        // SAFETY: by the caller's promise.
        unsafe {
            match (shape, self.nesting) {
                (Shape::Scalar(cell), _) => self.read_as_text(vector, count, cell),
                (_, Nesting::AsText) => self.read_as_text(vector, count, Cell::Text),
                (_, Nesting::AsTree) => {
                    (0..count).map(|row| self.tree(&own!(vector_get_value(vector, row), value_destroy)?)).collect()
                }
            }
        }
    }

    /// One cast for the whole vector: taking values one by one allocates and binds a cast for each.
    unsafe fn read_as_text(&self, vector: Handle, count: u64, cell: fn(String) -> Cell) -> Result<Vec<Cell>> {
        // SAFETY: the cast leaves `count` VARCHARs in `texts`, which `chunk` keeps alive. Once flattened they are
        // in order, and each one that is not NULL has the layout of `StoredText`.
        unsafe {
            let chunk = own!(data_chunk_create(self.factory, &self.varchar.handle, 1), data_chunk_destroy)?;
            let texts = get!(data_chunk_get_vector(chunk.handle, 0))?;
            call!(vector_cast(self.factory, vector, texts, CAST_MODE_NORMAL, &mut false, ptr::null_mut()))?;
            call!(vector_flatten(texts))?;
            let view = get!(vector_get_view(texts))?;
            assert!(view.selection.is_null() && view.count >= count, "a flat vector holds its rows in order");
            let read_row = |row: usize| {
                if !view.validity.is_null() && (*view.validity.add(row / 64) >> (row % 64)) & 1 == 0 {
                    return Cell::Null;
                }
                let text = view.data.cast::<StoredText>().add(row);
                let length = (*text).length as usize;
                let start = if length <= 12 { (&raw const (*text).prefix).cast() } else { (*text).pointer };
                cell(String::from_utf8_lossy(slice::from_raw_parts(start, length)).into_owned())
            };
            Ok((0..count as usize).map(read_row).collect())
        }
    }

    /// DuckDB's own cast to JSON would be shorter, but it rounds the numbers of a nested JSON value.
    fn tree(&self, value: &Owned) -> Result<Cell> {
        // SAFETY: the value and its type are alive, and DuckDB checks each index.
        unsafe {
            if get!(value_is_null(value.handle))? {
                return Ok(Cell::Null);
            }
            let value_type = own!(value_get_logical_type(value.handle), logical_type_destroy)?;
            let count = get!(value_get_child_count(value.handle))?;
            let child = |index| own!(value_get_child(value.handle, index), value_destroy);
            let field = |index| {
                let mut name = Str::EMPTY;
                own!(logical_type_get_param(value_type.handle, index, &mut name), value_destroy)?;
                Ok((name.to_owned(), self.tree(&child(index)?)?))
            };
            let entry = |index: u64| Ok((self.text(&child(2 * index)?)?, self.tree(&child(2 * index + 1)?)?));
            Ok(match Shape::of(value_type.handle)? {
                Shape::Scalar(cell) => cell(self.text(value)?),
                Shape::List => Cell::List((0..count).map(|index| self.tree(&child(index)?)).collect::<Result<_>>()?),
                Shape::Struct => Cell::Object((0..count).map(field).collect::<Result<_>>()?),
                Shape::Map => Cell::Object((0..count / 2).map(entry).collect::<Result<_>>()?),
                Shape::Union => self.tree(&child(1)?)?,
                Shape::Variant => {
                    let json =
                        own!(factory_create_type_from_text(self.factory, &Str::new("JSON")), logical_type_destroy)?;
                    self.tree(&own!(value_cast(self.factory, value.handle, json.handle), value_destroy)?)?
                }
            })
        }
    }

    fn text(&self, value: &Owned) -> Result<String> {
        // SAFETY: the value is alive, and the text is copied while its owner is.
        unsafe {
            let text = own!(value_cast(self.factory, value.handle, self.varchar.handle), value_destroy)?;
            Ok(get!(value_get_varchar(text.handle))?.to_owned())
        }
    }
}
