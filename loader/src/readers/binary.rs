//! Between PostgreSQL's two forms of a value: its text and its bytes.

use bytes::{Buf, BufMut};
use jiff::SignedDuration;
use jiff::civil::{Date, date};

use super::text;
use super::types::{Scalar, Type};

const EPOCH: Date = date(2000, 1, 1);
const MICROS_A_DAY: i64 = 86_400_000_000;
const NEGATIVE: u16 = 0x4000;

/// A length, which is -1 for NULL, and the bytes.
pub(super) fn put_sized(out: &mut impl BufMut, bytes: Option<&[u8]>) {
    out.put_i32(bytes.map_or(-1, |bytes| bytes.len() as i32));
    out.put_slice(bytes.unwrap_or_default());
}

/// `None` if a value has no such form.
pub(super) fn encode_array(items: &[Option<String>], scalar: Scalar) -> Option<Vec<u8>> {
    let (mut out, first_index) = (Vec::new(), 1);
    let header =
        [u32::from(!items.is_empty()), items.contains(&None).into(), scalar.oid(), items.len() as u32, first_index];
    header[..if items.is_empty() { 3 } else { 5 }].iter().for_each(|word| out.put_u32(*word));
    for item in items {
        let bytes = item.as_deref().map_or(Some(None), |text| encode(text, scalar).map(Some))?;
        put_sized(&mut out, bytes.as_deref());
    }
    Some(out)
}

/// `None` if the value has no such form, as a date after the year 9999.
pub(super) fn encode(text: &str, scalar: Scalar) -> Option<Vec<u8>> {
    Some(match (scalar, text) {
        (Scalar::Text | Scalar::Json, _) => text.into(),
        (Scalar::Bool, _) => vec![(text == "t").into()],
        (Scalar::Int2, _) => text.parse::<i16>().ok()?.to_be_bytes().into(),
        (Scalar::Int4, _) => text.parse::<i32>().ok()?.to_be_bytes().into(),
        (Scalar::Int8, _) => text.parse::<i64>().ok()?.to_be_bytes().into(),
        (Scalar::Float4, _) => text.parse::<f32>().ok()?.to_be_bytes().into(),
        (Scalar::Float8, _) => text.parse::<f64>().ok()?.to_be_bytes().into(),
        (Scalar::Numeric, _) => encode_numeric(text)?,
        (Scalar::Bytea, _) => hex::decode(text.get(2..)?).ok()?,
        (Scalar::Uuid, _) => uuid::Uuid::try_parse(text).ok()?.into(),
        (Scalar::Date, "infinity") => i32::MAX.to_be_bytes().into(),
        (Scalar::Date, "-infinity") => i32::MIN.to_be_bytes().into(),
        (Scalar::Date, _) => ((moment(text)? / MICROS_A_DAY) as i32).to_be_bytes().into(),
        (Scalar::Timestamp | Scalar::TimestampTz, "infinity") => i64::MAX.to_be_bytes().into(),
        (Scalar::Timestamp | Scalar::TimestampTz, "-infinity") => i64::MIN.to_be_bytes().into(),
        (Scalar::Timestamp | Scalar::TimestampTz, _) => moment(text)?.to_be_bytes().into(),
        (Scalar::Time, _) => clock(text)?.to_be_bytes().into(),
        (Scalar::TimeTz, _) => {
            let (time, east) = clock_and_zone(text)?;
            [&time.to_be_bytes()[..], &((-east / 1_000_000) as i32).to_be_bytes()].concat()
        }
        (Scalar::Interval, _) => encode_interval(text)?,
    })
}

/// Of `[-]H[:MM[:SS[.ffffff]]]`, in microseconds.
fn clock(text: &str) -> Option<i64> {
    let (whole, fraction) =
        text.trim_start_matches(['-', '+']).split_once('.').unwrap_or((text.trim_start_matches(['-', '+']), ""));
    let mut micros: i64 = format!("{fraction:0<6}").parse().ok()?;
    for (part, unit) in whole.split(':').zip([3_600_000_000, 60_000_000, 1_000_000]) {
        micros = micros.checked_add(part.parse::<i64>().ok()?.checked_mul(unit)?)?;
    }
    Some(if text.starts_with('-') { -micros } else { micros })
}

