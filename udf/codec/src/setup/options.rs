//! The properties that say how values and CSV are written.

use std::collections::HashSet;

use encoding_rs::Encoding;
use jiff::fmt::strtime::{self, BrokenDownTime};
use kafka_import_base::{Error, Result, TimeUnit, excerpt};
use kafka_import_request::{Key, Properties, key, widens_columns};

use crate::decode::conversions::{BinaryEncoding, Conversions};
use crate::decode::csv::Csv;
use crate::decode::scalar::NANOS_PER_DAY;

pub(super) const CSV_PROPERTIES: &[Key] =
    &[key::CSV_SEPARATOR, key::CSV_COLUMNS, key::CSV_HEADER.untyped(), key::CSV_DECIMAL_MARK, key::CSV_ENCODING];

/// How the properties say to read values that a record does not type fully.
pub fn conversions(properties: &Properties) -> Result<Conversions> {
    let layout = |key: Key| properties.given(key).map(|layout| checked_layout(key.name(), layout)).transpose();
    Ok(Conversions {
        epoch_unit: properties.given(key::EPOCH_UNIT).and_then(nanos_in),
        epoch_units: properties.given(key::EPOCH_UNITS).map(epoch_units).transpose()?.unwrap_or_default(),
        date_format: layout(key::DATE_FORMAT)?,
        timestamp_format: layout(key::TIMESTAMP_FORMAT)?,
        null_text: properties
            .mentions(key::NULL_TEXT)
            .then(|| properties.given(key::NULL_TEXT).unwrap_or_default().into()),
        binary: properties.given(key::BINARY_ENCODING).map(|encoding| match encoding {
            "base64" => BinaryEncoding::Base64,
            "hex" => BinaryEncoding::Hex,
            _ => BinaryEncoding::Text,
        }),
        keeps_time_digits: widens_columns(properties),
    })
}

fn nanos_in(unit: &str) -> Option<i64> {
    Some(match unit.to_ascii_lowercase().as_str() {
        "days" => NANOS_PER_DAY,
        "seconds" | "s" => TimeUnit::Second.nanos(),
        "milliseconds" | "ms" => TimeUnit::Milli.nanos(),
        "microseconds" | "us" => TimeUnit::Micro.nanos(),
        "nanoseconds" | "ns" => TimeUnit::Nano.nanos(),
        _ => return None,
    })
}

fn epoch_units(list: &str) -> Result<Vec<(String, i64)>> {
    let pair = |item: &str| {
        let (name, unit) = item.rsplit_once('=').filter(|(name, _)| !name.trim().is_empty())?;
        Some((name.trim().to_owned(), nanos_in(unit.trim())?))
    };
    let wrong = |item: &str| {
        Error::new(format!("EPOCH_UNITS cannot have '{}'", excerpt(item.trim())))
            .hint("Write it as in 'created = ms, born = days'. The units are days, s, ms, us and ns.")
    };
    list.split(',').filter(|item| !item.trim().is_empty()).map(|item| pair(item).ok_or_else(|| wrong(item))).collect()
}

/// A layout must read back a date that it wrote, or no record could match it.
fn checked_layout(name: &str, layout: &str) -> Result<String> {
    let sample = jiff::civil::date(2024, 11, 23).at(14, 15, 16, 123_000_000).to_zoned_datetime(jiff::tz::TimeZone::UTC);
    let read_back = || {
        let parsed = BrokenDownTime::parse(layout, strtime::format(layout, sample.as_ref().ok()?).ok()?).ok()?;
        parsed.timestamp().map(drop).or_else(|| parsed.to_datetime().ok().map(drop))
    };
    read_back().map(|()| layout.to_owned()).ok_or_else(|| {
        Error::new(format!("{name} '{}' is not a layout with a year, a month and a day", excerpt(layout)))
            .hint("Write it as for strptime, such as '%d/%m/%Y' or '%d.%m.%Y %H:%M:%S%.f'.")
    })
}

pub(super) fn csv(properties: &Properties) -> Result<Csv> {
    let encoding = |label: &str| {
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Error::new(format!("CSV_ENCODING cannot be '{}'", excerpt(label)))
                .hint("It must be an encoding's name, such as 'utf-8', 'windows-1250' or 'shift_jis'.")
        })
    };
    Ok(Csv {
        separator: properties.given(key::CSV_SEPARATOR).map(csv_separator).transpose()?,
        names: properties.given(key::CSV_COLUMNS).map(column_names).transpose()?.unwrap_or_default(),
        has_header: properties.flag(key::CSV_HEADER),
        decimal_mark: properties.given(key::CSV_DECIMAL_MARK).and_then(|mark| mark.chars().next()),
        encoding: properties.given(key::CSV_ENCODING).map(encoding).transpose()?,
    })
}

/// The value of `CSV_SEPARATOR`.
pub fn csv_separator(text: &str) -> Result<u8> {
    match text.to_ascii_lowercase().as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[separator] if separator != b'"' && !separator.is_ascii_alphanumeric() => Ok(separator),
        _ => Err(Error::new(format!("CSV_SEPARATOR cannot be '{}'", excerpt(text)))
            .hint("It must be one ASCII character, such as ';' or '|', or the word 'tab' or 'space'.")),
    }
}

fn column_names(list: &str) -> Result<Vec<String>> {
    let lines = Csv::default().lines(list.as_bytes(), usize::MAX).unwrap_or_default();
    let lines = lines.into_iter().map(|mut names| {
        // A list can go on after a comma on the next line.
        names.pop_if(|last| last.trim().is_empty());
        names
    });
    let names: Vec<String> = lines.flatten().map(|name| name.trim().to_owned()).collect();
    let mut seen = HashSet::new();
    if names.is_empty() || !names.iter().all(|name| !name.is_empty() && seen.insert(name.to_lowercase())) {
        return Err(Error::new("CSV_COLUMNS must give each field a name of its own")
            .hint("Separate the names with commas, as in CSV_COLUMNS = 'id, name, price'."));
    }
    Ok(names)
}
