//! The runs under way, from the request until their tables have been found. Each then goes from `phase` to phase.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kafka_import_base::{Column, Error, ReadType, Result, lock};
use kafka_import_changes::RowSet;
use kafka_import_codec::Batches;
use kafka_import_engine::{History, KeptClients, Share};

use super::changes::ChangesPhase;
use super::locate::Located;
use super::per_topic::PerTopic;
use super::phase::Phase;
use super::request::{Request, RunKind};
use super::runs::Runs;
use super::step::Step;
use super::{Inspected, Output, apply, expand, out_of_order, query};
use crate::table::{Books, Catalog};

/// The imports under way in one host.
#[derive(Default)]
pub struct Imports {
    runs: Runs<Run>,
    /// By job, so that one whose broker does not answer holds up no other.
    kept: Mutex<HashMap<String, KeptClients>>,
}

#[derive(Default)]
enum Run {
    Asked(Request),
    Located(Box<Located>),
    Inspected(Box<Inspected>, Phase),
    PerTopic(PerTopic),
    /// A step has failed, or has not returned yet.
    #[default]
    Failed,
}

impl Imports {
    /// For a host that repeats an import: whether its connections stay open for the next.
    pub fn keep_clients(&self, job: &str, keeps: bool) {
        if keeps {
            lock(&self.kept).entry(job.to_owned()).or_insert_with(|| KeptClients::default().keeping());
        } else {
            // Closing a client can take a while, so the lock is given up first.
            let _closing = lock(&self.kept).remove(job);
        }
    }

    pub fn kept(&self, job: &str) -> KeptClients {
        lock(&self.kept).get(job).cloned().unwrap_or_default()
    }

    /// For a host that closes a connection: frees the threads and files of its last run.
    pub fn forget(&self, id: &str) {
        self.runs.remove(id);
    }

    /// `kafka_step`: takes the answer to one query into a run, and gives the next query.
    pub fn step(&self, job: &str, step: &str, id: Option<&str>, answer: &str, read_type: ReadType) -> Result<String> {
        let step = Step::named(step)?;
        if step == Step::Like {
            return query::with_catalog(answer, read_type);
        } else if step == Step::Begin {
            let request = serde_json::from_str(answer).map_err(|_| out_of_order())?;
            id.inspect(|previous| self.runs.remove(previous));
            let id = uuid::Uuid::new_v4().to_string();
            self.runs.add(&id, Run::Asked(request));
            return Ok(id);
        }
        let id = id.ok_or_else(out_of_order)?;
        self.advance(id, |run| match (run, step) {
            (Run::Asked(request), Step::Catalog) => {
                let catalog = Catalog::parse(answer).map_err(|error| out_of_order().detail(error.to_string()))?;
                let located = Located::new(id, request, Arc::new(catalog), None, self.kept(job), read_type)?;
                let query = located.books_query();
                Ok((Run::Located(located.into()), query))
            }
            (Run::Located(located), Step::Books) => {
                let books = Books::parse(answer, &located.owner)?;
                if located.is_per_topic(&books) {
                    let (runs, query) = PerTopic::new(id, located.members(&books, read_type)?);
                    return Ok((Run::PerTopic(runs), query));
                }
                let run = Inspected::new(*located, &books, read_type)?;
                let query = run.offsets_query();
                Ok((Run::Inspected(run.into(), Phase::AwaitsOffsets), query))
            }
            (Run::Inspected(mut run, phase), _) => {
                let (phase, query) = phase.step(&mut run, step, answer, read_type)?;
                Ok((Run::Inspected(run, phase), query))
            }
            (Run::PerTopic(mut runs), _) => {
                runs.step(step, answer, read_type).map(|query| (Run::PerTopic(runs), query))
            }
            _ => Err(out_of_order()),
        })
    }

    /// `kafka_import(RUN = ...)`: the columns that it gives. `None` for a preview, which has its own.
    pub fn scanned_columns(&self, id: &str) -> Result<Option<Vec<Column>>> {
        let of_table =
            |run: &Inspected, _: &Phase| Ok((run.request.kind != RunKind::Preview).then(|| run.scanned_columns()));
        self.look_at_either(id, of_table, |_| Ok(Some(Vec::new())))
    }

