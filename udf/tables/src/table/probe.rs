//! Finds the highest offsets in the user's tables. Looking only from the stored ones up lets DuckDB skip nearly
//! every row; a full scan is left for when a stored offset is not found.

use std::collections::{BTreeMap, BTreeSet};

use kafka_import_base::{Error, Result, fill, quote};
use kafka_import_codec::OriginColumn;
use kafka_import_engine::{Checkpoint, TableOffsets};
use kafka_import_kafka::Offsets;
use serde::Deserialize;

use super::Table;

/// Partitions with like offsets share a look, so that thousands of them do not mean thousands of scans.
const MOST_LOOKS: usize = 16;

#[derive(Debug, Clone, Default)]
pub(crate) struct Probe {
    /// The table that the checkpoint belongs to, then the staging table if there is one.
    tables: Vec<Table>,
    has_offsets: bool,
    by_topic: bool,
    pub has_rows: bool,
    pub owner_has_rows: bool,
    highest: BTreeMap<String, Offsets>,
}

#[derive(Deserialize)]
struct Answer {
    has_rows: Vec<bool>,
    highest: Option<Vec<(Option<String>, i32, i64)>>,
}

impl Probe {
    pub(crate) fn new(owner: &Table, into: Option<&Table>) -> Self {
        let staging = into.filter(|into| !into.is(owner));
        let tables = [Some(owner), staging].into_iter().flatten().filter(|table| table.exists).cloned().collect();
        let (has_offsets, by_topic) = (owner.has_offsets(), owner.has(OriginColumn::Topic));
        Self { tables, has_offsets, by_topic, ..Self::default() }
    }

    /// The offsets in a replica's rows, or a statement's, say nothing of where to resume: the newest may be missing.
    pub(crate) fn without_offsets(self) -> Self {
        Self { has_offsets: false, ..self }
    }

    /// Those of the two that exist.
    pub(crate) fn tables(&self) -> Vec<&Table> {
        self.tables.iter().collect()
    }

    /// Whether the rows of `table` say where they came from, as fully as the owner's do.
    pub(crate) fn counts(&self, table: &Table) -> bool {
        self.has_offsets && table.has_offsets() && (!self.by_topic || table.has(OriginColumn::Topic))
    }

    pub(crate) fn first_query(&self, checkpoints: &[Checkpoint]) -> String {
        let Some(last_partition) = self.last_partition_of_all(checkpoints) else {
            return self.query(&["true".to_owned()]);
        };
        let mut sorted: Vec<&Checkpoint> = checkpoints.iter().collect();
        sorted.sort_by_key(|at| expected(at));
        let (without_rows, with_rows) = sorted.split_at(sorted.partition_point(|at| expected(at).is_none()));
        let groups = with_rows.chunks(with_rows.len().div_ceil(MOST_LOOKS).max(1));
        let groups = groups.chain(Some(without_rows).filter(|group| !group.is_empty()));
        let mut looks: Vec<String> = groups.map(|group| self.look(group)).collect();
        looks.push(format!("kafka_partition > {last_partition}"));
        if self.by_topic {
            looks.push(format!("kafka_topic IS NULL OR kafka_topic::VARCHAR NOT IN ({})", topics(&sorted)));
        }
        self.query(&looks)
    }

    /// `None` if the first answer was complete.
    pub(crate) fn second_query(&self, checkpoints: &[Checkpoint]) -> Option<String> {
        let is_missing = |at: &Checkpoint| {
            let found = self
                .highest
                .get(if self.by_topic { at.topic.as_str() } else { "" })
                .and_then(|offsets| offsets.get(&at.partition));
            expected(at).is_some() && found.is_none()
        };
        (self.has_rows && self.has_offsets && checkpoints.iter().any(is_missing))
            .then(|| self.query(&["true".to_owned()]))
    }

    /// DuckDB 2.0.0 can hide rows from a scan that `count(*)` still counts. The query says whether it does.
    pub(crate) fn hidden_rows_query(&self) -> String {
        let hides = |table: &Table| {
            format!("(SELECT count(*) FROM {0}) > (SELECT count(*) FROM {0} WHERE random() >= 0) OR ", table.sql_name())
        };
        self.tables.iter().map(hides).collect::<String>() + "false"
    }

