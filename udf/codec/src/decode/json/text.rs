//! The plain parts of a JSON text, read in place. Whatever is not plain is left to the general reader.

/// Some bytes that a text is expected to go on with.
#[derive(Default)]
pub(super) struct Literal {
    bytes: Vec<u8>,
    /// The same as a number and a mask, if there are 16 at most, to be compared without a call.
    short: Option<(u128, u128)>,
}

impl Literal {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        let bits = || bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        Self { short: (1..=16).contains(&bytes.len()).then(|| (bits(), u128::MAX >> (128 - 8 * bytes.len()))), bytes }
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// An empty one starts nothing.
    #[inline(always)]
    pub(super) fn starts(&self, text: &[u8]) -> bool {
        match (self.short, text.first_chunk()) {
            (Some((bits, mask)), Some(word)) => u128::from_le_bytes(*word) & mask == bits,
            _ => !self.bytes.is_empty() && text.starts_with(&self.bytes),
        }
    }
}

pub(super) enum Plain<'a> {
    Null,
    Bool(bool),
    Number(&'a [u8]),
    String(&'a [u8]),
}

/// What is left of a document. A method that returns `None` has taken nothing but white space.
pub(super) struct Text<'a>(pub &'a [u8]);

impl<'a> Text<'a> {
    /// Takes `mark`, and the white space around it.
    #[inline(always)]
    pub(super) fn expect(&mut self, mark: u8) -> Option<()> {
        if self.0.first() != Some(&mark) {
            self.skip_space();
        }
        self.0 = self.0.strip_prefix(&[mark])?;
        self.skip_space();
        Some(())
    }

    #[inline(always)]
    fn skip_space(&mut self) {
        while let [b' ' | b'\t' | b'\n' | b'\r', rest @ ..] = self.0 {
            self.0 = rest;
        }
    }

    #[inline(always)]
    pub(super) fn plain_value(&mut self) -> Option<Plain<'a>> {
        let (value, rest) = match self.0 {
            [b'"', ..] => return self.string().map(Plain::String),
            [b'n', b'u', b'l', b'l', rest @ ..] => (Plain::Null, rest),
            [b't', b'r', b'u', b'e', rest @ ..] => (Plain::Bool(true), rest),
            [b'f', b'a', b'l', b's', b'e', rest @ ..] => (Plain::Bool(false), rest),
            _ => return self.number().map(Plain::Number),
        };
        self.0 = rest;
        Some(value)
    }

    /// One without an exponent.
    #[inline(always)]
    fn number(&mut self) -> Option<&'a [u8]> {
        fn after_digits(text: &[u8]) -> Option<&[u8]> {
            let count = text.iter().position(|byte| !byte.is_ascii_digit())?;
            (count > 0).then(|| &text[count..])
        }
        /// The general reader has a limit of its own on a number's length.
        const LONGEST: usize = 100;
        let rest = match self.0.strip_prefix(b"-").unwrap_or(self.0) {
            [b'0', rest @ ..] => rest,
            digits => after_digits(digits)?,
        };
        let rest = if let [b'.', fraction @ ..] = rest { after_digits(fraction)? } else { rest };
        let length = self.0.len() - rest.len();
        if length > LONGEST || matches!(rest, [b'e' | b'E', ..]) {
            return None;
        }
        self.0.split_off(..length)
    }

    /// One without escapes, less its quotes.
    #[inline(always)]
    pub(super) fn string(&mut self) -> Option<&'a [u8]> {
        let inside = self.0.strip_prefix(b"\"")?;
        let (string, rest) = inside.split_at(plain_length(inside)?);
        self.0 = rest.strip_prefix(b"\"")?;
        Some(string)
    }
}

/// The bytes before the first quote, backslash or control character, looking at eight at a time.
#[inline(always)]
pub(super) fn plain_length(text: &[u8]) -> Option<usize> {
    const EACH: u64 = u64::MAX / 255;
    let (words, tail) = text.as_chunks();
    for (number, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // Subtracting sets the high bit of the first byte that is too small.
        let zero_where = |byte: u8| (word ^ (EACH * u64::from(byte))).wrapping_sub(EACH);
        let found = (zero_where(b'"') | zero_where(b'\\') | word.wrapping_sub(EACH * 0x20)) & !word & (EACH * 0x80);
        if found != 0 {
            return Some(8 * number + found.trailing_zeros() as usize / 8);
        }
    }
    tail.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20)).map(|place| text.len() - tail.len() + place)
}

/// A number of at most 18 digits. What follows it has not been looked at, and may be an exponent.
pub(super) struct PlainNumber {
    is_negative: bool,
    digits: u64,
    places: usize,
    pub length: usize,
}

const POWERS_OF_TEN: [u64; 19] = {
    let (mut powers, mut exponent) = ([1; 19], 1);
    while exponent < powers.len() {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

impl PlainNumber {
    /// Times ten to the power of `scale`, if that is whole and has 64 bits.
    #[inline(always)]
    pub(super) fn scaled(&self, scale: usize) -> Option<i64> {
        let value = (self.digits as i64).checked_mul(*POWERS_OF_TEN.get(scale.wrapping_sub(self.places))? as i64)?;
        Some(if self.is_negative { value.wrapping_neg() } else { value })
    }

    /// For a short one. Both sides of the division are then exact, so it gives the nearest double.
    #[inline(always)]
    pub(super) fn double(&self) -> Option<f64> {
        const LONGEST: usize = 15;
        let value = self.digits as i64 as f64 / *POWERS_OF_TEN.get(self.places)? as i64 as f64;
        (self.length <= LONGEST).then_some(if self.is_negative { -value } else { value })
    }
}

/// The number that `text` starts with. It needs eight more bytes after it.
#[inline(always)]
pub(super) fn plain_number(text: &[u8]) -> Option<PlainNumber> {
    const MOST_DIGITS: usize = 18;
    let (is_negative, mut digits) = (*text.first()? == b'-', 0);
    let sign = usize::from(is_negative);
    let whole = append_digits(&text[sign..], &mut digits)?;
    let mut length = sign.wrapping_add(whole);
    if whole > 1 && text[sign] == b'0' {
        return None;
    }
    let places = if text[length] == b'.' { append_digits(&text[length.wrapping_add(1)..], &mut digits)? } else { 0 };
    length = length.wrapping_add(places).wrapping_add((places > 0).into());
    (whole.wrapping_add(places) <= MOST_DIGITS).then_some(PlainNumber { is_negative, digits, places, length })
}

/// Takes the digits that `text` starts with, eight at a time. Gives how many, unless there are none or over 23.
#[inline(always)]
fn append_digits(text: &[u8], value: &mut u64) -> Option<usize> {
    const EACH: u64 = u64::MAX / 255;
    for start in [0, 8, 16] {
        let word = u64::from_le_bytes(*text.get(start..)?.first_chunk()?) ^ (EACH * u64::from(b'0'));
        // Adding sets the high bit of a byte above 9. A carry can spoil only the bytes after such a one.
        let count = ((word.wrapping_add(EACH * 0x76) | word) & (EACH * 0x80)).trailing_zeros() / 8;
        let digits = word.unbounded_shl(64u32.wrapping_sub(count.wrapping_mul(8)));
        let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        *value =
            value.wrapping_mul(POWERS_OF_TEN[count as usize]).wrapping_add(fours.wrapping_mul(10_000 << 32 | 1) >> 32);
        if count < 8 {
            return Some(start + count as usize).filter(|count| *count > 0);
        }
    }
    None
}
