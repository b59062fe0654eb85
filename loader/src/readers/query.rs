//! A reader's query, as DuckDB is to get it.

use super::catalog;
use super::error::{Result, SqlError, state};
use super::types::{Scalar, Type};
use crate::duckdb::Token;

/// DuckDB cannot be interrupted while it parses, and takes ever longer for each level.
const DEEPEST: usize = 64;
const MOST_TOKENS: usize = 100_000;

pub(super) struct Query {
    /// What the guard judges.
    pub sql: String,
    /// Goes before it.
    pub explain: &'static str,
    pub uses_catalog: bool,
    /// The type of each parameter, for a client that names none.
    pub parameters: Vec<Type>,
}

impl Query {
    /// Of one statement's `tokens` in `sql`.
    pub(super) fn new(sql: &str, tokens: &[Token]) -> Result<Self> {
        check_size(tokens)?;
        let (explain, tokens) = match tokens {
            [explain, analyze, rest @ ..] if explain.is("EXPLAIN") && analyze.is("ANALYZE") => {
                ("EXPLAIN ANALYZE ", rest)
            }
            [explain, rest @ ..] if explain.is("EXPLAIN") => ("EXPLAIN ", rest),
            _ => ("", tokens),
        };
        let (first, last) = tokens
            .first()
            .zip(tokens.last())
            .ok_or_else(|| SqlError::new(state::SYNTAX_ERROR, "syntax error at end of input"))?;
        let uses_catalog = catalog::is_used(tokens);
        let own = if uses_catalog { catalog::rewritten(sql, tokens) } else { sql[first.start..last.end()].to_owned() };
        Ok(Self { sql: own, explain, uses_catalog, parameters: parameters(sql, tokens) })
    }

    /// One that the server has written.
    pub(super) fn own(sql: &str) -> Self {
        Self {
            sql: sql.to_owned(),
            explain: "",
            uses_catalog: sql.contains("information_schema_"),
            parameters: Vec::new(),
        }
    }
}

fn check_size(tokens: &[Token]) -> Result<()> {
    let mut depths = tokens.iter().scan(0usize, |depth, token| {
        match token.text {
            "(" | "[" | "{" => *depth += 1,
            ")" | "]" | "}" => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    let limit = match tokens.len() {
        ..=MOST_TOKENS if depths.all(|depth| depth <= DEEPEST) => return Ok(()),
        ..=MOST_TOKENS => format!("{DEEPEST} levels of brackets"),
        _ => format!("{MOST_TOKENS} words and symbols"),
    };
    Err(SqlError::new(state::PROGRAM_LIMIT_EXCEEDED, format!("the query has more than the limit of {limit}")))
}

/// Text, but for what stands in `ANY(...)` or `ALL(...)`.
fn parameters(sql: &str, tokens: &[Token]) -> Vec<Type> {
    let mut types = Vec::new();
    for (place, token) in tokens.iter().enumerate().filter(|(_, token)| token.text.starts_with('$')) {
        let digits = sql[token.start + 1..].split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
        let Some(index) = digits.parse::<u16>().ok().and_then(|number| usize::from(number).checked_sub(1)) else {
            continue;
        };
        types.resize(types.len().max(index + 1), Type::TEXT);
        if matches!(&tokens[..place], [.., word, open] if open.is("(") && (word.is("ANY") || word.is("ALL"))) {
            types[index] = Type { scalar: Scalar::Text, is_array: true };
        }
    }
    types
}
