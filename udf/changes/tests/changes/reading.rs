//! Reads any bytes as a record of each change format. The property tests and the fuzz target share it.

use kafka_import_base::OwnedRecord;
use kafka_import_changes::{GivenSchemas, Message, Stream};
use kafka_import_codec::Decoded;
use kafka_import_request::Properties;

const AVRO_ROW: &str = r#"{"type": "record", "name": "T", "namespace": "S", "fields": [
    {"name": "table", "type": "string"}, {"name": "op_type", "type": "string"}, {"name": "pos", "type": "string"},
    {"name": "tokens", "type": {"type": "map", "values": "string"}}, {"name": "ID", "type": ["null", "long"]}]}"#;

pub(crate) fn stream(properties: &[(&str, &str)]) -> Stream {
    let is_avro = properties.contains(&("GOLDENGATE_FORMAT", "avro_row"));
    let given = GivenSchemas { values: is_avro.then(|| AVRO_ROW.to_owned()).into_iter().collect(), keys: Vec::new() };
    Stream::new(&Properties::parse(properties.iter().copied()).unwrap(), None, &given).unwrap()
}

/// Each parser's stream, with a good value.
pub(crate) fn samples() -> Vec<(Stream, &'static [u8])> {
    let of = |format| stream(&[("CDC_FORMAT", format)]);
    let goldengate = |format| stream(&[("CDC_FORMAT", "goldengate"), ("GOLDENGATE_FORMAT", format)]);
    vec![
        (of("baidu_dts"), br#"[{"TIME":"20240301101500","GLOBAL_ID":"g","TABLE":"t","TYPE":"I","NEW_VALUES":{"id":"7"}}]"#),
        (of("dbvisit"), br#"{"XID":"1","TYPE":"UPDATE","CHANGE_ID":1,"CHANGE_DATA":{"KEY":{"A":{"bytes":"\u00ff"}},"NEW":{}}}"#),
        (
            of("debezium"),
            br#"{"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"x","type":"bytes",
            "name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"4"}},{"field":"b","type":"bytes","name":
            "io.debezium.data.Bits","parameters":{"length":"9"}}]}]},"payload":{"op":"c","after":{"x":"BAg=","b":"AQ=="},
            "source":{"table":"t","commit_lsn":"00000027:00000758:0005","ts_ms":1},"transaction":{"id":"1:2"}}}"#,
        ),
        (of("debezium"), br#"{"id":7,"__deleted":"false","__op":"u","__source_gtid":"a:1","__source_ts_ms":1}"#),
        (of("debezium"), br#"{"op":"c","after":"{\"_id\":{\"$oid\":\"00\"}}","source":{"connector":"mongodb","collection":"t"}}"#),
        (
            of("canal"),
            br#"{"type":"UPDATE","database":"d","table":"t","es":1,"pkNames":["a"],"mysqlType":{"a":"decimal(9,2)","b":"blob"},
            "data":[{"a":"1.5","b":"\u00ff"}],"old":[{"a":"2"}]}"#,
        ),
        (of("maxwell"), br#"{"type":"update","database":"d","table":"t","ts":1,"position":"b.1:4","data":{"a":1},"old":{"a":2}}"#),
        (of("ibm_cdc"), br#"{"ID":7,"B_ID":{"int":6},"A_ENTTYP":"UP","A_TIMSTAMP":"2024-03-01-10:15:00.000000"}"#),
        (of("upsert"), br#"{"a":[1,{"b":"\n"}]}"#),
        (goldengate("json"), br#"{"table":"T","op_type":"T","pos":"1"} {"table":"T","op_type":"I","after":{"A":1}}"#),
        (goldengate("avro_row"), b"\x06S.T\x02I\x025\x02\x06xid\x021\x00\x02\x0e\x06S.T\x02D\x026\x00\x00"),
        (goldengate("delimitedtext"), b"I\x01S.T\x012024-03-01 10:15:00\x01\x015\x01ID\x017\n"),
        (
            goldengate("xml"),
            b"<operation table='S.T' type='I' ts='2024-03-01:10:15:00'><col name='A'><after>&lt;<![CDATA[7]]></after></col></operation>",
        ),
    ]
}

pub(crate) fn with_message<T>(stream: &Stream, value: &[u8], take: impl FnOnce(Decoded<Message>) -> T) -> T {
    take(stream.reader(true).read("topic", &record(value).borrow()))
}

fn record(value: &[u8]) -> OwnedRecord {
    OwnedRecord { value: Some(value.to_vec()), ..OwnedRecord::default() }
}

/// Whatever `bytes` are, they are changes or a bad record, and a good record after them reads as it did before.
pub(crate) fn check_neighbours(stream: &Stream, good: &[u8], bytes: &[u8]) {
    let mut reader = stream.reader(true);
    let mut read = |value| reader.read("topic", &record(value).borrow()).map(|message| format!("{message:?}"));
    let before = read(good).unwrap();
    assert!(read(bytes).err().is_none_or(|fault| fault.is_bad_record()));
    assert_eq!(read(good).unwrap(), before);
}
