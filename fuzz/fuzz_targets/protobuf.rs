#![no_main]

#[path = "../../udf/codec/tests/decoders/protobuf_samples.rs"]
mod protobuf_samples;
#[path = "../../udf/codec/tests/decoders/table.rs"]
mod table;

use std::cell::RefCell;

use kafka_import_base::ColumnType;
use table::{Table, describe};

fn tables() -> Vec<Table> {
    let both = |name| {
        let (_, format) = protobuf_samples::sample(name);
        let ty = describe(&*format, &[]).unwrap().declarable();
        [ty, ColumnType::Json].map(|ty| Table::whole(format.clone(), ty))
    };
    ["sample.Everything", "sample.Special"].into_iter().flat_map(both).collect()
}

thread_local!(static TABLES: RefCell<Vec<Table>> = RefCell::new(tables()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, record)) = bytes.split_first() else { return };
    // Field 9 of either message: text in one, a message in the other.
    TABLES.with_borrow_mut(|tables| tables[usize::from(choice % 4)].check_neighbours(b"\x4a\x02\x10\x07", record));
});
