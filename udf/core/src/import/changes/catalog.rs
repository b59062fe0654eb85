//! The tables that changes may go to, and what has become of them since the last import.

use serde::Deserialize;

use super::state::{State, TRANSACTIONS, scope};
use super::{Replication, Run, out_of_order};
use crate::cdc::options::Options;
use crate::resume::ResumeFrom;
use crate::sql::{fill, quote};
use crate::table::{ReadType, Table};
use crate::types::Column;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Existing {
    pub table: Table,
    /// A table that cannot be filled is an error only if changes go to it.
    pub columns: Result<Vec<Column>>,
    pub primary_key: Vec<String>,
    pub referenced_by: Option<String>,
}

/// A row of `tables.sql`.
#[derive(Deserialize)]
struct Entry {
    name: String,
    columns: Vec<(String, String, bool)>,
    primary_key: Option<Vec<String>>,
    referenced_by: Option<String>,
}

/// A query for the names, in lower case, of those of `tables` that have rows.
pub fn with_rows<'a>(tables: impl Iterator<Item = &'a Table>) -> String {
    let name = |table: &Table| {
        format!("if(EXISTS (FROM {} LIMIT 1), {}, NULL)", table.sql_name(), quote::literal(&scope(&table.name)))
    };
    format!("to_json([{}]::VARCHAR[])", tables.map(name).collect::<Vec<_>>().join(", "))
}

impl Run {
    pub(super) fn tables_query(&self) -> String {
        let [database, schema, name] =
            [&self.into.database, &self.into.schema, &self.into.name].map(|name| quote::literal(name));
        fill(
            include_str!("../../sql/changes/tables.sql"),
            &[("database", &database), ("schema", &schema), ("name", &name)],
        )
    }

    pub(super) fn take_tables(&mut self, answer: &str, read_type: ReadType) -> Result<String> {
        let entries: Vec<Entry> =
            serde_json::from_str(answer).map_err(|error| out_of_order().detail(error.to_string()))?;
        let existing = entries.into_iter().map(|entry| {
            let table = self.into.beside(&entry.name, Some(entry.columns));
            let columns = table.filled(self.request.column_list.as_deref(), read_type);
            Existing {
                table,
                columns,
                primary_key: entry.primary_key.unwrap_or_default(),
                referenced_by: entry.referenced_by,
            }
        });
        let (existing, state): (Vec<_>, _) = (existing.collect(), State::parse(self.stored.changes.as_deref())?);
        let is_ours = |table: &&Table| !self.request.into.is_schema() || state.tables.contains_key(&scope(&table.name));
        let query = format!("SELECT {}::VARCHAR", with_rows(existing.iter().map(|each| &each.table).filter(is_ours)));
        let replication = self.replication_mut()?;
        (replication.existing, replication.state) = (existing, state);
        Ok(query)
    }

    /// Decides what of the stored state still holds, and asks for the records that were held back.
    pub(super) fn take_tables_with_rows(&mut self, answer: &str) -> Result<String> {
        let with_rows: Vec<Option<String>> = serde_json::from_str(answer).map_err(|_| out_of_order())?;
        let with_rows: Vec<String> = with_rows.into_iter().flatten().collect();
        let settings = self.settings()?;
        let (follows_checkpoint, is_reset) =
            (settings.resume_from == ResumeFrom::Checkpoint, !self.stored.resets.is_empty());
        let was_plain = self.stored.changes.is_none() && self.stored.had_rows;
        let replication = self.replication.as_mut().ok_or_else(out_of_order)?;
        let emptied =
            replication.state.tables.iter().filter(|(name, table)| table.had_rows && !with_rows.contains(name));
        let emptied: Vec<String> = emptied.map(|(name, _)| name.clone()).filter(|_| !follows_checkpoint).collect();

        let starts_again = with_rows.is_empty() && !follows_checkpoint && (was_plain || !emptied.is_empty());
        if starts_again {
            replication.forget_positions(|_| true);
            replication.state = State::default();
            self.stored.checkpoints.clear();
        } else if let (Some(name), false) = (emptied.first(), is_reset) {
            let table = self.into.beside(&replication.state.tables[name].name, None).shown();
            return Err(Error::new(format!("{table} was emptied or dropped since the last import, and other tables were not")).hint(
                "To fill it again, run PRAGMA kafka_reset with TABLE_NAME = 'schema.*' and START_AT = 'earliest'. To go \
                 on without its rows, run once with RESUME_FROM = 'checkpoint'.",
            ));
        } else if is_reset {
            replication.forget_positions(|name| emptied.iter().any(|emptied| emptied == name));
            replication.state.tables.retain(|name, _| !emptied.contains(name));
        }

        let (format, mode) = (settings.properties.required("CDC_FORMAT")?, Options::new(&settings.properties)?.mode);
        let state = &replication.state;
        if !state.tables.is_empty() && (state.format != format || state.mode != mode) {
            return Err(Error::new(format!("{} was filled with another CDC_FORMAT or CDC_MODE", self.owner.shown()))
                .hint("Use another table, or empty this one."));
        }
        let generation = settings.properties.count("SOURCE_GENERATION").unwrap_or(0);
        if generation < state.generation {
            return Err(Error::new(format!(
                "SOURCE_GENERATION is {generation}, and an earlier import had {}",
                state.generation
            ))
            .hint("Keep the higher number in the statement from now on."));
        } else if generation > state.generation {
            replication.forget_positions(|_| true);
        }
        let state = &mut replication.state;
        (state.format, state.mode, state.generation) = (format.to_owned(), mode, generation);
        self.probe.has_rows = !with_rows.is_empty();
        self.stored.had_rows = false;
        if self.stored.changes.is_none() || starts_again {
            return Ok("SELECT '' AS record WHERE false".to_owned());
        }
        Ok(fill(
            include_str!("../../sql/changes/held.sql"),
            &[("kafka", &self.kafka_schema()), ("is_ours", &self.is_ours())],
        ))
    }
}

impl Replication {
    /// Forgets which changes some tables have had, and which transactions were applied.
    fn forget_positions(&mut self, is_meant: impl Fn(&str) -> bool) {
        for (name, table) in self.state.tables.iter_mut().filter(|(name, _)| is_meant(name)) {
            self.dropped_positions.extend(table.positions.take().map(|positions| positions.table));
            (table.truncated_at, table.source, table.marks) = Default::default();
            self.forgotten_scopes.push(name.clone());
        }
        self.state.topics.values_mut().for_each(|topic| topic.positions.clear());
        self.forgotten_scopes.push(TRANSACTIONS.to_owned());
    }
}
