//! Where the next pass starts, and what stops it.

use fastrand::Rng;
use kafka_import_base::{ErrorKind, LossKind};
use kafka_import_engine::TopicOffsets;

use crate::memory::{Memory, Partition};
use crate::table::{Table, session};

type Loss = fn(&Memory);

/// For a partition of ten records, of which five have been imported.
const LOSSES: [(Loss, LossKind); 3] = [
    (|source| source.topic().partitions[0].expire_before(7), LossKind::Expired),
    (|source| source.topic().partitions[0].cut_back_to(3), LossKind::CutBack),
    (|source| source.topic().topic_id = "second", LossKind::Replaced),
];

fn imported(counts: &[i64]) -> (Memory, Table) {
    let (source, mut table) = (Memory::with(counts), Table::new(&["id"]));
    table.import(&source, &[]).unwrap();
    (source, table)
}

#[test]
fn every_record_lands_once_through_caps_holes_and_new_partitions() {
    for seed in 0..20 {
        let (mut random, (source, mut table)) = (Rng::with_seed(seed), imported(&[1, 0]));
        for _ in 0..30 {
            let partitions = source.topic().partitions.len();
            match random.u8(0..8) {
                0 => source.topic().partitions.push(Partition::default()),
                // A transaction's marker takes an offset.
                1 => source.topic().partitions[random.usize(..partitions)].end += 1,
                2..5 => source.produce(random.usize(..partitions), random.i64(1..20)),
                _ => drop(table.import(&source, &[("MAX_RECORDS_PER_RUN", &random.u8(1..30).to_string())]).unwrap()),
            }
        }
        assert!(table.import(&source, &[]).unwrap().iter().all(|partition| partition.lag == 0));
        let topic = source.topic();
        let all = topic
            .partitions
            .iter()
            .zip(0..)
            .flat_map(|(log, partition)| log.records.iter().map(move |record| partition * 1000 + record.offset));
        assert_eq!(table.ids(), Vec::from_iter(all), "seed {seed}");
    }
}

#[test]
fn a_start_that_is_left_in_a_script_does_not_move_the_checkpoint() {
    let (source, mut table) = imported(&[2]);
    source.produce(0, 2);
    table.import(&source, &[("START_AT", "latest")]).unwrap();
    assert_eq!(table.ids(), [0, 1, 2, 3]);
}

#[test]
fn each_loss_between_passes_stops_the_next_with_its_kind() {
    for (lose, kind) in LOSSES {
        let (source, mut table) = imported(&[5]);
        source.produce(0, 5);
        lose(&source);
        source.produce(0, 10);
        assert_eq!(table.import(&source, &[]).unwrap_err().kind, ErrorKind::Loss(kind));
        assert_eq!(table.ids(), [0, 1, 2, 3, 4]);
    }
}

#[test]
fn each_loss_under_a_pass_leaves_it_without_a_commit() {
    for (lose, kind) in LOSSES {
        let (source, mut table) = imported(&[5]);
        source.produce(0, 5);
        let session = session(&source, &[]);
        let pass = session.plan(&table.history).unwrap();
        lose(&source);
        source.produce(0, 10);
        assert_eq!(table.take(&session, pass).unwrap_err().kind, ErrorKind::Loss(kind));
    }
}

#[test]
fn expired_records_are_passed_only_when_asked() {
    let (source, mut table) = imported(&[2]);
    source.produce(0, 4);
    source.topic().partitions[0].expire_before(4);
    let report = table.import(&source, &[("AUTO_OFFSET_RESET", "earliest")]).unwrap();
    assert_eq!(table.ids(), [0, 1, 4, 5]);
    assert!(!report[0].notes.is_empty());
}

#[test]
fn another_cluster_is_refused_until_it_is_added() {
    let (source, mut table) = imported(&[2]);
    source.topic().cluster_id = "west";
    assert!(table.import(&source, &[]).unwrap_err().fact.contains("west"));
    table.import(&source, &[("ADD_SOURCE", "west")]).unwrap();
    assert_eq!(table.ids(), [0, 0, 1, 1]);
}

#[test]
fn a_group_gets_the_offsets_that_were_reached() {
    let (source, table) = imported(&[2, 3]);
    let session = session(&source, &[]);
    let plan = session.plan(&table.history).unwrap().plan;
    session.copy_to_group(&TopicOffsets::reached(&plan, &table.history.checkpoints)).unwrap();
    assert_eq!(source.topic().group_offsets, [(0, 2), (1, 3)].into());
}
