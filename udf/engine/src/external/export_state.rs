//! What an export's destination keeps, and where that makes it resume.

use std::collections::BTreeMap;

use kafka_import_base::stored::converted;
use kafka_import_base::stored::v2::{Checkpoint, FieldMap};
use kafka_import_base::{Column, Error, Result};
use kafka_import_codec::OriginColumn;
use kafka_import_kafka::Offsets;
use serde::{Deserialize, Serialize};

use crate::resume::{Doubt, History, Keeper, ResumeFrom, TableOffsets};
use crate::settings::Settings;

/// What a destination keeps for the engine. A folder's manifest has it as it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExportState {
    /// Empty until the first row fixes them.
    pub columns: Vec<Column>,
    pub field_map: Option<FieldMap>,
    pub checkpoints: Vec<Checkpoint>,
}

/// What a table's rows say, where its checkpoints alone cannot be trusted.
#[derive(Debug, Clone)]
pub struct Evidence {
    pub has_rows: bool,
    pub offsets: TableOffsets,
    /// Whether its present state is known to stem from the commit that stored the checkpoints.
    pub is_descendant: bool,
}

impl ExportState {
    pub(super) fn has_topic_column(&self) -> bool {
        self.columns.iter().any(|column| OriginColumn::named(&column.name) == Some(OriginColumn::Topic))
    }

    /// As a table that is just as the last export left it.
    pub(super) fn history(&self, name: &str) -> History {
        let mut highest = BTreeMap::<String, Offsets>::new();
        for Checkpoint { place: at, .. } in &self.checkpoints {
            highest.entry(at.topic.clone()).or_default().extend(at.table_offset.map(|offset| (at.partition, offset)));
        }
        let offsets = match self.columns[..] {
            [] => TableOffsets::NoColumns,
            _ if self.has_topic_column() => TableOffsets::ByTopic(highest),
            _ => TableOffsets::OneSource(highest.into_values().flatten().collect()),
        };
        let checkpoints = converted(self.checkpoints.clone());
        History { keeper: Keeper::Folder, name: name.to_owned(), checkpoints, offsets, ..History::default() }
    }

    /// As a table whose rows have a say. A doubt stays with each partition until an export reads it.
    pub(super) fn history_with(&self, name: &str, evidence: &Evidence, settings: &Settings) -> Result<History> {
        let (has_rows, offsets) = (evidence.has_rows, evidence.offsets.clone());
        let mut history = History { keeper: Keeper::Table, has_rows, offsets, ..self.history(name) };
        let says_nothing = history.offsets == TableOffsets::NoColumns;
        for at in history.checkpoints.iter_mut().filter(|at| at.doubt.is_none() && at.table_offset.is_some()) {
            if !has_rows {
                at.cast_doubt(Doubt::Emptied);
            } else if !evidence.is_descendant && (says_nothing || !at.agrees_with(&history.offsets)) {
                at.cast_doubt(Doubt::Replaced);
            }
        }
        let is_read = |partition| settings.partitions.as_ref().is_none_or(|chosen| chosen.contains(&partition));
        let doubted = history.checkpoints.iter().find(|at| at.doubt == Some(Doubt::Replaced) && is_read(at.partition));
        let Some(at) = doubted.filter(|_| settings.resume_from == ResumeFrom::Auto) else { return Ok(history) };
        let (rows, by_table) = match at.highest_in(&history.offsets) {
            _ if says_nothing => ("It has no kafka_partition and kafka_offset to tell by.".to_owned(), ""),
            highest => (
                format!(
                    "That export left offset {} as the highest of topic \"{}\", partition {}; now it is {}.",
                    at.table_offset.unwrap_or_default(),
                    at.topic,
                    at.partition,
                    highest.map_or("none".to_owned(), |offset| offset.to_string())
                ),
                " To go on after the table's highest offsets, run once with RESUME_FROM = 'table'.",
            ),
        };
        Err(Error::new(format!("{name} may have been rolled back or replaced since its last export"))
            .detail(format!("None of the snapshots that lead to its present one has a checkpoint. {rows}"))
            .hint(format!(
                "To go on where that export ended, run once with RESUME_FROM = 'checkpoint': that skips any \
                 exported record that the table lacks.{by_table}"
            )))
    }
}
