//! Where a table and its checkpoint disagree, the import stops and says what each way on repeats or skips.

use kafka_import_base::{Error, quote};

use super::{Checkpoint, Doubt, Lookalike, Resume, Sighting, TableOffsets, offset_list, span};

const PARTITIONS_SHOWN: usize = 5;

impl Resume<'_> {
    /// Of the partitions that an import would resume in.
    pub(super) fn disagreement(&self, seen: &[Sighting]) -> Option<Error> {
        let has = |doubt| seen.iter().any(|at| at.doubt == Some(doubt));
        if has(Doubt::Replaced) {
            return Some(self.replaced(seen));
        } else if has(Doubt::Emptied) {
            return Some(self.emptied());
        }
        let at = seen.iter().find(|at| at.is_behind() || at.is_ahead())?;
        let (table, topic, partition) = (&self.history.name, &self.topic.name, at.partition);
        let error = match (at.highest, at.left_at) {
            (Some(highest), _) if at.is_ahead() => Error::new(format!(
                "{table} is ahead of its checkpoint in topic \"{topic}\", partition {partition}"
            ))
            .detail(format!(
                "It has a row with offset {highest}, and the imports have read only what lies before offset {}.",
                at.next_offset.unwrap_or(0)
            )),
            (highest, left_at) => {
                let now = highest.map_or("no row has an offset there now".to_owned(), |at| format!("now it is {at}"));
                Error::new(format!(
                    "{table} is behind its checkpoint: it lacks the newest rows of topic \"{topic}\", partition {partition}"
                ))
                .detail(format!("The last import left its highest offset at {}; {now}.", left_at.unwrap_or(0)))
            }
        };
        Some(error.hint(self.table_or_checkpoint(seen)))
    }

    fn emptied(&self) -> Error {
        Error::new(format!("{} was emptied since its last import", self.history.name)).hint(
            "To go on where that import ended, run once with RESUME_FROM = 'checkpoint': the deleted rows stay \
             out, and no record is repeated. To fill the table again, run once with RESUME_FROM = 'table': that \
             repeats every record that the topic still has.",
        )
    }

    fn replaced(&self, seen: &[Sighting]) -> Error {
        let table = &self.history.name;
        let reset = |start: &str| {
            let source = if self.history.checkpoints.is_empty() {
                ", BOOTSTRAP_SERVERS = '...', TOPIC_NAME = '...'"
            } else {
                ""
            };
            format!("PRAGMA kafka_reset(TABLE_NAME = {}{source}, START_AT = '{start}')", quote::literal(table))
        };
        let at_checkpoint = "run once with RESUME_FROM = 'checkpoint': that skips any imported record that the table \
                             lacks, and repeats any later one that it has.";
        if let Some(Lookalike { name, checkpoints }) = &self.history.lookalike {
            let several = checkpoints.iter().any(|at| at.topic != checkpoints[0].topic);
            let otherwise = if self.history.checkpoints.is_empty() {
                "give that pragma the place after the table's last record: an earlier one repeats records, and a \
                 later one skips some."
            } else {
                at_checkpoint
            };
            return Error::new(format!("{table} may be the table that was filled as {name}"))
                .detail("It has as many rows as the last import left there, and no mark tells the two apart.")
                .hint(format!(
                    "If it is, go on where that import ended, which neither repeats nor skips a record: run {}. If \
                     it is not, {otherwise}",
                    reset(&offset_list(checkpoints.iter(), several))
                ));
        }
        let offsets_tell = seen.iter().any(|at| at.highest.is_some()) && seen.iter().any(|at| at.highest != at.left_at);
        let hint = match offsets_tell {
            false => format!(
                "If it holds what the old table held, {at_checkpoint} If you know where its records end, run {}. To \
                 start afresh, empty it and run once with RESUME_FROM = 'table'.",
                reset("...")
            ),
            true => self.table_or_checkpoint(seen),
        };
        Error::new(format!("{table} is not the table that the last import filled"))
            .detail("It has taken that table's name, and its rows do not prove to be the same.")
            .hint(hint)
    }

    /// The two remedies for a table with offsets, and the records between them.
    fn table_or_checkpoint(&self, seen: &[Sighting]) -> String {
        let between = |pick: fn(i64, i64) -> std::ops::Range<i64>| {
            let ranges = seen.iter().filter(|at| at.highest != at.left_at || at.highest >= at.next_offset).map(|at| {
                let after_table = at.highest.map_or(at.earliest, |highest| highest.saturating_add(1));
                (at.partition, pick(after_table, at.next_offset.unwrap_or(after_table)))
            });
            let ranges = ranges.filter(|(_, range)| !range.is_empty());
            let mut shown: Vec<_> = ranges.map(|(at, range)| format!("{} of partition {at}", span(range))).collect();
            if shown.len() > PARTITIONS_SHOWN {
                shown.splice(PARTITIONS_SHOWN.., ["more".to_owned()]);
            }
            Some(shown.join(" and ")).filter(|text| !text.is_empty())
        };
        let (lacking, beyond) =
            (between(|table, checkpoint| table..checkpoint), between(|table, checkpoint| checkpoint..table));
        let (mut by_table, mut by_checkpoint) = (Vec::new(), Vec::new());
        if let Some(lacking) = lacking {
            by_table.push(format!(
                "imports {lacking} again, so it repeats those that the table holds without their offsets"
            ));
            by_checkpoint.push(format!("skips {lacking}"));
        }
        if let Some(beyond) = beyond {
            by_table.push(format!("skips {beyond}, which is right only if the table has them all"));
            by_checkpoint.push(format!("imports {beyond}, so it repeats those that the table has"));
        }
        let effect = |parts: Vec<String>| match parts.is_empty() {
            true => "neither repeats nor skips a record".to_owned(),
            false => parts.join(", and "),
        };
        let at_checkpoint = format!("Run once with RESUME_FROM = 'checkpoint', which {}.", effect(by_checkpoint));
        if self.sharing_columns().next().is_some() || seen.iter().any(|at| self.has_foreign_offset(at.partition)) {
            return at_checkpoint;
        }
        format!("{at_checkpoint} Or run once with RESUME_FROM = 'table', which {}.", effect(by_table))
    }

    /// For a new table whose `START_AT` lies past the checkpoint of the one before it.
    pub(super) fn would_skip(&self, partition: i32, skipped: std::ops::Range<i64>) -> Error {
        let (table, topic) = (&self.history.name, &self.topic.name);
        Error::new(format!(
            "{table} is a new table, and its start would skip {} of topic \"{topic}\", partition {partition}, which \
             the table before it had not read",
            span(skipped)
        ))
        .hint(format!(
            "To go on where the old table ended, run once with RESUME_FROM = 'checkpoint': no record is repeated. To \
             import every record that the topic has, run once with RESUME_FROM = 'table'. To skip them on purpose, \
             run PRAGMA kafka_reset(TABLE_NAME = {}, START_AT = '...') first.",
            quote::literal(table)
        ))
    }

    /// Refuses `RESUME_FROM = 'table'` where the rows cannot say how far they go.
    pub(super) fn unusable_offsets(&self, seen: &[Sighting]) -> Option<Error> {
        let table = &self.history.name;
        let holds_rows =
            |at: &Sighting| self.history.has_rows && !matches!(at.doubt, Some(Doubt::Emptied | Doubt::New));
        let fact = if self.history.offsets == TableOffsets::NoColumns && seen.iter().any(holds_rows) {
            format!("RESUME_FROM = 'table' needs offset columns or an empty table, and {table} has rows without them")
        } else if seen.iter().any(|at| self.has_foreign_offset(at.partition)) {
            format!(
                "RESUME_FROM = 'table' cannot be followed, since the highest offsets in {table} may be an earlier log's"
            )
        } else {
            let Checkpoint { topic, .. } =
                self.sharing_columns().next().or(self.rival_source().filter(|_| self.history.has_rows))?;
            format!("RESUME_FROM = 'table' cannot be followed, since {table} has rows of another source: \"{topic}\"")
        };
        Some(Error::new(fact).hint("Leave RESUME_FROM out. To import every record again, empty the table first."))
    }
}
