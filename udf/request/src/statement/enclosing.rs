//! One of DuckDB's statements with `(IMPORT ...)` in the place of a subquery.

use std::collections::HashSet;

use kafka_import_base::{Error, Result};
use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use super::import::{Import, ImportTarget, read_enclosed_import};
use super::lexer::Token;
use super::position::Position;
use super::table_name::TableName;

/// The statement around an import.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enclosing {
    /// Its text up to the import's opening parenthesis, and from the closing one on. Both are included.
    pub before: String,
    pub after: String,
    /// The target of an `INSERT` or a `MERGE`. A query has none.
    pub table: Option<TableName>,
    /// Whether the import's rows have a name from `WITH`. They may then be unused, or meet a `LIMIT` in a macro.
    pub is_named: bool,
}

impl Enclosing {
    /// The statement, with `query` in the import's place.
    pub fn around(&self, query: &str) -> String {
        [&self.before, query, &self.after].concat()
    }

    /// The names that it gives to `getvariable`.
    pub fn variables(&self) -> Vec<String> {
        let text = self.around("");
        let (mut cursor, mut names) = (Cursor::new(&text), Vec::new());
        while let Some(token) = cursor.take().ok().filter(|token| !token.ends_statement()) {
            if token.is("getvariable") && cursor.accept("(") == Ok(true) {
                names.extend(cursor.peek().and_then(|name| name.string()).ok().flatten());
            }
        }
        names
    }
}

/// Whether `token`, which `ahead` stands after, opens `(IMPORT ...)`. A column can be called "import" too.
fn opens_import(token: Token, ahead: Cursor) -> Result<bool> {
    Ok(token.is("(") && (ahead.sees("IMPORT INTO")? || ahead.sees("IMPORT FROM SCRIPT")?))
}

/// Of the statement that starts here.
pub(super) fn has_enclosed_import(mut cursor: Cursor) -> Result<bool> {
    loop {
        let token = cursor.take()?;
        if token.ends_statement() || opens_import(token, cursor)? {
            return Ok(!token.ends_statement());
        }
    }
}

/// The text between a pair of parentheses, or the whole statement.
#[derive(Default)]
struct Scope {
    /// Whether the import's rows reach it, from within or by the name of a `WITH` query.
    has_records: bool,
    /// Where it cuts its rows off by their number.
    limit: Option<Position>,
    /// The name that its rows get in a `WITH` clause.
    name: Option<String>,
    /// The name that the next `AS (` would define.
    defining: Option<String>,
}

/// What a walk over a statement has found so far.
#[derive(Default)]
struct Walk {
    scopes: Vec<Scope>,
    /// The `WITH` queries that the import's rows reach, in lower case.
    fed_queries: HashSet<String>,
    /// Each with the table, and whether it stands outside all parentheses.
    writes: Vec<(TableName, bool)>,
    /// The first word that makes it something other than a query, an `INSERT` or a `MERGE`.
    other_change: Option<Position>,
    limit: Option<Position>,
    returning: Option<Position>,
}

/// Reads a statement that has an import in it, and stops before its `;`.
pub(super) fn read_enclosing(cursor: &mut Cursor) -> Result<Import> {
    let (start, opening) = (cursor.peek()?.start, *cursor);
    let mut walk = Walk { scopes: vec![Scope::default()], ..Walk::default() };
    let (mut found, mut previous) = (None, None::<Token>);
    while !cursor.peek()?.ends_statement() {
        let token = cursor.take()?;
        let opens_import = opens_import(token, *cursor)?;
        walk.take(token, previous, *cursor)?;
        previous = Some(token);
        if opens_import && found.is_some() {
            return Err(token.start.refusal("a statement takes only one IMPORT").hint(
                "Give it several topics, or import the other topic into a table first. A query can read any number \
                 of topics through kafka_import().",
            ));
        } else if opens_import {
            let before = cursor.text_since(start).to_owned();
            found = Some((before, read_enclosed_import(cursor)?, cursor.peek()?.start));
            walk.scope().has_records = true;
        }
    }
    let (before, import, rest) = found.ok_or_else(|| opening.expected("an IMPORT"))?;
    if matches!(import.target, ImportTarget::Table { .. } | ImportTarget::Schema(_)) {
        return Err(start
            .refusal("an IMPORT inside a statement gives its rows to that statement, and takes no table")
            .hint("Write INTO (name type, ...) or INTO (LIKE table), or leave INTO out."));
    }
    let (after, is_named) = (cursor.text_since(rest).to_owned(), !walk.fed_queries.is_empty());
    Ok(Import { enclosing: Some(Enclosing { before, after, table: walk.target(opening)?, is_named }), ..import })
}

