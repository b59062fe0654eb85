//! Values as PostgreSQL writes them in text, from and to DuckDB's own way of writing them.

use super::error::{Result, SqlError, state};
use super::types::{Scalar, Type};
use crate::duckdb::{Argument, Cell};
use crate::output::json::write_cell;

/// `None` for NULL.
pub(super) fn scalar(cell: Cell, scalar: Scalar) -> Option<String> {
    let text = match cell {
        Cell::Null => return None,
        Cell::Json(text) => text,
        Cell::Boolean(text) | Cell::Number(text) | Cell::Text(text) if scalar != Scalar::Json => text,
        nested => {
            let mut json = Vec::new();
            write_cell(&nested, &mut json).expect("memory takes it");
            return Some(String::from_utf8_lossy(&json).into_owned());
        }
    };
    Some(match (scalar, &*text) {
        (Scalar::Bool, text) => text[..1].to_owned(),
        (Scalar::Float4 | Scalar::Float8, "inf") => "Infinity".to_owned(),
        (Scalar::Float4 | Scalar::Float8, "-inf") => "-Infinity".to_owned(),
        (Scalar::Float4 | Scalar::Float8, "nan" | "-nan") => "NaN".to_owned(),
        (Scalar::Bytea, text) => format!("\\x{}", hex::encode(unescaped(text))),
        (Scalar::Interval, text) => text.replace("month", "mon"),
        (Scalar::Date | Scalar::Time | Scalar::Timestamp | Scalar::TimestampTz, _) => moment(text),
        _ => text,
    })
}

/// The era goes last, and nanoseconds go.
fn moment(mut text: String) -> String {
    if let Some(start) = text.find('.').map(|point| point + 1) {
        let digits = text[start..].bytes().take_while(u8::is_ascii_digit).count();
        text.replace_range(start + digits.min(6)..start + digits, "");
    }
    if text.contains(" (BC)") { text.replace(" (BC)", "") + " BC" } else { text }
}

/// DuckDB writes a blob's unprintable bytes, and its backslashes, as `\xAB`.
fn unescaped(blob: &str) -> Vec<u8> {
    let mut parts = blob.split("\\x");
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for (escape, plain) in parts.filter_map(|part| part.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(escape, 16).into_iter().chain(plain.bytes()));
    }
    bytes
}

pub(super) fn array(items: &[Option<String>]) -> String {
    let item = |item: &Option<String>| match item {
        None => "NULL".to_owned(),
        Some(text) if text.parse::<f64>().is_ok() || text == "t" || text == "f" => text.clone(),
        Some(text) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
    };
    format!("{{{}}}", items.iter().map(item).collect::<Vec<_>>().join(","))
}

/// The items of an array of one dimension.
fn items(text: &str) -> Option<Vec<Option<String>>> {
    let (mut rest, mut items) = (text.trim().strip_prefix('{')?.strip_suffix('}')?.trim(), Vec::new());
    while !rest.is_empty() {
        let end = if let Some(quoted) = rest.strip_prefix('"') {
            let (mut characters, mut item) = (quoted.chars(), String::new());
            loop {
                match characters.next()? {
                    '"' => break,
                    '\\' => item.push(characters.next()?),
                    plain => item.push(plain),
                }
            }
            items.push(Some(item));
            characters.as_str().trim_start()
        } else {
            let (item, end) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
            let item = Some(item.trim()).filter(|item| !item.is_empty() && !item.contains(['{', '}', '"', '\\']))?;
            items.push((!item.eq_ignore_ascii_case("NULL")).then(|| item.to_owned()));
            end
        };
        rest = if end.is_empty() { end } else { end.strip_prefix(',')?.trim_start() };
    }
    Some(items)
}

/// A parameter of type text stays a literal, which DuckDB casts to whatever it meets.
pub(super) fn argument(text: Option<String>, ty: Type) -> Result<Argument> {
    let malformed = |what| SqlError::new(state::INVALID_TEXT_REPRESENTATION, format!("a parameter is no {what}"));
    let mut values = match &text {
        Some(text) if ty.is_array => items(text).ok_or_else(|| malformed("array of one dimension"))?,
        _ => vec![text.clone()],
    };
    for value in values.iter_mut().flatten() {
        if ty.scalar == Scalar::Bytea {
            let bytes = value.strip_prefix("\\x").and_then(|digits| hex::decode(digits).ok());
            *value =
                bytes.ok_or_else(|| malformed("bytea in hex"))?.iter().map(|byte| format!("\\x{byte:02X}")).collect();
        }
    }
    let name = if ty.scalar == Scalar::Numeric {
        decimal_for(values.iter().flatten())?
    } else {
        ty.scalar.in_duckdb().to_owned()
    };
    Ok(match text {
        Some(_) if ty.is_array => {
            let types = ["JSON".to_owned(), "VARCHAR[]".to_owned(), name + "[]"].into();
            Argument { text: Some(serde_json::json!(values).to_string()), types }
        }
        _ => Argument { text: values.pop().flatten(), types: vec![name + if ty.is_array { "[]" } else { "" }] },
    })
}

/// The type that holds each of these numbers exactly.
fn decimal_for<'a>(numbers: impl Iterator<Item = &'a String>) -> Result<String> {
    const MOST_DIGITS: i64 = 38;
    let (mut whole, mut scale) = (1, 0);
    for number in numbers {
        let (digits, exponent) = number
            .trim()
            .trim_start_matches(['-', '+'])
            .split_once(['e', 'E'])
            .unwrap_or((number.trim().trim_start_matches(['-', '+']), "0"));
        let ((before, after), exponent) =
            (digits.split_once('.').unwrap_or((digits, "")), i64::from(exponent.parse::<i32>().unwrap_or(0)));
        (whole, scale) = (whole.max(before.len() as i64 + exponent), scale.max(after.len() as i64 - exponent));
    }
    if whole + scale > MOST_DIGITS {
        return Err(SqlError::new(
            state::NUMERIC_VALUE_OUT_OF_RANGE,
            format!("a parameter has more than {MOST_DIGITS} digits"),
        ));
    }
    Ok(format!("DECIMAL({}, {scale})", whole + scale))
}
