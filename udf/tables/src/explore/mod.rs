//! Questions about topics that are answered with a few rows.

mod connections;
mod inspect;
mod metadata;
mod topics;

use crate::listing::Listing;

/// Every table function that takes properties, but `kafka_import`.
pub const LISTINGS: &[Listing] =
    &[metadata::LISTING, topics::LISTING, inspect::LISTING, connections::LISTING, crate::check::LISTING];
