//! A value's text as lines of fields.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::decode::fault::{Decoded, Fault};
use crate::decode::limits::MAX_CSV_FIELDS;
use crate::decode::scalar::utf8;

#[derive(Debug, Clone, Copy)]
pub(super) struct Cell<'a> {
    pub text: &'a str,
    pub quoted: bool,
}

/// One line's fields, without their quotes.
#[derive(Default, Clone, PartialEq)]
pub(super) struct Line {
    text: String,
    /// Where each field ends, and whether it was quoted.
    ends: Vec<(usize, bool)>,
}

impl Line {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn cell(&self, place: usize) -> Cell<'_> {
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before].0);
        let (end, quoted) = self.ends[place];
        Cell { text: &self.text[start..end], quoted }
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.len()).map(|place| self.cell(place))
    }

    pub(super) fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

pub(super) struct Splitter {
    reader: Reader,
    field: Vec<u8>,
}

impl Splitter {
    pub(super) fn new(separator: u8) -> Self {
        Self { reader: ReaderBuilder::new().delimiter(separator).build(), field: Vec::new() }
    }

    /// Moves the next line of `text` into `line`. At the end of the text, the line has no fields.
    pub(super) fn next_line(&mut self, text: &mut &str, line: &mut Line) -> Decoded {
        line.text.clear();
        line.ends.clear();
        self.reader.reset();
        let mut rest = text.trim_start_matches(['\r', '\n', '\u{feff}']).as_bytes();
        if self.field.len() <= rest.len() {
            self.field.resize(rest.len() + 1, 0);
        }
        let mut is_done = rest.is_empty();
        while !is_done {
            let (result, read, written) = self.reader.read_field(rest, &mut self.field);
            let (mut raw, after) = rest.split_at(read);
            is_done = result != ReadFieldResult::Field { record_end: false };
            if matches!(result, ReadFieldResult::Field { .. }) {
                raw = raw.split_last().map_or(raw, |(_separator, field)| field);
            }
            let field = &self.field[..written];
            let quoted = raw.starts_with(b"\"");
            // The parser takes any input; this finds a quote that is not closed, or has text after it.
            if quoted
                && !(raw.ends_with(b"\"")
                    && raw.len() == written + 2 + field.iter().filter(|&&byte| byte == b'"').count())
            {
                return Err(Fault::new(format!("the quotes of CSV field {} do not enclose it", line.len() + 1)));
            }
            if line.len() >= MAX_CSV_FIELDS {
                return Err(Fault::new(format!("it has more than {MAX_CSV_FIELDS} CSV fields")));
            }
            line.text.push_str(utf8(field)?);
            line.ends.push((line.text.len(), quoted));
            rest = after;
        }
        *text = &text[text.len() - rest.len()..];
        Ok(())
    }
}
