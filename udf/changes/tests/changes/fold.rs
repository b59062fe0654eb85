//! Debezium's changes to one table, from records to each key's last row, against a map that applies them in turn.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fastrand::Rng;
use kafka_import_base::{Column, ColumnType, OwnedRecord, PartitionId, Result};
use kafka_import_changes::{
    Batch, Destination, Layout, Options, Part, PartFacts, Router, Row, RowRef, Settled, State, Store, Survey,
    TableState,
};
use kafka_import_codec::TimeOptions;
use kafka_import_request::{OnNewField, Properties};
use serde_json::{Value, json};

use crate::reading::stream;

const FORMAT: [(&str, &str); 1] = [("CDC_FORMAT", "debezium")];

/// A table `t` with the key `id` and the column `amount`.
struct OneTable {
    options: Options,
    state: State,
    times: TimeOptions,
}

impl Router for OneTable {
    type Target = ();

    fn options(&self) -> &Options {
        &self.options
    }

    fn state(&self) -> &State {
        &self.state
    }

    fn times(&self) -> &TimeOptions {
        &self.times
    }

    fn on_new_field(&self) -> OnNewField {
        OnNewField::Fail
    }

    fn name_for<'a>(&'a self, _: &'a str) -> Option<&'a str> {
        Some("t")
    }

    fn needs_survey(&self) -> bool {
        false
    }

    fn route(&self, _: Survey) -> Result<Vec<((), Destination, Layout)>> {
        let columns = Vec::from(["id", "amount"].map(|name| Column::new(name, ColumnType::BIGINT)));
        let store = Mutex::new(Store::new(&columns)?);
        let layout = Layout { name: "t".into(), columns, key: vec![0], unlisted: Vec::new(), store };
        let state = TableState { name: "t".into(), ..TableState::default() };
        Ok(vec![((), Destination { state, exists: true, notes: Vec::new() }, layout)])
    }
}

fn change(operation: &str, position: usize, id: i64, amount: i64) -> Value {
    let image = if operation == "d" { "before" } else { "after" };
    json!({"op": operation, image: {"id": id, "amount": amount}, "source": {"table": "t", "lsn": position}})
}

fn fold(partitions: &[Vec<Value>]) -> (Batch, Settled) {
    let part = |(values, partition): (&Vec<Value>, i32)| {
        let record = |(value, offset): (&Value, i64)| OwnedRecord {
            offset,
            value: Some(value.to_string().into()),
            ..OwnedRecord::default()
        };
        Part {
            id: PartitionId { topic: "t".into(), topic_id: None, partition },
            held: values.iter().zip(0..).map(record).collect(),
            spool: Arc::default(),
            skipped: Vec::new(),
            facts: PartFacts { is_alone: partitions.len() == 1, first_new_offset: 0, has_lag: false, horizon: None },
        }
    };
    let options = Options::new(&Properties::parse(FORMAT).unwrap()).unwrap();
    let router = OneTable { options, state: State::default(), times: TimeOptions::default() };
    let parts = partitions.iter().zip(0..).map(part).collect();
    let (mut batch, _) = Batch::read(&router, &stream(&FORMAT), parts, partitions.len()).unwrap();
    let settled = batch.settle(&HashSet::new(), false).unwrap();
    (batch, settled)
}

/// The amount of each row that is left.
fn rows(batch: &Batch) -> BTreeMap<i64, i64> {
    let table = &batch.tables[0];
    let cell = |column, row: RowRef| table.store.gather(column, &[row]).unwrap().as_primitive::<Int64Type>().value(0);
    let left = table.fold.keys.iter().filter_map(|key| match &key.row {
        Row::Whole(row) => Some((cell(0, *row), cell(1, *row))),
        Row::Absent | Row::Deleted => None,
        other => panic!("whole rows into an empty table gave {other:?}"),
    });
    left.collect()
}

#[test]
fn changes_that_are_spread_and_sent_again_fold_to_the_sources_rows() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let (mut source, mut partitions) = (BTreeMap::new(), vec![Vec::new(); random.usize(1..4)]);
        let (count, mut repeats) = (random.usize(1..60), 0);
        for position in 1..=count {
            let (id, amount) = (random.i64(0..8), random.i64(..));
            let operation = match source.insert(id, amount) {
                None => "c",
                Some(_) if random.bool() => "u",
                Some(_) => "d",
            };
            source.retain(|&key, _| key != id || operation != "d");
            let place = id as usize % partitions.len();
            let log = &mut partitions[place];
            log.push(change(operation, position, id, amount));
            // A connector that restarts sends its last changes again.
            if random.u8(..10) == 0 {
                let from = random.usize(..log.len());
                repeats += log.len() - from;
                log.extend_from_within(from..);
            }
        }
        let (batch, settled) = fold(&partitions);
        assert_eq!(rows(&batch), source, "seed {seed}");
        assert_eq!((settled.applied.len(), batch.tables[0].fold.counts.duplicates), (count, repeats as u64));
    }
}

#[test]
fn a_truncate_takes_the_earlier_rows_of_every_partition() {
    let truncate = json!({"op": "t", "source": {"table": "t", "lsn": 3}});
    let (batch, _) = fold(&[vec![change("c", 1, 1, 10), truncate], vec![change("c", 2, 2, 20), change("c", 4, 3, 30)]]);
    assert_eq!(rows(&batch), [(3, 30)].into());
}

#[test]
fn a_value_that_does_not_fit_rejects_its_change_alone() {
    let mut bad = change("u", 2, 1, 0);
    bad["after"]["amount"] = json!("much");
    let (batch, settled) = fold(&[vec![change("c", 1, 1, 10), bad, change("c", 3, 2, 20)]]);
    assert_eq!(rows(&batch), [(1, 10), (2, 20)].into());
    assert_eq!(Vec::from_iter(settled.rejected.keys().map(|origin| origin.offset)), [1]);
}
