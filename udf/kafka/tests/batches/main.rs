//! Record batches that are cut off or damaged. Real producers' batches are read in the end-to-end tests.

mod batch_checks;

use std::io::Write;

use fastrand::Rng;
use kafka_import_base::OwnedRecord;

use crate::batch_checks::{read, seal};

fn varint(value: i64) -> Vec<u8> {
    let (mut bits, mut bytes) = ((value << 1 ^ value >> 63) as u64, Vec::new());
    while bits >= 0x80 {
        bytes.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    [bytes, vec![bits as u8]].concat()
}

fn part(bytes: Option<&Vec<u8>>) -> Vec<u8> {
    bytes.map_or(varint(-1), |bytes| [varint(bytes.len() as i64), bytes.clone()].concat())
}

fn compress(codec: u8, bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(bytes.len() + 1000);
    match codec {
        0 => out.extend(bytes),
        1 => flate2::write::GzEncoder::new(&mut out, flate2::Compression::fast()).write_all(bytes).unwrap(),
        2 => out = snap::raw::Encoder::new().compress_vec(bytes).unwrap(),
        3 => lz4_flex::frame::FrameEncoder::new(&mut out).auto_finish().write_all(bytes).unwrap(),
        _ => out = zstd::bulk::compress(bytes, 1).unwrap(),
    }
    out
}

/// A batch of the ten offsets from `base`.
fn batch(base: i64, codec: u8, records: &[OwnedRecord]) -> Vec<u8> {
    let encoded = records.iter().flat_map(|record| {
        let headers = record.headers.iter().flat_map(|(name, value)| [part(Some(name)), part(value.as_ref())].concat());
        let start = [vec![0], varint(record.timestamp.unwrap()), varint(record.offset - base)];
        let rest = [part(record.key.as_ref()), part(record.value.as_ref()), varint(record.headers.len() as i64)];
        part(Some(&start.concat().into_iter().chain(rest.concat()).chain(headers).collect()))
    });
    let mut body = vec![0; 49];
    (body[4], body[10], body[14], body[48]) = (2, codec, 9, records.len() as u8);
    body.extend(compress(codec, &encoded.collect::<Vec<_>>()));
    [&base.to_be_bytes()[..], &(body.len() as u32).to_be_bytes(), &body].concat()
}

fn log(random: &mut Rng) -> (Vec<u8>, Vec<OwnedRecord>) {
    let (mut bytes, mut all) = (Vec::new(), Vec::new());
    for base in [0, 10, 20] {
        let record = |offset| {
            let mut bytes = || random.bool().then(|| vec![random.u8(..); random.usize(0..40)]);
            let headers = bytes().map(|name| (name, bytes())).into_iter().collect();
            let (key, value) = (bytes(), bytes());
            random.bool().then_some(OwnedRecord { offset, timestamp: Some(offset * 1000), key, value, headers })
        };
        let records: Vec<_> = (base..base + 10).filter_map(record).collect();
        bytes.extend(batch(base, random.u8(0..5), &records));
        all.extend(records);
    }
    seal(&mut bytes);
    (bytes, all)
}

#[test]
fn a_fetch_cut_anywhere_gives_its_whole_batches() {
    let mut random = Rng::with_seed(1);
    for _ in 0..20 {
        let (bytes, records) = log(&mut random);
        assert_eq!(read(&bytes, 0, &[]), (records.clone(), Some(30)));
        for length in (0..bytes.len()).step_by(7) {
            let start = random.i64(0..10);
            let (read, end) = read(&bytes[..length], start, &[]);
            assert!(read.iter().eq(records.iter().filter(|record| (start..end.unwrap()).contains(&record.offset))));
        }
    }
}

#[test]
fn a_changed_byte_fails_the_checksum_and_never_panics_behind_it() {
    let mut random = Rng::with_seed(2);
    let mut refused_by_the_parser = 0;
    for _ in 0..3000 {
        let (mut bytes, _) = log(&mut random);
        let first_length = 12 + u32::from_be_bytes(bytes[8..12].try_into().unwrap()) as usize;
        let at = random.usize(21..first_length);
        bytes[at] ^= random.u8(1..);
        assert_eq!(read(&bytes, 0, &[]), (Vec::new(), None));
        seal(&mut bytes);
        refused_by_the_parser += usize::from(read(&bytes, 0, &[]).1.is_none());
    }
    assert!(refused_by_the_parser > 300);
}
