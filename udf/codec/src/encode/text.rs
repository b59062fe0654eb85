//! Values as plain text, as JSON and as CSV.

use std::io::Write;

use kafka_import_base::{ColumnType, TimeUnit};

use super::WriterOptions;
use super::cells::{Cells, Datum, Part, infinity};
use crate::decode::conversions::BinaryEncoding;
use crate::decode::fault::{Decoded, Fault};
use crate::decode::scalar::{Scalar, close_json, utf8};

/// With how it writes bytes.
#[derive(Clone, Copy)]
pub(super) struct TextWriter(pub BinaryEncoding);

impl TextWriter {
    /// Without quotes. A value with parts is JSON.
    pub(super) fn plain(self, part: &Part, cells: &impl Cells, row: usize, out: &mut Vec<u8>) -> Decoded {
        match cells.get(row) {
            Datum::Items(_) | Datum::Members => self.json(part, cells, row, out),
            value => self.leaf(&part.ty, &value, false, out),
        }
    }

    pub(super) fn json(self, part: &Part, cells: &impl Cells, row: usize, out: &mut Vec<u8>) -> Decoded {
        match cells.get(row) {
            Datum::Null => out.extend_from_slice(b"null"),
            value @ (Datum::Items(_) | Datum::Members) => {
                nested(part, cells, (row, value), out, |part, cells, row, out| self.json(part, cells, row, out))?;
            }
            Datum::Bytes(document) if part.ty == ColumnType::Json => {
                // DuckDB's JSON may have NaN, or a comma at a list's end.
                let mut tokens = jiter::Jiter::new(document);
                let checked = tokens.next_skip().and_then(|()| tokens.finish());
                checked.map_err(|error| Fault::new(format!("it is not JSON as others read it: {error}")))?;
                out.extend_from_slice(document);
            }
            value => self.leaf(&part.ty, &value, true, out)?,
        }
        Ok(())
    }

    /// A value without parts. For JSON, any but a number or a boolean is in quotes.
    pub(super) fn leaf(self, ty: &ColumnType, value: &Datum, is_json: bool, out: &mut Vec<u8>) -> Decoded {
        let mut write = |value: Scalar| if is_json { value.write_json(out) } else { value.write_text(out) };
        match (value, ty) {
            (Datum::Number(number), ColumnType::Boolean) => write(Scalar::Bool(*number != 0)),
            (&Datum::Number(ticks), _) if infinity(ty, ticks).is_some() => {
                write(Scalar::Text(if ticks > 0 { "infinity" } else { "-infinity" }))
            }
            (&Datum::Number(days), ColumnType::Date) => write(Scalar::Date(days as i64)),
            (&Datum::Number(ticks), &ColumnType::Time(unit)) => write(Scalar::Time(ticks as i64, unit)),
            (&Datum::Number(ticks), &ColumnType::Timestamp { unit, zoned }) => {
                write(Scalar::Timestamp { ticks: ticks as i64, unit, zoned })
            }
            (Datum::Number(number), &ColumnType::Decimal { scale, .. }) => {
                write(Scalar::Decimal { unscaled: &number.to_be_bytes(), scale: scale.into() })
            }
            (&Datum::Number(number), _) => write(Scalar::Number(itoa::Buffer::new().format(number).as_bytes())),
            (Datum::Digits(bits), ColumnType::Bit) => write(Scalar::Text(bits)),
            (Datum::Digits(digits), _) => write(Scalar::Number(digits.as_bytes())),
            (&Datum::Float(real), _) => write(Scalar::Float(real)),
            (&Datum::Double(real), _) => write(Scalar::Double(real)),
            (Datum::Bytes(bytes), ColumnType::Blob) => write(Scalar::Text(&self.0.encode(bytes)?)),
            (Datum::Bytes(text), _) => write(Scalar::Text(utf8(text)?)),
            (&Datum::Uuid(bytes), _) => write(Scalar::Uuid(bytes)),
            (&Datum::Interval { months, days, micros }, _) => {
                let (seconds, nanos) = (micros / 1_000_000, (micros % 1_000_000 * 1000) as i32);
                write(Scalar::Interval { months: months.into(), days: days.into(), seconds, nanos })
            }
            (&Datum::TimeTz { micros, offset_seconds }, _) => {
                let (mut text, seconds) = (Vec::new(), offset_seconds.abs());
                Scalar::Time(micros, TimeUnit::Micro).write_text(&mut text)?;
                let sign = if offset_seconds < 0 { '-' } else { '+' };
                let odd_seconds = if seconds % 60 == 0 { String::new() } else { format!(":{:02}", seconds % 60) };
                let _ = write!(text, "{sign}{:02}:{:02}{odd_seconds}", seconds / 3600, seconds / 60 % 60);
                write(Scalar::Text(utf8(&text)?))
            }
            (Datum::Null | Datum::Items(_) | Datum::Members, _) => Ok(()),
        }
    }

