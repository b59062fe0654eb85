//! `START_AT = 'checkpoint'`: carries checkpoints over to a copy of their topics, without asking the old cluster.

use std::collections::BTreeSet;

use kafka_import_base::{Cancel, Error, Result};
use kafka_import_kafka::{PartitionLog, RangeReader, Source, TopicLog};
use kafka_import_request::Topics;

use super::last_records::each_record;
use crate::resume::{Checkpoint, History, Keeper, ResumeFrom, Takeover};
use crate::settings::Settings;
use crate::tail::{Digest, Search, Tail, Unsure};

/// A cluster's id and a topic's name.
type Origin<'a> = (&'a Option<String>, &'a str);

fn origin(at: &Checkpoint) -> Origin<'_> {
    (&at.cluster_id, &at.topic)
}

/// All checkpoints, with those of the topics that `logs` are copies of moved there. Either all move, or none.
pub(crate) fn moved(
    source: &dyn Source,
    settings: &Settings,
    history: &History,
    logs: &[TopicLog],
    cancel: &Cancel,
) -> Result<Vec<Checkpoint>> {
    let pairs = paired(history, logs, &settings.topics)?;
    let (mut checkpoints, mut doubts) = (Vec::new(), Vec::new());
    let mut reader = RangeReader::alone(source, Vec::new(), settings.broker.stall_timeout)?;
    for at in &history.checkpoints {
        let Some((_, log)) = pairs.iter().find(|(old, _)| *old == origin(at)) else {
            checkpoints.push(at.clone());
            continue;
        };
        check_agrees(history, at, settings.resume_from)?;
        let Some(partition) = log.partitions.iter().find(|partition| partition.partition == at.partition) else {
            if at.next_offset > Some(0) {
                doubts.push(format!("Topic \"{}\" has no partition {}.", log.name, at.partition));
            }
            continue;
        };
        let place = match (at.next_offset, &at.tail) {
            (None, _) => Ok(None),
            (Some(0), None) => find(source, &mut reader, log, partition, &Tail::default(), cancel)?.map(Some),
            (Some(_), Some(tail)) => find(source, &mut reader, log, partition, tail, cancel)?.map(Some),
            (Some(_), None) => Err("its checkpoint does not know its last record".to_owned()),
        };
        match place {
            Ok(next_offset) => checkpoints.push(carried_over(history, at, log, next_offset)),
            Err(doubt) => doubts.push(format!("In topic \"{}\", partition {}, {doubt}.", log.name, at.partition)),
        }
    }
    if doubts.is_empty() { Ok(checkpoints) } else { Err(unsure(history, doubts, &checkpoints, logs)) }
}

/// Each topic that the checkpoints are to leave, with its copy.
fn paired<'a>(history: &'a History, logs: &'a [TopicLog], topics: &Topics) -> Result<Vec<(Origin<'a>, &'a TopicLog)>> {
    let table = &history.name;
    if history.checkpoints.is_empty() {
        return Err(Error::new(format!("START_AT = 'checkpoint' needs a checkpoint, and {table} has none"))
            .hint("Leave START_AT out, or give it another place."));
    }
    let has_arrived = |log: &TopicLog| history.checkpoints.iter().any(|at| at.is_in(log));
    let left = history.checkpoints.iter().filter(|at| !logs.iter().any(|log| at.is_in(log)));
    let mut left: BTreeSet<_> = left.map(origin).collect();
    let (all, mut pairs) = (left.clone(), Vec::new());
    for log in logs.iter().filter(|log| !has_arrived(log)) {
        // MirrorMaker puts the cluster's alias before the name.
        let is_aliased = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|alias| alias.ends_with('.'));
        let named = |is_like: &dyn Fn(&str) -> bool| all.iter().filter(|(_, old)| is_like(old)).copied().collect();
        let choices: [Vec<Origin>; 3] = [
            named(&|old| old == log.name),
            named(&|old| is_aliased(&log.name, old) || is_aliased(old, &log.name)),
            named(&|_| logs.len() == 1),
        ];
        match choices.iter().find(|olds| !olds.is_empty()).map(Vec::as_slice) {
            Some([old]) if left.remove(old) => pairs.push((*old, log)),
            None if matches!(topics, Topics::Pattern(_)) => {}
            _ => {
                return Err(Error::new(format!(
                    "there is no telling which topic of {table} \"{}\" is the one copy of",
                    log.name
                ))
                .hint("Give each topic one copy, with the same name or with a prefix such as \"east.\"."));
            }
        }
    }
    // Its copy would otherwise pass for a new topic, and be read from its start.
    let is_left_behind = |(cluster, _): &&Origin| {
        pairs.iter().any(|((old, _), log)| old == cluster && **old != log.cluster_id)
            || !logs.iter().any(has_arrived) && pairs.is_empty()
    };
    match left.iter().find(is_left_behind) {
        Some((_, topic)) => {
            Err(Error::new(format!("{table} has read topic \"{topic}\" too, and no copy of it is named"))
                .hint("Move all of its topics at once. If that one is gone for good, give START_AT offsets instead."))
        }
        None => Ok(pairs),
    }
}

