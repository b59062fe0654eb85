//! Asks the brokers what `resume` needs to know, and fixes the range that each partition is read over.

mod last_records;
mod mirror;

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::Timestamp;
use kafka_import_base::{Cancel, Error, PartitionId, Result};
use kafka_import_kafka::{PartitionLog, Source, TopicLog};
use kafka_import_request::{Topics, is_internal_topic};

pub(crate) use last_records::{small_reader, tail_before};
pub(crate) use mirror::moved;

use crate::resume::{Bound, Checkpoint, Doubt, History, NewSource, Reset, Resume, Takeover};
use crate::scan::Job;
use crate::settings::{Place, Settings};
use crate::tail::Tail;

/// The offsets that one pass is to read.
#[derive(Debug, Default)]
pub struct Plan {
    pub topics: Vec<TopicPlan>,
    /// The checkpoints that stand after the import, besides those of the partitions it reads.
    pub other_checkpoints: Vec<Checkpoint>,
}

/// One topic's part of a plan.
#[derive(Debug)]
pub struct TopicPlan {
    pub log: TopicLog,
    pub partitions: Vec<PartitionPlan>,
    /// The other sources, as cluster and topic, whose offsets stand in the same columns.
    pub shares_columns_with: BTreeSet<(Option<String>, String)>,
}

/// One partition's part of a plan.
#[derive(Debug)]
pub struct PartitionPlan {
    pub log: PartitionLog,
    pub offsets: Range<i64>,
    pub table_offset: Option<i64>,
    /// The records just before the range, if they are known.
    pub tail: Option<Tail>,
    pub takeover: Option<Takeover>,
    pub notes: Vec<String>,
}

impl Plan {
    pub fn partitions(&self) -> impl Iterator<Item = &PartitionPlan> {
        self.topics.iter().flat_map(|topic| &topic.partitions)
    }

    /// One for each of its partitions, in the same order.
    pub fn jobs(&self) -> Vec<Job> {
        let job = |log: &TopicLog, at: &PartitionPlan| Job {
            id: PartitionId { topic: log.name.clone(), topic_id: log.topic_id.clone(), partition: at.log.partition },
            offsets: at.offsets.clone(),
        };
        self.topics.iter().flat_map(|topic| topic.partitions.iter().map(|at| job(&topic.log, at))).collect()
    }
}

/// The topics that `TOPIC_NAME` or `TOPIC_PATTERN` stand for now.
pub fn topic_names(source: &dyn Source, topics: &Topics) -> Result<Vec<String>> {
    let pattern = match topics {
        Topics::Named(names) => return Ok(names.clone()),
        Topics::Pattern(pattern) => pattern,
    };
    let mut names = source.topic_names()?;
    names.retain(|name| pattern.is_match(name) && !is_internal_topic(name));
    if names.is_empty() {
        return Err(Error::new("no topic matches TOPIC_PATTERN").hint(
            "It is a regular expression for the whole name, as in 'shop\\..*'. kafka_topics() lists the topics.",
        ));
    }
    Ok(names)
}

pub(crate) fn plan(source: &dyn Source, settings: &Settings, history: &History) -> Result<Plan> {
    let names = topic_names(source, &settings.topics)?;
    settings.check_topics(&names)?;
    let now = Timestamp::now();
    let logs = names.iter().map(|name| source.describe(name)).collect::<Result<Vec<_>>>()?;
    let is_named = |name: &String| logs.iter().any(|log| log.cluster_id.as_ref() == Some(name) || log.name == *name);
    let history = &match (&settings.start_at, &settings.new_source) {
        (Some(Place::Checkpoint), Some(NewSource::Replaces(name))) if is_named(name) => {
            History { checkpoints: moved(source, settings, history, &logs, &Cancel::default())?, ..history.clone() }
        }
        _ => history.clone(),
    };
    let mut planner =
        Planner { source, settings, history, topics: names.len(), now, kept: history.checkpoints.clone() };
    let topics = logs.into_iter().zip(&names).map(|(log, name)| planner.topic(log, history.resets.get(name)));
    let mut topics = topics.collect::<Result<Vec<_>>>()?;
    for &partition in settings.partitions.iter().flatten() {
        let widest = topics.iter().map(|topic| &topic.log).max_by_key(|log| log.partitions.len());
        widest.map(|log| log.partition("PARTITIONS", partition)).transpose()?;
    }
    if let (Topics::Pattern(pattern), Some(first)) =
        (&settings.topics, topics.iter_mut().find_map(|topic| topic.partitions.first_mut()))
    {
        let gone = planner.kept.iter().filter(|at| {
            at.partition == 0 && at.doubt.is_none() && pattern.is_match(&at.topic) && !names.contains(&at.topic)
        });
        first.notes.extend(gone.map(|at| gone_note(&at.topic)));
    }
    Ok(Plan { topics, other_checkpoints: planner.kept })
}

/// For a topic that `TOPIC_PATTERN` matched in an earlier import.
pub fn gone_note(topic: &str) -> String {
    format!("topic \"{topic}\" no longer exists; whatever it held unread is lost")
}

struct Planner<'a> {
    source: &'a dyn Source,
    settings: &'a Settings,
    history: &'a History,
    /// How many the import reads.
    topics: usize,
    now: Timestamp,
    kept: Vec<Checkpoint>,
}

