//! Finds the tables that a request names, or the places for those that it is to make.

use std::sync::Arc;

use kafka_import_base::{Column, Error, ErrorKind, ReadType, Result, quote};
use kafka_import_codec::Matched;
use kafka_import_engine::{BareScan, KeptClients, Retention, needs_staging};
use kafka_import_request::key;

use super::expand::two_statements;
use super::request::{Request, RunKind};
use super::topic_tables::Membership;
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
    /// Whether that has to wait for the topic's first record.
    pub waits: bool,
    pub membership: Option<Membership>,
    pub kept: KeptClients,
}

impl Located {
    pub(super) fn new(
        id: &str,
        request: Request,
        catalog: Arc<Catalog>,
        membership: Option<Membership>,
        kept: KeptClients,
        read_type: ReadType,
    ) -> Result<Self> {
        let properties = request.own_properties()?;
        let creates =
            properties.flag(key::CREATE_TABLE) && (request.kind.is_import() || request.kind == RunKind::Rehearsal);
        let (mut inferred, mut waits) = (None, false);
        let has_changes = properties.given(key::CDC_FORMAT).is_some();
        let into = match catalog.find(&request.into) {
            _ if request.into.is_schema() => {
                let by_default = request.may_be_per_topic() && !properties.mentions(key::CREATE_TABLE);
                catalog.schema_for(&request.into, creates || by_default)?
            }
            Some(table) if creates && !table.is(&catalog.place_for(&request.into)?) => {
                return Err(Error::new(format!("CREATE_TABLE would make a second table beside {}", table.sql_name()))
                    .hint("Leave CREATE_TABLE out, or write the table's full name."));
            }
            Some(table) => table,
            // A topic without records has a checkpoint, and no table yet.
            None if membership.is_some() && request.kind == RunKind::Reset => catalog.place_for(&request.into)?,
            None if creates && has_changes => catalog.place_for(&request.into)?,
            None if creates => {
                let mut table = catalog.place_for(&request.into)?;
                let in_two_steps = |cause: &str| needs_staging(cause, &two_statements(&request, &properties));
                if request.kind == RunKind::Import && !catalog.has_schema_of(&table) {
                    return Err(in_two_steps(&format!("the schema of {} is missing", table.shown())));
                }
                let (columns, matched) = match BareScan::columns_for_table(kept.settings(properties.clone())?) {
                    Err(error) if error.kind != ErrorKind::NothingToInferFrom || request.into != request.owner => {
                        return Err(error);
                    }
                    Err(error) if request.kind == RunKind::Import => return Err(in_two_steps(&error.fact)),
                    Err(error) => {
                        waits = true;
                        BareScan::no_columns_yet(
                            &properties,
                            format!("{}, so a later import will make the table", error.fact),
                        )?
                    }
                    Ok(found) => found,
                };
                table.define(&columns);
                inferred = Some((columns, matched));
                table
            }
            None => return Err(catalog.missing(&request.into, request.enclosed.is_none())),
        };
        let owner = match catalog.find(&request.owner) {
            _ if request.into.is_schema() => into.clone(),
            Some(table) => table,
            None if catalog.place_for(&request.owner).is_ok_and(|place| place.is(&into)) => into.clone(),
            None => return Err(catalog.missing(&request.owner, true)),
        };
        let database = catalog.bookkeeping_database(&request.owner).to_owned();
        for table in [&owner, &into] {
            catalog.check_database(table, &database)?;
            table.check_offset_columns(read_type)?;
        }
        if !into.is(&owner) && request.enclosed.is_some() {
            return Err(Error::new(format!(
                "TABLE_NAME is {}, and the statement writes {}",
                owner.shown(),
                into.shown()
            ))
            .hint("The statement's own table keeps the checkpoint. Leave TABLE_NAME out."));
        } else if !into.is(&owner) {
            let hint = "Put the import inside the INSERT that fills the final table.";
            Retention::refuse(&properties, "an import into a staging table", hint)?;
        }
        Ok(Self { id: id.to_owned(), request, catalog, owner, database, into, inferred, waits, membership, kept })
    }

    pub(super) fn books_query(&self) -> String {
        if !self.catalog.has_bookkeeping(&self.database, "tables") {
            return "SELECT '{}'".to_owned();
        }
        let kafka = quote::qualified(&[&self.database, "_kafka"]);
        let members = self.request.may_be_per_topic().then(|| self.catalog.members_of(&self.owner));
        Books::query(&kafka, &self.owner, members.as_deref(), self.catalog.has_mark_column(&self.database))
    }
}
