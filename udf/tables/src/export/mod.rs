//! `EXPORT`: the SQL that stands for it, and what the extension remembers between those statements.

mod changes;
mod run;

use std::collections::VecDeque;
use std::sync::Mutex;

use kafka_import_base::{Column, Error, Result, lock, quote};
use kafka_import_engine::{Encoded, Layout, Publication, Publish, Published, SEQUENCE, Sender};
use kafka_import_request::{Export, Properties, parse_export};
use run::Run;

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
    let copy = |rows: &str| format!("COPY ({rows}) TO '{NO_FILE}' (FORMAT kafka, RUN {run}, USE_TMP_FILE false)");
    let (asked, mut statements) = ("FROM query(getvariable('kafka_query'))", Vec::from(claim_transaction()));
    let columns = format!("(SELECT list([column_name, column_type]) FROM (DESCRIBE ({source})))");
    statements
        .push(next_query("begin", &format!("json_array({}, {columns})::VARCHAR", quote::literal(&export.text()))));
    let rows = match request.cursor_column.as_deref().or(request.is_changes().then_some(SEQUENCE)) {
        Some(column) => {
            statements.push(next_query("counted", &format!("({asked})")));
            statements.extend(request.name.as_ref().map(|_| copy(&format!("{asked} ORDER BY 1"))));
            statements.push(next_query("rows", "''"));
            // DuckDB's sort is not stable, and of two rows with one key the later must win.
            let ties = if request.is_changes() { "" } else { ", row_number() OVER ()" };
            format!("{asked} ORDER BY {}{ties}", quote::identifier(column))
        }
        None => source,
    };
    statements.push(copy(&rows));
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
    Ready(Box<Run>),
    Done(Published),
}

/// What takes the rows of one `COPY`, in their order.
pub struct Intake(Taker);

enum Taker {
    Audit(Box<Run>),
    Sender(Box<Sender>),
}

impl Intake {
    /// For rows with these columns, which go to the topic.
    pub fn sending(publication: Publication, columns: &[Column]) -> Result<(Layout, Self)> {
        publication.start(columns).map(|(layout, sender)| (layout, Self(Taker::Sender(Box::new(sender)))))
    }

    pub fn take(&mut self, encoded: &Encoded) -> Result<()> {
        match &mut self.0 {
            Taker::Audit(run) => run.publication.as_mut().ok_or_else(out_of_order)?.audit(encoded),
            Taker::Sender(sender) => sender.send(encoded),
        }
    }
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
                let audited = begun.audit_query(serde_json::from_str(answer).map_err(|_| out_of_order())?)?;
                self.put(run, Phase::Ready(begun));
                Ok(audited)
            }
            ("rows", Some(Phase::Ready(begun))) if !begun.awaits_audit => {
                let rows = begun.rows_query()?;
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

    /// For the run's next `COPY`, which has the run to itself until it closes the intake.
    pub fn open(&self, run: &str, columns: &[Column]) -> Result<(Layout, Intake)> {
        let Some(Phase::Ready(mut begun)) = self.take(run) else { return Err(out_of_order()) };
        if let Some(publication) = begun.publication.as_mut().filter(|_| begun.awaits_audit) {
            return Ok((publication.start_audit(columns)?, Intake(Taker::Audit(begun))));
        }
        let Run { publication, request, .. } = *begun;
        Intake::sending(publication.map_or_else(|| Publication::open(request), Ok)?, columns)
    }

    /// After the last row. A `COPY` that the user has written belongs to no run.
    pub fn close(&self, run: Option<&str>, intake: Intake) -> Result<()> {
        let phase = match intake.0 {
            Taker::Audit(mut begun) => {
                begun.publication.as_mut().ok_or_else(out_of_order)?.finish_audit()?;
                begun.awaits_audit = false;
                Phase::Ready(begun)
            }
            Taker::Sender(mut sender) => Phase::Done(sender.finish()?),
        };
        if let Some(run) = run {
            self.put(run, phase);
        }
        Ok(())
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

fn out_of_order() -> Error {
    Error::outage("another run of this export has taken over, or its statements were run out of order")
}
