//! The first byte picks the options. Columns of every type put the conversions from text to the test too.

#![no_main]

#[allow(dead_code)]
#[path = "../../udf/codec/tests/decoders/json_samples.rs"]
mod json_samples;
#[path = "../../udf/codec/tests/decoders/table.rs"]
mod table;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use kafka_import_base::OwnedRecord;
use kafka_import_codec::{Csv, Side};
use table::{Table, describe};

thread_local!(static TABLES: RefCell<HashMap<u8, Table>> = RefCell::default());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, record)) = bytes.split_first() else { return };
    let (has_header, letter) = (choice & 1 == 1, char::from(b'a' + (choice >> 4)));
    let format = Csv {
        has_header,
        separator: (choice & 2 == 2).then_some(b';'),
        decimal_mark: (choice & 4 == 4).then_some(','),
        names: if has_header { Vec::new() } else { vec![letter.into()] },
        encoding: None,
    };
    let _ = describe(&format, record);
    let sample = [OwnedRecord { value: Some(record.to_vec()), ..OwnedRecord::default() }];
    let _ = kafka_import_codec::detect_format(&sample, Side::Value, "t", None);
    TABLES.with_borrow_mut(|tables| {
        let table = tables.entry(choice).or_insert_with(|| json_samples::table_of_every_type(Arc::new(format)));
        table.check_neighbours(if has_header { b"b\nx" } else { b"\"\"" }, record);
    });
});
