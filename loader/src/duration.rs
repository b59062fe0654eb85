//! Lengths of time, as people write and read them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// Keeps sums with the clock far from overflowing.
const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

/// Reads a duration with its unit, such as `5m`.
pub fn parse(text: &str) -> Result<Duration, String> {
    let duration = || {
        let span: Span = text.trim().parse().ok()?;
        Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
    };
    duration()
        .filter(|&duration| duration <= LONGEST)
        .ok_or_else(|| "write a duration with its unit, such as 30s, 5m, 1h or 1d, of at most 366 days".to_owned())
}

/// The same, where a bare number counts seconds.
pub fn parse_lock_timeout(text: &str) -> Result<Duration, String> {
    parse(&text.parse::<u64>().map_or(text.to_owned(), |seconds| format!("{seconds}s")))
}

pub(crate) fn roughly(seconds: f64) -> String {
    match seconds {
        ..10.0 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.1} days", seconds / 86_400.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_timeout_may_be_bare_seconds() {
        assert_eq!(["50", "50s"].map(parse_lock_timeout), [Ok(Duration::from_secs(50)), Ok(Duration::from_secs(50))]);
    }

    #[test]
    fn a_duration_needs_a_unit_of_fixed_length() {
        for (text, seconds) in [("90s", 90), (" 5 minutes", 300), ("1h30m", 5400), ("1d", 86_400), ("PT2M", 120)] {
            assert_eq!(parse(text).unwrap().as_secs(), seconds);
        }
        for text in ["", "5", "-5s", "1 month", "400d", "soon"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
