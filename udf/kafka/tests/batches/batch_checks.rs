//! What must hold for any bytes that a broker sends as batches.

use kafka_import_base::OwnedRecord;
use kafka_import_kafka::{Batches, Chunk, chunks_of_answer};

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
    let mut answer = vec![0; 6];
    // One topic, `t`, with one partition, whose error code is 0.
    answer.extend([0, 0, 0, 1, 0, 1, b't', 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
    answer.extend([i64::MAX, i64::MAX, 0].map(i64::to_be_bytes).concat());
    answer.extend((aborted.len() as u32).to_be_bytes());
    answer.extend(aborted.iter().flat_map(|(producer, first)| [producer.to_be_bytes(), first.to_be_bytes()].concat()));
    answer.extend([&(bytes.len() as u32).to_be_bytes(), bytes].concat());
    chunks_of_answer(&answer, offset).pop().map_or((Vec::new(), None), read_chunk)
}

/// Taking records in runs must change nothing.
pub(crate) fn read_chunk(chunk: Chunk) -> (Vec<OwnedRecord>, Option<i64>) {
    let one_by_one = read_in_runs(&chunk, 0);
    for longest_run in [2, 100] {
        assert_eq!(read_in_runs(&chunk, longest_run), one_by_one);
    }
    one_by_one
}

fn read_in_runs(chunk: &Chunk, longest_run: usize) -> (Vec<OwnedRecord>, Option<i64>) {
    let (mut batches, mut records) = (Batches::default(), Vec::<OwnedRecord>::new());
    let (offset, end) = (chunk.offset, chunk.end());
    batches.start(offset, chunk.bytes.clone(), chunk.aborted.clone());
    loop {
        let run = batches.peek_run(longest_run, i64::MAX);
        // Its last record is looked at again.
        let taken = run.len().saturating_sub(1);
        records.extend(run.places[..taken].iter().map(|place| run.with_record(place, |record| record.into())));
        if taken > 0 {
            batches.pass_run(taken);
        }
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
