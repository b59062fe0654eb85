pub mod error;
pub mod sql;
pub mod statement;
pub mod text;

pub use error::{Error, Result};
