//! From settings and columns to the layout of a row: the formats, the sample and the matching.

use std::sync::Arc;

use kafka_import_base::{Column, Error, Result};
use kafka_import_codec::{
    Feed, FieldHistory, FieldMap, FieldNaming, FieldPath, Format, Matched, Matcher, OriginColumn, Pick, RecordField,
    RowLayout, Shapes, Side, Terms, TimeOptions, format_name, open_format,
};
use kafka_import_request::key;

use crate::registry;
use crate::scan::Records;
use crate::settings::Settings;

/// How an import decodes its records: their formats, and which fields it takes.
pub struct Decoding {
    pub matcher: Matcher,
    /// Only the sides that are selected.
    formats: Vec<(Side, Arc<dyn Format>)>,
    times: TimeOptions,
}

impl Decoding {
    /// Uses no network.
    pub fn new(settings: &Settings, column_list: Option<&[String]>) -> Result<Self> {
        let properties = &settings.properties;
        properties.refuse(&[key::CDC_FORMAT], "rows that go to no table", "Use IMPORT INTO a table or a schema.")?;
        let is_selected = |side| match &settings.record_fields {
            Some(items) => items.iter().filter_map(RecordField::path).any(|path| path.side == side),
            None => side == Side::Value,
        };
        let registry = registry::open_registry(properties, settings.broker.stall_timeout)?;
        let sides = [Side::Key, Side::Value].into_iter().filter(|&side| is_selected(side));
        let formats = sides.map(|side| Ok((side, open_format(properties, side, registry.as_ref())?)));
        let formats = formats.collect::<Result<Vec<_>>>()?;
        let fields = |wanted| {
            formats.iter().find(|(side, _)| *side == wanted).map_or(FieldNaming::None, |(_, format)| format.fields())
        };

        let value = FieldPath::whole(Side::Value);
        let items = settings.record_fields.clone().unwrap_or_else(|| match fields(Side::Value) {
            FieldNaming::None => vec![RecordField::Named(Feed::Field(value))],
            _ => vec![RecordField::Wildcard(value)],
        });
        for item in &items {
            let shown = match item {
                RecordField::Wildcard(path) => format!("{path}.*"),
                RecordField::Named(Feed::Field(path)) if !path.segments.is_empty() => path.to_string(),
                RecordField::Named(_) => continue,
            };
            if let Some(side) = item.path().map(|path| path.side).filter(|&side| fields(side) == FieldNaming::None) {
                let (name, format) = (side.name(), format_name(properties, side));
                return Err(Error::new(format!(
                    "RECORD_FIELDS has {shown}, but a {name} in format {format} has no fields"
                ))
                .hint(format!("Select {name} whole, or set RECORD_{}_FORMAT.", name.to_uppercase())));
            }
        }
        let text = settings.record_fields.as_ref().map(|_| properties.given(key::RECORD_FIELDS).unwrap_or("value"));
        let terms = Terms {
            record_fields: text.map(|text| text.split(',').map(str::trim).collect::<Vec<_>>().join(",")),
            match_columns: settings.match_columns,
            column_list: column_list.map(|names| names.iter().map(|name| name.to_ascii_lowercase()).collect()),
        };
        let matcher = Matcher { terms, items, key: fields(Side::Key), value: fields(Side::Value) };
        Ok(Self { matcher, formats, times: settings.times.clone() })
    }

    pub(crate) fn shapes(&self, records: &Records, bad_allowed: u64) -> Result<Shapes> {
        records.shapes(&self.formats, bad_allowed)
    }

    /// Takes a sample only if the stored map leaves something open.
    pub fn fit(&self, columns: &[Column], stored: Option<&FieldMap>, records: &Records) -> Result<Matched> {
        let data: Vec<Column> =
            columns.iter().filter(|column| OriginColumn::named(&column.name).is_none()).cloned().collect();
        match self.matcher.reuse(&data, stored) {
            Some(matched) => Ok(matched),
            None => self.matcher.fit(&data, stored, &self.shapes(records, records.bad_allowed())?),
        }
    }

    /// Where a column's values come from.
    pub fn feed(&self, column: &Column, map: &FieldMap) -> Feed {
        match OriginColumn::named(&column.name) {
            Some(origin) => origin.feed(),
            None => map.pick(&column.name).map_or(Feed::Nothing, |pick| self.matcher.feed(pick)),
        }
    }

    /// `columns` may be only some of those in the map. With `reads_all`, a side is read even if none of them needs it.
    pub fn layout(&self, columns: &[Column], map: &FieldMap, reads_all: bool) -> Arc<RowLayout> {
        let fed: Vec<_> = columns.iter().map(|column| (column.clone(), self.feed(column, map))).collect();
        let mut wildcards = self.matcher.wildcard_paths(map);
        // A column that is still undecided must not hide the bad records that left it so.
        let reads_all = reads_all || map.columns.iter().any(|(_, pick)| *pick == Pick::Undecided);
        wildcards.retain(|wildcard| {
            reads_all || fed.iter().any(|(_, feed)| matches!(feed, Feed::Field(path) if path.side == wildcard.side))
        });
        // A field that has a column is never new, even where that column is not asked for.
        let mut history = FieldHistory::clone(&map.history);
        history.known.extend(map.columns.iter().filter_map(|(_, pick)| match self.matcher.feed(pick) {
            Feed::Field(path) => Some(path.to_string()),
            _ => None,
        }));
        Arc::new(RowLayout::new(fed, &self.formats, &wildcards, &history, self.times.clone()))
    }
}
