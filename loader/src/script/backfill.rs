//! `--until-caught-up`: repeats an import, with the transaction around it, until it has reached an end fixed once.

use std::collections::btree_map::{BTreeMap, Entry};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration};
use kafka_import_base::{Error, Result};
use kafka_import_engine::{CatchUp, Report, TopicOffsets};
use kafka_import_request::{Import, Properties, Statement, StatementKind, Transfer, key, pragma};
use kafka_import_tables::{Summary, stores_rows};

use super::execute::{self, Executor};
use super::{explain, keep_clients};
use crate::duckdb::{Connection, Row};
use crate::host::Host;

pub(super) struct Backfill {
    commit_every: u64,
    /// The imports of the transaction that is being repeated, by their place in the script.
    imports: BTreeMap<usize, Repeated>,
}

struct Repeated {
    line: usize,
    catch_up: CatchUp,
    /// The run of the open transaction.
    uncommitted: Option<Summary>,
    report: Option<Report>,
    /// When the first commit ended, and how much was left then.
    first_commit: Option<(Instant, u64)>,
}

impl Backfill {
    pub(super) fn new(commit_every: u64) -> Self {
        Self { commit_every, imports: BTreeMap::new() }
    }

    /// Refuses a script with an import that cannot be repeated.
    pub(super) fn check(script: &[Statement]) -> Result<()> {
        let is_first_half = |(name, _): (String, &str)| name == "kafka_stage" || name == "kafka_prepare";
        let Some(statement) = script.iter().find(|statement| pragma(&statement.text).is_some_and(is_first_half)) else {
            return Ok(());
        };
        let error = Error::new("--until-caught-up cannot repeat an import that is written as two pragmas")
            .hint("Write it as IMPORT or as PRAGMA kafka_consumer. The program takes the two steps itself.");
        Err(explain::at_line(statement, error))
    }

    /// The `IMPORT` that a pragma stands for, once DuckDB has worked out its arguments.
    pub(super) fn as_import(connection: &Connection, statement: &Statement) -> Result<Option<Statement>> {
        let imports = |(name, _): &(String, &str)| name == "kafka_consumer" || name == "kafka_sql";
        let Some((_, arguments)) = pragma(&statement.text).filter(imports) else { return Ok(None) };
        let text = connection.first_column(&format!("PRAGMA kafka_statement{arguments}"));
        let text = text.map_err(|error| explain::at_line(statement, Error::new(error.without_excerpt())))?;
        Ok(match Transfer::parse(&text.concat()).map_err(|error| explain::at_line(statement, error))? {
            Transfer::Import(import) => Some(Statement::of_import(import, statement.line)),
            Transfer::Export(_) => None,
        })
    }

    /// The import, if the statement is one that stores rows.
    pub(super) fn repeats(statement: &Statement) -> Option<&Import> {
        let StatementKind::Import(import) = &statement.kind else { return None };
        stores_rows(import).then_some(import)
    }

    /// Imports one commit's share.
    pub(super) fn execute(
        &mut self,
        executor: &mut Executor,
        place: usize,
        statement: &Statement,
        import: &Import,
    ) -> Result<Option<Summary>> {
        let mut given = Properties::parse(import.properties.iter().cloned())?.without(&[*key::CONSUME_ALL_OFFSETS]);
        let repeated = match self.imports.entry(place) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let catch_up = CatchUp::new(ends(executor.connection, statement, &given)?);
                keep_clients(executor.connection, true)?;
                new.insert(Repeated {
                    line: statement.line,
                    catch_up,
                    uncommitted: None,
                    report: None,
                    first_commit: None,
                })
            }
        };
        // Once is enough: the later commits go on where the first has ended.
        if repeated.catch_up.has_committed() && given.given(key::RESUME_FROM) == Some("table") {
            given = given.without(&[key::RESUME_FROM]);
        }
        // An equal share for each partition that has records left, so that they advance evenly.
        let share = (self.commit_every / repeated.catch_up.left().count().max(1) as u64).max(1);
        let own = [(key::END_AT, repeated.catch_up.ends.to_property()), (*key::MAX_RECORDS_PER_RUN, share.to_string())];
        let properties = Properties::parse(own)?.over(given).to_map().into_iter().collect();
        let statement = Statement::of_import(Import { properties, ..import.clone() }, statement.line);
        let summary = executor.execute(&statement, false)?;
        repeated.uncommitted.clone_from(&summary);
        Ok(summary)
    }

    /// Call when no transaction is open. Says whether the one that has just ended must be repeated.
    pub(super) fn has_more(&mut self, executor: &Executor) -> Result<bool> {
        let mut has_more = false;
        for repeated in self.imports.values_mut() {
            let (line, summary) = (repeated.line, repeated.uncommitted.take());
            let was_committed = summary.as_ref().map_or(Ok(false), |summary| executor.was_committed(&summary.run))?;
            let Some(Summary { report, positions, .. }) = summary.filter(|_| was_committed) else {
                return Err(Error::new(format!(
                    "line {line}: the import cannot catch up, since its transaction was rolled back"
                ))
                .hint("End it with COMMIT, or leave --until-caught-up out."));
            };
            repeated.report = Some(report.added_to(repeated.report.take()));
            let left = repeated.catch_up.advance(positions);
            let left = left.map_err(|error| Error { fact: format!("line {line}: {}", error.fact), ..error })?;
            if left > 0 {
                has_more = true;
                repeated.show_progress(left, executor.host);
            }
        }
        if !has_more && !self.imports.is_empty() {
            let mut reports = std::mem::take(&mut self.imports).into_values().filter_map(|repeated| repeated.report);
            reports.try_for_each(|report| executor.host.show_report(&report))?;
        }
        Ok(has_more)
    }
}

/// Where an import with these properties would end now.
fn ends(connection: &Connection, statement: &Statement, properties: &Properties) -> Result<TopicOffsets> {
    let arguments = properties.clone().without(&[key::TABLE_NAME, key::START_AT, *key::LAST_RECORDS]).as_arguments();
    let sql = format!("SELECT topic, partition, end_offset FROM kafka_metadata({})", arguments.join(", "));
    let (_, rows) = connection.fetch_all(&sql).map_err(|error| execute::failure(connection, statement, &error))?;
    let end = |row: &Row| Some((row[0].text()?.to_owned(), row[1].text()?.parse().ok()?, row[2].text()?.parse().ok()?));
    Ok(rows.iter().filter_map(end).collect())
}

impl Repeated {
    fn show_progress(&mut self, left: u64, host: &Host) {
        let (since, left_then) = *self.first_commit.get_or_insert((Instant::now(), left));
        let rate = left_then.saturating_sub(left) as f64 / since.elapsed().as_secs_f64();
        let pace = match Duration::try_from_secs_f64(left as f64 / rate) {
            Ok(time) => format!(", {} a second, about {} to go", HumanCount(rate as u64), HumanDuration(time)),
            Err(_) => String::new(),
        };
        host.notice(format!("line {}: committed; {} records left{pace}", self.line, HumanCount(left)));
    }
}
