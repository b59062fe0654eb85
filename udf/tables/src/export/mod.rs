//! `EXPORT`: the SQL that stands for it, and what the extension remembers between those statements.

mod changes;

use std::collections::VecDeque;
use std::sync::Mutex;

use changes::History;
use kafka_import_base::{Error, Result, lock, quote};
use kafka_import_engine::{Census, Publication, Publish, Published};
use kafka_import_request::{Export, Properties, parse_export};
use serde::Deserialize;

/// What `EXPORT` gives `COPY` as its file. DuckDB replaces or deletes a file of that name, and none can have this one.
pub const NO_FILE: &str = "/dev/null/kafka";
/// DuckDB lets a transaction write to one database only, and this empty one stands for Kafka.
pub const KAFKA_DATABASE: &str = "Kafka, whose commit cannot be rolled back";
/// Runs that failed between two statements are forgotten once there are this many.
const MOST_RUNS: usize = 256;

/// The statement that makes [`KAFKA_DATABASE`].
pub fn attach_kafka() -> String {
    format!("ATTACH IF NOT EXISTS ':memory:' AS {} (READ_WRITE, HIDDEN true)", quote::identifier(KAFKA_DATABASE))
}

/// They fail in a transaction that has written, and keep it from writing afterwards.
pub(crate) fn claim_transaction() -> [String; 2] {
    [attach_kafka(), format!("CREATE SCHEMA IF NOT EXISTS {}", quote::qualified(&[KAFKA_DATABASE, "main"]))]
}

/// The statements that stand for an export. It has no side effects.
pub fn expand_export(export: &Export) -> Result<String> {
    let request = Publish::new(&Properties::parse(export.properties.clone())?)?;
    let (run, source) = (quote::literal(&uuid::Uuid::new_v4().to_string()), export.query());
    let step = |name: &str, answer: &str| format!("kafka_export_step('{name}', {run}, {answer})");
    let next_query = |name: &str, answer: &str| format!("SET VARIABLE kafka_query = {}", step(name, answer));
    let (asked, mut statements) = ("FROM query(getvariable('kafka_query'))", Vec::from(claim_transaction()));
    let columns = format!("(SELECT list([column_name, column_type]) FROM (DESCRIBE ({source})))");
    statements
        .push(next_query("begin", &format!("json_array({}, {columns})::VARCHAR", quote::literal(&export.text()))));
    let rows = match request.cursor_column.as_deref().or(request.is_changes().then_some("cdc_sequence")) {
        Some(column) => {
            statements.push(next_query("counted", &format!("({asked})")));
            // DuckDB's sort is not stable, and of two rows with one key the later must win.
            let ties = if request.is_changes() { "" } else { ", row_number() OVER ()" };
            format!("{asked} ORDER BY {}{ties}", quote::identifier(column))
        }
        None => source,
    };
    statements.push(format!("COPY ({rows}) TO '{NO_FILE}' (FORMAT kafka, RUN {run}, USE_TMP_FILE false)"));
    statements.push(format!(
        "SET VARIABLE kafka_exported = concat(getvariable('kafka_exported'), {})",
        step("summary", "''")
    ));
    statements.extend([next_query("report", "''"), asked.to_owned()]);
    Ok(statements.join(";\n") + ";")
}

/// The exports under way in one DuckDB.
#[derive(Default)]
pub struct Exports(Mutex<VecDeque<(String, Phase)>>);

enum Phase {
    /// An export that is not incremental connects only when its rows come.
    Ready(Box<Run>),
    Done(Published),
}

struct Run {
    request: Publish,
    source: String,
    publication: Option<Publication>,
    history: Option<History>,
}

/// A row of the census.
#[derive(Deserialize)]
struct Counted {
    /// -1 for rows without a value.
    range: i64,
    rows: u64,
    unsent: Option<Vec<String>>,
}

impl Exports {
    /// `kafka_export_step`: takes the answer to the last query, and gives the next.
    pub fn step(&self, step: &str, run: &str, answer: &str) -> Result<String> {
        match (step, self.take(run)) {
            ("begin", None) => {
                let (text, columns): (String, Vec<(String, String)>) =
                    serde_json::from_str(answer).map_err(|_| out_of_order())?;
                let begun = Run::begin(&parse_export(&text)?.ok_or_else(out_of_order)?, &columns)?;
                let census = begun.census_query()?;
                self.put(run, Phase::Ready(Box::new(begun)));
                Ok(census)
            }
            ("counted", Some(Phase::Ready(mut begun))) => {
                let rows = begun.rows_query(
                    serde_json::from_str::<Option<_>>(answer).map_err(|_| out_of_order())?.unwrap_or_default(),
                )?;
                self.put(run, Phase::Ready(begun));
                Ok(rows)
            }
            ("summary", Some(Phase::Done(published))) => {
                let line = published
                    .name
                    .as_ref()
                    .map(|_| serde_json::to_string(&published).expect("it is plain data") + "\n");
                self.put(run, Phase::Done(published));
                Ok(line.unwrap_or_default())
            }
            ("report", Some(Phase::Done(Published { topic, rows, commits, cursor, .. }))) => Ok(format!(
                "SELECT {} AS topic, {rows}::BIGINT AS rows_exported, {commits}::BIGINT AS commits, {}::VARCHAR AS cursor",
                quote::literal(&topic),
                cursor.map_or("NULL".to_owned(), |cursor| quote::literal(&cursor))
            )),
            _ => Err(out_of_order()),
        }
    }

