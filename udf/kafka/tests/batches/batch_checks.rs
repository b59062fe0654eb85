//! What must hold for any bytes that a broker sends as batches.

use kafka_import_base::OwnedRecord;
use kafka_import_kafka::Batches;

/// Gives each whole batch the checksum of its bytes, so that damage gets as far as the parser.
pub(crate) fn seal(mut rest: &mut [u8]) {
    while let Some(length) = rest.get(8..12).map(|length| u32::from_be_bytes(length.try_into().unwrap()) as usize)
        && let Some((batch, more)) = std::mem::take(&mut rest).split_at_mut_checked(12 + length.max(9))
    {
        let checksum = crc32c::crc32c(&batch[21..]);
        batch[17..21].copy_from_slice(&checksum.to_be_bytes());
        rest = more;
    }
}

/// The records from `offset` on and the position after them, or `None` for the position if the bytes were refused.
pub(crate) fn read(bytes: &[u8], offset: i64, aborted: &[(i64, i64)]) -> (Vec<OwnedRecord>, Option<i64>) {
    let (mut batches, mut records) = (Batches::default(), Vec::<OwnedRecord>::new());
    let Ok(end) = batches.start(offset, bytes.to_vec().into(), aborted.to_vec()) else { return (records, None) };
    loop {
        match batches.advance() {
            Ok(true) => {
                let record = OwnedRecord::from(&batches.record());
                assert!((records.last().map_or(offset, |last| last.offset + 1)..end).contains(&record.offset));
                assert_eq!(batches.position(), record.offset + 1);
                records.push(record);
            }
            Ok(false) => {
                assert_eq!(batches.position(), end, "the next fetch was asked for somewhere else");
                return (records, Some(end));
            }
            Err(_) => return (records, None),
        }
    }
}
