//! The statements that a session answers itself. DuckDB never sees their text.

use super::error::{Result, SqlError, state};
use super::guard::only_queries;
use super::query::Query;
use crate::duckdb::Token;

pub(super) enum Command {
    Empty,
    Query(Query),
    /// `keeps_snapshot` is `None` if no isolation level is named.
    Begin {
        keeps_snapshot: Option<bool>,
    },
    SetTransaction {
        keeps_snapshot: Option<bool>,
    },
    End {
        commits: bool,
    },
    /// Nothing is written, so a savepoint has nothing to remember. With its tag.
    Savepoint(&'static str),
    RollbackToSavepoint,
    /// `None` is the default.
    Set {
        name: String,
        value: Option<String>,
        is_local: bool,
    },
    ResetAll,
    Show(String),
    /// `None` for all.
    Deallocate(Option<String>),
    DiscardAll,
    Declare {
        name: String,
        query: Query,
    },
    /// `None` for all that are left.
    Fetch {
        name: String,
        rows: Option<u64>,
    },
    Close(Option<String>),
}

/// The tokens that are left of a statement.
struct Rest<'a, 't>(&'a [Token<'t>]);

impl Rest<'_, '_> {
    /// Takes these words, if all of them come next.
    fn accept(&mut self, phrase: &str) -> bool {
        let count = phrase.split(' ').count();
        let is_next = self.0.len() >= count && phrase.split(' ').zip(self.0).all(|(word, token)| token.is(word));
        self.0 = &self.0[if is_next { count } else { 0 }..];
        is_next
    }

    fn accept_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.accept(phrase))
    }

    /// A name or a value, without its quotes.
    fn word(&mut self) -> Result<String> {
        let token = self.0.split_off_first().ok_or_else(|| unexpected(&[]))?;
        let quoted =
            |quote: &str| Some(token.text.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote));
        Ok(quoted("\"").or_else(|| quoted("'")).unwrap_or_else(|| token.text.to_lowercase()))
    }

    fn name_or_all(&mut self) -> Result<Option<String>> {
        if self.accept("ALL") { Ok(None) } else { self.word().map(Some) }
    }

    fn setting(&mut self) -> Result<String> {
        let spelled_out = [
            ("TIME ZONE", "timezone"),
            ("TRANSACTION ISOLATION LEVEL", "transaction_isolation"),
            ("SCHEMA", "search_path"),
            ("NAMES", "client_encoding"),
        ];
        let known = spelled_out.into_iter().find(|(phrase, _)| self.accept(phrase));
        known.map_or_else(|| self.word().map(|name| name.to_lowercase()), |(_, name)| Ok(name.to_owned()))
    }

    fn value(&mut self) -> Result<Option<String>> {
        if self.accept_any(&["DEFAULT", "LOCAL"]) {
            return Ok(None);
        }
        let mut value = self.word()?;
        while !self.0.is_empty() {
            value += &if self.accept(",") { ", ".to_owned() } else { self.word()? };
        }
        Ok(Some(value))
    }

    /// Whether the isolation level that is named keeps one snapshot. `READ WRITE` changes nothing.
    fn modes(&mut self) -> Option<bool> {
        let mut keeps_snapshot = None;
        loop {
            if self.accept_any(&["ISOLATION LEVEL SERIALIZABLE", "ISOLATION LEVEL REPEATABLE READ"]) {
                keeps_snapshot = Some(true);
            } else if self.accept_any(&["ISOLATION LEVEL READ COMMITTED", "ISOLATION LEVEL READ UNCOMMITTED"]) {
                keeps_snapshot = Some(false);
            } else if !self.accept_any(&[
                "TRANSACTION",
                "WORK",
                "READ ONLY",
                "READ WRITE",
                "DEFERRABLE",
                "NOT DEFERRABLE",
                ",",
            ]) {
                return keeps_snapshot;
            }
        }
    }

    fn set(&mut self) -> Result<Command> {
        if self.accept("SESSION CHARACTERISTICS AS") {
            let level = self.modes().map(|keeps| if keeps { "repeatable read" } else { "read committed" });
            let (name, value) =
                level.map_or(("default_transaction_read_only", "on"), |level| ("default_transaction_isolation", level));
            return Ok(Command::Set { name: name.to_owned(), value: Some(value.to_owned()), is_local: false });
        }
        let is_local = !self.accept("SESSION") && self.accept("LOCAL");
        if self.accept("TRANSACTION") {
            return Ok(Command::SetTransaction { keeps_snapshot: self.modes() });
        }
        let name = self.setting()?;
        self.accept_any(&["TO", "="]);
        Ok(Command::Set { name, value: self.value()?, is_local })
    }

    fn declare(&mut self, sql: &str) -> Result<Command> {
        let name = self.word()?;
        while self.accept_any(&["NO SCROLL", "INSENSITIVE", "ASENSITIVE", "CURSOR", "WITHOUT HOLD"]) {}
        if !self.accept("FOR") {
            return Err(SqlError::new(
                state::FEATURE_NOT_SUPPORTED,
                "a cursor only goes forward, in text, within its transaction",
            ));
        }
        Ok(Command::Declare { name, query: Query::new(sql, std::mem::take(&mut self.0))? })
    }

    fn fetch(&mut self) -> Result<Command> {
        self.accept_any(&["FORWARD", "NEXT"]);
        let count = self.0.first().and_then(|token| token.text.parse().ok()).inspect(|_| self.0 = &self.0[1..]);
        let rows = if self.accept("ALL") { None } else { count.or(Some(1)) };
        self.accept_any(&["FROM", "IN"]);
        Ok(Command::Fetch { name: self.word()?, rows })
    }
}

