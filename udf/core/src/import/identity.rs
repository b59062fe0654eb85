//! Finds the table's entry in the bookkeeping, and what has become of the table since its last import.

use serde::Deserialize;

use super::request::Kind;
use super::steps::NOTHING_TO_ASK;
use super::{Run, out_of_order};
use crate::resume::{Doubt, ResumeFrom, TableOffsets};
use crate::table::{Books, Evidence, Filing, Fingerprint, Identity, Key, Tie};
use crate::{Error, Result};

/// Counting a table with deleted rows takes time, so an idle import leaves a larger one's count as it is.
const ALWAYS_COUNTED_BELOW: u64 = 1_000_000;

#[derive(Default, Deserialize)]
struct Answer {
    #[serde(default)]
    hides_rows: bool,
    offsets: Option<String>,
    #[serde(flatten)]
    evidence: Evidence,
}

impl Run {
    pub(super) fn take_entry(&mut self, answer: &str) -> Result<()> {
        let books = Books::parse(answer, &self.owner)?;
        self.filing = Filing::new(&self.owner, books.headings(), &self.catalog, &self.database);
        self.stored = books.into_stored(&self.filing.filed)?;
        if self.filing.tie == Tie::Predecessor {
            self.stored.resets.clear();
        }
        // A replica's positions can serve one table only.
        if self.filing.is_copy && self.stored.changes.is_some() {
            let is_taken_over =
                self.request.kind == Kind::Stage && self.settings()?.resume_from == ResumeFrom::Checkpoint;
            self.filing.is_copy = !is_taken_over;
            self.stored.changes.take_if(|_| !is_taken_over);
        }
        if self.filing.mark.is_none() {
            self.stored.identity.member_marks.clear();
        }
        Ok(())
    }

    /// What the first look at the rows has left open. An ordinary import has nothing to ask.
    pub(super) fn evidence_query(&self) -> String {
        let offsets = self.probe.second_query(&self.stored.checkpoints);
        let mut questions = Vec::new();
        if !self.probe.has_rows || offsets.is_some() || self.stored.checkpoints.is_empty() {
            questions.push(("hides_rows", self.probe.hidden_rows_query()));
        }
        questions.extend(offsets.map(|query| ("offsets", format!("({query})"))));
        if self.probe.has_rows && self.probe.offsets() == TableOffsets::NoColumns {
            let (tables, has_runs) = (self.probe.tables(), self.catalog.has_bookkeeping(&self.database, "runs"));
            questions.extend(Evidence::questions(&tables, &self.filing, &self.stored, &self.kafka_schema(), has_runs));
        }
        let questions: Vec<_> = questions.iter().map(|(name, sql)| format!("'{name}', {sql}")).collect();
        match questions.is_empty() {
            true => "SELECT '{}'".to_owned(),
            false => format!("SELECT json_object({})::VARCHAR", questions.join(", ")),
        }
    }

    pub(super) fn take_evidence(&mut self, answer: &str) -> Result<()> {
        let Answer { hides_rows, offsets, evidence } =
            serde_json::from_str(answer).map_err(|error| out_of_order().detail(error.to_string()))?;
        if hides_rows {
            return Err(Error::new(format!("DuckDB hides rows of {} from queries", self.owner.shown()))
                .detail("Version 2.0.0 does that after a large insert that follows an empty one in one transaction.")
                .hint("Commit, run CHECKPOINT, and import again. No row is lost."));
        }
        offsets.map(|answer| self.probe.take_answer(&answer)).transpose()?;
        let (tie, has_rows) = (self.filing.tie, self.probe.has_rows);
        let is_same = evidence.proves_same(&self.stored, &self.probe.offsets());
        let is_proven = tie == Tie::Predecessor && is_same;
        self.lookalike = evidence.lookalike(&self.filing, &self.stored).filter(|_| !is_proven);
        let doubt = match tie {
            // Its tables are judged one by one.
            _ if self.owner.is_schema() => None,
            _ if self.lookalike.is_some() => Some(Doubt::Replaced),
            Tie::Predecessor if self.stored.checkpoints.is_empty() => None,
            // A replica is made when its first change comes.
            Tie::Predecessor if !self.stored.had_rows && self.stored.changes.is_some() && !self.has_had_table() => None,
            Tie::Predecessor if !has_rows => Some(Doubt::New),
            Tie::Predecessor => (!is_proven).then_some(Doubt::Replaced),
            Tie::Mark | Tie::Name | Tie::None => (self.stored.had_rows && !has_rows).then_some(Doubt::Emptied),
        };
        if let Some(doubt) = doubt {
            self.cast_doubt(doubt);
        }
        self.stored.mark.clone_from(&self.filing.mark);
        self.stored.identity.known_orphans = self.filing.orphans();
        self.is_inspected = true;
        Ok(())
    }

    fn has_had_table(&self) -> bool {
        self.filing.heading().is_some_and(|heading| heading.mark.is_some())
    }

    pub(super) fn cast_doubt(&mut self, doubt: Doubt) {
        self.doubt = Some(doubt);
        self.stored.checkpoints.iter_mut().for_each(|checkpoint| checkpoint.cast_doubt(doubt));
        self.stored.row_count = None;
        self.stored.identity =
            Identity { newest_rows: Default::default(), ..std::mem::take(&mut self.stored.identity) };
    }

    /// The entry whose rejected records this table gets a copy of, since it goes on where that one's table ended.
    pub(super) fn bequeather(&self) -> Result<Option<Key>> {
        let starts_afresh =
            || Ok::<_, Error>(self.doubt == Some(Doubt::New) && self.settings()?.resume_from != ResumeFrom::Checkpoint);
        Ok((self.filing.is_copy && !starts_afresh()?).then(|| self.filing.moved()))
    }

    /// Whether the table is told from a copy by a count and hashes, having no offsets.
    pub(super) fn keeps_fingerprint(&self) -> bool {
        self.replication.is_none() && !self.owner.has_offsets()
    }

    /// After the insert.
    pub(super) fn fingerprint_query(&self) -> Result<String> {
        let results = self.results.as_ref().ok_or_else(out_of_order)?;
        let is_idle = results.lines.iter().all(|line| line.rows == 0);
        if !self.keeps_fingerprint() || is_idle && results.stored.row_count >= Some(ALWAYS_COUNTED_BELOW) {
            return Ok(NOTHING_TO_ASK.to_owned());
        }
        let staging = Some(&self.into).filter(|into| !into.is(&self.owner));
        Ok(Fingerprint::query(&Vec::from_iter([&self.owner].into_iter().chain(staging))))
    }

    pub(super) fn take_fingerprint(&mut self, answer: &str) -> Result<()> {
        let results = self.results.as_mut().ok_or_else(out_of_order)?;
        if !answer.is_empty() {
            let Fingerprint { row_count, newest_rows } = serde_json::from_str(answer).map_err(|_| out_of_order())?;
            results.stored.row_count = Some(row_count);
            if results.lines.iter().any(|line| line.rows > 0) {
                results.stored.identity.newest_rows = newest_rows.unwrap_or_default();
            }
        }
        Ok(())
    }
}
