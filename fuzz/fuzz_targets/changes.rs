//! The first byte picks the change format.

#![no_main]

#[allow(dead_code, reason = "the property tests use the rest")]
#[path = "../../udf/changes/tests/changes/reading.rs"]
mod reading;

use kafka_import_changes::Stream;

thread_local!(static SAMPLES: Vec<(Stream, &'static [u8])> = reading::samples());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, record)) = bytes.split_first() else { return };
    SAMPLES.with(|samples| {
        let (stream, good) = &samples[usize::from(choice) % samples.len()];
        reading::check_neighbours(stream, good, record);
    });
});
