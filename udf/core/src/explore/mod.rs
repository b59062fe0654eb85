//! Questions about topics that are answered with a few rows.

mod connections;
mod group_offsets;
mod inspect;
mod metadata;
mod topics;

use crate::Result;
use crate::properties::Properties;
use crate::rows::Rows;
use crate::types::Column;

/// A table function that takes properties.
pub struct Listing {
    pub name: &'static str,
    pub description: &'static str,
    pub example: &'static str,
    pub columns: fn() -> Vec<Column>,
    pub fill: fn(&Properties, &mut Rows) -> Result<()>,
}

pub const LISTINGS: &[Listing] = &[
    metadata::LISTING,
    topics::LISTING,
    inspect::LISTING,
    group_offsets::LISTING,
    connections::LISTING,
    crate::check::LISTING,
];
