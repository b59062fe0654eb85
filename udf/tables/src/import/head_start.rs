//! Plans the tables of all topics with one look at the brokers, and reads the small ones together.

use std::sync::{Mutex, OnceLock};

use kafka_import_base::{Cancel, Result, lock};
use kafka_import_engine::{Pass, Session, give_head_start};
use kafka_import_request::key;

use super::Inspected;

pub(super) struct HeadStart {
    runs: Vec<Inspected>,
    /// For each of them, until it is taken.
    passes: OnceLock<Result<Mutex<Vec<Option<Pass>>>>>,
}

impl HeadStart {
    /// All read from the same brokers.
    pub(super) fn new(runs: Vec<Inspected>) -> Self {
        Self { runs, passes: OnceLock::new() }
    }

    /// The first call does the work for all. `None` for a run that must plan by itself, and so meets its own errors.
    pub(super) fn take(&self, place: usize, cancel: &Cancel) -> Result<Option<Pass>> {
        let passes = self.passes.get_or_init(|| self.read(cancel).map(Mutex::new));
        Ok(lock(passes.as_ref().map_err(Clone::clone)?)[place].take())
    }

    fn read(&self, cancel: &Cancel) -> Result<Vec<Option<Pass>>> {
        let sessions = self.runs.iter().map(|run| Session::open(run.settings()?)).collect::<Result<Vec<_>>>()?;
        let topics =
            sessions.iter().map(|session| session.settings().properties.required(key::TOPIC_NAME).map(str::to_owned));
        let logs = sessions[0].source().describe_all(&topics.collect::<Result<Vec<_>>>()?)?;
        let mut passes = Vec::new();
        for ((run, session), log) in self.runs.iter().zip(&sessions).zip(logs) {
            cancel.check()?;
            passes.push(match run.plan_by(session, |history| session.plan_over(vec![log], history)) {
                Err(outage) if outage.retryable => return Err(outage),
                planned => planned.ok(),
            });
        }
        let passes = give_head_start(passes, cancel)?;
        let records: Vec<_> = passes.iter().flatten().map(Pass::records).collect();
        self.runs[0].decoding(sessions[0].settings())?.fetch_first_schemas(&Vec::from_iter(&records))?;
        Ok(passes)
    }
}
