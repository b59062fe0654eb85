//! Which field feeds which column, from one pass to the next.

use kafka_import_base::{Column, ColumnType, ErrorKind};
use serde_json::json;

use crate::memory::Memory;
use crate::table::{Row, Table};

fn source(values: &[&str]) -> Memory {
    let source = Memory::with(&[0]);
    values.iter().for_each(|value| source.topic().partitions[0].produce(value));
    source
}

fn rows(columns: &[&str], value: &str, more: &[(&str, &str)]) -> Vec<Row> {
    let mut table = Table::new(columns);
    table.import(&source(&[value]), more).unwrap();
    table.rows
}

#[test]
fn names_decide_whatever_their_order_and_case() {
    assert_eq!(rows(&["b", "A"], r#"{"a": 1, "b": 2}"#, &[]), [[Some(2), Some(1)]]);
}

#[test]
fn listed_fields_go_by_their_place_in_the_list() {
    let listed = [("RECORD_FIELDS", "value.b, value.a")];
    assert_eq!(rows(&["x", "y"], r#"{"a": 1, "b": 2}"#, &listed), [[Some(2), Some(1)]]);
}

#[test]
fn the_first_pass_fixes_which_field_feeds_which_column() {
    let connect = |names: [&str; 2], payload| {
        let fields = names.map(|name| json!({"field": name, "type": "int64"}));
        json!({"schema": {"type": "struct", "fields": fields}, "payload": payload}).to_string()
    };
    let (source, mut table) = (source(&[&connect(["a", "b"], json!({"a": 1, "b": 2}))]), Table::new(&["x", "y"]));
    let format = [("RECORD_VALUE_FORMAT", "connect-json")];
    table.import(&source, &format).unwrap();
    source.topic().partitions[0].produce(&connect(["b", "a"], json!({"b": 4, "a": 3})));
    table.import(&source, &format).unwrap();
    assert_eq!(table.rows, [[Some(1), Some(2)], [Some(3), Some(4)]]);
}

#[test]
fn a_new_field_stops_a_pass_that_forbids_it_until_it_has_a_column() {
    let (source, mut table) = (source(&[r#"{"a": 1}"#]), Table::new(&["a"]));
    let strict = [("ON_NEW_FIELD", "fail")];
    table.import(&source, &strict).unwrap();
    source.topic().partitions[0].produce(r#"{"a": 2, "b": 3}"#);
    assert_eq!(table.import(&source, &strict).unwrap_err().kind, ErrorKind::NewField);
    table.columns.push(Column::new("b", ColumnType::BIGINT));
    table.import(&source, &strict).unwrap();
    assert_eq!(table.rows, [vec![Some(1)], vec![Some(2), Some(3)]]);
}

#[test]
fn a_bad_record_is_passed_only_within_the_limit() {
    let (source, mut table) = (source(&[r#"{"id": 1}"#, r#"{"id": "two"}"#, r#"{"id": 3}"#]), Table::new(&["id"]));
    assert!(table.import(&source, &[]).is_err() && table.rows.is_empty());
    let report = table.import(&source, &[("REJECT_LIMIT", "1")]).unwrap();
    assert_eq!((table.ids(), report[0].rejected), (vec![1, 3], 1));
}
