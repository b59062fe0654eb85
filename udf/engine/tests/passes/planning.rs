//! Which offsets a pass covers.

use std::ops::Range;

use kafka_import_engine::{Decoding, History, NoteKind, Polled, Scan};

use crate::memory::Memory;
use crate::table::{Table, session};

fn ranges(source: &Memory, more: &[(&str, &str)]) -> Vec<(i32, Range<i64>)> {
    let pass = session(source, more).plan(&History::default()).unwrap();
    pass.plan.partitions().map(|at| (at.log.partition, at.offsets.clone())).collect()
}

#[test]
fn a_first_pass_covers_what_its_bounds_say() {
    let source = Memory::with(&[10, 4]);
    source.topic().partitions[0].expire_before(2);
    assert_eq!(ranges(&source, &[]), [(0, 2..10), (1, 0..4)]);
    assert_eq!(ranges(&source, &[("START_AT", "latest")]), [(0, 10..10), (1, 4..4)]);
    assert_eq!(ranges(&source, &[("START_AT", "1970-01-01T00:00:06Z")]), [(0, 6..10), (1, 4..4)]);
    assert_eq!(ranges(&source, &[("END_AT", "1970-01-01T00:00:03Z")]), [(0, 2..3), (1, 0..3)]);
    assert_eq!(ranges(&source, &[("PARTITIONS", "1")]), [(1, 0..4)]);
}

#[test]
fn a_pass_ends_before_an_open_transaction_and_counts_it_as_lag() {
    let (source, mut table) = (Memory::with(&[10]), Table::new(&["id"]));
    source.topic().partitions[0].open_from = Some(7);
    let report = table.import(&source, &[]).unwrap();
    assert_eq!((report[0].offsets.clone(), report[0].lag), (0..7, 3));
    assert_eq!(table.ids(), Vec::from_iter(0..7));
}

#[test]
fn records_that_come_after_the_plan_wait_for_the_next_pass() {
    let (source, mut table) = (Memory::with(&[3]), Table::new(&["id"]));
    let session = session(&source, &[]);
    let pass = session.plan(&table.history).unwrap();
    source.produce(0, 2);
    table.take(&session, pass).unwrap();
    assert_eq!(table.ids(), [0, 1, 2]);
    table.import(&source, &[]).unwrap();
    assert_eq!(table.ids(), [0, 1, 2, 3, 4]);
}

#[test]
fn a_cap_is_noted_and_leaves_the_rest_as_lag() {
    let (source, mut table) = (Memory::with(&[10]), Table::new(&["id"]));
    let report = table.import(&source, &[("MAX_RECORDS_PER_RUN", "4")]).unwrap();
    assert_eq!((report[0].rows, report[0].lag), (4, 6));
    assert!(report[0].notes.iter().any(|note| note.kind == NoteKind::Capped));
}

#[test]
fn a_scan_that_is_left_early_gives_no_commit() {
    let (source, table) = (Memory::with(&[500_000]), Table::new(&["id"]));
    let session = session(&source, &[]);
    let (pass, decoding) = (session.plan(&table.history).unwrap(), Decoding::new(session.settings(), None).unwrap());
    let map = decoding.fit(&table.columns, None, &pass.records()).unwrap().map;
    let scan = Scan::start(1, move || Ok(pass.scan(decoding.layout(&table.columns, &map, true))));
    let mut tap = scan.batches().tap().unwrap();
    while !matches!(tap.poll().unwrap(), Polled::Batch(_)) {}
    drop(tap);
    assert!(scan.finish().is_err());
}
