//! `kafka_apply`: the SQL of a run whose tables have been looked at. It alone can mark them, since a comment must be
//! a literal, and it leaves out what the run does not need.

use serde::Deserialize;

use super::expand::{BOOKS, FINGERPRINT, HISTORY, INSERT, LOCK, PLACEHOLDER, REFILE, REJECTED, STORE};
use super::request::Kind;
use super::{Imports, Insertion, Output, Run, expand, out_of_order};
use crate::sql::{fill, quote};
use crate::stored::v2;
use crate::table::{BOOKS_COMMENT, Comment, Key, Table};
use crate::{Error, Result};

const UNMOVED: &str = include_str!("../sql/unmoved.sql");
const MARK_BOOKS: &str = include_str!("../sql/mark_books.sql");

/// The answer to `unmoved.sql`.
#[derive(Deserialize)]
struct Now {
    entries: Option<Vec<(Key, String)>>,
    tables: Option<Vec<(String, u64)>>,
    comments: Option<Vec<CommentNow>>,
}

/// A table, a column or none, and its comment.
type CommentNow = (String, Option<String>, Option<String>);

pub fn expand_apply(imports: &Imports, id: &str) -> Result<String> {
    imports.with_run(id, |run| match run.request.kind {
        _ if !run.is_inspected => Err(has_failed()),
        Kind::PrepareRetry => Ok(expand::retry(&run.retry_request())),
        _ => run.apply_statements(),
    })
}

fn has_failed() -> Error {
    Error::new("that run has failed already").hint("Start the import again.")
}

impl Run {
    fn apply_statements(&self) -> Result<String> {
        let (own, work, report) = match (&self.staged, self.change_statements()) {
            (_, Some(statements)) => (statements.to_owned(), REJECTED.to_owned(), Output::ChangeReport),
            (Some(staged), _) => (staged.ddl.concat(), self.insert_template(), Output::Report),
            _ if self.request.kind == Kind::Prepare => (self.creation(), self.insert_template(), Output::Report),
            _ => return Err(Error::new("that run has not been staged").hint("Run PRAGMA kafka_stage first.")),
        };
        let (kafka, comments) = (self.kafka_schema(), self.comments());
        let (database, schema) = (quote::literal(&self.owner.database), quote::literal(&self.owner.schema));
        let is_beside = format!("database_name = {database} AND schema_name = {schema}");
        let comments_now = match comments.iter().any(|comment| self.was_there(&comment.table)) {
            true => fill(include_str!("../sql/comments.sql"), &[("is_beside", &is_beside)]),
            false => "NULL".to_owned(),
        };
        let (into, owner) = (self.into.sql_name(), self.owner.sql_name());
        let carried = quote::list(self.catalog.carriers(&self.database).keys());
        let values = [
            ("kafka", &*kafka),
            ("into", &into),
            ("owner", &owner),
            ("is_beside", &is_beside),
            ("comments", &comments_now),
            ("carried", &carried),
            ("comment", &quote::literal(BOOKS_COMMENT)),
        ];
        let only_if = |is_needed: bool, template| if is_needed { template } else { "" };
        let has_books = self.filing.heading().is_some_and(|heading| heading.format_version == v2::VERSION);
        let prologue = [
            only_if(!has_books, BOOKS),
            UNMOVED,
            only_if(!self.filing.moves().is_empty() || self.filing.is_copy, REFILE),
            LOCK,
            only_if(!self.catalog.has_marked_bookkeeping(&self.database), MARK_BOOKS),
        ];
        Ok([
            format!("SET VARIABLE kafka_run = {};\n", quote::literal(&self.id)),
            expand::fill_with(&prologue.concat(), &values),
            own,
            comments.into_iter().map(|comment| comment.statement).collect(),
            expand::fill_with(&[&work, STORE, HISTORY].concat(), &values),
            expand::report(report),
        ]
        .concat())
    }

    fn insert_template(&self) -> String {
        let placeholder = if self.needs_placeholder() { PLACEHOLDER } else { "" };
        [placeholder, INSERT, REJECTED, if self.keeps_fingerprint() { FINGERPRINT } else { "" }].concat()
    }

    /// Whether the user is about to move rows from a staging table into one that DuckDB could hide them in.
    pub(super) fn needs_placeholder(&self) -> bool {
        !self.into.is(&self.owner) && self.owner.takes_placeholder && !self.probe.owner_has_rows
    }

    /// The statement that makes the table, if it is missing.
    pub(super) fn creation(&self) -> String {
        let columns = self.columns.iter().map(|column| column.definition()).collect::<Vec<_>>().join(", ");
        if self.into.exists { String::new() } else { format!("CREATE TABLE {} ({columns});\n", self.into.sql_name()) }
    }

    /// The mark of the entry. A run's id is as good as any new one, and stays the same while SQL is prepared.
    pub(super) fn mark(&self) -> String {
        self.filing.mark.clone().unwrap_or_else(|| self.id.replace('-', ""))
    }

    /// The tables that the entry stands for, each with its mark.
    fn marked_tables(&self) -> Vec<(Table, String)> {
        match &self.replication {
            Some(replication) => replication.marked.clone(),
            None => vec![(self.owner.clone(), self.mark())],
        }
    }

    fn comments(&self) -> Vec<Comment> {
        self.marked_tables().iter().flat_map(|(table, mark)| table.marking(mark)).collect()
    }

    fn was_there(&self, name: &str) -> bool {
        self.catalog.oid(&self.owner.beside(name)).is_some()
    }

    /// Refuses to go on if anything that the run has seen has changed since.
    pub(super) fn check_unmoved(&mut self, answer: &str) -> Result<()> {
        let Now { entries, tables, comments } = serde_json::from_str(answer).map_err(|_| out_of_order())?;
        if !matches!(self.insertion, Insertion::NotBegun) {
            return Err(has_failed());
        }
        let table = self.owner.shown();
        if !self.filing.is_current(&entries.unwrap_or_default()) {
            return Err(Error::outage(format!("the checkpoint of {table} has moved since kafka_stage read it"))
                .hint("Another import came in between. Run kafka_stage again."));
        }
        let (tables, comments, marked) =
            (tables.unwrap_or_default(), comments.unwrap_or_default(), self.marked_tables());
        let is_same_table = |(table, _): &(Table, _)| {
            self.catalog.oid(table) == tables.iter().find(|(name, _)| *name == table.name).map(|(_, oid)| *oid)
        };
        let is_same_comment = |Comment { table, column, before, .. }: Comment| {
            !self.was_there(&table) || comments.contains(&(table, column, before))
        };
        if !marked.iter().all(is_same_table) || !self.comments().into_iter().all(is_same_comment) {
            return Err(Error::outage(format!("{table} has been replaced or commented on since kafka_stage read it"))
                .hint("Run kafka_stage again."));
        }
        if self.owner.is_schema() || !marked.is_empty() {
            let mark = Some(self.mark());
            self.results.iter_mut().for_each(|results| results.stored.mark.clone_from(&mark));
            self.stored.mark = mark;
        }
        Ok(())
    }
}
