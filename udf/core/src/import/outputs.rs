//! `kafka_run_rows`: what a run gives the statements that store it and report on it.

use std::sync::Arc;

use super::results::{Line, Results};
use super::{Imports, Run, out_of_order};
use crate::resume::Doubt;
use crate::rows::{Batches, Cell, Rows};
use crate::run::Spool;
use crate::stored::v2;
use crate::table::Key;
use crate::types::{Column, ColumnType, TimeUnit};
use crate::{Error, Result};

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

    fn columns(self) -> Vec<Column> {
        let names = match self {
            Self::Lock => "table_schema table_name format_version last_run",
            Self::Moves | Self::Heir => "old_schema old_name new_schema new_name moved_by",
            Self::Placeholder => "any",
            Self::Ranges => "table_schema table_name topic topic_id partition first_offset next_offset",
            Self::ChangeReport => "table_name inserts updates deletes duplicates rows_imported rows_rejected lag note",
            Self::Rejected | Self::Held => {
                "table_schema table_name kafka_topic topic_id kafka_partition kafka_offset field error key value headers timestamp_ms"
            }
            Self::Checkpoints => {
                "table_schema table_name cluster_id topic topic_id partition next_offset leader_epoch table_offset doubt"
            }
            Self::State => {
                "table_schema table_name had_rows statement field_map resets identity changes mark row_count"
            }
            Self::History => {
                "table_schema table_name run started_at seconds rows_imported rows_rejected lag complete_until note"
            }
            Self::Report => "topic partition rows_imported rows_rejected first_offset next_offset lag note",
            Self::RetryReport => "topic partition rows_imported rows_rejected note",
            Self::ResetReport => "topic partition next_offset",
            Self::Rehearsal => return crate::check::columns(),
        };
        names.split(' ').map(|name| Column::new(name, type_of(name))).collect()
    }

    fn is_report(self) -> bool {
        matches!(self, Self::Report | Self::ChangeReport | Self::RetryReport | Self::ResetReport | Self::Rehearsal)
    }
}

fn type_of(column: &str) -> ColumnType {
    match column {
        "partition" | "kafka_partition" | "leader_epoch" | "format_version" => ColumnType::INTEGER,
        "lag" | "row_count" | "timestamp_ms" | "rows_imported" | "rows_rejected" => ColumnType::BIGINT,
        "inserts" | "updates" | "deletes" | "duplicates" => ColumnType::BIGINT,
        _ if column.ends_with("_offset") => ColumnType::BIGINT,
        "had_rows" => ColumnType::Boolean,
        "seconds" => ColumnType::Double,
        "started_at" | "complete_until" => ColumnType::Timestamp { unit: TimeUnit::Micro, zoned: true },
        "key" | "value" => ColumnType::Blob,
        "headers" => ColumnType::list(ColumnType::Struct(
            ["name", "value"].map(|name| (name.to_owned(), ColumnType::Blob)).into(),
        )),
        _ => ColumnType::Text,
    }
}

impl Imports {
    pub fn columns(&self, id: &str, output: Output) -> Result<Vec<Column>> {
        if output == Output::Placeholder {
            self.with_run(id, |run| Ok(run.columns_of(output)))
        } else {
            Ok(output.columns())
        }
    }

    /// The report is the last thing that a run gives.
    pub fn rows(&self, id: &str, output: Output) -> Result<Batches> {
        let batches = self.with_run(id, |run| run.rows(output));
        if output.is_report() {
            self.0.remove(id);
        }
        batches
    }
}

impl Run {
    fn columns_of(&self, output: Output) -> Vec<Column> {
        match self.owner.column_names().next().filter(|_| output == Output::Placeholder) {
            Some(first) => vec![Column::new(first, ColumnType::Text)],
            None => output.columns(),
        }
    }

