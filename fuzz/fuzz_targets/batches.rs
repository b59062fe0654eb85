//! The bytes as an answer to Fetch, as one partition's part of it, and as the records of one batch whose
//! attributes and count are the first two bytes.

#![no_main]

#[path = "../../udf/kafka/tests/batches/batch_checks.rs"]
mod batch_checks;

use batch_checks::{read, read_chunk, seal};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    kafka_import_kafka::chunks_of_answer(bytes, 1).into_iter().for_each(|chunk| drop(read_chunk(chunk)));
    let [attributes, count, records @ ..] = bytes else { return };
    let mut batch = vec![0; 61];
    batch[8..12].copy_from_slice(&(49 + records.len() as u32).to_be_bytes());
    (batch[16], batch[22], batch[26], batch[60]) = (2, *attributes, 100, *count);
    batch.extend(records);
    for mut fetch in [batch, bytes.to_vec()] {
        seal(&mut fetch);
        read(&fetch, 1, &[(0, 50)]);
    }
});
