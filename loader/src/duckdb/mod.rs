//! A safe wrapper over the little of DuckDB's v2 C API that the program needs. All its `unsafe` code is here.
//!
//! The library is opened at run time. Linking `libduckdb-sys` would not work: Cargo unifies features across the
//! workspace, so the program would get the extension's function table instead of the functions.

mod api;
mod arguments;
mod cell;
mod column;
mod connection;
mod error;
mod instance;
mod rows;
mod tokens;

pub(crate) use arguments::Argument;
pub use cell::{Cell, Nesting};
pub use connection::Connection;
pub(crate) use connection::Monitor;
pub(crate) use error::{Error, ErrorKind, Result};
pub(crate) use instance::Instance;
pub use rows::Row;
pub(crate) use rows::Rows;
pub(crate) use tokens::Token;
