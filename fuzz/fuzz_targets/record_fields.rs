#![no_main]

use kafka_import_codec::{Feed, RecordField, parse_record_fields};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for field in parse_record_fields(text).unwrap_or_default() {
        let RecordField::Named(Feed::Field(path)) = field else { continue };
        match parse_record_fields(&path.to_string()).unwrap().as_slice() {
            [RecordField::Named(Feed::Field(again))] => assert_eq!(again.segments, path.segments),
            other => panic!("{path} is read back as {other:?}"),
        }
    }
});
