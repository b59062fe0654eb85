//! A history's rows as Debezium's envelopes.

use kafka_import_base::{Error, Result, fill, quote};
use kafka_import_engine::{CHANGE_COLUMNS, OriginColumn, Publish, find_column};
use kafka_import_request::{Export, ExportSource, key};

use crate::history_columns::{self, OPERATION, POSITION, SEQUENCE, TIME, TRANSACTION, UNSENT, is_own, without_before};

/// What a history has, as far as its envelopes need it.
pub(super) struct History {
    /// Those of the source's table.
    columns: Vec<SourceColumn>,
    /// The places of the key's columns.
    key: Vec<usize>,
    /// Those of a history's own columns that it may lack, and does.
    missing: Vec<&'static str>,
    topic: String,
    table: String,
    placeholder: String,
}

struct SourceColumn {
    name: String,
    ty: String,
    has_before: bool,
}

impl History {
    /// `columns` are the history's names and types.
    pub(super) fn new(export: &Export, request: &Publish, columns: &[(String, String)]) -> Result<Self> {
        let is_there = |wanted: &str| columns.iter().any(|(name, _)| name.eq_ignore_ascii_case(wanted));
        if !(is_there(SEQUENCE) && is_there(OPERATION)) {
            return Err(Error::new(
                "CDC_FORMAT exports a history, which has the columns cdc_sequence and cdc_operation",
            )
            .hint("An import with CDC_MODE = 'history' fills one."));
        }
        let is_of_source = |name: &str| {
            !is_own(name)
                && OriginColumn::named(&name.to_ascii_lowercase()).is_none()
                && !without_before(name).is_some_and(is_there)
        };
        let column = |(name, ty): &(String, String)| SourceColumn {
            name: name.clone(),
            ty: ty.clone(),
            has_before: is_there(&history_columns::before(name)),
        };
        let columns = Vec::from_iter(columns.iter().filter(|(name, _)| is_of_source(name)).map(column));
        let place = |name: &String| find_column(columns.iter().map(|column| &*column.name), key::KEY_COLUMNS, name);
        let table = match &export.source {
            ExportSource::Table { name, .. } => name.parts.last().map(String::as_str),
            ExportSource::Query(_) => request.topic.rsplit('.').next(),
        };
        Ok(Self {
            key: request.key_columns.iter().map(place).collect::<Result<_>>()?,
            columns,
            missing: [TIME, POSITION, TRANSACTION, UNSENT].into_iter().filter(|own| !is_there(own)).collect(),
            topic: request.topic.clone(),
            table: table.unwrap_or_default().to_owned(),
            placeholder: request.properties.get(key::UNAVAILABLE_VALUE).unwrap_or_default().to_owned(),
        })
    }

    /// An aggregate for the columns that some of the changes have left out.
    pub(super) fn unsent_in_group(&self) -> Option<&'static str> {
        (!self.missing.contains(&UNSENT))
            .then_some("list_distinct(flatten(list(DISTINCT cdc_unsent) FILTER (cdc_operation <> 'delete')))")
    }

    /// For the changes where `is_new`. Those among them that lack one of the `unsent` columns get it from earlier ones.
    pub(super) fn query(&self, source: &str, is_new: &str, unsent: &[String]) -> String {
        let own = |name: &str, ty: &str| format!("{}::{ty}", if self.missing.contains(&name) { "NULL" } else { name });
        let each = |make: &dyn Fn(usize, &SourceColumn) -> String| {
            Vec::from_iter(self.columns.iter().enumerate().map(|(place, column)| make(place, column))).join(", ")
        };
        let image = |value: &dyn Fn(usize) -> String| {
            format!("{{{}}}", each(&|place, column| format!("{}: {}", quote::literal(&column.name), value(place))))
        };
        let key = |value: &dyn Fn(usize) -> String| {
            let members = self
                .key
                .iter()
                .map(|&place| format!("{}: {}", quote::literal(&self.columns[place].name), value(place)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        };
        let (after, old) = (|place| format!("c{place}"), |place| format!("coalesce(b{place}, c{place})"));
        let before = |place| if self.key.contains(&place) { old(place) } else { format!("b{place}") };
        let numbered = each(&|place, column| {
            let name = quote::identifier(&column.name);
            let before = if column.has_before {
                quote::identifier(&history_columns::before(&column.name))
            } else {
                format!("if(false, {name}, NULL)")
            };
            format!("{name} AS c{place}, {before} AS b{place}")
        });
        let others = (0..self.columns.len()).filter(|place| !self.key.contains(place));
        let has_before = String::from_iter(others.map(|place| format!(" OR b{place} IS NOT NULL")));
        let values = [
            ("source", source),
            ("time", &own(TIME, "TIMESTAMPTZ")),
            ("position", &own(POSITION, "VARCHAR")),
            ("transaction", &own(TRANSACTION, "VARCHAR")),
            ("unsent", &own(UNSENT, "VARCHAR[]")),
            ("numbered", &numbered),
            ("key", &key(&after)),
            ("old_key", &key(&old)),
            ("has_before", &has_before),
            ("whole", &self.made_whole(unsent)),
            ("is_new", is_new),
            ("before", &image(&before)),
            ("after", &image(&after)),
            ("topic", &quote::literal(&self.topic)),
            ("table", &quote::literal(&self.table)),
            ("version", &quote::literal(env!("CARGO_PKG_VERSION"))),
            ("columns", &CHANGE_COLUMNS.map(quote::identifier).join(", ")),
        ];
        fill(include_str!("../sql/export/envelopes.sql"), &values)
    }

    /// A query for `kafka_changes`, with the last value that the row had in the place of each that was not sent.
    fn made_whole(&self, unsent: &[String]) -> String {
        let lacking = self.columns.iter().enumerate().filter(|(_, column)| unsent.contains(&column.name));
        let (known, replaced): (String, Vec<_>) = lacking
            .map(|(place, SourceColumn { name, ty, .. })| {
                let (is_unsent, text) = (format!("list_contains(unsent, {})", quote::literal(name)), quote::literal(&self.placeholder));
                let fact = quote::literal(&format!(" lacks column \"{name}\", and no earlier change of its row has it. Start the history with a snapshot."));
                let unknown = match &**ty {
                    "VARCHAR" => text,
                    "BLOB" => format!("encode({text})"),
                    _ => format!("error('change ' || seq || {fact})"),
                };
                let value = format!("CASE WHEN known{place} IS NOT NULL THEN known{place}.value ELSE {unknown} END");
                let is_filled = format!("op <> 'delete' AND {is_unsent}");
                (
                    format!(", last_value(if(op = 'delete' OR {is_unsent}, NULL, {{value: c{place}}}) IGNORE NULLS) OVER lineage AS known{place}"),
                    format!("if({is_filled}, {value}, c{place}) AS c{place}, if({is_filled}, {value}, b{place}) AS b{place}"),
                )
            })
            .unzip();
        if replaced.is_empty() {
            return "FROM kafka_changes".to_owned();
        }
        fill(include_str!("../sql/export/made_whole.sql"), &[("known", &*known), ("replaced", &*replaced.join(", "))])
    }
}
