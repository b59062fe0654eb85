//! The first two bytes pick a format and a table. The rest changes a usual record, which comes among others.

#![no_main]

#[path = "../../udf/codec/tests/decoders/random.rs"]
mod random;
#[path = "../../udf/codec/tests/decoders/run_cases.rs"]
mod run_cases;
#[path = "../../udf/codec/tests/decoders/run_writers.rs"]
mod run_writers;
#[allow(dead_code)]
#[path = "../../udf/codec/tests/decoders/table.rs"]
mod table;
#[path = "../../udf/codec/tests/decoders/twins.rs"]
mod twins;

use std::cell::RefCell;
use std::collections::HashMap;

use kafka_import_base::OwnedRecord;
use run_cases::{Case, FORMATS};

type Prepared = (Case, Vec<OwnedRecord>);

thread_local!(static CASES: RefCell<HashMap<(usize, u8), Prepared>> = RefCell::default());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let &[format, seed, from, length, ref new @ ..] = bytes else { return };
    let format = usize::from(format) % FORMATS.len();
    CASES.with_borrow_mut(|cases| {
        let (case, usual) = cases.entry((format, seed)).or_insert_with(|| {
            let mut case = Case::new(format, seed.into());
            let usual = case.records(4, u32::MAX);
            (case, usual)
        });
        let mut records = usual.clone();
        let value = records[2].value.get_or_insert_default();
        let [from, to] = [from.into(), usize::from(from) + usize::from(length)].map(|at| value.len().min(at));
        value.splice(from..to, new.iter().copied());
        case.twins.check(&records, 1 << 20, &case.context);
    });
});
