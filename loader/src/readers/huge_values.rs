//! Refuses a call that plainly asks for one huge value, such as `SELECT range(1e9)` in place of `FROM range(1e9)`.
//!
//! DuckDB builds such a value outside its memory limit, and cannot be interrupted meanwhile.

use serde_json::Value;

use super::error::{Result, SqlError, state};

const MOST_ITEMS: f64 = 1e6;

/// `call` is a node of the parse tree, anywhere but in `FROM`.
pub(super) fn check(name: &str, call: &Value) -> Result<()> {
    let arguments = call["arguments"].as_array().into_iter().flatten();
    let numbers: Vec<_> = arguments.map(|argument| number(&argument["expression"])).collect();
    let items = match (name, &numbers[..]) {
        ("range" | "generate_series", &[Some(end)]) => end,
        ("range" | "generate_series", &[Some(start), Some(end)]) => end - start,
        ("range" | "generate_series", &[Some(start), Some(end), Some(step)]) => (end - start) / step,
        ("repeat" | "lpad" | "rpad" | "list_resize" | "array_resize" | "bitstring", &[_, Some(count), ..]) => count,
        _ => 0.0,
    };
    if items <= MOST_ITEMS {
        return Ok(());
    }
    let error =
        SqlError::new(state::PROGRAM_LIMIT_EXCEEDED, format!("{name} would make a value of over {MOST_ITEMS} items"));
    Err(error.hint("For many rows, call it after FROM."))
}

fn number(expression: &Value) -> Option<f64> {
    match expression["class"].as_str()? {
        "CAST" => number(&expression["child"]),
        _ => expression["literal"]["text"].as_str()?.replace('_', "").parse().ok(),
    }
}
