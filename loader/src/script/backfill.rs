//! `--until-caught-up`: repeats an import, with the transaction around it, until it has reached an end fixed once.

use std::collections::btree_map::{BTreeMap, Entry};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration};
use kafka_import_core::import::stores_rows;
use kafka_import_core::properties::Properties;
use kafka_import_core::statement::{Import, Statement, StatementKind, parse_import, pragma};
use kafka_import_core::{Error, Result};

use super::execute::{self, Destination};
use super::explain;
use super::positions::{Positions, broker_arguments, last_run, was_committed};
use super::report::Report;
use crate::duckdb::Connection;
use crate::messages;
use crate::output::Format;

pub struct Backfill {
    commit_every: u64,
    /// The imports of the transaction that is being repeated, by their place in the script.
    imports: BTreeMap<usize, Repeated>,
}

struct Repeated {
    line: usize,
    ends: Positions,
    reached: Positions,
    run: String,
    /// How many offsets the commit before left.
    left_before: Option<u64>,
    report: Report,
    /// When the first commit ended, and how much was left then.
    first_commit: Option<(Instant, u64)>,
}

impl Backfill {
    pub fn new(commit_every: u64) -> Self {
        Self { commit_every, imports: BTreeMap::new() }
    }

    /// Refuses a script with an import that cannot be repeated.
    pub fn check(script: &[Statement]) -> Result<()> {
        let is_first_half = |(name, _): (String, &str)| name == "kafka_stage" || name == "kafka_prepare";
        let Some(statement) = script.iter().find(|statement| pragma(&statement.text).is_some_and(is_first_half)) else {
            return Ok(());
        };
        let error = Error::new("--until-caught-up cannot repeat an import that is written as two pragmas")
            .hint("Write it as IMPORT or as PRAGMA kafka_consumer. The program takes the two steps itself.");
        Err(explain::at_line(statement, error))
    }

    /// The `IMPORT` that a pragma stands for, once DuckDB has worked out its arguments.
    pub fn as_import(connection: &Connection, statement: &Statement) -> Result<Option<Statement>> {
        let imports = |(name, _): &(String, &str)| name == "kafka_consumer" || name == "kafka_sql";
        let Some((_, arguments)) = pragma(&statement.text).filter(imports) else { return Ok(None) };
        let text = connection.first_column(&format!("PRAGMA kafka_statement{arguments}"));
        let text = text.map_err(|error| explain::at_line(statement, Error::new(error.without_excerpt())))?;
        let import = parse_import(&text.concat()).map_err(|error| explain::at_line(statement, error))?;
        Ok(Some(Statement::of_import(import, statement.line)))
    }

    /// The import, if the statement is one that stores rows.
    pub fn repeats(statement: &Statement) -> Option<&Import> {
        let StatementKind::Import(import) = &statement.kind else { return None };
        stores_rows(import).then_some(import)
    }

    /// Imports one commit's share.
    pub fn execute(
        &mut self,
        connection: &Connection,
        place: usize,
        statement: &Statement,
        import: &Import,
    ) -> Result<u64> {
        let repeated = match self.imports.entry(place) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let sql = format!(
                    "SELECT topic, partition, end_offset FROM kafka_metadata({})",
                    broker_arguments(import, None)?
                );
                let ends = Positions::query(connection, &sql)
                    .map_err(|error| execute::failure(connection, statement, &error))?;
                let (reached, run, report) = Default::default();
                new.insert(Repeated {
                    line: statement.line,
                    ends,
                    reached,
                    run,
                    left_before: None,
                    report,
                    first_commit: None,
                })
            }
        };
        // An equal share for each partition that has records left, so that they advance evenly.
        let share = (self.commit_every / repeated.left().filter(|&left| left > 0).count().max(1) as u64).max(1);
        let own = [("END_AT", repeated.ends.to_property()), ("MAX_RECORDS_PER_RUN", share.to_string())];
        let mut given = Properties::parse(import.properties.iter().cloned())?.without(&["CONSUME_ALL_OFFSETS"]);
        // Once is enough: the later commits go on where the first has ended.
        if repeated.left_before.is_some() && given.given("RESUME_FROM") == Some("table") {
            given = given.without(&["RESUME_FROM"]);
        }
        let properties = Properties::parse(own)?.over(given);
        let properties = properties.pairs().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let statement = Statement::of_import(Import { target: import.target.clone(), properties }, statement.line);
        let rejected = execute::execute(connection, &statement, Destination::Report(&mut repeated.report))?;
        repeated.run = last_run(connection)?;
        repeated.reached = Positions::after(connection, &repeated.run)?;
        Ok(rejected)
    }

    /// Call when no transaction is open. Says whether the one that has just ended must be repeated.
    pub fn has_more(&mut self, connection: &Connection, format: Format) -> Result<bool> {
        let mut has_more = false;
        for repeated in self.imports.values_mut() {
            let (line, left) = (repeated.line, repeated.left().sum());
            let stopped = |cause: &str| Error::new(format!("line {line}: the import cannot catch up, since {cause}"));
            if !was_committed(connection, &repeated.run)? {
                return Err(stopped("its transaction was rolled back")
                    .hint("End it with COMMIT, or leave --until-caught-up out."));
            }
            if left > 0 && repeated.left_before.is_some_and(|before| before <= left) {
                return Err(stopped(&format!("a commit has brought it no further; {left} records are left"))
                    .detail("What was committed is kept.")
                    .hint(
                        "A statement in its transaction may replace the table or reset it. Move that before BEGIN.",
                    ));
            }
            repeated.left_before = Some(left);
            if left > 0 {
                has_more = true;
                repeated.show_progress(left);
            }
        }
        if !has_more {
            std::mem::take(&mut self.imports).into_values().try_for_each(|repeated| repeated.report.print(format))?;
        }
        Ok(has_more)
    }
}

impl Repeated {
    fn left(&self) -> impl Iterator<Item = u64> {
        self.ends.0.iter().map(|(partition, end)| (end - self.reached.0.get(partition).unwrap_or(&0)).max(0) as u64)
    }

    fn show_progress(&mut self, left: u64) {
        let (since, left_then) = *self.first_commit.get_or_insert((Instant::now(), left));
        let rate = left_then.saturating_sub(left) as f64 / since.elapsed().as_secs_f64();
        let pace = match Duration::try_from_secs_f64(left as f64 / rate) {
            Ok(time) => format!(", {} a second, about {} to go", HumanCount(rate as u64), HumanDuration(time)),
            Err(_) => String::new(),
        };
        messages::notice(format_args!("line {}: committed; {} records left{pace}", self.line, HumanCount(left)));
    }
}
