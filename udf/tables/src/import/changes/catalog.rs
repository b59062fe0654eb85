//! The tables that changes may go to, and what has become of them since the last import.

use kafka_import_base::{Column, Error, OwnedRecord, PartitionId, ReadType, Result, fill, quote};
use kafka_import_changes::{Options, State, TRANSACTIONS, TableState, scope};
use kafka_import_engine::{Doubt, ResumeFrom};
use kafka_import_request::key;
use serde::Deserialize;

use super::targets::Target;
use crate::import::apply::Marked;
use crate::import::script::records_query;
use crate::import::{Inspected, out_of_order};
use crate::table::{Table, TableColumn, new_mark};

#[derive(Clone)]
pub(crate) struct Existing {
    pub table: Table,
    /// A table that cannot be filled is an error only if changes go to it.
    pub columns: Result<Vec<Column>>,
    pub primary_key: Vec<String>,
    pub referenced_by: Option<String>,
}

/// The tables that changes may go to, and what still holds of the stream's state.
#[derive(Clone, Default)]
pub(crate) struct Replicas {
    pub state: State,
    pub existing: Vec<Existing>,
    /// The position tables, and the scopes of ids, that no longer hold.
    pub dropped_positions: Vec<String>,
    pub forgotten_scopes: Vec<String>,
    /// The records that the last import held back.
    pub held: Vec<(PartitionId, OwnedRecord)>,
}

/// A row of `tables.sql`.
#[derive(Deserialize)]
struct ListedTable {
    name: String,
    comment: Option<String>,
    columns: Vec<TableColumn>,
    primary_key: Option<Vec<String>>,
    referenced_by: Option<String>,
}

/// A query for the names, in lower case, of those of `tables` that have rows.
pub(super) fn with_rows<'a>(tables: impl Iterator<Item = &'a Table>) -> String {
    let name = |table: &Table| {
        format!("if(EXISTS (FROM {} LIMIT 1), {}, NULL)", table.sql_name(), quote::literal(&scope(&table.name)))
    };
    format!("to_json([{}]::VARCHAR[])", tables.map(name).collect::<Vec<_>>().join(", "))
}

impl Inspected {
    pub(crate) fn tables_query(&self) -> String {
        let [database, schema, name] =
            [&self.into.database, &self.into.schema, &self.into.name].map(|name| quote::literal(name));
        fill(
            include_str!("../../sql/changes/tables.sql"),
            &[("database", &database), ("schema", &schema), ("name", &name)],
        )
    }

    pub(super) fn take_tables(&self, answer: &str, read_type: ReadType) -> Result<(Replicas, String)> {
        let entries: Vec<ListedTable> =
            serde_json::from_str(answer).map_err(|error| out_of_order().detail(error.to_string()))?;
        let existing = entries.into_iter().map(|entry| {
            let table = self.into.beside(&entry.name).existing(entry.comment, entry.columns);
            let columns = table.filled(self.request.column_list.as_deref(), read_type);
            Existing {
                table,
                columns,
                primary_key: entry.primary_key.unwrap_or_default(),
                referenced_by: entry.referenced_by,
            }
        });
        let (existing, mut state): (Vec<_>, _) = (existing.collect(), State::parse(self.stored.changes.as_deref())?);
        // A lone table may have been renamed.
        if !self.owner.is_schema()
            && let Some((_, table)) = state.tables.pop_first()
        {
            let name = self.owner.name.clone();
            state.tables.insert(scope(&name), TableState { name, ..table });
        }
        let is_ours = |table: &&Table| !self.request.into.is_schema() || state.tables.contains_key(&scope(&table.name));
        let query = format!("SELECT {}::VARCHAR", with_rows(existing.iter().map(|each| &each.table).filter(is_ours)));
        Ok((Replicas { state, existing, ..Replicas::default() }, query))
    }

    /// Decides what of the stored state still holds, and asks for the records that were held back.
    pub(super) fn take_tables_with_rows(&mut self, replicas: &mut Replicas, answer: &str) -> Result<String> {
        let with_rows: Vec<Option<String>> = serde_json::from_str(answer).map_err(|_| out_of_order())?;
        let with_rows: Vec<String> = with_rows.into_iter().flatten().collect();
        let settings = self.settings()?;
        let starts_again = self.judge_tables(replicas, &with_rows, settings.resume_from)?;
        let (format, mode) = (settings.properties.required(key::CDC_FORMAT)?, Options::new(&settings.properties)?.mode);
        let state = &replicas.state;
        if !state.tables.is_empty() && (state.format != format || state.mode != mode) {
            return Err(Error::new(format!("{} was filled with another CDC_FORMAT or CDC_MODE", self.owner.shown()))
                .hint("Use another table. Or empty this one and run once with RESUME_FROM = 'table', which repeats every change."));
        }
        let generation = settings.properties.count(key::SOURCE_GENERATION).unwrap_or(0);
        if generation < state.generation {
            return Err(Error::new(format!(
                "SOURCE_GENERATION is {generation}, and an earlier import had {}",
                state.generation
            ))
            .hint("Keep the higher number in the statement from now on."));
        } else if generation > state.generation {
            replicas.forget_positions(|_| true);
        }
        let state = &mut replicas.state;
        (state.format, state.mode, state.generation) = (format.to_owned(), mode, generation);
        self.probe.has_rows = !with_rows.is_empty();
        self.stored.had_rows = false;
        if self.stored.changes.is_none() || starts_again {
            return Ok("SELECT '' AS record WHERE false".to_owned());
        }
        Ok(records_query(&format!("{}.held WHERE {}", self.kafka_schema(), self.filing.filed.condition())))
    }

