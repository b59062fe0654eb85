//! `kafka_run_rows`: what a run gives the statements that store it and report on it.

use std::sync::Arc;

use kafka_import_base::stored::v2;
use kafka_import_base::{Column, ColumnType, Error, Result, Spool, TimeUnit};
use kafka_import_codec::{Batches, Cell, Rows};
use kafka_import_engine::{Note, PartitionReport, Report, rejected_columns, rejected_rows};
use serde_json::Value;

use super::changes::ChangesPhase;
use super::phase::Phase;
use super::results::Results;
use super::{Inspected, out_of_order};
use crate::table::Key;

/// One of the tables that a run gives its generated SQL.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Lock,
    Moves,
    Heir,
    Placeholder,
    Ranges,
    Rejected,
    Held,
    ChangeReport,
    Checkpoints,
    State,
    History,
    Report,
    RetryReport,
    ResetReport,
    Rehearsal,
}

const NAMES: [(Output, &str); 15] = [
    (Output::Held, "held"),
    (Output::ChangeReport, "change report"),
    (Output::Lock, "lock"),
    (Output::Moves, "moves"),
    (Output::Heir, "heir"),
    (Output::Placeholder, "placeholder"),
    (Output::Ranges, "ranges"),
    (Output::Rejected, "rejected"),
    (Output::Checkpoints, "checkpoints"),
    (Output::State, "state"),
    (Output::History, "run"),
    (Output::Report, "report"),
    (Output::RetryReport, "retry report"),
    (Output::ResetReport, "reset report"),
    (Output::Rehearsal, "rehearsal"),
];

impl Output {
    pub fn named(name: &str) -> Result<Self> {
        let found = NAMES.iter().find(|(_, known)| *known == name);
        found
            .map(|(output, _)| *output)
            .ok_or_else(|| Error::new("kafka_run_rows is for generated SQL, and has no such rows"))
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(output, _)| *output == self).map_or("", |(_, name)| name)
    }

    pub(super) fn columns(self) -> Vec<Column> {
        let names = match self {
            Self::Lock => "table_schema table_name format_version last_run",
            Self::Moves | Self::Heir => "old_schema old_name new_schema new_name moved_by",
            Self::Placeholder => "any",
            Self::Ranges => "table_schema table_name topic topic_id partition first_offset next_offset",
            Self::ChangeReport => Report::TABLE_COLUMNS,
            Self::Rejected | Self::Held => {
                return [
                    ["table_schema", "table_name"].map(|name| Column::new(name, ColumnType::Text)).into(),
                    rejected_columns(),
                ]
                .concat();
            }
            Self::Checkpoints => {
                "table_schema table_name cluster_id topic topic_id partition next_offset leader_epoch table_offset doubt \
                 first_offset foreign_offset last_records"
            }
            Self::State => {
                "table_schema table_name had_rows statement field_map resets identity changes mark row_count"
            }
            Self::History => {
                "table_schema table_name run started_at seconds rows_imported rows_rejected lag complete_until note"
            }
            Self::Report => Report::PARTITION_COLUMNS,
            Self::RetryReport => "topic partition rows_imported rows_rejected note",
            Self::ResetReport => "topic partition next_offset",
            Self::Rehearsal => return crate::check::columns(),
        };
        names.split(' ').map(|name| Column::new(name, type_of(name))).collect()
    }

    pub(super) fn is_report(self) -> bool {
        matches!(self, Self::Report | Self::ChangeReport | Self::RetryReport | Self::ResetReport | Self::Rehearsal)
    }
}

fn type_of(column: &str) -> ColumnType {
    match column {
        "partition" | "leader_epoch" | "format_version" => ColumnType::INTEGER,
        "lag" | "row_count" | "rows_imported" | "rows_rejected" => ColumnType::BIGINT,
        "inserts" | "updates" | "deletes" | "duplicates" => ColumnType::BIGINT,
        _ if column.ends_with("_offset") => ColumnType::BIGINT,
        "had_rows" => ColumnType::Boolean,
        "seconds" => ColumnType::Double,
        "started_at" | "complete_until" => ColumnType::Timestamp { unit: TimeUnit::Micro, zoned: true },
        _ => ColumnType::Text,
    }
}

impl Inspected {
    pub(super) fn columns_of(&self, output: Output) -> Vec<Column> {
        match self.owner.column_names().next().filter(|_| output == Output::Placeholder) {
            Some(first) => vec![Column::new(first, ColumnType::Text)],
            None => output.columns(),
        }
    }

