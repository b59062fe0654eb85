//! The first byte picks one of 256 random schemas; the rest is a record.

#![no_main]

#[path = "../../udf/codec/tests/decoders/avro_samples.rs"]
mod avro_samples;
#[allow(dead_code)]
#[path = "../../udf/codec/tests/decoders/random.rs"]
mod random;
#[path = "../../udf/codec/tests/decoders/table.rs"]
mod table;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use avro_samples::Samples;
use kafka_import_base::ColumnType;
use kafka_import_codec::Avro;
use table::{Table, describe};

struct Case {
    good: Vec<u8>,
    typed: Table,
    as_json: Table,
}

thread_local!(static CASES: RefCell<HashMap<u8, Case>> = RefCell::default());

fn case(seed: u8) -> Case {
    let mut samples = Samples::new(seed.into());
    let format = Arc::new(Avro::with_schemas(&[samples.schema.to_string()]).unwrap());
    let ty = describe(&*format, &[]).unwrap().declarable();
    let typed = Table::whole(format.clone(), ty);
    Case { good: samples.encoded_record(), typed, as_json: Table::whole(format, ColumnType::Json) }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&seed, record)) = bytes.split_first() else { return };
    CASES.with_borrow_mut(|cases| {
        let case = cases.entry(seed).or_insert_with(|| case(seed));
        case.typed.check_neighbours(&case.good, record);
        let _ = case.as_json.push(record);
        case.as_json.finish();
    });
});
