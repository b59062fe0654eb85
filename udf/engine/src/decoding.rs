//! From settings and columns to the layout of a row: the formats, the sample and the matching.

use std::sync::Arc;

use kafka_import_base::{Column, ColumnType, Error, Result};
use kafka_import_codec::{
    Conversions, FedColumn, Feed, FieldHistory, FieldMap, FieldNaming, Format, Matched, Matcher, OriginColumn, Pick,
    RecordField, RowLayout, RowRules, Side, Terms, Unnest, format_name, open_format, uses_registry,
};
use kafka_import_request::{OnNewField, key};

use crate::scan::{Records, Sample, fetch_first_schemas};
use crate::settings::Settings;

/// With `UNNEST`, the column that numbers a record's rows.
const ITEM_COLUMN: &str = "kafka_item";

/// How an import decodes its records: their formats, and which fields it takes.
pub struct Decoding {
    pub matcher: Matcher,
    /// Only the sides that are selected.
    formats: Vec<(Side, Arc<dyn Format>)>,
    pub(crate) settings: Settings,
}

impl Decoding {
    /// Uses no network.
    pub fn new(settings: &Settings, column_list: Option<&[String]>) -> Result<Self> {
        let properties = &settings.properties;
        properties.refuse(&[key::CDC_FORMAT], "rows that go to no table", "Use IMPORT INTO a table or a schema.")?;
        let needs_value = settings.unnest.is_some() || properties.given(key::RESCUE_COLUMN).is_some();
        let is_selected = |side| match &settings.record_fields {
            _ if side == Side::Value && needs_value => true,
            Some(items) => items.iter().filter_map(RecordField::path).any(|path| path.side == side),
            None => side == Side::Value,
        };
        let registry = settings.registry()?;
        let sides = [Side::Key, Side::Value].into_iter().filter(|&side| is_selected(side));
        let formats = sides.map(|side| Ok((side, open_format(properties, side, registry.as_ref())?)));
        let formats = formats.collect::<Result<Vec<_>>>()?;
        let fields = |wanted| {
            formats.iter().find(|(side, _)| *side == wanted).map_or(FieldNaming::None, |(_, format)| format.fields())
        };

        check_value_format(settings, fields(Side::Value))?;
        let root = Unnest::root(settings.unnest.as_ref());
        let items = settings.record_fields.clone().unwrap_or_else(|| match fields(Side::Value) {
            FieldNaming::None => vec![RecordField::Named(Feed::Field(root.clone()))],
            _ => vec![RecordField::Wildcard(root.clone())],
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
            unnest: properties.given(key::UNNEST).map(str::to_owned),
        };
        let with_default = settings.target.iter().flat_map(|target| target.with_default.clone()).collect();
        let matcher = Matcher { terms, items, key: fields(Side::Key), value: fields(Side::Value), root, with_default };
        Ok(Self { matcher, formats, settings: settings.clone() })
    }

    /// For records of several topics, so that the registry is not asked about one after another.
    pub fn fetch_first_schemas(&self, records: &[&Records]) -> Result<()> {
        let sides =
            self.formats.iter().map(|(side, _)| *side).filter(|side| uses_registry(&self.settings.properties, *side));
        fetch_first_schemas(records, &self.settings, &sides.collect::<Vec<_>>())
    }

    pub(crate) fn survey(&self, records: &Records, bad_allowed: u64) -> Result<Sample> {
        self.fetch_first_schemas(&[records])?;
        records.survey(&self.formats, &self.settings, bad_allowed)
    }

    /// Takes a sample only if the stored map leaves something open.
    pub fn fit(&self, columns: &[Column], stored: Option<&FieldMap>, records: &Records) -> Result<Matched> {
        self.check_rescue_column(columns)?;
        let data: Vec<Column> =
            columns.iter().filter(|column| self.own_feed(&column.name).is_none()).cloned().collect();
        let mut matched = match self.matcher.reuse(&data, stored) {
            Some(matched) => self.fetch_first_schemas(&[records]).map(|()| matched)?,
            None => self.matcher.fit(&data, stored, &self.survey(records, records.bad_allowed())?.shapes)?,
        };
        matched.map.inferred = stored.map(|stored| stored.inferred.clone()).unwrap_or_default();
        matched.map.inferred.retain(|name, _| data.iter().any(|column| column.name.eq_ignore_ascii_case(name)));
        Ok(matched)
    }

    fn check_rescue_column(&self, columns: &[Column]) -> Result<()> {
        let Some(name) = self.settings.properties.given(key::RESCUE_COLUMN) else { return Ok(()) };
        match columns.iter().find(|column| column.name.eq_ignore_ascii_case(name)) {
            Some(Column { ty: ColumnType::Json | ColumnType::Text, nullable: true, .. }) => Ok(()),
            _ => Err(Error::new(format!("RESCUE_COLUMN needs a JSON column \"{name}\" that may be NULL"))
                .hint(format!("Add one: {}.", Column::new(name, ColumnType::Json).definition()))),
        }
    }

    /// For a column that is known by its name, and takes no part in matching.
    pub(crate) fn own_feed(&self, column: &str) -> Option<Feed> {
        let is = |name: &str| name.eq_ignore_ascii_case(column);
        let item = (self.settings.unnest.is_some() && is(ITEM_COLUMN)).then_some(Feed::Item);
        let rescue = self.settings.properties.given(key::RESCUE_COLUMN).filter(|name| is(name)).map(|_| Feed::Rescue);
        OriginColumn::named(column).map(OriginColumn::feed).or(item).or(rescue)
    }

    /// Those that end a result which has no table of its own.
    pub fn own_columns(&self) -> Vec<Column> {
        let rescue = self.settings.properties.given(key::RESCUE_COLUMN).map(|name| Column::new(name, ColumnType::Json));
        let origin = OriginColumn::for_topics(self.settings.topics.may_be_several()).map(OriginColumn::column);
        let item = self.settings.unnest.as_ref().map(|_| Column::new(ITEM_COLUMN, ColumnType::INTEGER));
        rescue.into_iter().chain(origin).chain(item).collect()
    }

    /// The names that no field's column may get.
    pub(crate) fn reserved_names(&self) -> Vec<String> {
        let origin = OriginColumn::ALL.map(OriginColumn::column);
        self.own_columns().into_iter().chain(origin).map(|column| column.name.to_ascii_lowercase()).collect()
    }

    /// Where a column's values come from.
    pub fn feed(&self, column: &Column, map: &FieldMap) -> Feed {
        let picked = || map.pick(&column.name).map_or(Feed::Nothing, |pick| self.matcher.feed(pick));
        self.own_feed(&column.name).unwrap_or_else(picked)
    }

    /// `columns` may be only some of those in the map. With `reads_all`, a side is read even if none of them needs it.
    pub fn layout(&self, columns: &[Column], map: &FieldMap, reads_all: bool) -> Arc<RowLayout> {
        self.layout_with(columns, map, reads_all, self.settings.conversions.clone())
    }

    pub(crate) fn layout_with(
        &self,
        columns: &[Column],
        map: &FieldMap,
        reads_all: bool,
        conversions: Conversions,
    ) -> Arc<RowLayout> {
        let fed = |column: &Column| FedColumn {
            column: column.clone(),
            feed: self.feed(column, map),
            is_inferred: map.is_inferred(column),
            has_default: self.matcher.has_default(&column.name),
        };
        let fed: Vec<_> = columns.iter().map(fed).collect();
        let mut wildcards = self.matcher.wildcard_paths(map);
        // A column that is still undecided must not hide the bad records that left it so.
        let reads_all = reads_all || map.columns.iter().any(|(_, pick)| *pick == Pick::Undecided);
        wildcards.retain(|wildcard| {
            reads_all
                || fed.iter().any(|column| matches!(&column.feed, Feed::Field(path) if path.side == wildcard.side))
        });
        // A field that has a column is never new, even where that column is not asked for.
        let mut history = FieldHistory::clone(&map.history);
        history.known.extend(map.columns.iter().filter_map(|(_, pick)| match self.matcher.feed(pick) {
            Feed::Field(path) => Some(path.to_string()),
            _ => None,
        }));
        let (formats, unnest) = (self.formats.clone(), self.settings.unnest.clone());
        let adds_fields = self.settings.on_new_field == OnNewField::Add;
        Arc::new(RowLayout::new(fed, RowRules { formats, wildcards, history, adds_fields, unnest, conversions }))
    }
}

/// Refuses `UNNEST` and `RESCUE_COLUMN` for a format that has nothing for them.
fn check_value_format(settings: &Settings, fields: FieldNaming) -> Result<()> {
    let (properties, format) = (&settings.properties, format_name(&settings.properties, Side::Value));
    let (place, hint) = (format!("values in the format '{format}'"), "Check RECORD_VALUE_FORMAT.");
    let can_be_unnested = match settings.unnest {
        Some(Unnest::Lines) => matches!(format, "json" | "json-schema" | "connect-json" | "csv" | "string"),
        _ => fields != FieldNaming::None,
    };
    if !can_be_unnested {
        properties.refuse(&[key::UNNEST], &place, "Only text has lines, and only a format with fields has lists.")?;
    }
    if fields == FieldNaming::None {
        properties.refuse(&[key::RESCUE_COLUMN], &place, hint)?;
    }
    Ok(())
}
