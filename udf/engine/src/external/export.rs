//! The engine's half of an export: stored state in, a pass out. It knows nothing of files.

use kafka_import_base::{Column, Error, ReadType, Result};
use kafka_import_codec::OriginColumn;
use kafka_import_request::{Properties, key};

use super::Host;
use super::export_pass::{ExportPass, Reading};
use super::export_state::{Evidence, ExportState};
use crate::decoding::Decoding;
use crate::offsets::TopicOffsets;
use crate::session::Session;
use crate::settings::Settings;

/// An export whose properties have been checked.
pub struct Export {
    pub settings: Settings,
    host: Host,
    declared: Option<Vec<Column>>,
}

impl Export {
    /// Uses no network.
    pub fn to_parquet(properties: &Properties, read_type: ReadType) -> Result<Self> {
        Self::new(Host::Parquet, properties, read_type)
    }

    /// Uses no network.
    pub fn to_iceberg(properties: &Properties, read_type: ReadType) -> Result<Self> {
        Self::new(Host::Iceberg, properties, read_type)
    }

    fn new(host: Host, properties: &Properties, read_type: ReadType) -> Result<Self> {
        let settings = host.settings(properties)?;
        Decoding::new(&settings, None)?;
        Ok(Self { settings, host, declared: host.declared(properties, read_type)? })
    }

    /// Without `evidence`, `state` alone says where to resume. It reads up to `ends` at most.
    pub fn plan(
        &self,
        session: &Session,
        name: &str,
        (state, evidence): (&ExportState, Option<&Evidence>),
        ends: Option<&TopicOffsets>,
    ) -> Result<ExportPass> {
        let planned = || {
            let columns = self.known_columns(state)?;
            let history = match evidence {
                Some(evidence) => state.history_with(name, evidence, &self.settings)?,
                None => state.history(name),
            };
            let mut pass = session.plan(&history)?;
            ends.inspect(|ends| ends.limit(&mut pass.plan));
            let decoding = Decoding::new(&self.settings, None)?;
            let (columns, matched) = if pass.is_idle() {
                (columns, None)
            } else if columns.is_empty() {
                let stale: &[_] = if state.checkpoints.is_empty() { &[] } else { &[key::START_AT, *key::LAST_RECORDS] };
                let (columns, matched) = self.host.inferred(self.settings.properties.clone().without(stale))?;
                (columns, Some(matched))
            } else {
                let matched =
                    decoding.fit(&columns, state.field_map.clone().map(Into::into).as_ref(), &pass.records())?;
                (columns, Some(matched))
            };
            let (host, before, reading) = (self.host, state.clone(), Reading::Direct(pass));
            Ok(ExportPass { columns, host, before, reading, decoding, matched })
        };
        planned().map_err(Host::reworded)
    }

    /// The destination's columns, then those that `COLUMNS` adds.
    fn known_columns(&self, state: &ExportState) -> Result<Vec<Column>> {
        if state.columns.is_empty() {
            return Ok(self.declared.clone().unwrap_or_default());
        }
        let is_table = self.host == Host::Iceberg;
        if self.settings.topics.may_be_several() && !state.has_topic_column() {
            let (has, remedy) = if is_table {
                ("the table has", "add that column")
            } else {
                ("the folder's files have", "use a new folder")
            };
            return Err(Error::new(format!("{has} no kafka_topic column, so it can take only one topic"))
                .hint(format!("Give one topic in TOPIC_NAME, or {remedy}.")));
        }
        let mut columns = state.columns.clone();
        for new in self.declared.iter().flatten().filter(|column| OriginColumn::named(&column.name).is_none()) {
            match columns.iter_mut().find(|column| column.name.eq_ignore_ascii_case(&new.name)) {
                None => columns.push(new.clone()),
                Some(old) if old.ty == new.ty => {}
                // The table says whether its column can become that.
                Some(old) if is_table && !old.ty.holds(&new.ty) => old.ty = new.ty.clone(),
                Some(old) if is_table && old.ty.is_number() | old.ty.is_nested() => {}
                Some(old) => {
                    let place = if is_table { "table" } else { "folder" };
                    let fact = format!("column \"{}\" is {} in the {place}, not {}", old.name, old.ty, new.ty);
                    return Err(Error::new(fact).hint(format!("Keep its type, or use a new {place}.")));
                }
            }
        }
        Ok(columns)
    }
}
