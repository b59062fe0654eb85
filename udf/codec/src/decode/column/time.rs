//! Values to dates, times and intervals. The machine's time zone plays no part: a time without a zone is UTC.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use kafka_import_base::TimeUnit;

use super::number::{self, out_of_range};
use crate::decode::conversions::Conversions;
use crate::decode::fault::{Decoded, Fault};
use crate::decode::scalar::{EPOCH, NANOS_PER_DAY, Scalar, time_of_day, total_nanos, utf8};

const DAY: i128 = NANOS_PER_DAY as i128;

/// How one column reads times that a record does not type as such.
pub(super) struct Times<'a> {
    pub conversions: &'a Conversions,
    /// What `EPOCH_UNITS` gives the column.
    pub own_unit: Option<i64>,
    pub is_inferred: bool,
}

impl Times<'_> {
    pub(super) fn timestamp(&self, value: Scalar, unit: TimeUnit) -> Decoded<i64> {
        let Conversions { timestamp_format, date_format, .. } = self.conversions;
        if let (Scalar::Text(text), TimeUnit::Micro, None, None) = (value, unit, timestamp_format, date_format)
            && let Some(micros) = usual_micros(text.as_bytes(), self.is_inferred)
        {
            return Ok(micros);
        }
        let nanos = self.epoch_nanos(value, [timestamp_format, date_format], "TIMESTAMP_FORMAT")?;
        self.check_digits(nanos, unit)?;
        let ticks = i64::try_from(nanos.div_euclid(unit.nanos().into())).ok();
        ticks.filter(|&ticks| holds_timestamp(ticks, unit)).ok_or_else(|| match value {
            Scalar::Int(_) | Scalar::Number(_) => out_of_range().hint(EPOCH_HINT),
            _ => out_of_range(),
        })
    }

    pub(super) fn check_digits(&self, nanos: i128, unit: TimeUnit) -> Decoded {
        if self.is_inferred && self.conversions.keeps_time_digits && nanos % i128::from(unit.nanos()) != 0 {
            return Err(Fault::new("it has finer digits"));
        }
        Ok(())
    }

    pub(super) fn date(&self, value: Scalar) -> Decoded<i32> {
        let Conversions { timestamp_format, date_format, .. } = self.conversions;
        let nanos = self.epoch_nanos(value, [date_format, timestamp_format], "DATE_FORMAT")?;
        if nanos % DAY != 0 {
            let fault = Fault::new("it has a time of day");
            return Err(match value {
                Scalar::Int(_) | Scalar::Number(_) => fault.hint(EPOCH_HINT),
                Scalar::Text(text) if !text.contains(':') => fault.hint(EPOCH_HINT),
                _ => fault.hint("Use a TIMESTAMP column."),
            });
        }
        // The extremes stand for infinity.
        i32::try_from(nanos / DAY).ok().filter(|days| days.unsigned_abs() < i32::MAX as u32).ok_or_else(out_of_range)
    }

    /// Nanoseconds since midnight, and the zone offset in seconds.
    pub(super) fn time(&self, value: Scalar) -> Decoded<(i64, i32)> {
        match as_text(value)? {
            Scalar::Time(ticks, unit) => Ok((time_of_day(ticks, unit)?, 0)),
            Scalar::Text(text) if text.contains(':') => {
                let pieces = parse_iso_pieces(&format!("1970-01-01T{}", text.trim()));
                let (time, offset) = pieces.ok_or_else(|| Fault::new("it is not an ISO 8601 time"))?;
                Ok((time.duration_since(EPOCH).as_nanos() as i64, offset.seconds()))
            }
            Scalar::Int(_) | Scalar::Number(_) | Scalar::Text(_) => {
                let nanos = i64::try_from(self.epoch_number(value)?).map_err(|_| out_of_range())?;
                Ok((time_of_day(nanos, TimeUnit::Nano).map_err(|fault| fault.hint(EPOCH_HINT))?, 0))
            }
            _ => Err(Fault::new("it is not a time of day")),
        }
    }

    /// Months, days and nanoseconds.
    pub(super) fn interval(&self, value: Scalar) -> Decoded<(i32, i32, i64)> {
        match value {
            Scalar::Int(_) | Scalar::Number(_) if self.own_unit.is_some() => {
                Ok((0, 0, self.epoch_number(value)?.try_into().map_err(|_| out_of_range())?))
            }
            _ => interval(value),
        }
    }

    fn unit(&self) -> Option<i64> {
        self.own_unit.or(self.conversions.epoch_unit)
    }

    fn epoch_nanos(&self, value: Scalar, formats: [&Option<String>; 2], property: &str) -> Decoded<i128> {
        match as_text(value)? {
            Scalar::Timestamp { ticks, unit, .. } => Ok(i128::from(ticks) * i128::from(unit.nanos())),
            Scalar::Instant { seconds, nanos } => Ok(total_nanos(seconds, nanos)),
            Scalar::Date(days) => Ok(i128::from(days) * DAY),
            Scalar::Int(_) | Scalar::Number(_) | Scalar::Double(_) | Scalar::Decimal { .. } => {
                self.number(value, formats, property)
            }
            Scalar::Text(text) => self.parse(text.trim(), formats, property),
            _ => Err(Fault::new("it is not a date or a timestamp")),
        }
    }

    /// A layout of digits applies to a number too, which has lost the zero that it may start with.
    fn number(&self, value: Scalar, formats: [&Option<String>; 2], property: &str) -> Decoded<i128> {
        let mut layouts = formats.into_iter().flatten().filter(|layout| is_digits_only(layout)).peekable();
        let (Some(&first), None) = (layouts.peek(), self.own_unit) else { return self.epoch_number(value) };
        let whole = number::exact(value, 0).ok().and_then(number::Whole::to_i128);
        let spellings = whole.iter().flat_map(|whole| [format!("{whole}"), format!("0{whole}")]);
        let read = |text: String| layouts.clone().find_map(|layout| parse_formatted(&text, layout));
        match spellings.filter_map(read).next() {
            Some(nanos) => Ok(nanos),
            None if self.unit().is_some() => self.epoch_number(value),
            None => Err(Fault::new(format!("it does not match {property} '{first}'"))),
        }
    }

    /// Without a unit, only milliseconds from 1973 to 2286, or as far before 1970, can be told from other units.
    fn epoch_number(&self, value: Scalar) -> Decoded<i128> {
        const SCALE: u8 = 9;
        const PLAINLY_MILLIS: std::ops::RangeInclusive<u128> =
            10u128.pow(11 + SCALE as u32)..=10u128.pow(13 + SCALE as u32);
        let scaled = number::scaled(value, SCALE)?;
        let is_plain = scaled.whole.magnitude == 0 || PLAINLY_MILLIS.contains(&scaled.whole.magnitude);
        let unit =
            if self.is_inferred { self.own_unit } else { self.unit().or(is_plain.then_some(TimeUnit::Milli.nanos())) };
        let unit =
            unit.ok_or_else(|| Fault::new("it is a number, and nothing says what it counts").hint(EPOCH_HINT))?;
        let below = i128::from(scaled.inexact && scaled.whole.negative);
        let nanos = scaled.whole.to_i128().and_then(|whole| whole.checked_sub(below)?.checked_mul(unit.into()));
        Ok(nanos.ok_or_else(out_of_range)?.div_euclid(10i128.pow(SCALE.into())))
    }

    fn parse(&self, text: &str, formats: [&Option<String>; 2], property: &str) -> Decoded<i128> {
        let is_number =
            text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.".contains(&byte)) && text.parse::<f64>().is_ok();
        if is_number && self.own_unit.is_some() {
            return self.epoch_number(Scalar::Text(text));
        }
        let formatted = formats.into_iter().flatten().find_map(|format| parse_formatted(text, format));
        if let Some(nanos) = formatted.or_else(|| parse_iso(text)) {
            return Ok(nanos);
        }
        if let Some(format) = formats[0].as_ref().filter(|_| !is_number || self.unit().is_none()) {
            return Err(Fault::new(format!("it does not match {property} '{format}'")));
        }
        // 20240102 and 20240102030405 are as likely calendar digits as epoch numbers.
        if is_number && (!matches!(text.len(), 8 | 14) || self.unit().is_some()) {
            return self.epoch_number(Scalar::Text(text));
        }
        Err(Fault::new("it is not a valid ISO 8601 date or time, and any other layout is ambiguous")
            .hint(format!("Say how it is written with {property}, such as {property} = '%d/%m/%Y'.")))
    }
}