impl Command {
    /// Of one statement's `tokens` in `sql`.
    pub(super) fn parse(sql: &str, tokens: &[Token]) -> Result<Self> {
        let Some((first, rest)) = tokens.split_first() else { return Ok(Self::Empty) };
        let rest = &mut Rest(rest);
        let command = match &*first.text.to_uppercase() {
            "BEGIN" | "START" => Self::Begin { keeps_snapshot: rest.modes() },
            word @ ("COMMIT" | "END" | "ROLLBACK" | "ABORT") => {
                rest.accept_any(&["TRANSACTION", "WORK"]);
                match word == "ROLLBACK" && rest.accept_any(&["TO SAVEPOINT", "TO"]) {
                    true => rest.word().map(|_| Self::RollbackToSavepoint)?,
                    false => Self::End { commits: matches!(word, "COMMIT" | "END") },
                }
            }
            "SAVEPOINT" => rest.word().map(|_| Self::Savepoint("SAVEPOINT"))?,
            "RELEASE" => (rest.accept("SAVEPOINT"), rest.word()).1.map(|_| Self::Savepoint("RELEASE"))?,
            "SET" => rest.set()?,
            "RESET" if rest.accept("ALL") => Self::ResetAll,
            "RESET" => Self::Set { name: rest.setting()?, value: None, is_local: false },
            "SHOW" if rest.accept_any(&["TABLES", "ALL TABLES"]) => Self::Query(Query::own(
                "SELECT table_schema AS schema, table_name AS name FROM information_schema_tables ORDER BY ALL",
            )),
            "SHOW" => Self::Show(rest.setting()?),
            "DEALLOCATE" => (rest.accept("PREPARE"), rest.name_or_all()).1.map(Self::Deallocate)?,
            "DISCARD" if rest.accept("ALL") => Self::DiscardAll,
            "DECLARE" => rest.declare(sql)?,
            "FETCH" => rest.fetch()?,
            "CLOSE" => Self::Close(rest.name_or_all()?),
            "ALTER" | "ATTACH" | "CALL" | "CHECKPOINT" | "COPY" | "CREATE" | "DELETE" | "DROP" | "IMPORT"
            | "INSERT" | "MERGE" | "PRAGMA" | "TRUNCATE" | "UPDATE" => {
                return Err(only_queries().hint("The database's owner can, with kafka-import run."));
            }
            _ => return Query::new(sql, tokens).map(Self::Query),
        };
        if rest.0.is_empty() { Ok(command) } else { Err(unexpected(rest.0)) }
    }
}

fn unexpected(rest: &[Token]) -> SqlError {
    let place = rest.first().map_or("end of input".to_owned(), |token| format!("or near \"{}\"", token.text));
    SqlError::new(state::SYNTAX_ERROR, format!("syntax error at {place}"))
}