impl Walk {
    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the statement's own scope stays")
    }

    /// `ahead` stands after `token`.
    fn take(&mut self, token: Token, previous: Option<Token>, mut ahead: Cursor) -> Result<()> {
        let follows = |words: &[&str]| previous.is_some_and(|previous| words.iter().any(|word| previous.is(word)));
        let is = |words: &[&str]| words.iter().any(|word| token.is(word));
        if token.is("(") {
            let name = self.scope().defining.take_if(|_| follows(&["AS", "MATERIALIZED"]));
            self.scopes.push(Scope { name, ..Scope::default() });
        } else if token.is(")") && self.scopes.len() > 1 {
            let closed = self.close();
            match closed.name {
                Some(name) => self.fed_queries.extend(closed.has_records.then_some(name)),
                None => self.scope().has_records |= closed.has_records,
            }
        } else if follows(&[".", "AS"]) {
            // Any keyword can be a name there.
        } else if is(&["LIMIT", "OFFSET", "FETCH"]) {
            self.scope().limit.get_or_insert(token.start);
        } else if token.is("RETURNING") {
            self.returning = Some(token.start);
        } else if is(&["INSERT", "MERGE"]) {
            let _ = ahead.accept("OR REPLACE")? || ahead.accept("OR IGNORE")?;
            if ahead.accept("INTO")? {
                self.writes.push((TableName::read(&mut ahead)?, self.scopes.len() == 1));
            }
        } else if follows(&["(", ")"]) && changes_table(token, ahead)? {
            self.other_change.get_or_insert(token.start);
        } else if let Some(name) = token.name().or(token.string()?).map(|name| name.to_lowercase()) {
            // A text counts too, since it can name the query for query_table() or a macro.
            self.scope().has_records |= self.fed_queries.contains(&name) && !ahead.sees(".")?;
            if follows(&["WITH", "RECURSIVE", ","]) {
                self.scope().defining = Some(name);
            }
        }
        Ok(())
    }

    fn close(&mut self) -> Scope {
        let closed = self.scopes.pop().unwrap_or_default();
        self.limit = self.limit.or(closed.limit.filter(|_| closed.has_records));
        closed
    }

    /// The table that owns the checkpoint. Refuses a statement that could not keep one right.
    fn target(mut self, statement: Cursor) -> Result<Option<TableName>> {
        self.close();
        let first = statement.peek()?;
        let starts_with = |words: &[&str]| words.iter().any(|word| first.is(word));
        let table = match &self.writes[..] {
            [] if self.other_change.is_none() && is_query(statement)? => return Ok(None),
            [(table, true)] if self.other_change.is_none() && starts_with(&["INSERT", "MERGE", "WITH"]) => table,
            _ => return Err(misplaced(self.other_change.unwrap_or(first.start))),
        };
        if let Some(at) = self.limit {
            return Err(at.refusal("LIMIT, OFFSET and FETCH would drop records that the checkpoint then passes").hint(
                "To take fewer records in a run, give the import MAX_RECORDS_PER_RUN. To keep only some rows, use \
                 WHERE or QUALIFY.",
            ));
        }
        if let Some(at) = self.returning {
            return Err(at
                .refusal("RETURNING does not go with an IMPORT, whose report is the result")
                .hint("Remove it."));
        }
        Ok(Some(table.clone()))
    }
}

/// Whether `token` starts an `UPDATE` or a `DELETE`, and is not a column of that name.
fn changes_table(token: Token, mut ahead: Cursor) -> Result<bool> {
    Ok(token.is("DELETE") && ahead.sees("FROM")?
        || token.is("UPDATE") && !ahead.sees("FROM")? && ahead.take()?.name().is_some())
}

/// Whether the statement only reads, or makes a table or a file of what it reads once.
fn is_query(mut statement: Cursor) -> Result<bool> {
    const QUERIES: [&str; 10] =
        ["SELECT", "FROM", "WITH", "(", "VALUES", "DESCRIBE", "SUMMARIZE", "PIVOT", "UNPIVOT", "COPY"];
    if statement.accept("CREATE")? {
        for optional in ["OR REPLACE", "TEMP", "TEMPORARY"] {
            statement.accept(optional)?;
        }
        return statement.sees("TABLE");
    }
    let first = statement.peek()?;
    Ok(QUERIES.iter().any(|word| first.is(word)))
}

fn misplaced(at: Position) -> Error {
    at.refusal("an IMPORT can stand only in a query, or in one INSERT or MERGE")
        .detail("Elsewhere no table would own its checkpoint, so each run would see every record again.")
        .hint("Write an UPDATE or a DELETE as a MERGE. To look at a topic and store nothing, use kafka_import().")
}