const EPOCH_HINT: &str =
    "Say what it counts with EPOCH_UNIT, as in EPOCH_UNIT = 'seconds', or for one column with EPOCH_UNITS.";

/// Whether DuckDB has such a timestamp: its range is that of microseconds, less the two infinities.
#[inline]
pub(super) fn holds_timestamp(ticks: i64, unit: TimeUnit) -> bool {
    const MICROS: std::ops::Range<i64> = -9_223_372_022_400_000_000..i64::MAX;
    const NANOS: std::ops::Range<i64> = -9_223_286_400_000_000_000..i64::MAX;
    match unit {
        TimeUnit::Nano => NANOS.contains(&ticks),
        _ => ticks.checked_mul(unit.nanos() / 1000).is_some_and(|micros| MICROS.contains(&micros)),
    }
}

fn as_text(value: Scalar) -> Decoded<Scalar> {
    match value {
        Scalar::Bytes(bytes) if bytes.iter().all(u8::is_ascii_digit) => Err(number::bytes_are_no_number()),
        Scalar::Bytes(bytes) => utf8(bytes).map(Scalar::Text),
        _ => Ok(value),
    }
}

fn since_epoch(time: DateTime, offset: Offset) -> i128 {
    time.duration_since(EPOCH).as_nanos() - total_nanos(offset.seconds().into(), 0)
}

