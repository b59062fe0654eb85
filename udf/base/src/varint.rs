//! The variable-length integers that Avro, Protobuf and Kafka's record batches share.

/// Takes one from the start of `bytes`. `None` if it is cut off or has more than 64 bits.
#[inline(always)]
pub fn unsigned(bytes: &mut &[u8]) -> Option<u64> {
    let (bits, length) = match (*bytes, bytes.first_chunk().map(|word| u64::from_le_bytes(*word))) {
        (&[first @ ..0x80, ref rest @ ..], _) => {
            *bytes = rest;
            return Some(first.into());
        }
        (_, Some(word)) if !word & MORE != 0 => from_word(word),
        _ => byte_by_byte(bytes)?,
    };
    *bytes = bytes.get(length..)?;
    Some(bits)
}

/// In the zigzag encoding.
#[inline(always)]
pub fn signed(bytes: &mut &[u8]) -> Option<i64> {
    unsigned(bytes).map(unzigzag)
}

#[inline(always)]
pub fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ ((bits & 1) as i64).wrapping_neg()
}

/// The one that starts in a word's lowest byte, and its length. `None` if it is longer than the word.
#[inline(always)]
pub fn in_word(word: u64) -> Option<(u64, usize)> {
    match word {
        _ if word & 0x80 == 0 => Some((word & 0x7f, 1)),
        _ if word & 0x8000 == 0 => Some((word & 0x7f | (word & 0x7f00) >> 1, 2)),
        _ => in_word_evenly(word),
    }
}

/// The same, where lengths vary too much for the processor to guess them.
#[inline(always)]
pub fn in_word_evenly(word: u64) -> Option<(u64, usize)> {
    (!word & MORE != 0).then(|| from_word(word))
}

/// The same for one of up to four bytes, which takes fewer steps.
#[inline(always)]
pub fn in_half_word(word: u64) -> Option<(u64, usize)> {
    let (word, more) = (word as u32, MORE as u32);
    let ends = std::num::NonZero::new(!word & more)?;
    let bits = word & (ends.get() ^ (ends.get() - 1)) & !more;
    let bits = (bits & 0x007f_007f) | (bits & 0x7f00_7f00) >> 1;
    Some(((bits & 0x3fff | (bits & 0x3fff_0000) >> 2).into(), ends.trailing_zeros() as usize / 8 + 1))
}

/// The bit of each byte that says another follows.
const MORE: u64 = 0x8080_8080_8080_8080;

/// Without a branch on the length, which the processor would often guess wrong.
#[inline(always)]
fn from_word(word: u64) -> (u64, usize) {
    let ends = !word & MORE;
    let bits = word & (ends ^ ends.wrapping_sub(1)) & !MORE;
    let bits = (bits & 0x007f_007f_007f_007f) | (bits & 0x7f00_7f00_7f00_7f00) >> 1;
    let bits = (bits & 0x0000_3fff_0000_3fff) | (bits & 0x3fff_0000_3fff_0000) >> 2;
    ((bits & 0x0fff_ffff) | (bits & 0x0fff_ffff_0000_0000) >> 4, ends.trailing_zeros() as usize / 8 + 1)
}

/// The one that `bytes` start with, of any length, and that length.
#[inline(never)]
pub fn byte_by_byte(bytes: &[u8]) -> Option<(u64, usize)> {
    let last = bytes.iter().take(10).position(|&byte| byte < 0x80).filter(|&last| last < 9 || bytes[last] <= 1)?;
    Some((bytes[..=last].iter().rev().fold(0, |bits, &byte| bits << 7 | u64::from(byte & 0x7f)), last + 1))
}

/// Appends what [`signed`] reads.
pub fn write_signed(number: i64, out: &mut Vec<u8>) {
    let mut bits = ((number << 1) ^ (number >> 63)) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

#[cfg(test)]
mod tests {
    use prost_reflect::prost::encoding::decode_varint;

    use super::*;

    #[test]
    fn any_bytes_read_as_prost_reads_them() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..100_000 {
            let continued = random.usize(0..11);
            let byte = |place| if place < continued { random.u8(0x80..) } else { random.u8(..) >> random.u8(0..8) };
            let mut bytes: Vec<u8> = (0..12).map(byte).collect();
            bytes.truncate(random.usize(0..13));
            let (mut ours, mut theirs) = (&bytes[..], &bytes[..]);
            let expected = decode_varint(&mut theirs).ok().map(|value| (value, theirs));
            assert_eq!(unsigned(&mut ours).map(|value| (value, ours)), expected, "{bytes:x?}");
            if let Some(word) = bytes.first_chunk().map(|word| u64::from_le_bytes(*word)) {
                let of_length = |most| {
                    expected
                        .map(|(value, rest)| (value, bytes.len() - rest.len()))
                        .filter(|(_, length)| *length <= most)
                };
                assert_eq!([in_word(word), in_word_evenly(word), in_half_word(word)], [8, 8, 4].map(of_length));
            }
        }
    }
}
