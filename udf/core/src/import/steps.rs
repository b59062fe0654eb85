//! `kafka_step`: takes the answer to one query into a run, and gives the next query.

use std::sync::Arc;

use super::request::{Kind, Request};
use super::{BareScan, Imports, Insertion, Phase, Run, out_of_order};
use crate::sql::quote;
use crate::table::{Books, Catalog, Filing, Probe, ReadType, Stored};
use crate::{Error, Result, lock};

/// For a step that needs no answer.
pub(super) const NOTHING_TO_ASK: &str = "SELECT ''";
const NOTHING_STORED: &str = "SELECT '{}'";

impl Imports {
    pub fn step(&self, step: &str, id: Option<&str>, answer: &str, read_type: ReadType) -> Result<String> {
        if step == "begin" {
            return self.begin(id, answer);
        }
        let id = id.ok_or_else(out_of_order)?;
        if step == "catalog" {
            return self.find_tables(id, answer, read_type);
        }
        self.with_run(id, |run| match step {
            "stored" => run.take_stored(answer, read_type),
            "offsets" => run.probe.take_answer(answer).map(|()| run.evidence_query()),
            "evidence" => run.take_evidence(answer).map(|()| String::new()),
            "has placeholder" => Ok(run.needs_placeholder().to_string()),
            "ask for fingerprint" => run.fingerprint_query(),
            "fingerprint" => run.take_fingerprint(answer).map(|()| String::new()),
            "definition" => Ok(run.definition()),
            "reset" => run.reset().map(|()| String::new()),
            "rejected record" => run.spool_rejected(answer).map(|()| String::new()),
            "unmoved" => run.check_unmoved(answer).map(|()| String::new()),
            _ if run.replication.is_some() => run.change_step(step, answer, read_type),
            _ => Err(Error::new("kafka_step is for generated SQL, and has no such step")),
        })
    }

    fn begin(&self, previous: Option<&str>, request: &str) -> Result<String> {
        let request: Request = serde_json::from_str(request).map_err(|_| out_of_order())?;
        previous.inspect(|id| self.0.remove(id));
        let id = uuid::Uuid::new_v4().to_string();
        self.0.add(&id, Phase::Asked(request));
        Ok(id)
    }

    fn find_tables(&self, id: &str, catalog: &str, read_type: ReadType) -> Result<String> {
        let phase = self.0.get(id)?;
        let mut phase = lock(&phase);
        let Phase::Asked(request) = &*phase else { return Err(out_of_order()) };
        let catalog = Catalog::parse(catalog).map_err(|error| out_of_order().detail(error.to_string()))?;
        let run = Run::new(id, request.clone(), catalog, read_type)?;
        let query = run.stored_query();
        *phase = Phase::Running(Box::new(run));
        Ok(query)
    }
}

impl Run {
    fn new(id: &str, request: Request, catalog: Catalog, read_type: ReadType) -> Result<Self> {
        let properties = request.own_properties()?;
        let creates = properties.flag("CREATE_TABLE") && (request.kind.is_import() || request.kind == Kind::Rehearsal);
        let (mut columns, mut inferred) = (Vec::new(), None);
        let has_changes = properties.given("CDC_FORMAT").is_some();
        let into = match catalog.find(&request.into) {
            _ if request.into.is_schema() => catalog.schema_for(&request.into, creates)?,
            Some(table) if creates && !table.is(&catalog.place_for(&request.into)?) => {
                return Err(Error::new(format!("CREATE_TABLE would make a second table beside {}", table.sql_name()))
                    .hint("Leave CREATE_TABLE out, or write the table's full name."));
            }
            Some(table) => table,
            None if creates && has_changes => catalog.place_for(&request.into)?,
            None if creates => {
                let mut table = catalog.place_for(&request.into)?;
                let matched;
                (columns, matched) = BareScan::columns_for_table(properties)?;
                table.define(&columns);
                inferred = Some(matched);
                table
            }
            None => return Err(catalog.missing(&request.into)),
        };
        let owner = match catalog.find(&request.owner) {
            _ if request.into.is_schema() => into.clone(),
            Some(table) => table,
            None if catalog.place_for(&request.owner).is_ok_and(|place| place.is(&into)) => into.clone(),
            None => return Err(catalog.missing(&request.owner)),
        };
        let database = catalog.bookkeeping_database(&request.owner).to_owned();
        for table in [&owner, &into] {
            catalog.check_database(table, &database)?;
            table.check_offset_columns(read_type)?;
        }
        let probe = Probe::new(&owner, Some(&into));
        Ok(Self {
            id: id.to_owned(),
            started: jiff::Timestamp::now(),
            probe: if has_changes { probe.without_offsets() } else { probe },
            replication: has_changes.then(Default::default),
            request,
            catalog,
            owner,
            database,
            into,
            columns,
            inferred,
            filing: Filing::default(),
            stored: Stored::default(),
            doubt: None,
            lookalike: None,
            is_inspected: false,
            insertion: Insertion::NotBegun,
            spool: Arc::default(),
            staged: None,
            results: None,
        })
    }

    fn stored_query(&self) -> String {
        match self.catalog.has_bookkeeping(&self.database, "tables") {
            true => Books::query(&self.kafka_schema(), &self.owner, self.catalog.has_mark_column(&self.database)),
            false => NOTHING_STORED.to_owned(),
        }
    }

    fn take_stored(&mut self, answer: &str, read_type: ReadType) -> Result<String> {
        self.take_entry(answer)?;
        self.check_kind_of_stream()?;
        if self.request.kind == Kind::Retry {
            self.check_retry_destination()?;
            self.request.column_list.clone_from(&self.stored.statement.column_list);
        }
        if self.into.exists && !matches!(self.request.kind, Kind::Reset | Kind::Preview | Kind::PrepareRetry) {
            self.columns = self.into.filled(self.request.column_list.as_deref(), read_type)?;
        }
        Ok(self.probe.first_query(&self.stored.checkpoints))
    }

    /// A query without rows that has the new table's columns.
    fn definition(&self) -> String {
        let columns = self.columns.iter().filter(|_| !self.into.exists);
        let columns: Vec<_> =
            columns.map(|column| format!("NULL::{} AS {}", column.ty, quote::identifier(&column.name))).collect();
        if columns.is_empty() { NOTHING_TO_ASK.to_owned() } else { format!("SELECT {} LIMIT 0", columns.join(", ")) }
    }
}