    /// `kafka_import(RUN = ...)`: the share of the statement that is starting.
    pub fn scan(&self, handle: &str, threads: usize) -> Result<Share> {
        let (id, member) = split(handle);
        self.advance(id, |run| match (run, member) {
            (Run::Inspected(run, phase), None) => {
                phase.scan(&run, threads).map(|(phase, share)| (Run::Inspected(run, phase), share))
            }
            (Run::PerTopic(mut runs), Some(place)) => {
                runs.scan_member(place, threads).map(|share| (Run::PerTopic(runs), share))
            }
            (Run::PerTopic(mut runs), None) => runs.scan(threads).map(|share| (Run::PerTopic(runs), share)),
            _ => Err(out_of_order()),
        })
    }

    /// For a preview: where the table's next import would resume.
    pub fn history(&self, id: &str) -> Result<History> {
        self.look(id, |run, _| Ok(run.history()))
    }

    /// `kafka_apply`: the rest of a run's SQL. It has no side effects.
    pub fn expand_apply(&self, id: &str) -> Result<String> {
        let of_table = |run: &Inspected, phase: &Phase| match (run.request.kind, phase) {
            (RunKind::PrepareRetry, Phase::Looked) => run.retry_request().map(|request| expand::script(&request)),
            (_, Phase::Changes(ChangesPhase::Settled(settled))) => Ok(run.apply_changes(settled)),
            _ => apply::rows(&run.id, &[(run, phase.ddl(run)?)]),
        };
        let script = self.look_at_either(id, of_table, PerTopic::apply);
        script.map(|script| script.to_sql())
    }

    /// `kafka_run_rows`: the columns that it gives.
    pub fn columns(&self, id: &str, output: Output) -> Result<Vec<Column>> {
        if output == Output::Placeholder {
            self.look(id, |run, _| Ok(run.columns_of(output)))
        } else {
            Ok(output.columns())
        }
    }

    /// `kafka_run_rows`. The report is the last thing that a run gives.
    pub fn rows(&self, id: &str, output: Output) -> Result<Batches> {
        let batches = self.look_at_either(id, |run, phase| run.rows(phase, output), |runs| runs.rows(output));
        if output.is_report() {
            self.runs.remove(id);
        }
        batches
    }

    /// `kafka_change_rows`.
    pub fn row_set(&self, id: &str, name: &str) -> Result<Arc<RowSet>> {
        self.look(id, |_, phase| match phase {
            Phase::Changes(phase) => phase.row_set(name).ok_or_else(out_of_order),
            _ => Err(out_of_order()),
        })
    }

    fn advance<T>(&self, id: &str, act: impl FnOnce(Run) -> Result<(Run, T)>) -> Result<T> {
        let slot = self.runs.get(id)?;
        let mut slot = lock(&slot);
        let (run, result) = act(std::mem::take(&mut *slot))?;
        *slot = run;
        Ok(result)
    }

    fn look<T>(&self, id: &str, act: impl FnOnce(&Inspected, &Phase) -> Result<T>) -> Result<T> {
        self.look_at_either(id, act, |_| Err(out_of_order()))
    }

    /// `of_table` is for the run of one table, and `of_all` for that of a table for each topic.
    fn look_at_either<T>(
        &self,
        handle: &str,
        of_table: impl FnOnce(&Inspected, &Phase) -> Result<T>,
        of_all: impl FnOnce(&PerTopic) -> Result<T>,
    ) -> Result<T> {
        let (id, member) = split(handle);
        match (&*lock(&*self.runs.get(id)?), member) {
            (Run::Inspected(run, phase), _) => of_table(run, phase),
            (Run::PerTopic(runs), Some(place)) => runs.member(place).and_then(|(run, phase)| of_table(run, phase)),
            (Run::PerTopic(runs), None) => of_all(runs),
            (Run::Failed, _) => Err(Error::new("that run has failed already").hint("Start the import again.")),
            (Run::Asked(_) | Run::Located(_), _) => Err(out_of_order()),
        }
    }
}

/// A run's id and, where it has a table for each topic, the place of one.
fn split(handle: &str) -> (&str, Option<usize>) {
    handle.split_once('/').map_or((handle, None), |(id, place)| (id, place.parse().ok()))
}
