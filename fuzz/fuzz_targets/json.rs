//! The first byte picks plain JSON, a Connect payload or a whole Connect envelope.

#![no_main]

#[path = "../../udf/codec/tests/decoders/json_samples.rs"]
mod json_samples;
#[path = "../../udf/codec/tests/decoders/table.rs"]
mod table;

use std::cell::RefCell;

use json_samples::{EVERY_TYPE, PAYLOAD, check_shortcut, connect_tables, envelope, plain_table};
use kafka_import_codec::{ConnectJson, Json};
use table::{Table, describe};

thread_local!(static TABLES: RefCell<(Table, [Table; 2])> = RefCell::new((plain_table(), connect_tables())));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, record)) = bytes.split_first() else { return };
    let _ = (describe(&Json, record), describe(&ConnectJson, record));
    TABLES.with_borrow_mut(|(plain, connect)| {
        let (connect, good) = (&mut connect[usize::from(choice & 1)], envelope(PAYLOAD.as_bytes()));
        match choice & 6 {
            0 | 2 => {
                check_shortcut(plain, record);
                plain.check_neighbours(EVERY_TYPE.as_bytes(), record)
            }
            4 => connect.check_neighbours(&good, &envelope(record)),
            _ => connect.check_neighbours(&good, record),
        }
    });
});
