//! A run with a table for each topic. Each table has a run of its own, and one script takes the steps of all.

use std::collections::HashMap;
use std::sync::Arc;

use kafka_import_base::{ReadType, Result};
use kafka_import_codec::Batches;
use kafka_import_engine::{Pending, Scan, Share};

use super::head_start::HeadStart;
use super::phase::Phase;
use super::results::Summary;
use super::rows::{RowsPhase, Supply};
use super::script::Script;
use super::step::{NOTHING_TO_ASK, Step};
use super::{Inspected, Output, apply, out_of_order};

pub(super) struct PerTopic {
    id: String,
    /// A phase is missing only while it is being advanced.
    members: Vec<(Inspected, Option<Phase>)>,
}

impl PerTopic {
    /// With the query for the next step.
    pub(super) fn new(id: &str, members: Vec<Inspected>) -> (Self, String) {
        let query = joined(members.iter().map(Inspected::offsets_query));
        let members = members.into_iter().map(|run| (run, Some(Phase::AwaitsOffsets))).collect();
        (Self { id: id.to_owned(), members }, query)
    }

    pub(super) fn member(&self, place: usize) -> Result<(&Inspected, &Phase)> {
        self.members().nth(place).ok_or_else(out_of_order)
    }

    fn members(&self) -> impl Iterator<Item = (&Inspected, &Phase)> {
        self.members.iter().filter_map(|(run, phase)| Some((run, phase.as_ref()?)))
    }

    fn advance<T>(&mut self, place: usize, act: impl FnOnce(Phase, &mut Inspected) -> Result<(Phase, T)>) -> Result<T> {
        let (run, phase) = self.members.get_mut(place).ok_or_else(out_of_order)?;
        let acted = act(phase.take().ok_or_else(out_of_order)?, run).map_err(|error| run.about_own_topic(error))?;
        *phase = Some(acted.0);
        Ok(acted.1)
    }

    pub(super) fn step(&mut self, step: Step, answer: &str, read_type: ReadType) -> Result<String> {
        if step == Step::Summary {
            return Summary::of(self.members());
        }
        let own_answers = step.takes_answer().then(|| serde_json::from_str::<Vec<(usize, String)>>(answer));
        let own_answers = own_answers.transpose().map_err(|_| out_of_order())?.map(HashMap::<_, _>::from_iter);
        let queries = (0..self.members.len()).map(|place| {
            let answer = own_answers.as_ref().map_or(answer, |own| own.get(&place).map_or("", String::as_str));
            self.advance(place, |phase, run| phase.step(run, step, answer, read_type))
        });
        queries.collect::<Result<Vec<_>>>().map(joined)
    }

    /// The share of a statement that takes one table's rows.
    pub(super) fn scan_member(&mut self, place: usize, threads: usize) -> Result<Share> {
        self.share_head_start();
        self.advance(place, |phase, run| phase.scan(run, threads))
    }

    /// Once, when all tables are about to read from the brokers.
    fn share_head_start(&mut self) {
        let is_due = |(run, phase): (&Inspected, &Phase)| {
            matches!(phase, Phase::Rows(RowsPhase::ToStage | RowsPhase::Ready(Supply::Brokers)))
                && run.membership.as_ref().is_some_and(|membership| membership.head_start.is_none())
        };
        if self.members().all(is_due) {
            let start = Arc::new(HeadStart::new(self.members.iter().map(|(run, _)| run.clone()).collect()));
            for (place, membership) in
                self.members.iter_mut().filter_map(|(run, _)| run.membership.as_mut()).enumerate()
            {
                membership.head_start = Some((start.clone(), place));
            }
        }
    }

    /// Runs a scan without rows for each table in turn.
    pub(super) fn scan(&mut self, threads: usize) -> Result<Share> {
        let shares =
            (0..self.members.len()).map(|place| self.scan_member(place, threads)).collect::<Result<Vec<_>>>()?;
        let scan = Scan::cancellable(1, move |cancel| {
            shares.iter().try_for_each(|share| share.exhaust(&cancel)).map(Pending::ready)
        });
        Ok(scan.batches())
    }

    pub(super) fn rows(&self, output: Output) -> Result<Batches> {
        let batches = self.members().map(|(run, phase)| run.rows(phase, output)).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(batches.into_iter().flatten()))
    }

    pub(super) fn apply(&self) -> Result<Script> {
        let members = self.members().map(|(run, phase)| Ok((run, phase.ddl(run)?)));
        apply::rows(&self.id, &members.collect::<Result<Vec<_>>>()?)
    }
}

/// One query for the answers to all, each with its place. As subqueries, hundreds of them would take seconds.
fn joined(queries: impl IntoIterator<Item = String>) -> String {
    let asking = queries.into_iter().enumerate().filter(|(_, query)| !query.is_empty() && query != NOTHING_TO_ASK);
    let selects =
        asking.map(|(place, query)| format!("SELECT json_array({place}, answer) AS own FROM ({query}) AS _(answer)"));
    match selects.collect::<Vec<_>>().join("\nUNION ALL\n") {
        none if none.is_empty() => "SELECT '[]'".to_owned(),
        all => format!("SELECT to_json(list(own))::VARCHAR FROM ({all})"),
    }
}
