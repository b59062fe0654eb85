//! Random work of a source, sent again in parts and cut into imports, against the rows that the source ends with.

use fastrand::Rng;
use kafka_import_base::Cancel;
use kafka_import_changes::Limits;
use serde_json::{Value, json};

use crate::reading::stream;
use crate::replica::{Replica, Rows};

const KEYS: i64 = 12;
const UNAVAILABLE: &str = "__debezium_unavailable_value";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Writer {
    /// It leaves out a large value that has not changed.
    Postgres,
    /// All changes of a transaction have one position.
    MySql,
    /// It sends only what has changed, and a key change as one update.
    GoldenGate,
}

/// A source, and its log as the key that places each change and the change without its time of sending.
struct Source {
    writer: Writer,
    rows: Rows,
    log: Vec<(i64, Value)>,
    /// Where in the log each transaction begins.
    starts: Vec<usize>,
    /// It falls when the log is renumbered, while `seconds` goes on.
    commit: u64,
    seconds: u64,
}

impl Source {
    fn transaction(&mut self, random: &mut Rng) {
        self.starts.push(self.log.len());
        (self.commit, self.seconds) = match random.u8(..20) {
            0 => (1, self.seconds + 1),
            _ => (self.commit + 1, self.seconds + random.u64(..2)),
        };
        for _ in 0..random.usize(1..5) {
            let (id, other) = (random.i64(0..KEYS), random.i64(0..KEYS));
            let mut text = || (random.u8(..5) > 0).then(|| random.u32(..).to_string());
            let (a, b) = (text(), text());
            match (self.rows.remove(&id), random.u8(..4)) {
                (None, _) => self.write("c", id, id, [a, b], false),
                (Some(_), 0) => self.log("d", id, json!({"id": id}), Value::Null),
                (Some(row), 1) if self.writer != Writer::GoldenGate && !self.rows.contains_key(&other) => {
                    self.log("d", id, json!({"id": id}), Value::Null);
                    self.write("c", other, other, row, false);
                }
                (Some([_, b]), 1) if !self.rows.contains_key(&other) => self.write("u", id, other, [a, b], true),
                (Some([_, b]), 2) => self.write("u", id, id, [a, b], true),
                (Some(_), _) => self.write("u", id, id, [a, b], false),
            }
        }
    }

    fn write(&mut self, operation: &str, old_id: i64, id: i64, row: [Option<String>; 2], keeps_b: bool) {
        let mut after = json!({"id": id, "a": row[0], "b": row[1]});
        match self.writer {
            Writer::Postgres if keeps_b => after["b"] = UNAVAILABLE.into(),
            Writer::GoldenGate if keeps_b => drop(after.as_object_mut().unwrap().remove("b")),
            _ => {}
        }
        let before =
            if operation == "u" && self.writer == Writer::GoldenGate { json!({"id": old_id}) } else { Value::Null };
        self.log(operation, id, before, after);
        self.rows.insert(id, row);
    }

    fn log(&mut self, operation: &str, id: i64, before: Value, after: Value) {
        let (commit, number, millis) = (self.commit, self.log.len() - self.starts.last().unwrap(), self.seconds * 1000);
        let debezium = |source| json!({"op": operation, "before": before, "after": after, "source": source});
        // A transaction that commits later may have made its changes earlier.
        let sequence = format!("[\"{commit}\",\"{}\"]", 1000 * (commit % 3) + number as u64);
        let change = match self.writer {
            Writer::Postgres => debezium(json!({"table": "t", "ts_ms": millis, "sequence": sequence})),
            Writer::MySql => debezium(json!({"table": "t", "ts_ms": millis, "file": "bin.1", "pos": commit, "row": 0})),
            Writer::GoldenGate => json!({
                "table": "t", "op_type": operation.replace('c', "i").to_uppercase(), "before": before, "after": after,
                "pos": (commit * 100 + number as u64).to_string(),
                "op_ts": format!("2024-03-01 10:{:02}:{:02}.000000", self.seconds / 60, self.seconds % 60),
            }),
        };
        self.log.push((id, change));
    }
}

fn replica(writer: Writer, partitions: usize) -> Replica {
    let format = if writer == Writer::GoldenGate { "goldengate" } else { "debezium" };
    Replica::new(stream(&[("CDC_FORMAT", format)]), partitions)
}

