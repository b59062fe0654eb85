//! A table's identity is a mark in its comments, since those alone follow it through a rename.

use std::sync::LazyLock;

use kafka_import_base::quote;
use regex::Regex;

use super::Table;

/// With a mark in two places, a user who overwrites one comment leaves the other.
const PLACES: usize = 2;

static MARK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[kafka-import ([0-9a-f]{32})\]").expect("the pattern is valid"));

/// A comment that marks a table: its own, or a column's.
#[derive(Debug, Clone)]
pub(crate) struct Comment {
    pub table: String,
    pub column: Option<String>,
    /// What the comment was when the table was looked at.
    pub before: Option<String>,
    pub statement: String,
}

pub(crate) fn new_mark() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

impl Table {
    fn comments(&self) -> impl Iterator<Item = (Option<&String>, Option<&str>)> {
        let columns = self.columns.iter().map(|column| (Some(&column.name), column.comment.as_deref()));
        [(None, self.comment.as_deref())].into_iter().chain(columns)
    }

    pub(crate) fn marks(&self) -> impl Iterator<Item = &str> {
        let found = self.comments().flat_map(|(_, comment)| MARK.captures_iter(comment.unwrap_or_default()));
        found.map(|found| found.extract::<1>().1[0])
    }

    pub(crate) fn carries(&self, mark: &str) -> bool {
        self.marks().any(|own| own == mark)
    }

    /// The comments to write so that it carries `mark` and no other. A user's comment is added to only if none is free.
    pub(crate) fn marking(&self, mark: &str) -> Vec<Comment> {
        let text = format!("[kafka-import {mark}]");
        let (marked, others): (Vec<_>, Vec<_>) =
            self.comments().partition(|(_, comment)| comment.is_some_and(|comment| MARK.is_match(comment)));
        let free = others.iter().filter(|(_, comment)| comment.is_none_or(str::is_empty));
        let free = free.take(PLACES.saturating_sub(marked.len()));
        let mut wanted: Vec<_> = free.map(|&(column, before)| (column, before, text.clone())).collect();
        wanted.extend(marked.iter().map(|&(column, before)| {
            (column, before, MARK.replace_all(before.unwrap_or_default(), &text).into_owned())
        }));
        if let (true, Some(own)) = (wanted.is_empty(), self.comment.as_deref()) {
            wanted.push((None, Some(own), format!("{own} {text}")));
        }
        wanted.retain(|(_, before, after)| *before != Some(after));
        let comment = |(column, before, after): (Option<&String>, Option<&str>, String)| {
            let target = match column {
                Some(column) => format!("COLUMN {}.{}", self.sql_name(), quote::identifier(column)),
                None => format!("TABLE {}", self.sql_name()),
            };
            let statement = format!("COMMENT ON {target} IS {};\n", quote::literal(&after));
            Comment { table: self.name.clone(), column: column.cloned(), before: before.map(str::to_owned), statement }
        };
        wanted.into_iter().map(comment).collect()
    }
}