    pub(crate) fn take_answer(&mut self, answer: &str) -> Result<()> {
        let table = self.tables.first().map(Table::shown).unwrap_or_default();
        let answer: Answer = serde_json::from_str(answer)
            .map_err(|error| Error::new(format!("the offsets in {table} are not Kafka's")).detail(error.to_string()))?;
        (self.has_rows, self.owner_has_rows) =
            (answer.has_rows.contains(&true), answer.has_rows.first() == Some(&true));
        for (topic, partition, offset) in answer.highest.unwrap_or_default() {
            let topic = topic.ok_or_else(|| {
                Error::new(format!("{table} has rows with an offset but no kafka_topic"))
                    .hint("Set their kafka_topic with an UPDATE.")
            })?;
            let highest = self.highest.entry(topic).or_default().entry(partition).or_insert(offset);
            *highest = offset.max(*highest);
        }
        Ok(())
    }

    pub(crate) fn offsets(&self) -> TableOffsets {
        match (self.has_offsets, self.by_topic) {
            (false, _) => TableOffsets::NoColumns,
            (true, false) => TableOffsets::OneSource(self.highest.get("").cloned().unwrap_or_default()),
            (true, true) => TableOffsets::ByTopic(self.highest.clone()),
        }
    }

    /// The highest partition up to which every topic has a checkpoint for each.
    fn last_partition_of_all(&self, checkpoints: &[Checkpoint]) -> Option<i64> {
        let mut partitions: BTreeMap<&str, BTreeSet<i32>> = BTreeMap::new();
        for checkpoint in checkpoints {
            partitions.entry(&checkpoint.topic).or_default().insert(checkpoint.partition);
        }
        partitions.values().map(|known| known.iter().zip(0..).take_while(|(at, n)| **at == *n).count() as i64 - 1).min()
    }

    fn look(&self, group: &[&Checkpoint]) -> String {
        let partitions: BTreeSet<_> = group.iter().map(|at| at.partition.to_string()).collect();
        let mut look = format!("kafka_partition IN ({})", Vec::from_iter(partitions).join(", "));
        if let Some(lowest) = expected(group[0]) {
            look += &format!(" AND kafka_offset >= {lowest}");
        }
        if self.by_topic {
            look += &format!(" AND kafka_topic::VARCHAR IN ({})", topics(group));
        }
        look
    }

    fn query(&self, looks: &[String]) -> String {
        let topic = if self.by_topic { "kafka_topic::VARCHAR" } else { "''" };
        let look = |table: &Table, look: &String| {
            fill(
                include_str!("../sql/look.sql"),
                &[("topic", topic), ("table", &table.sql_name()), ("condition", look)],
            )
        };
        let counted = self.tables.iter().filter(|table| self.counts(table));
        let mut selects: Vec<_> =
            counted.flat_map(|table| looks.iter().map(|condition| look(table, condition))).collect();
        if selects.is_empty() {
            selects.push("SELECT '' AS topic, 0 AS part, 0 AS highest WHERE false".to_owned());
        }
        let has_rows = self.tables.iter().map(|table| format!("EXISTS (FROM {} LIMIT 1)", table.sql_name()));
        let has_rows = format!("json_array({})", has_rows.collect::<Vec<_>>().join(", "));
        fill(include_str!("../sql/probe.sql"), &[("has_rows", &has_rows), ("looks", &selects.join("\nUNION ALL\n"))])
    }
}

/// The highest offset that the last import left, whichever log it is from.
fn expected(at: &Checkpoint) -> Option<i64> {
    at.table_offset.or(at.foreign_offset())
}

fn topics(checkpoints: &[&Checkpoint]) -> String {
    let names: BTreeSet<_> = checkpoints.iter().map(|at| quote::literal(&at.topic)).collect();
    Vec::from_iter(names).join(", ")
}