/// Once the offsets are another log's, the rows can no longer show that.
fn check_agrees(history: &History, at: &Checkpoint, resume_from: ResumeFrom) -> Result<()> {
    let has_say = history.keeper == Keeper::Table && at.doubt.is_none() && resume_from != ResumeFrom::Checkpoint;
    if !has_say || at.agrees_with(&history.offsets) {
        return Ok(());
    }
    Err(Error::new(format!(
        "{} disagrees with its checkpoint in topic \"{}\", partition {}",
        history.name, at.topic, at.partition
    ))
    .detail("Its highest offset there is not the one that the last import left.")
    .hint(
        "To move the checkpoint as it is, add RESUME_FROM = 'checkpoint': that skips any imported record that the \
         table lacks, and repeats any later one that it has.",
    ))
}

/// The offset after the tail's last record, or why that is not known.
fn find(
    source: &dyn Source,
    reader: &mut RangeReader,
    log: &TopicLog,
    partition: &PartitionLog,
    tail: &Tail,
    cancel: &Cancel,
) -> Result<Result<i64, String>> {
    if tail.is_empty() {
        let expired = || "nothing was imported yet, and the first records have expired".to_owned();
        return Ok(if partition.earliest == 0 { Ok(0) } else { Err(expired()) });
    }
    let alone = TopicLog { partitions: vec![*partition], ..log.clone() };
    let at_time = tail.since().map(|since| source.offsets_at(std::slice::from_ref(&alone), since)).transpose()?;
    let start = at_time
        .and_then(|offsets| offsets.get(&log.name)?.get(&partition.partition).copied())
        .unwrap_or(partition.earliest);
    // Timestamps need not rise, so an equal record can stand anywhere up to the end.
    let mut search = Search::new(tail);
    each_record(reader, &log.name, partition.partition, start..partition.stable_end, cancel, |record| {
        search.take(record.offset, Digest::of(record))
    })?;
    Ok(search.finish().map_err(|unsure| match unsure {
        Unsure::NotFound => "no record has the timestamp, key and value of the last imported one".to_owned(),
        Unsure::Ambiguous(offsets) => format!(
            "a record like the last imported one stands at offset {}, and the records around it do not settle whether \
             it is that one",
            offsets.iter().map(i64::to_string).collect::<Vec<_>>().join(" and at ")
        ),
    }))
}

fn carried_over(history: &History, old: &Checkpoint, log: &TopicLog, next_offset: Option<i64>) -> Checkpoint {
    let is_table = history.keeper == Keeper::Table;
    Checkpoint {
        doubt: old.doubt,
        tail: old.tail.clone(),
        takeover: next_offset.filter(|_| is_table).map(|next| Takeover::at(next, history, &log.name, old.partition)),
        ..Checkpoint::new(log, old.partition, next_offset, old.table_offset.filter(|_| !is_table))
    }
}

fn unsure(history: &History, mut doubts: Vec<String>, checkpoints: &[Checkpoint], logs: &[TopicLog]) -> Error {
    const SHOWN: usize = 5;
    if doubts.len() > SHOWN {
        let more = format!("So it is in {} more.", doubts.len() - SHOWN);
        doubts.splice(SHOWN.., [more]);
    }
    let found = checkpoints.iter().filter(|at| logs.iter().any(|log| at.is_in(log)));
    let found = match crate::resume::offset_list(found, logs.len() > 1) {
        list if list.is_empty() => list,
        list => format!(" In the other partitions they are '{list}'."),
    };
    Error::new(format!("it is not sure where {} goes on in the new source, so nothing was moved", history.name))
        .detail(doubts.join(" "))
        .hint(format!(
            "If the mirror is behind, try again once it has caught up. It must keep partitions and timestamps. Else \
             give START_AT each partition's offset after its last imported record: an earlier one repeats records, \
             and a later one skips some.{found}"
        ))
}
