//! Finds the table's entry in the bookkeeping, and what has become of the table since its last import.

use std::sync::Arc;

use kafka_import_base::{Column, Error, ReadType, Result, quote};
use kafka_import_codec::Matched;
use kafka_import_engine::{
    Doubt, History, Keeper, KeptClients, Lookalike, ResumeFrom, Retention, Settings, TableOffsets, Target,
};
use kafka_import_request::key;
use serde::Deserialize;

use super::expand::two_statements;
use super::locate::Located;
use super::out_of_order;
use super::request::{Request, RunKind};
use super::topic_tables::{Membership, about_topic};
use crate::table::{Books, Catalog, Evidence, Filing, Identity, Key, Probe, Stored, Table, Tie};

#[derive(Default, Deserialize)]
struct Answer {
    #[serde(default)]
    hides_rows: bool,
    offsets: Option<String>,
    #[serde(flatten)]
    evidence: Evidence,
}

/// A run's tables, with what the bookkeeping and their rows say of them.
#[derive(Clone)]
pub(super) struct Inspected {
    pub id: String,
    pub started: jiff::Timestamp,
    pub request: Request,
    pub catalog: Arc<Catalog>,
    /// The table that the checkpoint belongs to, and the database that keeps its books.
    pub owner: Table,
    pub database: String,
    /// The table that gets the rows, and those of its columns that are filled.
    pub into: Table,
    pub columns: Vec<Column>,
    /// For a table that is about to be made: the fields that its columns were inferred from.
    pub inferred: Option<Matched>,
    /// Whether it cannot be made yet, so that the run only stores where it will start.
    pub waits: bool,
    pub has_changes: bool,
    /// With the table's column that it goes by.
    pub retention: Option<(Retention, Column)>,
    /// For one table of an import into a schema.
    pub membership: Option<Membership>,
    pub kept: KeptClients,
    pub filing: Filing,
    pub stored: Stored,
    pub probe: Probe,
    /// What has become of the table since its last import.
    pub doubt: Option<Doubt>,
    lookalike: Option<Lookalike>,
    /// How many rows the table had just before the user's statement.
    pub count_before: Option<u64>,
    /// Whether that statement did without the records, so that they are read only to be counted.
    pub is_drained: bool,
    /// Whether its transaction is known to have begun with its own statements.
    pub is_alone: bool,
}

impl Inspected {
    /// Takes the answer to [`Located::books_query`].
    pub(super) fn new(located: Located, books: &Books, read_type: ReadType) -> Result<Self> {
        let Located { id, request, catalog, owner, database, into, inferred, waits, membership, kept } = located;
        let has_changes = request.own_properties()?.given(key::CDC_FORMAT).is_some();
        let (probe, (columns, inferred)) = (Probe::new(&owner, Some(&into)), inferred.unzip());
        let mut run = Self {
            id,
            started: jiff::Timestamp::now(),
            request,
            catalog,
            owner,
            database,
            into,
            columns: columns.unwrap_or_default(),
            inferred,
            waits,
            has_changes,
            retention: None,
            membership,
            kept,
            filing: Filing::default(),
            stored: Stored::default(),
            probe,
            doubt: None,
            lookalike: None,
            count_before: None,
            is_drained: false,
            is_alone: false,
        };
        run.take_entry(books)?;
        run.check_kind_of_stream()?;
        if has_changes || run.is_behind_statement() {
            run.probe = run.probe.without_offsets();
        }
        if run.request.kind == RunKind::Retry {
            run.check_retry_destination()?;
            run.request.column_list.clone_from(&run.stored.statement.column_list);
        }
        if let Some(enclosed) = run.request.enclosed.clone() {
            run.take_enclosed_columns(&enclosed, read_type)?;
        } else if run.into.exists
            && !matches!(run.request.kind, RunKind::Reset | RunKind::Preview | RunKind::PrepareRetry)
        {
            run.columns = run.into.filled(run.request.column_list.as_deref(), read_type)?;
        }
        run.take_retention(read_type)?;
        Ok(run)
    }