impl Planner<'_> {
    fn topic(&mut self, log: TopicLog, reset: Option<&Reset>) -> Result<TopicPlan> {
        let settings = self.settings;
        let resume = Resume {
            history: self.history,
            topic: &log,
            resume_from: settings.resume_from,
            on_loss: settings.on_loss,
            start_given: settings.start_at.is_some() || settings.last_records.is_some(),
            new_source: settings.new_source.as_ref(),
            reset,
        };
        let selected: Vec<_> = log.partitions.iter().filter(|log| self.is_selected(log.partition)).collect();
        let mut topic_notes = resume.check_topic(&selected)?;
        let cuts = self.source.find_cuts(&log.name, &resume.positions_to_confirm())?;
        let end = self.end(&log)?;
        let mut first_start = None;
        let mut first_start = || match &first_start {
            Some(start) => Ok(Bound::clone(start)),
            None => Ok(first_start.insert(self.first_start(&resume, &end)?).clone()),
        };
        let (mut partitions, replaced) = (Vec::new(), resume.replaced_checkpoints(self.topics)?);
        for partition in selected {
            let start = resume.start(partition, &cuts, &mut first_start)?;
            let takeover = resume.takeover(partition.partition, start.offset, !replaced.is_empty());
            let is_unbroken = |at: &&Checkpoint| {
                at.is_in(&log) && at.next_offset == Some(start.offset) && !cuts.contains_key(&at.partition)
            };
            partitions.push(PartitionPlan {
                log: *partition,
                offsets: start.offset..end_in(&end, partition).max(start.offset),
                table_offset: Takeover::own(takeover, resume.table_offset(partition.partition)),
                tail: resume.checkpoint(partition.partition).filter(is_unbroken).and_then(|at| at.tail.clone()),
                takeover,
                notes: start.notes.into_iter().chain(topic_notes.drain(..)).collect(),
            });
        }
        self.keep_unread(&resume, &replaced);
        let shares_columns_with =
            resume.sharing_columns().map(|at| (at.cluster_id.clone(), at.topic.clone())).collect();
        Ok(TopicPlan { log, partitions, shares_columns_with })
    }

    fn is_selected(&self, partition: i32) -> bool {
        self.settings.partitions.as_ref().is_none_or(|selected| selected.contains(&partition))
    }

    fn end(&self, log: &TopicLog) -> Result<Bound> {
        let Some(place) = &self.settings.end_at else { return Ok(Bound::Latest) };
        let end = place.bound(self.source, log, self.now)?;
        if let Bound::Offsets(offsets) = &end {
            offsets.keys().try_for_each(|&partition| log.partition("END_AT", partition).map(drop))?;
        }
        Ok(end)
    }

    fn first_start(&self, resume: &Resume, end: &Bound) -> Result<Bound> {
        let log = resume.topic;
        // Like an added partition: a start at `latest` would lose what it got before it was noticed.
        let is_late_match = match &self.settings.topics {
            Topics::Pattern(pattern) => {
                !resume.trusted_checkpoints().any(|at| at.is_of(log))
                    && resume.trusted_checkpoints().any(|at| !at.is_elsewhere(log) && pattern.is_match(&at.topic))
            }
            Topics::Named(_) => false,
        };
        match (&self.settings.start_at, self.settings.last_records) {
            (Some(place), _) if !is_late_match => place.bound(self.source, log, self.now),
            (_, Some(count)) if !is_late_match => {
                let mut reader = small_reader(self.source, self.settings)?;
                let starts = log.partitions.iter().filter(|at| self.is_selected(at.partition)).map(|at| {
                    let within = at.earliest..end_in(end, at).max(at.earliest);
                    Ok((at.partition, last_records::start_of(&mut reader, &log.name, at.partition, within, count)?))
                });
                starts.collect::<Result<_>>().map(Bound::Offsets)
            }
            _ => Ok(Bound::Earliest),
        }
    }

    /// Replaces the topic's checkpoints with those of the partitions that this import does not read.
    fn keep_unread(&mut self, resume: &Resume, replaced: &[Checkpoint]) {
        let log = resume.topic;
        let is_predecessors = |at: &Checkpoint| at.doubt == Some(Doubt::New) && at.is_elsewhere(log);
        self.kept.retain(|at| !at.is_of(log) && !is_predecessors(at) && !replaced.contains(at));
        for partition in log
            .partitions
            .iter()
            .filter(|log| self.settings.partitions.as_ref().is_some_and(|all| !all.contains(&log.partition)))
        {
            let (number, table_offset) = (partition.partition, resume.table_offset(partition.partition));
            let is_added = resume.own_checkpoints().next().is_some() && table_offset.is_none();
            self.kept.push(
                match (resume.applied_reset().and_then(|reset| reset.offset_in(partition)), resume.checkpoint(number)) {
                    (Some(offset), _) => {
                        let takeover = resume.takeover(number, offset, !replaced.is_empty());
                        let table_offset = Takeover::own(takeover, table_offset);
                        Checkpoint { takeover, ..Checkpoint::new(log, number, Some(offset), table_offset) }
                    }
                    (None, Some(checkpoint)) => checkpoint.clone(),
                    (None, None) => Checkpoint {
                        doubt: self.history.doubt,
                        ..Checkpoint::new(log, number, is_added.then_some(0), table_offset)
                    },
                },
            );
        }
        // Rows of a partition that the topic lacks must not decide where that partition starts, should it be added.
        let strays = self.history.offsets.of(&log.name).into_iter().flatten();
        let strays = strays.filter(|(number, _)| log.partitions.iter().all(|at| at.partition != **number));
        self.kept.extend(strays.map(|(&number, &highest)| Checkpoint::new(log, number, Some(0), Some(highest))));
    }
}

fn end_in(end: &Bound, log: &PartitionLog) -> i64 {
    end.offset_in(log).unwrap_or(log.stable_end).min(log.stable_end)
}
