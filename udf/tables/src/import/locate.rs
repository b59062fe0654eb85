//! Finds the tables that a request names, or the places for those that it is to make.

use std::sync::Arc;

use kafka_import_base::{Column, Error, ReadType, Result, quote};
use kafka_import_codec::Matched;
use kafka_import_engine::BareScan;
use kafka_import_request::key;

use super::request::{Request, RunKind};
use crate::table::{Books, Catalog, Table};

/// A run whose tables have been found.
pub(super) struct Located {
    pub id: String,
    pub request: Request,
    pub catalog: Arc<Catalog>,
    /// The table that the checkpoint belongs to, and the database that keeps its books.
    pub owner: Table,
    pub database: String,
    /// The table that gets the rows.
    pub into: Table,
    /// For a table that is about to be made: its columns, and the fields that they were inferred from.
    pub inferred: Option<(Vec<Column>, Matched)>,
}

impl Located {
    pub(super) fn new(id: &str, request: Request, catalog: Catalog, read_type: ReadType) -> Result<Self> {
        let properties = request.own_properties()?;
        let creates =
            properties.flag(key::CREATE_TABLE) && (request.kind.is_import() || request.kind == RunKind::Rehearsal);
        let mut inferred = None;
        let has_changes = properties.given(key::CDC_FORMAT).is_some();
        let into = match catalog.find(&request.into) {
            _ if request.into.is_schema() => catalog.schema_for(&request.into, creates)?,
            Some(table) if creates && !table.is(&catalog.place_for(&request.into)?) => {
                return Err(Error::new(format!("CREATE_TABLE would make a second table beside {}", table.sql_name()))
                    .hint("Leave CREATE_TABLE out, or write the table's full name."));
            }
            Some(table) => table,
            None if creates && has_changes => catalog.place_for(&request.into)?,
            None if creates => {
                let mut table = catalog.place_for(&request.into)?;
                let (columns, matched) = BareScan::columns_for_table(properties)?;
                table.define(&columns);
                inferred = Some((columns, matched));
                table
            }
            None => return Err(catalog.missing(&request.into)),
        };
        let owner = match catalog.find(&request.owner) {
            _ if request.into.is_schema() => into.clone(),
            Some(table) => table,
            None if catalog.place_for(&request.owner).is_ok_and(|place| place.is(&into)) => into.clone(),
            None => return Err(catalog.missing(&request.owner)),
        };
        let database = catalog.bookkeeping_database(&request.owner).to_owned();
        for table in [&owner, &into] {
            catalog.check_database(table, &database)?;
            table.check_offset_columns(read_type)?;
        }
        Ok(Self { id: id.to_owned(), request, catalog: Arc::new(catalog), owner, database, into, inferred })
    }

    pub(super) fn books_query(&self) -> String {
        if !self.catalog.has_bookkeeping(&self.database, "tables") {
            return "SELECT '{}'".to_owned();
        }
        let kafka = quote::qualified(&[&self.database, "_kafka"]);
        Books::query(&kafka, &self.owner, self.catalog.has_mark_column(&self.database))
    }
}
