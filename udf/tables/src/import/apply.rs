//! `kafka_apply`: the SQL of a run whose tables have been looked at. It alone can mark them, since a comment must be
//! a literal, and it leaves out what the run does not need.

use std::collections::{HashMap, HashSet};

use kafka_import_base::stored::v2;
use kafka_import_base::{Column, Error, ErrorKind, Result, fill, quote};
use kafka_import_request::key;
use serde::Deserialize;

use super::changes::SettledChanges;
use super::script::{BOOKS, HISTORY, LOCK, MARK_BOOKS, REFILE, Script, after_insert, filled, placeholder, storing};
use super::step::Step;
use super::{Inspected, Output, out_of_order};
use crate::table::{BOOKS_COMMENT, Comment, Key, Table};

/// The answer to `unmoved.sql`.
#[derive(Deserialize)]
struct Now {
    entries: Option<Vec<(Key, String)>>,
    tables: Option<Vec<(String, (u64, u64))>>,
    comments: Option<Vec<CommentNow>>,
}

/// A table, a column or none, and its comment.
type CommentNow = (String, Option<String>, Option<String>);

/// A table that an entry stands for, with its mark.
pub(super) type Marked = (Table, String);

/// For the run `id`, which fills one table or one for each topic. Each has the DDL that makes it, or room for new fields.
pub(super) fn rows(id: &str, runs: &[(&Inspected, String)]) -> Result<Script> {
    let (first, _) = runs.first().ok_or_else(out_of_order)?;
    let any = |test: fn(&Inspected) -> bool| runs.iter().any(|(run, _)| test(run));
    let marked: Vec<_> = runs.iter().flat_map(|(run, _)| run.marked_owner()).collect();
    let placeholder = if first.needs_placeholder() { placeholder() } else { String::new() };
    let ddl: String = runs.iter().map(|(_, ddl)| ddl.as_str()).collect();
    let prologue = first.prologue(id, &marked, any(Inspected::is_refiled));
    let stored = after_insert(first.request.has(key::RETENTION), any(Inspected::keeps_fingerprint));
    // A transaction that begins after these statements were written has had no others.
    let alone = first.fill(&Step::Alone.sql(), &[("written_at", &jiff::Timestamp::now().as_microsecond().to_string())]);
    Ok(Script {
        prologue: [prologue, alone, ddl, marking(&marked), first.fill(&placeholder, &[])].concat(),
        statement: runs.iter().map(|(run, _)| run.insertion()).collect::<Result<_>>()?,
        epilogue: first.fill(&(stored + HISTORY), &[]),
        report: Some(Output::Report),
    })
}

impl Inspected {
    /// The statements that take its rows, between those of `RETENTION`.
    fn insertion(&self) -> Result<String> {
        let insert = match &self.request.enclosed {
            Some(enclosed) => enclosed.sql(&self.into.sql_name()),
            None if self.waits => format!("SET VARIABLE kafka_query = ({});\n", self.draining_query()).repeat(2),
            // The first takes one row, as in `insert.sql`.
            None => format!("INSERT INTO {} BY NAME {};\n", self.into.sql_name(), self.rows_query()).repeat(2),
        };
        let deletion = self.deletion().map_err(|error| self.about_own_topic(error))?;
        Ok([&*deletion, &insert, &deletion].concat())
    }

    pub(super) fn apply_changes(&self, settled: &SettledChanges) -> Script {
        Script {
            prologue: self.prologue(&self.id, &settled.watched, self.is_refiled()),
            statement: settled.statements.clone(),
            epilogue: marking(&settled.marked) + &self.fill(&(storing() + HISTORY), &[]),
            report: Some(Output::ChangeReport),
        }
    }

    fn is_refiled(&self) -> bool {
        !self.filing.moves().is_empty() || self.filing.is_copy
    }