#[test]
fn a_replica_ends_equal_to_its_source_whatever_the_cuts_replays_and_windows() {
    let (mut duplicates, mut most_windows) = (0, 0);
    for seed in 0..500 {
        let (mut random, writer) =
            (Rng::with_seed(seed), [Writer::Postgres, Writer::MySql, Writer::GoldenGate][seed as usize % 3]);
        let (rows, log, starts) = Default::default();
        let mut source = Source { writer, rows, log, starts, commit: 500, seconds: 1 };
        let mut partitions = vec![Vec::<String>::new(); random.usize(1..4)];
        let (mut replica, mut sent, mut next) = (replica(writer, partitions.len()), 0, 0);
        let limits =
            Limits { window_bytes: random.u64(50..2000), ..Limits::new(random.usize(1..4), Cancel::default()) };
        let mut import = |partitions: &[Vec<String>]| {
            let settled = replica.import(partitions, &limits).unwrap();
            assert!(settled.rejected.is_empty() && settled.wait.is_none(), "seed {seed}: {:?}", settled.rejected);
            duplicates += settled.outcomes[0].counts.duplicates;
            // No entry takes less than 50 bytes.
            most_windows = most_windows.max(settled.applied.iter().sum::<u64>() * 50 / limits.window_bytes);
            replica.rows.clone()
        };
        for _ in 0..random.usize(1..40) {
            let renumbered = source.starts.len().saturating_sub(source.commit as usize);
            // A connector that restarts goes back to the start of a transaction, in the log that it now reads.
            if random.u8(..6) == 0 && !source.starts.is_empty() {
                next = source.starts
                    [random.usize(renumbered.max(source.starts.len().saturating_sub(5))..source.starts.len())];
            }
            source.transaction(&mut random);
            for (id, change) in &source.log[std::mem::replace(&mut next, source.log.len())..] {
                let (mut change, place) = (change.clone(), *id as usize % partitions.len());
                sent += 1;
                change["ts_us"] = json!(1_000_000_000 + sent);
                partitions[place].push(change.to_string());
                if random.u8(..25) == 0 {
                    import(&partitions);
                }
            }
        }
        assert_eq!(import(&partitions), source.rows, "seed {seed}, {writer:?}");
    }
    assert!(duplicates > 1000 && most_windows > 10, "{duplicates} duplicates, {most_windows} windows");
}

fn change(operation: &str, commit: u64, id: Value) -> String {
    json!({"op": operation, "after": {"id": id}, "source": {"table": "t", "commit_scn": commit}}).to_string()
}

fn small_windows() -> Limits {
    Limits { window_bytes: 1, ..Limits::new(2, Cancel::default()) }
}

#[test]
fn a_truncate_takes_the_earlier_rows_of_every_partition_and_window() {
    let truncate = json!({"op": "t", "source": {"table": "t", "commit_scn": 3}}).to_string();
    let partitions =
        [vec![change("c", 1, json!(1)), truncate], vec![change("c", 2, json!(2)), change("c", 4, json!(3))]];
    let mut replica = replica(Writer::Postgres, 2);
    replica.import(&partitions, &small_windows()).unwrap();
    assert_eq!(Vec::from_iter(replica.rows.into_keys()), [3]);
}

#[test]
fn a_value_that_does_not_fit_rejects_its_change_alone() {
    let partition = vec![change("c", 1, json!(1)), change("c", 2, json!("many")), change("c", 3, json!(2))];
    let mut replica = replica(Writer::Postgres, 1);
    let settled = replica.import(&[partition], &small_windows()).unwrap();
    assert_eq!(Vec::from_iter(replica.rows.into_keys()), [1, 2]);
    assert_eq!(Vec::from_iter(settled.rejected.keys().map(|origin| origin.offset)), [1]);
}

#[test]
fn a_cancelled_fold_ends_with_nothing_applied() {
    let (mut replica, limits) = (replica(Writer::Postgres, 1), small_windows());
    limits.cancel.cancel();
    assert!(replica.import(&[vec![change("c", 1, json!(1))]], &limits).is_err());
    assert!(replica.rows.is_empty());
}
