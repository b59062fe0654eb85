#![no_main]

use kafka_import_request::{StatementKind, TableName, parse_definitions, parse_export, parse_import, parse_script};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = kafka_import_base::text::decode(bytes) else { return };
    let _ = parse_import(&text);
    let _ = parse_definitions(&text);
    if let Ok(name) = TableName::parse(&text) {
        assert_eq!(TableName::parse(&name.to_string()), Ok(name));
    }
    for statement in parse_script(&text).unwrap_or_default() {
        match statement.kind {
            StatementKind::Import(import) => assert_eq!(parse_import(&statement.text), Ok(import)),
            StatementKind::Export(export) => assert_eq!(parse_export(&export.text()), Ok(Some(export))),
            _ => {}
        }
    }
});