    /// For the run's `COPY`, which is the only one to get it.
    pub fn publication(&self, run: &str) -> Result<Publication> {
        let Some(Phase::Ready(begun)) = self.take(run) else { return Err(out_of_order()) };
        let Run { publication, request, .. } = *begun;
        publication.map_or_else(|| Publication::open(request), Ok)
    }

    pub fn done(&self, run: &str, published: Published) {
        self.put(run, Phase::Done(published));
    }

    fn take(&self, run: &str) -> Option<Phase> {
        let mut runs = lock(&self.0);
        let place = runs.iter().position(|(id, _)| id == run)?;
        runs.remove(place).map(|(_, phase)| phase)
    }

    fn put(&self, run: &str, phase: Phase) {
        let name = |phase: &Phase| if let Phase::Ready(run) = phase { run.request.name.clone() } else { None };
        let mut runs = lock(&self.0);
        // One of the same name has been fenced off, and still has its connections.
        let stale = runs.iter().position(|(_, other)| name(other).is_some() && name(other) == name(&phase));
        let forgotten = stale.or((runs.len() >= MOST_RUNS).then_some(0)).and_then(|place| runs.remove(place));
        runs.push_back((run.to_owned(), phase));
        drop((runs, forgotten));
    }
}

impl Run {
    /// `columns` are the names and types that the source has.
    fn begin(export: &Export, columns: &[(String, String)]) -> Result<Self> {
        let request = Publish::new(&Properties::parse(export.properties.clone())?)?;
        let history = request.is_changes().then(|| History::new(export, &request, columns)).transpose()?;
        if let Some(column) = request
            .cursor_column
            .as_ref()
            .filter(|column| columns.iter().all(|(name, _)| !name.eq_ignore_ascii_case(column)))
        {
            return Err(Error::new(format!("CURSOR_COLUMN names \"{column}\", and there is no such column")));
        }
        let publication = request.name.is_some().then(|| Publication::open(request.clone())).transpose()?;
        Ok(Self { request, source: export.query(), publication, history })
    }

    fn marks(&self) -> Result<Vec<String>> {
        self.publication.as_ref().map_or(Ok(Vec::new()), Publication::marks)
    }

    fn cursor(&self) -> String {
        quote::identifier(self.request.cursor_column.as_deref().unwrap_or("cdc_sequence"))
    }

    /// Counts the source's rows between the cursor's marks.
    fn census_query(&self) -> Result<String> {
        let (cursor, marks) = (self.cursor(), self.marks()?);
        let ranges = String::from_iter(
            marks.iter().enumerate().map(|(range, mark)| format!(" WHEN {cursor} <= {mark} THEN {range}")),
        );
        let unsent = self.history.as_ref().and_then(History::unsent_in_group).unwrap_or("NULL::VARCHAR[]");
        Ok(format!(
            "SELECT coalesce(to_json(list(counted))::VARCHAR, 'null') FROM (SELECT CASE WHEN {cursor} IS NULL THEN -1{ranges} ELSE {} END AS range, \
             count(*) AS rows, {unsent} AS unsent FROM ({}) GROUP BY 1) AS counted",
            marks.len(),
            self.source
        ))
    }

    /// The rows past the cursor, if there are no new ones below it.
    fn rows_query(&mut self, counted: Vec<Counted>) -> Result<String> {
        let marks = self.marks()?;
        let (mut census, mut unsent) = (Census { without_value: 0, in_ranges: vec![0; marks.len() + 1] }, Vec::new());
        for Counted { range, rows, unsent: names } in counted {
            *usize::try_from(range)
                .ok()
                .and_then(|range| census.in_ranges.get_mut(range))
                .unwrap_or(&mut census.without_value) = rows;
            unsent.extend(names.filter(|_| range == marks.len() as i64).unwrap_or_default());
        }
        self.publication.as_mut().map(|publication| publication.reconcile(&census)).transpose()?;
        let is_new = |column: &str| marks.last().map_or("true".to_owned(), |mark| format!("{column} > {mark}"));
        Ok(match &self.history {
            Some(history) => history.query(&self.source, &is_new("seq"), &unsent),
            None => format!("FROM ({}) WHERE {}", self.source, is_new(&self.cursor())),
        })
    }
}

fn out_of_order() -> Error {
    Error::outage("another run of this export has taken over, or its statements were run out of order")
}
