//! Random parts that the tests of several formats need.

use fastrand::Rng;

pub(crate) fn text(random: &mut Rng) -> String {
    (0..random.usize(0..6)).map(|_| random.choice("az7 ,;\"\\\n\té€🌍".chars().collect::<Vec<_>>()).unwrap()).collect()
}

pub(crate) fn bytes(random: &mut Rng, length: usize) -> Vec<u8> {
    (0..length).map(|_| random.u8(..)).collect()
}

/// A number of at most `bits` bits, with short ones as likely as long ones.
pub(crate) fn signed(random: &mut Rng, bits: u32) -> i64 {
    random.i64(..) >> random.u32(64 - bits..64)
}

pub(crate) fn varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// The bytes cut short, or with some changed, added or dropped.
pub(crate) fn damaged(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        match random.u8(0..5) {
            0 => bytes.truncate(at),
            1 if at < bytes.len() => bytes[at] ^= 1 << random.u8(0..8),
            2 if at < bytes.len() => drop(bytes.remove(at)),
            3 => drop(bytes.splice(at..at, [0xfe, 0xff, 0xff, 0xff, 0x07])),
            _ => bytes.insert(at, random.u8(..)),
        }
    }
    bytes
}
