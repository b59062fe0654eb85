//! Works out each topic's ranges, and the checkpoints that stand beside them.

use jiff::Timestamp;
use kafka_import_base::Result;
use kafka_import_kafka::{OffsetRange, Offsets, PartitionLog, RangeReader, Source, TopicLog};
use kafka_import_request::Topics;

use super::{PartitionPlan, TopicPlan, last_records};
use crate::resume::{Bound, Checkpoint, Doubt, History, Resume, Takeover};
use crate::settings::Settings;

pub(super) struct Planner<'a> {
    pub source: &'a dyn Source,
    pub settings: &'a Settings,
    pub history: &'a History,
    pub logs: &'a [TopicLog],
    pub now: Timestamp,
    pub kept: Vec<Checkpoint>,
}

impl<'a> Planner<'a> {
    /// Whatever it asks of the brokers, it asks for all topics at once.
    pub(super) fn topics(&mut self) -> Result<Vec<TopicPlan>> {
        let Self { source, settings, logs, now, .. } = *self;
        let resumes: Vec<_> = logs.iter().map(|log| self.resume(log)).collect();
        let notes = resumes.iter().map(|resume| resume.check_topic(&self.selected(resume.topic)));
        let notes = notes.collect::<Result<Vec<_>>>()?;
        let positions = resumes.iter().map(|resume| (resume.topic.name.clone(), resume.positions_to_confirm()));
        let mut cuts = source.find_cuts(&positions.filter(|(_, positions)| !positions.is_empty()).collect())?;
        let ends = self.ends()?;
        let mut start_at = settings.start_at.as_ref().map(|place| place.in_topics(source, logs, now));
        let (mut reader, mut topics) = (None, Vec::new());
        for ((resume, end), notes) in resumes.iter().zip(&ends).zip(notes) {
            let first_start = || match (&mut start_at, settings.last_records) {
                _ if self.is_late_match(resume) => Ok(Bound::Earliest),
                (Some(start_at), _) => start_at(resume.topic),
                (None, Some(count)) => {
                    let opened = reader.take().map_or_else(|| self.reader_for_last(count, &resumes, &ends), Ok)?;
                    self.start_of_last(count, reader.insert(opened), resume.topic, end)
                }
                (None, None) => Ok(Bound::Earliest),
            };
            let cuts = cuts.remove(&resume.topic.name).unwrap_or_default();
            let replaced = resume.replaced_checkpoints(logs.len())?;
            topics.push(self.topic(resume, &cuts, first_start, end, notes, !replaced.is_empty())?);
            self.keep_unread(resume, &replaced);
        }
        Ok(topics)
    }

    fn resume(&self, topic: &'a TopicLog) -> Resume<'a> {
        let Self { settings, history, .. } = *self;
        Resume {
            history,
            topic,
            resume_from: settings.resume_from,
            on_loss: settings.on_loss,
            start_given: settings.start_at.is_some() || settings.last_records.is_some(),
            new_source: settings.new_source.as_ref(),
            reset: history.resets.get(&topic.name),
        }
    }

    fn topic(
        &self,
        resume: &Resume,
        cuts: &Offsets,
        mut find_first_start: impl FnMut() -> Result<Bound>,
        end: &Bound,
        mut topic_notes: Vec<String>,
        replaces: bool,
    ) -> Result<TopicPlan> {
        let (log, mut first_start, mut partitions) = (resume.topic, None, Vec::new());
        let mut first_start = || match &first_start {
            Some(start) => Ok(Bound::clone(start)),
            None => Ok(first_start.insert(find_first_start()?).clone()),
        };
        for partition in self.selected(log) {
            let start = resume.start(partition, cuts, &mut first_start)?;
            let takeover = resume.takeover(partition.partition, start.offset, replaces);
            let is_unbroken = |at: &&Checkpoint| {
                at.is_in(log) && at.next_offset == Some(start.offset) && !cuts.contains_key(&at.partition)
            };
            partitions.push(PartitionPlan {
                log: *partition,
                offsets: start.offset..end_in(end, partition).max(start.offset),
                table_offset: Takeover::own(takeover, resume.table_offset(partition.partition)),
                tail: resume.checkpoint(partition.partition).filter(is_unbroken).and_then(|at| at.tail.clone()),
                takeover,
                notes: start.notes.into_iter().chain(topic_notes.drain(..)).collect(),
            });
        }
        let shares_columns_with =
            resume.sharing_columns().map(|at| (at.cluster_id.clone(), at.topic.clone())).collect();
        Ok(TopicPlan { log: log.clone(), partitions, shares_columns_with })
    }

    fn selected<'l>(&self, log: &'l TopicLog) -> Vec<&'l PartitionLog> {
        let is_selected =
            |at: &&PartitionLog| self.settings.partitions.as_ref().is_none_or(|all| all.contains(&at.partition));
        log.partitions.iter().filter(is_selected).collect()
    }

    /// One for each topic.
    fn ends(&self) -> Result<Vec<Bound>> {
        let mut end_at = self.settings.end_at.as_ref().map(|place| place.in_topics(self.source, self.logs, self.now));
        let end = |log: &TopicLog| {
            let end = end_at.as_mut().map_or(Ok(Bound::Latest), |end_at| end_at(log))?;
            if let Bound::Offsets(offsets) = &end {
                offsets.keys().try_for_each(|&partition| log.partition("END_AT", partition).map(drop))?;
            }
            Ok(end)
        };
        self.logs.iter().map(end).collect()
    }

    /// Like an added partition: a start at `latest` would lose what it got before it was noticed.
    fn is_late_match(&self, resume: &Resume) -> bool {
        let (Topics::Pattern(pattern), log) = (&self.settings.topics, resume.topic) else { return false };
        !resume.trusted_checkpoints().any(|at| at.is_of(log))
            && resume.trusted_checkpoints().any(|at| !at.is_elsewhere(log) && pattern.is_match(&at.topic))
    }

    /// Each selected partition, from its earliest offset to the end.
    fn up_to(&self, log: &TopicLog, end: &Bound) -> Vec<OffsetRange> {
        let range = |at: &PartitionLog| {
            OffsetRange::new(&log.name, at.partition, at.earliest..end_in(end, at).max(at.earliest))
        };
        self.selected(log).into_iter().map(range).collect()
    }

    /// For `LAST_RECORDS`, which applies to the topics that have no checkpoint.
    fn reader_for_last(&self, count: u64, resumes: &[Resume], ends: &[Bound]) -> Result<RangeReader> {
        let new = resumes
            .iter()
            .zip(ends)
            .filter(|(resume, _)| !resume.trusted_checkpoints().any(|at| at.is_of(resume.topic)));
        let logs = new.flat_map(|(resume, end)| self.up_to(resume.topic, end));
        let longer = logs.filter(|log| count < (log.offsets.end - log.offsets.start) as u64);
        let likely = longer.map(|log| last_records::last_offsets(&log, count)).collect();
        RangeReader::alone(self.source, likely, self.settings.broker.stall_timeout)
    }

    fn start_of_last(&self, count: u64, reader: &mut RangeReader, log: &TopicLog, end: &Bound) -> Result<Bound> {
        let start = |OffsetRange { topic, partition, offsets }| {
            Ok((partition, last_records::start_of(reader, &topic, partition, offsets, count)?))
        };
        self.up_to(log, end).into_iter().map(start).collect::<Result<_>>().map(Bound::Offsets)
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
