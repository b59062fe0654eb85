//! The one way through the engine: a [`Session`] plans a [`Pass`], and its scan ends in a [`Commit`].

use std::sync::Arc;

use kafka_import_base::{Cancel, Result, Spool};
use kafka_import_codec::RowLayout;
use kafka_import_kafka::{ByTopic, Source, TopicLog};
use kafka_import_request::key;

use crate::commit::{Commit, Staged, confirm};
use crate::offsets::TopicOffsets;
use crate::plan::{self, Plan};
use crate::resume::{Checkpoint, History, OnLoss};
use crate::scan::{Budget, Growth, Input, Pending, Records, Rejects, Work};
use crate::settings::Settings;

/// An import's settings, with its connection to the brokers. Its clones share both.
#[derive(Clone)]
pub struct Session {
    settings: Arc<Settings>,
    source: Arc<dyn Source>,
}

impl Session {
    /// Connects to the brokers, unless the settings' clients have.
    pub fn open(settings: Settings) -> Result<Self> {
        let source = settings.clients.brokers(&settings.broker)?;
        Ok(Self::with_source(settings, source))
    }

    /// Reads from `source` instead of the brokers that the settings name.
    pub fn with_source(settings: Settings, source: Arc<dyn Source>) -> Self {
        Self { settings: Arc::new(settings), source }
    }

    /// The same brokers, for other settings.
    pub fn with_settings(&self, settings: Settings) -> Self {
        Self::with_source(settings, self.source.clone())
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn source(&self) -> &dyn Source {
        &*self.source
    }

    /// Its topics, as they are now.
    pub(crate) fn describe(&self) -> Result<Vec<TopicLog>> {
        self.source.describe_all(&plan::topic_names(self.source(), &self.settings.topics)?)
    }

    /// Fixes the range of each partition: from where `history` says to resume, to its end as it is now.
    pub fn plan(&self, history: &History) -> Result<Pass> {
        let names = plan::topic_names(self.source(), &self.settings.topics)?;
        self.settings.check_topics(&names)?;
        self.plan_over(self.source.describe_all(&names)?, history)
    }

    /// The same, for its topics as they were described a moment ago.
    pub fn plan_over(&self, logs: Vec<TopicLog>, history: &History) -> Result<Pass> {
        plan::plan(self.source(), &self.settings, history, logs)
            .map(|plan| Pass { keeps_tails: true, ..self.pass_over(plan) })
    }

    /// All of `history`'s checkpoints, with those of the topics that `logs` are copies of moved there.
    pub fn move_to(&self, logs: &[TopicLog], history: &History, cancel: &Cancel) -> Result<Vec<Checkpoint>> {
        plan::moved(self.source(), &self.settings, history, logs, cancel)
    }

    pub(crate) fn pass_over(&self, plan: Plan) -> Pass {
        let (cap, on_loss) = (self.settings.record_cap(true), self.settings.on_loss);
        Pass { session: self.clone(), plan, cap, on_loss, keeps_rejected: true, keeps_tails: false, head_start: None }
    }

    /// For `COMMIT_GROUP_OFFSETS`, after the commit. The group's offsets are for dashboards, and are never read back.
    pub fn copy_to_group(&self, positions: &TopicOffsets) -> Result<()> {
        let group = self.settings.properties.get(key::GROUP_ID).unwrap_or_default();
        let mut offsets = ByTopic::new();
        for topic in self.describe()? {
            let mut own = positions.of_topic(&topic.name);
            own.retain(|partition, _| topic.partitions.iter().any(|log| log.partition == *partition));
            offsets.insert(topic.name, own);
        }
        self.source.commit_offsets(group, &offsets)
    }
}

/// All records of a pass, and its topics as they were afterwards.
pub(crate) struct HeadStart {
    pub records: Arc<Spool>,
    pub logs: Vec<TopicLog>,
}

/// One read of fixed ranges, which has not begun.
pub struct Pass {
    pub(crate) session: Session,
    pub plan: Plan,
    pub(crate) cap: Option<u64>,
    pub(crate) on_loss: OnLoss,
    keeps_rejected: bool,
    /// Whether its checkpoints are stored, and so may have to be found in a mirror one day.
    keeps_tails: bool,
    pub(crate) head_start: Option<HeadStart>,
}

impl Pass {
    /// For rows that come with no report: only a cap that the user gave applies, and bad records are only left out.
    pub fn without_report(self) -> Self {
        Self { cap: self.session.settings.record_cap(false), keeps_rejected: false, keeps_tails: false, ..self }
    }

    /// Whether there is nothing to read.
    pub fn is_idle(&self) -> bool {
        self.plan.partitions().all(|partition| partition.offsets.is_empty())
    }

    /// Its records, to take a sample of.
    pub fn records(&self) -> Records {
        let Session { settings, source } = &self.session;
        let read_ahead = self.head_start.as_ref().map(|start| start.records.clone());
        let input = Input::Brokers { source: source.clone(), stall_timeout: settings.broker.stall_timeout, read_ahead };
        Records::new(input, self.plan.jobs(), settings)
    }

    /// Decodes the records into batches with the columns of `layout`.
    pub fn scan(self, layout: Arc<RowLayout>) -> Pending<Commit> {
        let rejected = self.keeps_rejected.then(Arc::default);
        let work = Work { layout, rejected, growth: Growth::unstaged(&self.session.settings), ..self.work() };
        self.confirmed(work)
    }

    /// Puts the records aside, and gives no batch. With a `layout`, it finds their new fields meanwhile.
    pub fn stage(self, layout: Option<Arc<RowLayout>>) -> Pending<Staged> {
        let (records, mut work) = (Arc::<Spool>::default(), self.work());
        // Which records are bad shows only once the new columns are there.
        (work.rejects, work.staging) = (Rejects::unlimited(), Some(records.clone()));
        if let Some(layout) = layout {
            (work.layout, work.rejects.skipped) = (layout, self.session.settings.skip_offsets.clone());
        }
        let settings = self.session.settings.clone();
        self.confirmed(work).then(|read| Ok(Staged::new(read, records, settings)))
    }

    fn work(&self) -> Work {
        let settings = &self.session.settings;
        // A change stream's commits end where its transactions allow.
        let is_capped = self.cap.is_some() && settings.properties.given(key::CDC_FORMAT).is_none();
        let budget =
            settings.target.as_ref().filter(|_| is_capped).and_then(|target| target.memory_limit).map(Budget::of);
        Work {
            cap: self.cap,
            on_loss: self.on_loss,
            growth: Growth::settled(settings),
            budget,
            keeps_tails: self.keeps_tails,
            fills_table: settings.target.is_some(),
            ..Work::new(self.records())
        }
    }

    /// Every commit comes from here, so none is of a log that has changed under the scan.
    fn confirmed(self, work: Work) -> Pending<Commit> {
        let rejected = work.rejected.clone().unwrap_or_default();
        Pending::new(work).then(move |outcome| {
            let logs = match self.head_start {
                Some(start) => start.logs,
                None => self.session.source().describe_all(&self.plan.topics_read())?,
            };
            confirm(self.session.source(), &self.plan, &outcome, &logs)?;
            let mut commit = Commit::new(self.plan, outcome, rejected);
            if self.keeps_tails {
                commit.complete_tails(self.session.source(), self.session.settings());
            }
            Ok(commit)
        })
    }
}