    /// One line without its end. NULL is nothing, and an empty text is in quotes.
    pub(super) fn csv(
        self,
        root: &Part,
        cells: &impl Cells,
        row: usize,
        options: WriterOptions,
        out: &mut Vec<u8>,
    ) -> Decoded {
        for part in root.parts.iter().filter(|_| options.has_header) {
            let start = out.len();
            out.extend_from_slice(part.name.as_bytes());
            end_field(out, start, options.separator);
        }
        if options.has_header {
            out.pop();
            out.push(b'\n');
        }
        for part in &root.parts {
            let (start, cells) = (out.len(), cells.part(part.place));
            if cells.get(row) == Datum::Null {
                out.push(options.separator);
                continue;
            }
            self.plain(part, cells, row, out).map_err(|fault| fault.in_field(&part.name))?;
            end_field(out, start, options.separator);
        }
        out.pop();
        Ok(())
    }
}

/// Quotes what follows `start` if any reader could change it, and adds the separator.
fn end_field(out: &mut Vec<u8>, start: usize, separator: u8) {
    let field = &out[start..];
    let is_plain =
        field.first().zip(field.last()).is_some_and(|(first, last)| first.is_ascii_graphic() && *last != b' ')
            && !field.starts_with(b"sep=")
            && field.iter().all(|&byte| byte != separator && byte != b'"' && !byte.is_ascii_control());
    if !is_plain {
        let field = out.split_off(start);
        out.push(b'"');
        field.iter().for_each(|&byte| out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"'))));
        out.push(b'"');
    }
    out.push(separator);
}

/// A struct or a map with text keys as an object, and any other map as a list of its entries.
pub(super) fn nested<C: Cells>(
    part: &Part,
    cells: &C,
    (row, value): (usize, Datum),
    out: &mut Vec<u8>,
    inner: impl Fn(&Part, &C, usize, &mut Vec<u8>) -> Decoded,
) -> Decoded {
    let Datum::Items(rows) = value else {
        out.push(b'{');
        for member in &part.parts {
            out.extend_from_slice(&member.json_key);
            inner(member, cells.part(member.place), row, out).map_err(|fault| fault.in_field(&member.name))?;
            out.push(b',');
        }
        close_json(out, b'}');
        return Ok(());
    };
    let (item, items, is_object) = (&part.parts[0], cells.part(0), part.has_text_keys());
    out.push(if is_object { b'{' } else { b'[' });
    for (index, row) in rows.enumerate() {
        let mut write = || {
            if !is_object {
                return inner(item, items, row, out);
            }
            inner(&item.parts[0], items.part(0), row, out)?;
            out.push(b':');
            inner(&item.parts[1], items.part(1), row, out)
        };
        write().map_err(|fault| fault.in_item(index))?;
        out.push(b',');
    }
    close_json(out, if is_object { b'}' } else { b']' });
    Ok(())
}