    fn rows(&self, output: Output) -> Result<Batches> {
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
            Output::Rehearsal => self.rehearse(&mut rows)?,
            _ => return self.result_rows(output, rows),
        }
        rows.finish()
    }

    fn result_rows(&self, output: Output, mut rows: Rows) -> Result<Batches> {
        let (schema, table): (Cell, Cell) = (self.owner.bookkeeping_schema().into(), (&self.owner.name).into());
        let Results { stored, lines, rejected } = self.results.as_ref().ok_or_else(out_of_order)?;
        match output {
            Output::ChangeReport => self.push_change_report(lines, &mut rows),
            Output::Rejected | Output::Held => {
                return Ok(rejected_rows(
                    if output == Output::Held { self.replication()?.held.clone() } else { rejected.clone() },
                    [self.owner.bookkeeping_schema(), &self.owner.name].map(str::to_owned),
                ));
            }
            Output::Checkpoints => stored.checkpoints.iter().try_for_each(|at| {
                let (cluster, topic_id) = (at.cluster_id.as_ref().into(), at.topic_id.as_ref().into());
                let (next, epoch, highest) = (at.next_offset.into(), at.leader_epoch.into(), at.table_offset.into());
                let doubt = at.doubt.map(Doubt::stored_name);
                rows.push(&[
                    schema,
                    table,
                    cluster,
                    (&at.topic).into(),
                    topic_id,
                    at.partition.into(),
                    next,
                    epoch,
                    highest,
                    doubt.as_ref().into(),
                ])
            }),
            Output::History => self.push_history(lines, &mut rows),
            Output::State => {
                let json = stored.json_columns();
                let json = json.each_ref().map(|text| text.as_ref().into());
                let rest = [stored.changes.as_ref().into(), stored.mark.as_ref().into(), stored.row_count.into()];
                rows.push(&[&[schema, table, stored.had_rows.into()], &json[..], &rest].concat())
            }
            _ => lines.iter().try_for_each(|line| push_line(&mut rows, output, line, [schema, table])),
        }?;
        rows.finish()
    }
}

fn push_line(rows: &mut Rows, output: Output, line: &Line, [schema, table]: [Cell; 2]) -> Result<()> {
    let note = Some(line.notes.join("; ")).filter(|note| !note.is_empty());
    let (topic, partition, note) = ((&line.id.topic).into(), line.id.partition.into(), note.as_ref().into());
    let (imported, rejected) = (line.rows.into(), line.rejected.into());
    let (first, next) = (line.offsets.start.into(), line.offsets.end.into());
    match output {
        Output::Ranges => rows.push(&[schema, table, topic, line.id.topic_id.as_ref().into(), partition, first, next]),
        Output::RetryReport => rows.push(&[topic, partition, imported, rejected, note]),
        Output::ResetReport => rows.push(&[topic, partition, next]),
        _ => rows.push(&[topic, partition, imported, rejected, first, next, line.lag.into(), note]),
    }
}

pub(crate) fn rejected_rows(spool: Arc<Spool>, [schema, table]: [String; 2]) -> Batches {
    let mut readers: Vec<_> = spool.partitions().into_iter().rev().map(|(id, _)| (spool.reader(&id), id)).collect();
    let mut rows = Rows::new(&Output::Rejected.columns());
    let mut next_batch = move || {
        if readers.is_empty() {
            return Ok(None);
        }
        while let (Some((reader, id)), false) = (readers.last_mut(), rows.is_full()) {
            let Some((record, reason)) = reader.advance()? else {
                readers.pop();
                continue;
            };
            let place = [(&id.topic).into(), id.topic_id.as_ref().into(), id.partition.into(), record.offset.into()];
            let why = [Some(reason.field).filter(|field| !field.is_empty()).into(), reason.error.into()];
            let bytes =
                [record.key.into(), record.value.into(), Cell::Headers(record.headers), record.timestamp.into()];
            rows.push(&[&[(&schema).into(), (&table).into()], &place[..], &why, &bytes].concat())?;
        }
        rows.take().map(Some)
    };
    Box::new(std::iter::from_fn(move || next_batch().transpose()))
}
