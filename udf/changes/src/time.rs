//! Times as databases write them, which often have no zone.

use std::borrow::Cow;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use kafka_import_codec::{EPOCH, parse_iso};

/// Rewrites GoldenGate's `2024-03-01:10:15:00` and Db2's `2024-03-01-10.15.00.000000` as ISO 8601.
pub(crate) fn tidied(text: &str) -> Cow<'_, str> {
    match text.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _, b':' | b'-', _, _, b':' | b'.', _, _, b':' | b'.', ..]
            if text.is_ascii() =>
        {
            format!("{} {}:{}:{}", &text[..10], &text[11..13], &text[14..16], &text[17..]).into()
        }
        _ => text.into(),
    }
}

/// Whether a year-first time says its own zone.
pub(crate) fn has_zone(text: &str) -> bool {
    text.trim().get(11..).is_some_and(|time| time.contains(['Z', 'z', '+', '-', 'U', 'G']))
}

/// Reads nanoseconds since the epoch as a wall clock in `zone`. Of an hour that occurs twice, it takes the first.
pub(crate) fn in_zone(nanos: i128, zone: &TimeZone) -> Option<Timestamp> {
    let clock: DateTime = EPOCH.checked_add(SignedDuration::try_from_nanos_i128(nanos)?).ok()?;
    zone.to_timestamp(clock).ok()
}

/// When a change was made, in microseconds since the epoch.
pub(crate) fn source_time(text: &str, zone: &TimeZone) -> Option<i64> {
    if text.len() == 14 && text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(zone.to_timestamp(DateTime::strptime("%Y%m%d%H%M%S", text).ok()?).ok()?.as_microsecond());
    }
    let text = tidied(text);
    let nanos = parse_iso(&text)?;
    if has_zone(&text) { (nanos / 1000).try_into().ok() } else { Some(in_zone(nanos, zone)?.as_microsecond()) }
}