fn clock_and_zone(text: &str) -> Option<(i64, i64)> {
    let (time, zone) = text.find(['+', '-']).map_or((text, "0"), |sign| text.split_at(sign));
    Some((clock(time)?, clock(zone)?))
}

/// Of a date, which may have a time and a zone, in microseconds since the epoch.
fn moment(text: &str) -> Option<i64> {
    let (text, is_bc) = text.strip_suffix(" BC").map_or((text, false), |text| (text, true));
    let (day, time) = text.split_once(' ').unwrap_or((text, "0"));
    let mut parts = day.split('-').map(|part| part.parse::<i16>().ok());
    let (year, month, day) = (parts.next()??, parts.next()??, parts.next()??);
    let day = Date::new(if is_bc { 1 - year } else { year }, month as i8, day as i8).ok()?;
    let (time, east) = clock_and_zone(time)?;
    Some(day.duration_since(EPOCH).as_micros() as i64 + time - east)
}

fn encode_interval(text: &str) -> Option<Vec<u8>> {
    let (mut words, mut months, mut days, mut micros) = (text.split(' '), 0i32, 0i32, 0);
    while let Some(number) = words.next() {
        match words.next().map(|unit| unit.trim_end_matches('s')) {
            Some("year") => months = number.parse::<i32>().ok()?.checked_mul(12)?,
            Some("mon") => months = months.checked_add(number.parse().ok()?)?,
            Some("day") => days = number.parse().ok()?,
            _ => micros = clock(number)?,
        }
    }
    Some([&micros.to_be_bytes()[..], &days.to_be_bytes(), &months.to_be_bytes()].concat())
}

/// Groups of four digits, with the place of the first, the sign and the scale.
fn encode_numeric(text: &str) -> Option<Vec<u8>> {
    let (whole, fraction) = text.trim_start_matches('-').split_once('.').unwrap_or((text.trim_start_matches('-'), ""));
    let (before, after) = (whole.len().div_ceil(4), fraction.len().div_ceil(4));
    let digits = format!("{whole:0>0$}{fraction:0<1$}", 4 * before, 4 * after);
    let groups =
        (0..before + after).map(|group| digits[4 * group..][..4].parse().ok()).collect::<Option<Vec<u16>>>()?;
    let first = groups.iter().position(|group| *group != 0).unwrap_or_default();
    let kept = &groups[first..groups.iter().rposition(|group| *group != 0).map_or(0, |last| last + 1)];
    let weight = if kept.is_empty() { 0 } else { i16::try_from(before as i64 - 1 - first as i64).ok()? };
    let header =
        [kept.len() as u16, weight as u16, if text.starts_with('-') { NEGATIVE } else { 0 }, fraction.len() as u16];
    Some(header.iter().chain(kept).flat_map(|word| word.to_be_bytes()).collect())
}

fn decode_numeric(bytes: &mut &[u8]) -> Option<String> {
    let (count, weight, sign, scale) =
        (bytes.try_get_u16().ok()?, bytes.try_get_i16().ok()?, bytes.try_get_u16().ok()?, bytes.try_get_u16().ok()?);
    let groups = (0..count).map(|_| bytes.try_get_u16().ok()).collect::<Option<Vec<_>>>()?;
    let digits = |places: std::ops::Range<i32>| -> String {
        places
            .map(|place| {
                format!("{:04}", usize::try_from(place).ok().and_then(|place| groups.get(place)).unwrap_or(&0))
            })
            .collect()
    };
    let point = i32::from(weight) + 1;
    let (whole, fraction) = (digits(0..point), digits(point..point + i32::from(scale.div_ceil(4))));
    let sign = [(0, ""), (NEGATIVE, "-")].into_iter().find(|(known, _)| *known == sign)?.1;
    Some(
        format!("{sign}{:0>1}.{}", whole.trim_start_matches('0'), &fraction[..scale.into()])
            .trim_end_matches('.')
            .to_owned(),
    )
}

