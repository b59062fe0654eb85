//! PostgreSQL's catalog, as temporary views and macros of a reader's connection.
//!
//! Nothing can be made in DuckDB's own `pg_catalog`, so a query loses that prefix, and finds the temporary ones first.

use std::collections::HashSet;
use std::sync::LazyLock;

use kafka_import_base::fill;

use super::{settings, types};
use crate::duckdb::{self, Connection, Token};

const DEFINITIONS: &str = include_str!("catalog.sql");
/// The types that give a name for an oid.
const NAMING_TYPES: [&str; 3] = ["regclass", "regtype", "regnamespace"];

/// Of each definition: whether it is a view, and its name.
static NAMES: LazyLock<HashSet<(bool, &str)>> = LazyLock::new(|| {
    let name = |line: &'static str| {
        let (kind, rest) = line.strip_prefix("CREATE TEMP ")?.split_once(' ')?;
        Some((kind == "VIEW", rest.split([' ', '(']).next()?))
    };
    DEFINITIONS.lines().filter_map(name).collect()
});

pub(super) fn has_view(name: &str) -> bool {
    NAMES.contains(&(true, &*name.to_lowercase()))
}

/// Call outside a transaction.
pub(super) fn install(connection: &Connection) -> duckdb::Result<()> {
    let [(types, rows), (nested, names)] = types::as_sql();
    let values = [
        (types, &*rows),
        (nested, &*names),
        ("settings", &*settings::fixed_as_sql()),
        ("version", settings::SERVER_VERSION),
    ];
    fill(DEFINITIONS, &values)
        .split_terminator(";\n")
        .try_for_each(|statement| connection.execute(&statement.replacen("CREATE", "CREATE OR REPLACE", 1)))
}

pub(super) fn is_used(tokens: &[Token]) -> bool {
    let is_of_catalog = |(place, token): (usize, &Token)| {
        let (word, is_call) =
            (token.text.trim_matches('"').to_lowercase(), tokens.get(place + 1).is_some_and(|next| next.is("(")));
        ["pg_catalog", "information_schema", "current_setting"].contains(&&*word)
            || NAMING_TYPES.contains(&&*word)
            || NAMES.contains(&(!is_call, &*word))
    };
    tokens.iter().enumerate().any(is_of_catalog)
}

/// The statement of `tokens`, in words that DuckDB knows.
pub(super) fn rewritten(sql: &str, tokens: &[Token]) -> String {
    let (mut out, mut rest) = (String::new(), tokens);
    while !rest.is_empty() {
        let (count, text) = replacement(sql, rest).unwrap_or((1, rest[0].text.to_owned()));
        let taken = rest.split_off(..count).expect("they were matched");
        out += &text;
        out += rest.first().map_or("", |next| &sql[taken[count - 1].end()..next.start]);
    }
    out
}

/// How many of the first tokens go, and what takes their place.
fn replacement(sql: &str, tokens: &[Token]) -> Option<(usize, String)> {
    let is = |token: &Token, name: &str| token.text.trim_matches('"').eq_ignore_ascii_case(name);
    let starts = |phrase: &str| {
        phrase.split(' ').count() <= tokens.len() && phrase.split(' ').zip(tokens).all(|(word, token)| is(token, word))
    };
    if starts("OPERATOR ( pg_catalog .") {
        let close = tokens.iter().position(|token| token.is(")"))?;
        return Some((close + 1, format!(" {} ", &sql[tokens[3].end()..tokens[close].start])));
    }
    if starts("COLLATE pg_catalog . default") {
        return Some((4, String::new()));
    }
    if starts("pg_catalog .") {
        return Some((2, String::new()));
    }
    if starts("information_schema .") {
        return Some((3, format!("information_schema_{}", tokens.get(2)?.text.trim_matches('"')))).filter(
            |(_, name)| [true, false].into_iter().any(|is_view| NAMES.contains(&(is_view, &*name.to_lowercase()))),
        );
    }
    // Under any other schema it is DuckDB's own, which the guard refuses.
    if starts(". current_setting") {
        return Some((2, ".current_setting".to_owned()));
    }
    if starts("current_setting (") {
        return Some((1, "pg_current_setting".to_owned()));
    }
    // A name that is cast to such a type is looked up. An oid that is cast to one is only written out.
    let (opening, separator) = if starts("CAST (") { (2, "AS") } else { (0, "::") };
    let value = tokens
        .get(opening..)?
        .iter()
        .take(3)
        .position(|token| token.is(separator))
        .map(|end| &tokens[opening..opening + end])?;
    let text = &sql[value.first()?.start..value.last()?.end()];
    let mut at = opening + value.len() + 1;
    at += if is(tokens.get(at)?, "pg_catalog") { 2 } else { 0 };
    let ty = NAMING_TYPES.into_iter().find(|ty| tokens.get(at).is_some_and(|token| is(token, ty)))?;
    let count = Some(at + 1 + opening / 2).filter(|count| *count <= tokens.len())?;
    (text.starts_with('$') || (text.starts_with('\'') && value.len() == 1)).then(|| (count, format!("to_{ty}({text})")))
}
