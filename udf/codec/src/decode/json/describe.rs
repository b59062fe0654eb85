//! The column type that a JSON value asks for.

use jiter::{Jiter, Peek};
use kafka_import_base::{ColumnType, TimeUnit};

use crate::decode::fault::Decoded;
use crate::decode::limits::deeper;
use crate::decode::parse_iso;

/// Anything nested deeper is described as JSON.
const MAX_DEPTH: usize = 32;

pub(super) fn describe(tokens: &mut Jiter, peek: Peek, depth: usize) -> Decoded<ColumnType> {
    Ok(match peek {
        Peek::Null => tokens.known_null().map(|()| ColumnType::Unknown)?,
        Peek::True | Peek::False => tokens.known_bool(peek).map(|_| ColumnType::Boolean)?,
        Peek::String => describe_text(tokens.known_str()?),
        Peek::Array | Peek::Object if depth >= MAX_DEPTH => tokens.known_skip(peek).map(|()| ColumnType::Json)?,
        Peek::Array => {
            let mut item = ColumnType::Unknown;
            let mut next = tokens.known_array()?;
            while let Some(peek) = next {
                item = item.merge(describe(tokens, peek, deeper(depth)?)?);
                next = tokens.array_step()?;
            }
            ColumnType::list(item)
        }
        Peek::Object => {
            let mut fields = Vec::new();
            let mut key = tokens.known_object()?.map(str::to_owned);
            while let Some(name) = key {
                let peek = tokens.peek()?;
                fields.push((name, describe(tokens, peek, deeper(depth)?)?));
                key = tokens.next_key()?.map(str::to_owned);
            }
            // Merging folds repeated keys into one field.
            ColumnType::Struct(Vec::new()).merge(ColumnType::Struct(fields))
        }
        _ => describe_number(tokens.known_number_bytes(peek)?),
    })
}

/// Dates and timestamps in ISO 8601 are worth their own types; all other strings stay text.
pub(crate) fn describe_text(text: &str) -> ColumnType {
    const DATE_LENGTH: usize = "2024-01-02".len();
    let dashed = text.len() >= DATE_LENGTH && text.as_bytes()[4] == b'-' && text.as_bytes()[7] == b'-';
    match dashed.then(|| parse_iso(text)).flatten() {
        None => ColumnType::Text,
        Some(_) if text.len() == DATE_LENGTH => ColumnType::Date,
        Some(nanos) if nanos % 1000 != 0 => ColumnType::Timestamp { unit: TimeUnit::Nano, zoned: false },
        Some(_) => ColumnType::TIMESTAMP,
    }
}

/// A number with more digits than a double keeps gets a type that keeps them.
pub(crate) fn describe_number(digits: &[u8]) -> ColumnType {
    const DOUBLE_DIGITS: usize = 17;
    let text = String::from_utf8_lossy(digits);
    if text.contains(['e', 'E', 'N', 'I']) {
        return ColumnType::Double;
    }
    let Some((whole, fraction)) = text.split_once('.') else {
        return match text.parse::<i128>() {
            Ok(value) if i64::try_from(value).is_ok() => ColumnType::BIGINT,
            Ok(_) => ColumnType::HUGEINT,
            Err(_) => ColumnType::Text,
        };
    };
    let whole = whole.trim_start_matches(['-', '0']);
    let significant = whole.len() + fraction.trim_end_matches('0').len();
    let leading_zeros = if whole.is_empty() { fraction.len() - fraction.trim_start_matches('0').len() } else { 0 };
    if significant.saturating_sub(leading_zeros) <= DOUBLE_DIGITS {
        return ColumnType::Double;
    }
    ColumnType::decimal((whole.len() + fraction.len()).max(38), fraction.len())
}