/// `None` if the bytes are no value of that type.
pub(super) fn decode(mut bytes: &[u8], ty: Type) -> Option<String> {
    let text = if ty.is_array { decode_array(&mut bytes, ty.scalar) } else { decode_scalar(&mut bytes, ty.scalar) };
    text.filter(|_| bytes.is_empty())
}

fn decode_array(bytes: &mut &[u8], scalar: Scalar) -> Option<String> {
    let mut word = || bytes.try_get_u32().ok();
    let count = match (word()?, word()?, word()?) {
        (0, ..) => 0,
        (1, ..) => (word()?, word()?).0,
        _ => return None,
    };
    let item = |_| match usize::try_from(bytes.try_get_i32().ok()?) {
        Ok(length) => decode(bytes.split_off(..length)?, Type { scalar, is_array: false }).map(Some),
        Err(_) => Some(None),
    };
    Some(text::array(&(0..count).map(item).collect::<Option<Vec<_>>>()?))
}

fn decode_scalar(bytes: &mut &[u8], scalar: Scalar) -> Option<String> {
    let time = |micros: i64| {
        let seconds = micros / 1_000_000;
        format!("{:02}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60, seconds % 60, micros % 1_000_000)
    };
    let day = |days: i64| {
        let day = EPOCH.checked_add(SignedDuration::from_hours(24 * days)).ok()?;
        Some(format!("{:04}-{:02}-{:02}", day.year(), day.month(), day.day()))
    };
    Some(match scalar {
        Scalar::Text | Scalar::Json => str::from_utf8(std::mem::take(bytes)).ok()?.to_owned(),
        Scalar::Bool => (bytes.try_get_u8().ok()? != 0).to_string(),
        Scalar::Int2 => bytes.try_get_i16().ok()?.to_string(),
        Scalar::Int4 => bytes.try_get_i32().ok()?.to_string(),
        // An oid has four bytes.
        Scalar::Int8 if bytes.len() == 4 => bytes.get_u32().to_string(),
        Scalar::Int8 => bytes.try_get_i64().ok()?.to_string(),
        Scalar::Float4 => format!("{:e}", bytes.try_get_f32().ok()?),
        Scalar::Float8 => format!("{:e}", bytes.try_get_f64().ok()?),
        Scalar::Numeric => decode_numeric(bytes)?,
        Scalar::Bytea => format!("\\x{}", hex::encode(std::mem::take(bytes))),
        Scalar::Uuid => uuid::Uuid::from_u128(bytes.try_get_u128().ok()?).to_string(),
        Scalar::Date => match bytes.try_get_i32().ok()? {
            i32::MAX => "infinity".to_owned(),
            i32::MIN => "-infinity".to_owned(),
            days => day(days.into())?,
        },
        Scalar::Timestamp | Scalar::TimestampTz => match bytes.try_get_i64().ok()? {
            i64::MAX => "infinity".to_owned(),
            i64::MIN => "-infinity".to_owned(),
            micros => {
                let zone = if scalar == Scalar::TimestampTz { "+00" } else { "" };
                format!("{} {}{zone}", day(micros.div_euclid(MICROS_A_DAY))?, time(micros.rem_euclid(MICROS_A_DAY)))
            }
        },
        Scalar::Time => time(bytes.try_get_i64().ok()?),
        Scalar::TimeTz => {
            let (micros, west) = (bytes.try_get_i64().ok()?, i64::from(bytes.try_get_i32().ok()?));
            format!("{}{}{}", time(micros), if west > 0 { '-' } else { '+' }, &time(west.abs() * 1_000_000)[..8])
        }
        Scalar::Interval => {
            let (micros, days, months) =
                (bytes.try_get_i64().ok()?, bytes.try_get_i32().ok()?, bytes.try_get_i32().ok()?);
            format!("{months} months {days} days {micros} microseconds")
        }
    })
}
