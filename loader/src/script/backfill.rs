//! `--until-caught-up`: repeats an import, with the transaction around it, until it has reached an end fixed once.

use std::collections::btree_map::{BTreeMap, Entry};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration};
use kafka_import_core::Result;
use kafka_import_core::properties::Properties;
use kafka_import_core::statement::{Import, ImportTarget, Statement, StatementKind};

use super::execute::{self, Destination};
use super::positions::{Positions, broker_arguments, last_run};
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
    report: Report,
    /// When the first commit ended, and how much was left then.
    first_commit: Option<(Instant, u64)>,
}

impl Backfill {
    pub fn new(commit_every: u64) -> Self {
        Self { commit_every, imports: BTreeMap::new() }
    }

    /// The import, if the statement is one that stores rows.
    pub fn repeats(statement: &Statement) -> Option<&Import> {
        let StatementKind::Import(import) = &statement.kind else { return None };
        let is_dry_run =
            Properties::parse(import.properties.iter().cloned()).is_ok_and(|properties| properties.flag("DRY_RUN"));
        (matches!(import.target, ImportTarget::Table { .. } | ImportTarget::Schema(_)) && !is_dry_run).then_some(import)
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
                new.insert(Repeated { line: statement.line, ends, reached, run, report, first_commit: None })
            }
        };
        // An equal share for each partition that has records left, so that they advance evenly.
        let share = (self.commit_every / repeated.left().filter(|&left| left > 0).count().max(1) as u64).max(1);
        let own = [("END_AT", repeated.ends.to_property()), ("MAX_RECORDS_PER_RUN", share.to_string())];
        let properties = Properties::parse(own)?
            .over(Properties::parse(import.properties.iter().cloned())?.without(&["CONSUME_ALL_OFFSETS"]));
        let properties = properties.pairs().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let statement = Statement::of_import(Import { target: import.target.clone(), properties }, statement.line);
        let rejected = execute::execute(connection, &statement, Destination::Report(&mut repeated.report))?;
        repeated.run = last_run(connection)?;
        Ok(rejected)
    }

    /// Call when no transaction is open. Says whether the one that has just ended must be repeated.
    pub fn has_more(&mut self, connection: &Connection, format: Format) -> Result<bool> {
        let mut has_more = false;
        for repeated in self.imports.values_mut() {
            let reached = Positions::after(connection, &repeated.run)?;
            // A transaction that ends in ROLLBACK would be repeated for ever.
            let has_advanced = !reached.0.is_empty() && reached != repeated.reached;
            repeated.reached = reached;
            let left = repeated.left().sum();
            if has_advanced && left > 0 {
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
