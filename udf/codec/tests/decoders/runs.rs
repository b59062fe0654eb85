use crate::run_cases::Case;

fn compare(format: usize) {
    let (mut records, mut in_runs) = (0, 0);
    for seed in 0..1000 {
        let mut case = Case::new(format, seed);
        for (rarity, room) in [(1000, 1 << 20), (20, 1 << 20), (3, 1 << 20), (50, 300)] {
            let batch = case.records(60, rarity);
            in_runs += case.twins.check(&batch, room, &case.context);
            records += batch.len();
        }
    }
    assert!(in_runs > records / 3, "runs took only {in_runs} of {records} records");
}

#[test]
fn avro_gives_the_same_in_runs_as_one_by_one() {
    compare(0);
}

#[test]
fn protobuf_gives_the_same_in_runs_as_one_by_one() {
    compare(1);
}

#[test]
fn json_gives_the_same_in_runs_as_one_by_one() {
    compare(2);
}
