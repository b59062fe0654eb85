//! Asks leaders where an epoch ended: one request for each leader, and all at once.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use kafka_import_base::{Cancel, Result, side_by_side};

use super::brokers::{Brokers, Question};
use crate::source::probe::Address;
use crate::source::wire::{Api, Input, Output, check, malformed};
use crate::source::{ByTopic, EpochPosition, Offsets};

/// The first version that needs only the right to describe the topic (Kafka 2.3).
const OFFSET_FOR_LEADER_EPOCH: Api = (23, 3);

type Positions<'a> = BTreeMap<&'a str, Vec<EpochPosition>>;

pub(crate) fn find_cuts(brokers: &Brokers, positions: &ByTopic<Vec<EpochPosition>>) -> Result<ByTopic<Offsets>> {
    let mut by_leader = HashMap::<Address, Positions>::new();
    for (topic, positions) in positions {
        for at in positions {
            by_leader.entry(brokers.leader(topic, at.partition)?).or_default().entry(topic).or_default().push(*at);
        }
    }
    let mut cuts = ByTopic::<Offsets>::new();
    for found in side_by_side(&Vec::from_iter(by_leader), |(leader, positions)| ask(brokers, leader, positions)) {
        for (topic, partition, cut) in found? {
            cuts.entry(topic).or_default().insert(partition, cut);
        }
    }
    Ok(cuts)
}

fn ask(brokers: &Brokers, leader: &Address, positions: &Positions) -> Result<Vec<(String, i32, i64)>> {
    let (replica, present_epoch) = (-1, -1);
    let body = &Output::default().i32(replica).list(&Vec::from_iter(positions), |out, (topic, positions)| {
        out.string(topic).list(positions, |out, at| out.i32(at.partition).i32(present_epoch).i32(at.leader_epoch))
    });
    let (patience, cancel) = (super::patience(&brokers.settings), &Cancel::default());
    let question = Question { api: OFFSET_FOR_LEADER_EPOCH, body, patience, wait: Duration::ZERO, cancel };
    cuts_in(&brokers.ask(leader, &question)?.body, positions)
}

fn cuts_in(answer: &[u8], positions: &Positions) -> Result<Vec<(String, i32, i64)>> {
    let mut ends = HashMap::new();
    Input(answer).list(|input| {
        let topic = input.string()?;
        input.list(|input| {
            let (code, partition, epoch, end) = (input.i16()?, input.i32()?, input.i32()?, input.i64()?);
            // A leader that knows no such epoch shares nothing with the log that had it.
            ends.insert((topic, partition), if epoch < 0 { 0 } else { end.max(0) });
            check(code)
        })
    })?;
    let mut cuts = Vec::new();
    for (topic, at) in positions.iter().flat_map(|(topic, positions)| positions.iter().map(move |at| (topic, at))) {
        let end = *ends.get(&(topic.as_bytes(), at.partition)).ok_or_else(malformed)?;
        cuts.extend((end < at.offset).then(|| (topic.to_string(), at.partition, end)));
    }
    Ok(cuts)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For offset 50 of partition 0. Each entry is an error code, a partition, an epoch and its end.
    fn cuts(entries: &[(i16, i32, i32, i64)]) -> Result<Vec<i64>> {
        let entry = |out: Output, &(code, partition, epoch, end): &_| out.i16(code).i32(partition).i32(epoch).i64(end);
        let answer = Output::default().i32(1).string("t").list(entries, entry);
        let positions = [("t", vec![EpochPosition { partition: 0, offset: 50, leader_epoch: 3 }])].into();
        Ok(cuts_in(&answer.0, &positions)?.into_iter().map(|(.., cut)| cut).collect())
    }

    #[test]
    fn only_an_answer_that_reaches_the_position_confirms_it() {
        assert_eq!(cuts(&[(0, 0, 3, 50)]), Ok(vec![]));
        assert_eq!(cuts(&[(0, 0, 2, 49)]), Ok(vec![49]));
        assert_eq!(cuts(&[(0, 0, -1, -1)]), Ok(vec![0]));
        assert!(cuts(&[(6, 0, -1, -1)]).is_err() && cuts(&[(0, 1, 3, 50)]).is_err());
    }
}