/// Nanoseconds since the epoch of a year-first date or timestamp.
pub fn parse_iso(text: &str) -> Option<i128> {
    parse_iso_pieces(text).map(|(time, offset)| since_epoch(time, offset))
}

/// `2024-01-02T03:04:05`, perhaps with a fraction and a `Z`, in a fraction of the time that [`parse_iso`] takes.
///
/// With `keeps_digits`, it leaves a fraction that is finer than microseconds alone.
#[inline]
pub(crate) fn usual_micros(text: &[u8], keeps_digits: bool) -> Option<i64> {
    let number = |digits: &[u8]| {
        let value = digits.iter().fold(0i64, |sum, digit| sum.wrapping_mul(10).wrapping_add((digit & 0xf).into()));
        digits.iter().all(u8::is_ascii_digit).then_some(value)
    };
    let (clock, fraction) = text.strip_suffix(b"Z").unwrap_or(text).split_first_chunk::<19>()?;
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, _] = clock else { return None };
    let pair = |at: usize| number(&clock[at..at + 2]);
    let date = Date::new(number(&clock[..4])? as i16, pair(5)? as i8, pair(8)? as i8).ok()?;
    let (hour @ ..24, minute @ ..60, second @ ..60) = (pair(11)?, pair(14)?, pair(17)?) else { return None };
    let micros = match fraction {
        [] => 0,
        [b'.', digits @ ..] if digits.len() == 6 => number(&digits[..6])?,
        [b'.', digits @ ..] if (1..=if keeps_digits { 6 } else { 9 }).contains(&digits.len()) => {
            number(digits)? * 10i64.pow(9 - digits.len() as u32) / 1000
        }
        _ => return None,
    };
    Some((date.duration_since(EPOCH.date()).as_secs() + (hour * 60 + minute) * 60 + second) * 1_000_000 + micros)
}

