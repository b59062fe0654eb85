//! A query's result, which the client takes at its own pace.

use std::collections::VecDeque;
use std::rc::Rc;

use bytes::BytesMut;
use pgwire::messages::PgWireBackendMessage;
use pgwire::messages::data::{DataRow, FieldDescription, RowDescription};

use super::error::{Result, SqlError, state};
use super::socket::Socket;
use super::types::{self, Type};
use super::warden::Reading;
use super::{binary, text};
use crate::duckdb::{Cell, Row, Rows};

const MOST_COLUMNS: usize = i16::MAX as usize;

#[derive(Clone, PartialEq)]
pub(super) struct Column {
    name: String,
    ty: Type,
    modifier: i32,
}

pub(super) struct Portal<'a> {
    pub columns: Vec<Column>,
    fetched: VecDeque<Row>,
    /// About how much memory the rows take that were fetched ahead.
    pub held_bytes: usize,
    rest: Rest<'a>,
}

enum Rest<'a> {
    /// Dropped in this order.
    Running(Rows<'a>, #[expect(dead_code, reason = "it keeps the transaction open")] Rc<Reading<'a>>),
    Ended,
    Failed(SqlError),
}

/// Which columns go as bytes: none, all, or those whose code is 1.
#[derive(Clone, Default)]
pub(super) struct Formats(pub Vec<i16>);

impl Formats {
    pub(super) fn is_binary(&self, column: usize) -> bool {
        self.0.get(if self.0.len() == 1 { 0 } else { column }) == Some(&1)
    }
}

pub(super) fn description(columns: &[Column], formats: &Formats) -> PgWireBackendMessage {
    let field = |(place, Column { name, ty, modifier }): (usize, &Column)| {
        let name = name.replace('\0', "\u{fffd}");
        FieldDescription::new(name, 0, 0, ty.oid(), ty.bytes(), *modifier, formats.is_binary(place).into())
    };
    PgWireBackendMessage::RowDescription(RowDescription::new(columns.iter().enumerate().map(field).collect()))
}

impl<'a> Portal<'a> {
    pub(super) fn new(rows: Rows<'a>, reading: Rc<Reading<'a>>) -> Result<Self> {
        let column = |(name, ty): (String, String)| Column { name, ty: Type::of(&ty), modifier: types::modifier(&ty) };
        let columns: Vec<_> = rows.column_types()?.into_iter().map(column).collect();
        if columns.len() > MOST_COLUMNS {
            return Err(SqlError::new(
                state::PROGRAM_LIMIT_EXCEEDED,
                format!("a result has at most {MOST_COLUMNS} columns"),
            ));
        }
        Ok(Self { columns, fetched: VecDeque::new(), held_bytes: 0, rest: Rest::Running(rows, reading) })
    }

    /// One row with one text.
    pub(super) fn of_text(name: &str, text: &str) -> Self {
        let columns = vec![Column { name: name.to_owned(), ty: Type::TEXT, modifier: -1 }];
        Self { columns, fetched: [vec![Cell::Text(text.to_owned())]].into(), held_bytes: 0, rest: Rest::Ended }
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.rest, Rest::Running(..))
    }

    /// Gives its transaction up. The client learns why when it comes to the rows that are missing.
    pub(super) fn stop(&mut self, reason: &SqlError) {
        if self.is_running() {
            self.rest = Rest::Failed(reason.clone());
        }
    }

    /// Fetches the rest into `room` bytes, since DuckDB runs one query at a time for a connection.
    pub(super) fn fetch_rest(&mut self, room: usize) {
        while self.is_running() {
            let before = self.fetched.len();
            if self.held_bytes > room {
                let error = SqlError::new(
                    state::PROGRAM_LIMIT_EXCEEDED,
                    "the result was too large to keep while another query ran",
                );
                self.stop(&error.hint("Read it to its end first, or use a connection for each."));
            } else if self.fetch().is_ok() {
                self.held_bytes += self.fetched.range(before..).flatten().map(bytes_of).sum::<usize>();
            }
        }
    }

    fn fetch(&mut self) -> Result<()> {
        if let Rest::Running(rows, _) = &mut self.rest {
            match rows.next_chunk() {
                Ok(Some(chunk)) => self.fetched.extend(chunk),
                Ok(None) => self.rest = Rest::Ended,
                Err(error) => self.rest = Rest::Failed(error.into()),
            }
        }
        if let Rest::Failed(error) = &self.rest { Err(error.clone()) } else { Ok(()) }
    }

    /// Sends up to `most` rows, and says how many.
    pub(super) fn send(&mut self, most: Option<u64>, formats: &Formats, socket: &mut Socket) -> Result<u64> {
        let mut sent = 0;
        while most != Some(sent) {
            match self.fetched.pop_front() {
                Some(row) => {
                    socket.queue(self.encode(row, formats)?)?;
                    socket.flush_if_full()?;
                    sent += 1;
                }
                None if matches!(self.rest, Rest::Ended) => break,
                None => socket.control.check().and_then(|()| self.fetch())?,
            }
        }
        Ok(sent)
    }

    fn encode(&self, row: Row, formats: &Formats) -> Result<PgWireBackendMessage> {
        let mut data = BytesMut::new();
        for (place, (cell, Column { name, ty, .. })) in row.into_iter().zip(&self.columns).enumerate() {
            let unsendable = || {
                SqlError::new(state::NUMERIC_VALUE_OUT_OF_RANGE, format!("a value of {name} can be sent only as text"))
            };
            let bytes = match (cell, formats.is_binary(place)) {
                (Cell::List(items), is_binary) if ty.is_array => {
                    let items: Vec<_> = items.into_iter().map(|item| text::scalar(item, ty.scalar)).collect();
                    Some(if is_binary {
                        binary::encode_array(&items, ty.scalar).ok_or_else(unsendable)?
                    } else {
                        text::array(&items).into()
                    })
                }
                (cell, true) => text::scalar(cell, ty.scalar)
                    .map(|text| binary::encode(&text, ty.scalar).ok_or_else(unsendable))
                    .transpose()?,
                (cell, false) => text::scalar(cell, ty.scalar).map(String::into_bytes),
            };
            binary::put_sized(&mut data, bytes.as_deref());
        }
        Ok(PgWireBackendMessage::DataRow(DataRow::new(data, self.columns.len() as i16)))
    }
}

fn bytes_of(cell: &Cell) -> usize {
    size_of::<Cell>()
        + match cell {
            Cell::List(items) => items.iter().map(bytes_of).sum(),
            Cell::Object(members) => members.iter().map(|(key, cell)| key.len() + bytes_of(cell)).sum(),
            scalar => scalar.text().map_or(0, str::len),
        }
}
