//! Tables for JSON, and a Connect schema with every kind of type. The fuzz target uses this too.

use std::sync::Arc;

use kafka_import_base::{ColumnType, TimeUnit};
use kafka_import_codec::{ConnectJson, Feed, Format, Json, RecordField, parse_record_fields};

use crate::table::{Table, describe};

const SCHEMA: &str = r#"{"type":"struct","fields":[
    {"field":"id","type":"int32"},
    {"field":"raw","type":"bytes"},
    {"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"4"}},
    {"field":"day","type":"int32","name":"org.apache.kafka.connect.data.Date"},
    {"field":"time","type":"int32","name":"org.apache.kafka.connect.data.Time"},
    {"field":"took","type":"int64","name":"io.debezium.time.MicroDuration"},
    {"field":"any","type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[]},
    {"field":"at","type":"array","items":{"type":"int64","name":"io.debezium.time.MicroTimestamp"}},
    {"field":"named","type":"map","keys":{"type":"string"},"values":{"type":"bytes"}},
    {"field":"pairs","type":"map","keys":{"type":"int32"},"values":{"type":"int32","name":"io.debezium.time.Date"}}]}"#;

pub(crate) const PAYLOAD: &str = r#"{"id":7,"raw":"AP8=","price":"BAg=","day":1,"time":1000,"took":-1500000,
    "any":{"scale":1,"value":"/w=="},"at":[1,null],"named":{"k":"YQ=="},"pairs":[[3,2]]}"#;

pub(crate) fn envelope(payload: &[u8]) -> Vec<u8> {
    [b"{\"schema\":", SCHEMA.as_bytes(), b",\"payload\":", payload, b"}"].concat()
}

/// The described types, and one JSON column.
pub(crate) fn connect_tables() -> [Table; 2] {
    let ty = describe(&ConnectJson, &envelope(b"null")).unwrap();
    [ty, ColumnType::Json].map(|ty| Table::whole(Arc::new(ConnectJson), ty))
}

/// A column of each type, fed by the field of one letter: `a`, `b` and so on. Some fields feed a second by a path.
pub(crate) fn table_of_every_type(format: Arc<dyn Format>) -> Table {
    let pair = || vec![("a".to_owned(), ColumnType::INTEGER), ("b".to_owned(), ColumnType::Text)];
    let types = [
        ColumnType::INTEGER,
        ColumnType::Text,
        ColumnType::Json,
        ColumnType::Struct(pair()),
        ColumnType::list(ColumnType::Struct(pair())),
        ColumnType::map(ColumnType::INTEGER, ColumnType::list(ColumnType::Boolean)),
        ColumnType::Union(pair()),
        ColumnType::decimal(38, 18),
        ColumnType::Integer { bytes: 16, signed: false },
        ColumnType::Float,
        ColumnType::Date,
        ColumnType::Timestamp { unit: TimeUnit::Nano, zoned: false },
        ColumnType::TimeTz,
        ColumnType::Interval,
        ColumnType::Uuid,
        ColumnType::Blob,
    ];
    let columns = ('a'..).map(|letter| format!("value.{letter}")).zip(types);
    let by_path = ["value.d.b", "value.e[1].a", "value.c.a[0]"].map(|path| (path.to_owned(), ColumnType::Text));
    let columns = columns.chain(by_path).map(|(path, ty)| match parse_record_fields(&path).unwrap().remove(0) {
        RecordField::Named(Feed::Field(path)) => (path, ty),
        other => panic!("{other:?}"),
    });
    Table::new(format, columns)
}

pub(crate) fn plain_table() -> Table {
    table_of_every_type(Arc::new(Json))
}

pub(crate) const EVERY_TYPE: &str = r#"{"a":"7","b":1.50,"c":{"a":[1]},"d":{"a":1,"b":"x"},"e":[null,{"a":2}],"f":{"1":[true]},
    "g":"x","h":1.5e-3,"i":340282366920938463463374607431768211455,"j":0.1,"k":"2024-02-29","l":"2024-02-29 01:02:03.5+01:00",
    "m":"01:02:03Z","n":"P1M2DT3S","o":"00000000-0000-4000-8000-00000000abcd","p":"\u00e9"}"#;

/// A first key with an escape keeps the decoder from its shortcut, which must change nothing.
pub(crate) fn check_shortcut(table: &mut Table, record: &[u8]) {
    let Some(fields) = record.strip_prefix(b"{").filter(|rest| rest.trim_ascii_start().starts_with(b"\"")) else {
        return;
    };
    let [short, long] = [record, &[br#"{"\u005f":0,"#, fields].concat()].map(|text| {
        let is_taken = table.push(text).is_ok();
        (is_taken, table.finish())
    });
    assert_eq!(short, long, "{}", record.escape_ascii());
}