    /// Forgets what was applied to tables that no longer hold it, and says whether that is all of them.
    fn judge_tables(&mut self, replicas: &mut Replicas, with_rows: &[String], resume_from: ResumeFrom) -> Result<bool> {
        let members = self.doubted_members(replicas, with_rows);
        if self.owner.is_schema() && !members.is_empty() {
            let is_reset = !self.stored.resets.is_empty();
            let worst = [Doubt::Replaced, Doubt::Emptied]
                .into_iter()
                .find(|worst| members.iter().any(|(_, doubt)| doubt == worst));
            let doubt = worst.unwrap_or(if with_rows.is_empty() { Doubt::New } else { Doubt::Emptied });
            if !with_rows.is_empty() && resume_from == ResumeFrom::Auto && !is_reset {
                let (name, doubt) = members.iter().find(|(_, own)| *own == doubt).unwrap_or(&members[0]);
                return Err(self.member_in_doubt(name, *doubt));
            }
            self.cast_doubt(doubt);
        }
        let is_in_doubt = self.stored.checkpoints.iter().any(|at| at.doubt.is_some());
        if !is_in_doubt || resume_from == ResumeFrom::Checkpoint {
            return Ok(false);
        }
        let is_whole = !self.owner.is_schema() || with_rows.is_empty();
        let is_lost = |name: &str| is_whole || members.iter().any(|(member, _)| scope(member) == name);
        replicas.forget_positions(is_lost);
        replicas.state.tables.retain(|name, _| !is_lost(name));
        if is_whole {
            // The rows that a history still has keep their numbers.
            let sequence = if with_rows.is_empty() { 0 } else { replicas.state.sequence };
            replicas.state = State { sequence, ..State::default() };
        }
        Ok(is_whole)
    }

    /// The tables of a schema that are not as the last import left them.
    fn doubted_members(&self, replicas: &Replicas, with_rows: &[String]) -> Vec<(String, Doubt)> {
        let doubted = replicas.state.tables.iter().filter(|_| self.owner.is_schema()).filter_map(|(name, state)| {
            let table = replicas.existing.iter().find(|existing| scope(&existing.table.name) == *name);
            let mark = self.stored.identity.member_marks.get(name);
            let is_same = table.is_some_and(|existing| mark.is_none_or(|mark| existing.table.carries(mark)));
            let doubt = match (is_same, with_rows.contains(name)) {
                (true, true) => None,
                (false, true) => Some(Doubt::Replaced),
                (true, false) => state.had_rows.then_some(Doubt::Emptied),
                (false, false) => state.had_rows.then_some(Doubt::New),
            };
            Some((state.name.clone(), doubt?))
        });
        doubted.collect()
    }

    fn member_in_doubt(&self, name: &str, doubt: Doubt) -> Error {
        let (what, first) = match doubt {
            Doubt::Replaced => ("is not the table that the last import filled", "empty it and "),
            Doubt::Emptied | Doubt::New => {
                ("was emptied or dropped since the last import, and other tables were not", "")
            }
        };
        Error::new(format!("{} {what}", self.into.beside(name).shown())).hint(format!(
            "To fill it again, {first}run once with RESUME_FROM = 'table', or after a kafka_reset to 'earliest': it \
             gets every change that the topics still have, and no other table gets one twice. To go on with the table \
             as it is, run once with RESUME_FROM = 'checkpoint': that skips the changes that it lacks."
        ))
    }

    /// Settles the mark of each table that exists once the changes are applied.
    pub(super) fn choose_marks(&mut self, replicas: &Replicas, state: &State, targets: &[Target]) -> Vec<Marked> {
        let existing = replicas.existing.iter().map(|existing| existing.table.clone());
        let is_changed = |table: &Table| targets.iter().any(|target| target.table.is(table));
        let known = existing.filter(|table| state.tables.contains_key(&scope(&table.name)) || is_changed(table));
        let made = targets.iter().filter(|target| !target.table.exists).map(|target| {
            let mut table = target.table.clone();
            table.define(&target.columns);
            table
        });
        let with_mark = |table: Table| {
            let of_member = || table.marks().next().map_or_else(new_mark, str::to_owned);
            let mark = if self.owner.is_schema() { of_member() } else { self.mark() };
            (table, mark)
        };
        let marked: Vec<_> = known.chain(made).map(with_mark).collect();
        let members = marked.iter().filter(|_| self.owner.is_schema());
        self.stored.identity.member_marks = members.map(|(table, mark)| (scope(&table.name), mark.clone())).collect();
        marked
    }
}

impl Replicas {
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