fn parse_iso_pieces(text: &str) -> Option<(DateTime, Offset)> {
    const LONGEST: usize = 100;
    let strict = |text: &str| {
        let pieces = Pieces::parse(text).ok()?;
        let time = pieces.time().unwrap_or(Time::MIN);
        let offset = pieces.to_numeric_offset();
        // The parser would turn a leap second into the second before it.
        let leap_second = time.second() == 59 && text.contains(":60");
        let zone_without_offset = offset.is_none() && pieces.time_zone_annotation().is_some();
        (!leap_second && !zone_without_offset).then(|| (pieces.date().to_datetime(time), offset.unwrap_or(Offset::UTC)))
    };
    if text.len() > LONGEST || text.bytes().all(|byte| byte.is_ascii_digit()) || !text.is_ascii() {
        return None;
    }
    strict(text).or_else(|| strict(&tidied(text)?))
}

/// Rewrites what producers commonly get slightly wrong: `2024/01/02 03:04:05.1234567890 +01:00`, or ` UTC`.
fn tidied(text: &str) -> Option<String> {
    let (date, time) = text.split_at_checked(10)?;
    let mut time = time.replace(" UTC", "Z").replace(" GMT", "Z").replace(" Z", "Z");
    time = time.replace(" +", "+").replace(" -", "-").replace("Z+", "+").replace("Z-", "-");
    if let Some(point) = time.find(['.', ',']) {
        let digits = time[point + 1..].bytes().take_while(u8::is_ascii_digit).count();
        time.replace_range(point + 1 + digits.min(9)..point + 1 + digits, "");
    }
    Some(date.replace(['/', '.'], "-") + &time)
}

fn is_digits_only(layout: &str) -> bool {
    layout
        .split('%')
        .skip(1)
        .all(|part| matches!(part, "Y" | "y" | "m" | "d" | "j" | "H" | "M" | "S" | "s" | "f" | "3f" | "6f" | "9f"))
        && layout.starts_with('%')
}

/// The parser also takes fewer digits than a field has, which would make 23 a year, and 2023111 a day.
pub(crate) fn parse_formatted(text: &str, layout: &str) -> Option<i128> {
    let parsed = BrokenDownTime::parse(layout, text).ok()?;
    if let Some(timestamp) = parsed.timestamp() {
        return Some(timestamp.as_nanosecond());
    }
    let time = parsed.to_datetime().ok()?;
    let has_short_year = time.year() < 1000 && !text.contains(&format!("{:04}", time.year()));
    let lacks_digits = || {
        let (fixed, _) = layout.split_once("%f").unwrap_or((layout, ""));
        strtime::format(fixed, time).is_ok_and(|written| !text.starts_with(&written))
    };
    let is_whole = !(has_short_year || is_digits_only(layout) && lacks_digits());
    is_whole.then(|| since_epoch(time, parsed.offset().unwrap_or(Offset::UTC)))
}

fn interval(value: Scalar) -> Decoded<(i32, i32, i64)> {
    let (months, days, nanos) = match as_text(value)? {
        Scalar::Interval { months, days, seconds, nanos } => (months, days, total_nanos(seconds, nanos)),
        Scalar::Time(ticks, unit) => (0, 0, i128::from(ticks) * i128::from(unit.nanos())),
        Scalar::Text(text) => signed_parts(text.trim()).ok_or_else(|| Fault::new("it is not an ISO 8601 duration"))?,
        _ => return Err(Fault::new("it is not a duration")),
    };
    let narrow = || Some((months.try_into().ok()?, days.try_into().ok()?, nanos.try_into().ok()?));
    narrow().ok_or_else(out_of_range)
}