    /// What `kafka_import(RUN = ...)` calls it.
    pub(super) fn handle(&self) -> &str {
        self.membership.as_ref().map_or(&self.id, |membership| &membership.handle)
    }

    pub(super) fn about_own_topic(&self, error: Error) -> Error {
        match self.request.properties.get(key::TOPIC_NAME.name()).filter(|_| self.membership.is_some()) {
            Some(topic) => about_topic(error, topic),
            None => error,
        }
    }

    pub(super) fn offsets_query(&self) -> String {
        self.probe.first_query(&self.stored.checkpoints)
    }

    /// Each column that takes its DEFAULT where a record lacks the field, with that expression.
    pub(super) fn defaults(&self) -> impl Iterator<Item = (&str, &str)> {
        self.into.defaults().filter(|_| self.request.enclosed.is_none())
    }

    pub(super) fn settings(&self) -> Result<Settings> {
        let settings = self.kept.settings(self.request.properties_over(&self.stored.statement)?)?;
        let asked = self.membership.as_ref().map_or(&self.request, |membership| &membership.request);
        let target = Target {
            name: self.into.shown(),
            with_default: self.defaults().map(|(column, _)| column.to_owned()).collect(),
            is_behind_statement: self.request.enclosed.is_some(),
            recent: self.stored.statement.recent,
            memory_limit: self.catalog.memory_limit,
            two_statements: two_statements(asked, &asked.own_properties()?),
        };
        Ok(Settings { target: Some(target), ..settings })
    }

    pub(super) fn history(&self) -> History {
        History {
            keeper: Keeper::Table,
            name: self.owner.shown(),
            checkpoints: self.stored.checkpoints.clone(),
            resets: self.stored.resets.clone(),
            has_rows: self.probe.has_rows,
            offsets: self.probe.offsets(),
            doubt: self.doubt,
            lookalike: self.lookalike.clone(),
        }
    }

    /// Schema `_kafka`, in SQL.
    pub(super) fn kafka_schema(&self) -> String {
        quote::qualified(&[&self.database, "_kafka"])
    }

    fn take_entry(&mut self, books: &Books) -> Result<()> {
        self.filing = Filing::new(&self.owner, books.headings(), &self.catalog, &self.database);
        self.stored = books.stored(&self.filing.filed)?;
        if self.filing.tie == Tie::Predecessor {
            self.stored.resets.clear();
        }
        // A replica's positions can serve one table only.
        if self.filing.is_copy && self.stored.changes.is_some() {
            let is_taken_over =
                self.request.kind == RunKind::Stage && self.settings()?.resume_from == ResumeFrom::Checkpoint;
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
            Tie::Predecessor if self.has_waited_for_table() => None,
            Tie::Predecessor if !has_rows => Some(Doubt::New),
            Tie::Predecessor => (!is_proven).then_some(Doubt::Replaced),
            // A statement's table is filled again only on request.
            _ if self.is_behind_statement() => {
                let is_asked = self.request.kind.is_import() && self.settings()?.resume_from == ResumeFrom::Table;
                (is_asked && !has_rows).then_some(Doubt::Emptied)
            }
            Tie::Mark | Tie::Name | Tie::None => (self.stored.had_rows && !has_rows).then_some(Doubt::Emptied),
        };
        if let Some(doubt) = doubt {
            self.cast_doubt(doubt);
        }
        self.stored.mark.clone_from(&self.filing.mark);
        self.stored.identity.known_orphans = self.filing.orphans();
        Ok(())
    }

    /// Whether earlier imports had nothing yet to make the table of.
    fn has_waited_for_table(&self) -> bool {
        let Stored { had_rows, changes, field_map, statement, .. } = &self.stored;
        let was_to_make_it =
            changes.is_some() || field_map.is_none() && statement.properties.contains_key(key::CREATE_TABLE.name());
        !had_rows && was_to_make_it && self.filing.heading().is_none_or(|heading| heading.mark.is_none())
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

    /// Whether the table is told from a copy by a count and hashes, having no offsets that say so.
    pub(super) fn keeps_fingerprint(&self) -> bool {
        !self.has_changes && (!self.owner.has_offsets() || self.is_behind_statement())
    }
}
