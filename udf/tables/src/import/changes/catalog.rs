//! The tables that changes may go to, and what has become of them since the last import.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use kafka_import_base::{Error, ReadType, Result, Spool, fill, quote};
use kafka_import_changes::{Options, State, TRANSACTIONS, TableState, scope};
use kafka_import_engine::{Doubt, ResumeFrom};
use kafka_import_request::key;
use serde::Deserialize;

use super::existing::Existing;
use super::row_set::unordered;
use super::targets::Plan;
use crate::import::apply::Marked;
use crate::import::script::records_query;
use crate::import::{Inspected, out_of_order};
use crate::table::{Table, TableColumn, new_mark};

/// The tables that changes may go to, and what still holds of the stream's state.
#[derive(Clone, Default)]
pub(crate) struct Replicas {
    pub state: State,
    /// By scope.
    pub existing: BTreeMap<String, Existing>,
    /// The scopes of ids that no longer hold.
    pub forgotten_scopes: Vec<String>,
    /// The records that the last import held back.
    pub held: Arc<Spool>,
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

/// A query that gives `lead` and the table's scope if it has a row.
pub(super) fn has_rows(table: &Table, lead: &str) -> String {
    // With the text inside the LIMIT, DuckDB takes time that grows with the square of the number of tables.
    let text = quote::literal(&(lead.to_owned() + &scope(&table.name)));
    format!("SELECT {text} FROM (SELECT 1 FROM {} LIMIT 1)", table.sql_name())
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
        let types = RefCell::new(HashMap::new());
        let read_type =
            |text: &str| types.borrow_mut().entry(text.to_owned()).or_insert_with(|| read_type(text)).clone();
        let existing = entries.into_iter().map(|entry| {
            let table = self.into.beside(&entry.name).existing(entry.comment, entry.columns);
            let columns = table.filled(self.request.column_list.as_deref(), &read_type);
            (
                scope(&entry.name),
                Existing::new(table, columns, entry.primary_key.unwrap_or_default(), entry.referenced_by),
            )
        });
        let existing: BTreeMap<_, _> = existing.collect();
        let mut state =
            State::parse(self.stored.changes.as_deref(), self.settings()?.properties.flag(key::CREATE_TABLE))?;
        // A lone table may have been renamed.
        if !self.owner.is_schema()
            && let Some((_, table)) = state.tables.pop_first()
        {
            let name = self.owner.name.clone();
            state.tables.insert(scope(&name), TableState { name, ..table });
        }
        let is_ours = |table: &&Table| !self.request.into.is_schema() || state.tables.contains_key(&scope(&table.name));
        let selects = existing.values().map(|each| &each.table).filter(is_ours).map(|table| has_rows(table, ""));
        let query =
            format!("SELECT coalesce(to_json(list(record))::VARCHAR, '[]') FROM ({})", unordered(selects.collect()));
        Ok((Replicas { state, existing, ..Replicas::default() }, query))
    }

    /// Decides what of the stored state still holds, and asks for the records that were held back.
    pub(super) fn take_tables_with_rows(&mut self, replicas: &mut Replicas, answer: &str) -> Result<String> {
        let with_rows: BTreeSet<String> = serde_json::from_str(answer).map_err(|_| out_of_order())?;
        let settings = self.settings()?;
        let starts_again = self.judge_tables(replicas, &with_rows, settings.resume_from)?;
        let (format, mode) = (settings.properties.required(key::CDC_FORMAT)?, Options::new(&settings.properties)?.mode);
        let state = &replicas.state;
        // Flattened rows are read the same under either name.
        let is_same_format =
            state.format == format || [&*state.format, format].iter().all(|name| ["debezium", "upsert"].contains(name));
        if state.tables.values().any(|table| table.first_sent.is_some()) && (!is_same_format || state.mode != mode) {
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
    fn judge_tables(
        &mut self,
        replicas: &mut Replicas,
        with_rows: &BTreeSet<String>,
        resume_from: ResumeFrom,
    ) -> Result<bool> {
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
        let lost: BTreeSet<_> = members.iter().map(|(member, _)| scope(member)).collect();
        let is_lost = |name: &str| is_whole || lost.contains(name);
        replicas.forget_positions(is_lost);
        // A table that is filled afresh still follows its source.
        let made = replicas
            .state
            .tables
            .iter()
            .filter(|(name, table)| table.is_made && is_lost(name) && replicas.existing.contains_key(*name));
        let made: Vec<_> = made
            .map(|(name, table)| {
                (name.clone(), TableState { name: table.name.clone(), is_made: true, ..TableState::default() })
            })
            .collect();
        replicas.state.tables.retain(|name, _| !is_lost(name));
        if is_whole {
            // The rows that a history still has keep their numbers.
            let sequence = if with_rows.is_empty() { 0 } else { replicas.state.sequence };
            replicas.state = State {
                sequence,
                obsolete_positions: std::mem::take(&mut replicas.state.obsolete_positions),
                ..State::default()
            };
        }
        replicas.state.tables.extend(made);
        Ok(is_whole)
    }

    /// The tables of a schema that are not as the last import left them.
    fn doubted_members(&self, replicas: &Replicas, with_rows: &BTreeSet<String>) -> Vec<(String, Doubt)> {
        let doubted = replicas.state.tables.iter().filter(|_| self.owner.is_schema()).filter_map(|(name, state)| {
            let table = replicas.existing.get(name);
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

    /// Settles the mark of each table that exists once the changes are applied. Gives them all, and those that the
    /// source's DDL leaves alone.
    pub(super) fn choose_marks(&mut self, plan: &Plan, state: &State) -> (Vec<Marked>, Vec<Marked>) {
        let known = plan
            .tables
            .iter()
            .filter(|(name, _)| state.tables.contains_key(*name))
            .map(|(_, existing)| existing.table.clone());
        let made = plan.targets.iter().filter(|target| !target.table.exists).map(|target| {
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
        let is_unaltered = |(table, _): &&Marked| {
            plan.tables.get(&scope(&table.name)).map_or(plan.ddl.is_empty(), |existing| !existing.is_altered)
        };
        let watched = marked.iter().filter(is_unaltered).cloned().collect();
        (marked, watched)
    }
}

impl Replicas {
    /// Forgets which changes some tables have had, and which transactions were applied.
    fn forget_positions(&mut self, is_meant: impl Fn(&str) -> bool) {
        for (name, table) in self.state.tables.iter_mut().filter(|(name, _)| is_meant(name)) {
            self.state.obsolete_positions.extend(table.forget_positions());
            (table.source, table.seen.keys) = Default::default();
            self.forgotten_scopes.push(name.clone());
        }
        self.state.topics.values_mut().for_each(|topic| topic.progress.clear());
        self.forgotten_scopes.push(TRANSACTIONS.to_owned());
    }
}