    fn prologue(&self, id: &str, marked: &[Marked], refiles: bool) -> String {
        let (database, schema) = (quote::literal(&self.owner.database), quote::literal(&self.owner.schema));
        let is_beside = format!("database_name = {database} AND schema_name = {schema}");
        let comments_now = match comments(marked).any(|comment| self.was_there(&comment.table)) {
            true => fill(include_str!("../sql/comments.sql"), &[("is_beside", &is_beside)]),
            false => "NULL".to_owned(),
        };
        let carried = quote::list(self.catalog.carriers(&self.database).keys());
        let values = [
            ("is_beside", &*is_beside),
            ("comments", &comments_now),
            ("carried", &carried),
            ("comment", &quote::literal(BOOKS_COMMENT)),
        ];
        let only_if = |is_needed: bool, template| if is_needed { template } else { "" };
        let has_books = self.filing.heading().is_some_and(|heading| heading.format_version == v2::VERSION)
            && self.catalog.has_current_books(&self.database);
        let prologue = [
            only_if(!has_books, BOOKS),
            &Step::Unmoved.sql(),
            only_if(refiles, REFILE),
            LOCK,
            only_if(!self.catalog.has_marked_bookkeeping(&self.database), MARK_BOOKS),
        ];
        format!("SET VARIABLE kafka_run = {};\n{}", quote::literal(id), self.fill(&prologue.concat(), &values))
    }

    fn fill(&self, template: &str, values: &[(&str, &str)]) -> String {
        let (kafka, into, owner) = (self.kafka_schema(), self.into.sql_name(), self.owner.sql_name());
        filled(template, &[values, &[("kafka", &kafka), ("into", &into), ("owner", &owner)]].concat())
    }

    /// Whether a statement of the user's is about to put rows into a table that DuckDB could hide them in.
    pub(super) fn needs_placeholder(&self) -> bool {
        (!self.into.is(&self.owner) || self.request.enclosed.is_some())
            && self.owner.takes_placeholder
            && !self.probe.owner_has_rows
    }

    /// The statements that make the table, if it is missing.
    pub(super) fn creation(&self, columns: &[Column]) -> String {
        if self.into.exists || self.waits {
            return String::new();
        }
        let columns = columns.iter().map(Column::definition).collect::<Vec<_>>().join(", ");
        format!("{}CREATE TABLE {} ({columns});\n", self.schema_creation(), self.into.sql_name())
    }

    pub(super) fn schema_creation(&self) -> String {
        let schema = quote::qualified(&[&self.into.database, &self.into.schema]);
        if self.catalog.has_schema_of(&self.into) {
            String::new()
        } else {
            format!("CREATE SCHEMA IF NOT EXISTS {schema};\n")
        }
    }

    /// The mark of the entry. A run's id is as good as any new one, and stays the same while SQL is prepared.
    pub(super) fn mark(&self) -> String {
        self.filing.mark.clone().unwrap_or_else(|| self.id.replace('-', ""))
    }

    pub(super) fn marked_owner(&self) -> Vec<Marked> {
        Vec::from_iter((!self.waits).then(|| (self.owner.clone(), self.mark())))
    }

    fn was_there(&self, name: &str) -> bool {
        self.catalog.oid(&self.owner.beside(name)).is_some()
    }

    /// Refuses to go on if anything that the run has seen has changed since. Gives the mark for its entry.
    pub(super) fn check_unmoved(&self, answer: &str, marked: &[Marked]) -> Result<Option<String>> {
        let Now { entries, tables, comments: now } = serde_json::from_str(answer).map_err(|_| out_of_order())?;
        let table = self.owner.shown();
        if !self.filing.is_current(&entries.unwrap_or_default()) {
            return Err(Error::outage(format!("the checkpoint of {table} has moved since kafka_stage read it"))
                .of_kind(ErrorKind::Conflict)
                .hint("Another import came in between. Run kafka_stage again."));
        }
        let (tables, now): (HashMap<_, _>, HashSet<_>) =
            (tables.into_iter().flatten().collect(), now.into_iter().flatten().collect());
        let is_same_table = |(table, _): &(Table, _)| self.catalog.version(table) == tables.get(&table.name).copied();
        let is_same_comment = |Comment { table, column, before, .. }: Comment| {
            !self.was_there(&table) || now.contains(&(table, column, before))
        };
        if !marked.iter().all(is_same_table) || !comments(marked).all(is_same_comment) {
            return Err(Error::outage(format!(
                "{table} has been replaced, altered or commented on since kafka_stage read it"
            ))
            .of_kind(ErrorKind::Conflict)
            .hint("Run kafka_stage again."));
        }
        Ok((self.owner.is_schema() || !marked.is_empty()).then(|| self.mark()))
    }
}

fn comments(marked: &[Marked]) -> impl Iterator<Item = Comment> {
    marked.iter().flat_map(|(table, mark)| table.marking(mark))
}

fn marking(marked: &[Marked]) -> String {
    comments(marked).map(|comment| comment.statement).collect()
}