    pub(super) fn rows(&self, phase: &Phase, output: Output) -> Result<Batches> {
        let mut rows = Rows::new(&self.columns_of(output));
        let moved_by = format!("{}, by a rename", self.id);
        let mut push_move = |(old, new): (Key, Key)| {
            let names = [&old.table_schema, &old.table_name, &new.table_schema, &new.table_name, &moved_by];
            rows.push(&names.map(Cell::from))
        };
        match output {
            Output::Moves => self.filing.moves().into_iter().try_for_each(push_move)?,
            Output::Heir => self.bequeather()?.map_or(Ok(()), |old| push_move((old, self.owner.key())))?,
            Output::Placeholder if self.needs_placeholder() => rows.push(&[Cell::Null])?,
            Output::Placeholder => {}
            Output::Lock => {
                let (schema, table) = (self.owner.bookkeeping_schema().into(), (&self.owner.name).into());
                rows.push(&[schema, table, v2::VERSION.into(), (&self.id).into()])?;
            }
            _ => match (output, phase) {
                (Output::Rehearsal, Phase::Looked) => {
                    self.rehearse()?.iter().try_for_each(|line| line.push(&mut rows))?
                }
                (Output::Rehearsal, Phase::Changes(ChangesPhase::Ready(replicas))) => {
                    self.rehearse_changes(replicas)?.iter().try_for_each(|line| line.push(&mut rows))?;
                }
                (Output::Held, Phase::Changes(ChangesPhase::Settled(settled))) => {
                    return Ok(self.record_rows(&settled.held));
                }
                (Output::Rejected, Phase::Done(results)) => return Ok(self.record_rows(&results.rejected)),
                (_, Phase::Done(results)) => self.push_results(output, results, &mut rows)?,
                _ => return Err(out_of_order()),
            },
        }
        rows.finish()
    }

    fn record_rows(&self, records: &Arc<Spool>) -> Batches {
        let Key { table_schema, table_name } = self.owner.key();
        rejected_rows(records.clone(), vec![("table_schema", table_schema), ("table_name", table_name)])
    }

    fn push_results(&self, output: Output, results: &Results, rows: &mut Rows) -> Result<()> {
        let (schema, table): (Cell, Cell) = (self.owner.bookkeeping_schema().into(), (&self.owner.name).into());
        let Results { stored, partitions: lines, .. } = results;
        match output {
            Output::Report | Output::ChangeReport => {
                results.report().rows().iter().try_for_each(|row| rows.push(&Vec::from_iter(row.iter().map(cell))))
            }
            Output::Checkpoints => stored.checkpoints.iter().try_for_each(|at| {
                let v2::Checkpoint { place: at, doubt, last_records, first_offset, foreign_offset } = at.clone().into();
                let doubt = serde_json::json!(doubt);
                let source = [at.cluster_id.as_ref().into(), (&at.topic).into(), at.topic_id.as_ref().into()];
                let place =
                    [at.partition.into(), at.next_offset.into(), at.leader_epoch.into(), at.table_offset.into()];
                let rest = [cell(&doubt), first_offset.into(), foreign_offset.into(), last_records.as_ref().into()];
                rows.push(&[&[schema, table][..], &source, &place, &rest].concat())
            }),
            Output::History => self.push_history(lines, rows),
            Output::State => {
                let json = stored.json_columns();
                let json = json.each_ref().map(|text| text.as_ref().into());
                let rest = [stored.changes.as_ref().into(), stored.mark.as_ref().into(), stored.row_count.into()];
                rows.push(&[&[schema, table, stored.had_rows.into()], &json[..], &rest].concat())
            }
            _ => lines.iter().try_for_each(|line| push_line(rows, output, line, [schema, table])),
        }
    }
}

fn push_line(rows: &mut Rows, output: Output, line: &PartitionReport, [schema, table]: [Cell; 2]) -> Result<()> {
    let note = Note::joined(&line.notes);
    let (topic, partition, note) = ((&line.id.topic).into(), line.id.partition.into(), note.as_ref().into());
    let (imported, rejected) = (line.rows.into(), line.rejected.into());
    let (first, next) = (line.offsets.start.into(), line.offsets.end.into());
    match output {
        Output::Ranges => rows.push(&[schema, table, topic, line.id.topic_id.as_ref().into(), partition, first, next]),
        Output::RetryReport => rows.push(&[topic, partition, imported, rejected, note]),
        Output::ResetReport => rows.push(&[topic, partition, next]),
        _ => Err(out_of_order()),
    }
}

fn cell(value: &Value) -> Cell<'_> {
    value.as_str().map_or_else(|| value.as_i64().into(), Into::into)
}