/// Months, days and nanoseconds. PostgreSQL and Java give each field a sign of its own, as in `P1M-2DT-3S`.
fn signed_parts(text: &str) -> Option<(i64, i64, i128)> {
    let parts = |text: &str| {
        let span: jiff::Span = text.parse().ok()?;
        let clock = jiff::SignedDuration::try_from(span.years(0).months(0).weeks(0).days(0)).ok()?;
        let months = i64::from(span.get_years()) * 12 + i64::from(span.get_months());
        Some((months, i64::from(span.get_weeks()) * 7 + i64::from(span.get_days()), clock.as_nanos()))
    };
    let Some(fields) = text.strip_prefix('P').filter(|fields| fields.contains('-')) else { return parts(text) };
    parts(&text.replace('-', ""))?;
    let (date, clock) = fields.split_once('T').unwrap_or((fields, ""));
    let mut sum = (0, 0, 0);
    for (start, fields) in [("P", date), ("PT", clock)] {
        for field in fields.split_inclusive(char::is_alphabetic) {
            let (sign, field) = field.strip_prefix('-').map_or(("", field), |rest| ("-", rest));
            let (months, days, nanos) = parts(&format!("{sign}{start}{field}"))?;
            sum = (sum.0 + months, sum.1 + days, sum.2 + nanos);
        }
    }
    Some(sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(conversions: &Conversions) -> Times<'_> {
        Times { conversions, own_unit: None, is_inferred: false }
    }

    fn millis(options: &Conversions, value: Scalar) -> Result<i64, String> {
        times(options).timestamp(value, TimeUnit::Milli).map_err(|fault| fault.error().to_string())
    }

    #[test]
    fn each_field_of_a_duration_has_its_own_sign() {
        assert_eq!(signed_parts("P1Y-2M-3DT4H-5M-0.5S"), Some((10, -3, 14_099_500_000_000)));
        assert_eq!(signed_parts("-P1M2D"), Some((-1, -2, 0)));
        assert_eq!(["P1-2D", "P--2D", "P-2D1M", "P-"].map(signed_parts), [None; 4]);
    }

    #[test]
    fn one_instant_in_many_spellings() {
        for text in [
            "2024-01-02T03:04:05.678Z",
            "2024-01-02 03:04:05.678",
            "2024-01-02t04:04:05,678+01:00",
            "2024-01-02 04:04:05.6789999999 +0100",
            "2024-01-01T22:04:05.678-05",
            "2024/01/02 03:04:05.678 UTC",
            "2024-01-02T04:04:05.678+01:00[Europe/Berlin]",
            " 1704164645678 ",
        ] {
            assert_eq!(millis(&Conversions::default(), Scalar::Text(text)), Ok(1_704_164_645_678), "{text}");
        }
    }

    #[test]
    fn the_usual_spelling_is_read_as_any_other() {
        let (mut random, mut taken) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..20_000 {
            let mut text = *b"1969-12-31T23:59:59.1234567890";
            for _ in 0..3 {
                text[random.usize(..text.len())] = *random.choice(b"0123456789012 TZ.:-").unwrap();
            }
            let text = str::from_utf8(&text[..random.usize(18..=text.len())]).unwrap();
            if let Some(micros) = usual_micros(text.as_bytes(), false) {
                assert_eq!(parse_iso(text).map(|nanos| nanos.div_euclid(1000)), Some(micros.into()), "{text}");
                taken += 1;
            }
        }
        assert!(taken > 1000);
    }

    #[test]
    fn an_ambiguous_or_impossible_time_is_refused() {
        for text in ["01/02/2024", "20240102", "2024-02-30", "2016-12-31T23:59:60Z", "2024-01-02T03:04[Asia/Tokyo]"] {
            let error = millis(&Conversions::default(), Scalar::Text(text)).unwrap_err();
            assert!(error.contains("TIMESTAMP_FORMAT"), "{text}: {error}");
        }
        let day_first = Conversions { date_format: Some("%d/%m/%Y".into()), ..Conversions::default() };
        assert_eq!(times(&day_first).date(Scalar::Text("02/01/1970")).unwrap(), 1);
    }

    #[test]
    fn finer_digits_are_dropped_towards_the_past() {
        let seconds = Conversions { epoch_unit: Some(TimeUnit::Second.nanos()), ..Conversions::default() };
        assert_eq!(millis(&seconds, Scalar::Number(b"1.2349")), Ok(1234));
        assert_eq!(millis(&seconds, Scalar::Number(b"-0.0000000001")), Ok(-1));
        assert_eq!(millis(&seconds, Scalar::Timestamp { ticks: -1, unit: TimeUnit::Micro, zoned: true }), Ok(-1));
    }
}
