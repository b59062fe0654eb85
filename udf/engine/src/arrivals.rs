//! Tells when an import has something to do. It only ever prompts one: where that resumes is the table's affair.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use kafka_import_base::{Result, lock};
use kafka_import_kafka::{Places, TopicLog, Watch, is_past};
use kafka_import_request::{Properties, key};

use crate::offsets::TopicOffsets;
use crate::session::Session;
use crate::settings::KeptClients;

/// How soon a new partition or topic is noticed.
const SURVEY_EVERY: Duration = Duration::from_secs(10);
/// Where the brokers cannot be waited at.
const POLL_EVERY: Duration = Duration::from_millis(200);

/// What [`Arrivals`] has found.
pub enum News {
    /// There are records, or the log has changed in a way that the import must judge.
    Work,
    /// The import has had every record from before `until`. Ask again after `wait`, or when the thread is unparked.
    Nothing { until: Timestamp, wait: Duration },
}

/// The clients that are not in use, with since when. Followers borrow them, so that idle ones need few, and one that
/// waits for a dead broker holds up no other.
#[derive(Clone, Default)]
pub struct SpareClients(Arc<Mutex<Vec<(KeptClients, Instant)>>>);

impl SpareClients {
    fn lend<T>(&self, properties: &Properties, work: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
        let mut spare = lock(&self.0);
        let last = spare.pop();
        let unneeded: Vec<_> = spare.extract_if(.., |(_, since)| since.elapsed() > SURVEY_EVERY).collect();
        drop((spare, unneeded));
        let clients = last.map_or_else(|| KeptClients::default().keeping(), |(clients, _)| clients);
        let topics = [key::TOPIC_NAME, key::TOPIC_PATTERN, key::PARTITIONS, key::FETCH_CLIENT].map(|key| key.name());
        let outcome = clients
            .settings(properties.for_brokers(&topics)?)
            .and_then(Session::open)
            .and_then(|session| work(&session));
        lock(&self.0).push((clients, Instant::now()));
        outcome
    }
}

/// Follows the topics of one import, for the thread that asks.
pub struct Arrivals {
    properties: Properties,
    clients: SpareClients,
    positions: TopicOffsets,
    /// Whether the last import moved them. If not, as at an `END_AT`, only newer records are worth another.
    has_moved: bool,
    /// The ends that were known when the last import began.
    offered: Places,
    survey: Option<Survey>,
}

/// The topics at one moment.
struct Survey {
    when: (Instant, Timestamp),
    ids: Vec<Option<String>>,
    starts: Places,
    ends: Places,
    watch: Option<Watch>,
}

impl Arrivals {
    /// Uses no network.
    pub fn new(properties: Properties, clients: SpareClients) -> Self {
        let (positions, offered) = Default::default();
        Self { properties, clients, positions, has_moved: true, offered, survey: None }
    }

    pub fn is_for(&self, properties: &Properties) -> bool {
        self.properties == *properties
    }

    /// After an import that got this far.
    pub fn imported(&mut self, positions: TopicOffsets) {
        (self.has_moved, self.positions) = (positions != self.positions, positions);
    }

    /// It waits only for answers that the brokers give at once. An error is a reason to run the import too.
    pub fn news(&mut self) -> Result<News> {
        let is_stale = self.survey.as_ref().is_none_or(|survey| survey.when.0.elapsed() >= SURVEY_EVERY);
        let has_changed =
            is_stale && self.clients.clone().lend(&self.properties.clone(), |session| self.survey_again(session))?;
        let survey = self.survey.as_mut().expect("there has been one");
        let from = |(place, start): (&(String, i32), &i64)| {
            let (position, offered) = (self.positions.get(&place.0, place.1), self.offered.get(place).copied());
            let from = if self.has_moved { position.or(offered) } else { position.max(offered) };
            (place.clone(), from.unwrap_or(*start))
        };
        let from: Places = survey.starts.iter().map(from).collect();
        let mut wait = SURVEY_EVERY.saturating_sub(survey.when.0.elapsed());
        match survey.watch.as_ref().map(|watch| watch.ends_past(from.clone())) {
            Some(Ok(heard)) => survey
                .ends
                .iter_mut()
                .for_each(|(place, end)| *end = heard.get(place).map_or(*end, |heard| *heard.max(end))),
            // A leader has moved, or the log has lost what was to be read next.
            Some(Err(trouble)) => {
                survey.watch = None;
                return Err(trouble);
            }
            None if is_stale => wait = POLL_EVERY,
            None => {
                survey.ends =
                    self.clients.lend(&self.properties, |session| Ok(places(session, &session.describe()?).1))?;
                wait = POLL_EVERY;
            }
        }
        if has_changed || is_past(&survey.ends, &from) {
            self.offered = survey.ends.clone();
            return Ok(News::Work);
        }
        Ok(News::Nothing { until: survey.when.1, wait })
    }

    /// Says whether a topic has come, gone or been cut back.
    fn survey_again(&mut self, session: &Session) -> Result<bool> {
        let (last, when) = (self.survey.take(), (Instant::now(), Timestamp::now()));
        let logs = session.describe()?;
        let (ids, (starts, ends)) =
            (Vec::from_iter(logs.iter().map(|log| log.topic_id.clone())), places(session, &logs));
        let is_cut = |topic: &TopicLog| {
            topic.partitions.iter().any(|log| self.positions.get(&topic.name, log.partition) > Some(log.high_watermark))
        };
        let is_same = |last: &Survey| last.ids == ids && last.starts.keys().eq(starts.keys());
        let has_changed = logs.iter().any(is_cut) || last.as_ref().is_some_and(|last| !is_same(last));
        let watch = last.filter(|_| !has_changed).and_then(|last| last.watch);
        let watch = watch.or_else(|| session.source().watch(&starts, thread::current()));
        self.survey = Some(Survey { when, ids, starts, ends, watch });
        Ok(has_changed)
    }
}

/// Where each partition that the import reads starts, and where it ends.
fn places(session: &Session, logs: &[TopicLog]) -> (Places, Places) {
    let is_read = |partition| session.settings().partitions.as_ref().is_none_or(|chosen| chosen.contains(&partition));
    let all = logs
        .iter()
        .flat_map(|topic| topic.partitions.iter().map(move |log| ((topic.name.clone(), log.partition), log)));
    all.filter(|(_, log)| is_read(log.partition))
        .map(|(place, log)| ((place.clone(), log.earliest), (place, log.stable_end)))
        .unzip()
}
