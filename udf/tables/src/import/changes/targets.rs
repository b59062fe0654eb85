//! The tables that a batch of changes goes to: their columns, their keys, and the DDL that they need.

use std::collections::BTreeMap;
use std::sync::Mutex;

use kafka_import_base::{Column, ColumnType, Error, Result, excerpt, quote};
use kafka_import_changes::{
    Destination, Layout, Mode, Options, Product, Router, SourceTable, State, Store, Survey, TableState, WHOLE_KEY,
    scope,
};
use kafka_import_codec::{OriginColumn, TimeOptions};
use kafka_import_engine::Settings;
use kafka_import_request::{OnNewField, key};

use super::catalog::Existing;
use super::history;
use crate::table::Table;

/// A table that changes go to, as the SQL needs it.
pub(crate) struct Target {
    pub table: Table,
    /// All that the import fills, which in a history are more than the layout's.
    pub columns: Vec<Column>,
    pub ddl: Vec<String>,
}

/// All that decides where changes go.
pub(super) struct Planner {
    pub settings: Settings,
    pub options: Options,
    pub into: Table,
    pub is_schema: bool,
    pub kafka_schema: String,
    pub existing: Vec<Existing>,
    pub state: State,
}

impl Router for Planner {
    type Target = Target;

    fn options(&self) -> &Options {
        &self.options
    }

    fn state(&self) -> &State {
        &self.state
    }

    fn times(&self) -> &TimeOptions {
        &self.settings.times
    }

    fn on_new_field(&self) -> OnNewField {
        self.settings.on_new_field
    }

    fn name_for<'a>(&'a self, source: &'a str) -> Option<&'a str> {
        self.options
            .takes(source)
            .then(|| if self.is_schema { self.options.target_name(source) } else { &self.into.name })
    }

    fn needs_survey(&self) -> bool {
        let state = self.state_of(&self.into.name);
        self.is_schema
            || self.settings.on_new_field == OnNewField::Add
            || state.is_incomplete
            || self
                .existing
                .first()
                .is_none_or(|existing| self.named_key(&self.into.name, Some(existing), &state).is_empty())
    }

    fn route(&self, survey: Survey) -> Result<Vec<(Target, Destination, Layout)>> {
        let mut sources: BTreeMap<String, (String, String, SourceTable)> = BTreeMap::new();
        if self.into.exists {
            sources.insert(scope(&self.into.name), (self.into.name.clone(), String::new(), SourceTable::default()));
        }
        for (source, seen) in survey.0 {
            let Some(name) = self.name_for(&source) else { continue };
            let known =
                sources.entry(scope(name)).or_insert_with(|| (name.to_owned(), source.clone(), SourceTable::default()));
            known.2.merge(seen);
        }
        let targets = sources.values().filter_map(|(name, source, seen)| self.target(name, source, seen).transpose());
        targets.collect()
    }
}

impl Planner {
    fn state_of(&self, name: &str) -> TableState {
        TableState { name: name.to_owned(), ..self.state.tables.get(&scope(name)).cloned().unwrap_or_default() }
    }

    /// `None` for a table of which nothing is known but that it is empty.
    fn target(&self, name: &str, source: &str, seen: &SourceTable) -> Result<Option<(Target, Destination, Layout)>> {
        let existing = self.existing.iter().find(|existing| existing.table.name.eq_ignore_ascii_case(name));
        let table = existing.map_or_else(|| self.into.beside(name), |existing| existing.table.clone());
        let mut state = TableState { name: table.name.clone(), ..self.state_of(name) };
        let is_history = self.options.mode == Mode::History;
        if existing.is_none() && !self.settings.properties.flag(key::CREATE_TABLE) {
            return Err(Error::new(format!(
                "there is no table {} for the changes to {}",
                table.shown(),
                excerpt(source)
            ))
            .hint("Create it, add CREATE_TABLE = 'true', or leave it out with EXCLUDE_TABLES."));
        }
        if let (Some(child), false) = (existing.and_then(|existing| existing.referenced_by.as_ref()), is_history) {
            return Err(Error::new(format!(
                "{} cannot be a replica, since a foreign key of \"{child}\" refers to it",
                table.shown()
            ))
            .detail(
                "DuckDB cannot replace a row that is referred to, nor delete one in the transaction that deletes \
                     its children.",
            )
            .hint(
                "Drop the foreign key. With CONSISTENCY = 'transaction', the source's own constraints hold here too.",
            ));
        }
        let mut key = self.named_key(if source.is_empty() { name } else { source }, existing, &state);
        if key.is_empty() {
            key.clone_from(&seen.key);
        }

        let mut columns = existing.map_or(Ok(Vec::new()), |existing| existing.columns.clone())?;
        let grows = existing.is_none() || state.is_incomplete || self.settings.on_new_field == OnNewField::Add;
        let added = if grows { new_columns(&table, seen, &key, is_history)? } else { Vec::new() };
        state.is_incomplete = (existing.is_none() || state.is_incomplete) && !seen.is_whole;
        let (mut ddl, mut notes) = (Vec::new(), Vec::new());
        let definitions = || added.iter().map(Column::definition);
        if existing.is_none() {
            if seen.columns.is_empty() {
                return Ok(None);
            }
            ddl.push(format!("CREATE TABLE {} ({})", table.sql_name(), definitions().collect::<Vec<_>>().join(", ")));
        } else if !added.is_empty() {
            ddl.extend(definitions().map(|column| format!("ALTER TABLE {} ADD COLUMN {column}", table.sql_name())));
            let names: Vec<_> = added.iter().map(|column| format!("{} {}", column.name, column.ty)).collect();
            notes.push(format!("columns were added: {}", names.join(", ")));
        }
        if seen.is_inferred && !added.is_empty() && matches!(self.options.product, Product::Debezium | Product::Dbvisit)
        {
            notes.push(
                "the records have no schema, so new columns keep decimals as base64 and times as numbers".to_owned(),
            );
        }
        columns.extend(added);

        let data = if is_history { history::data_columns(&table, &columns)? } else { columns.clone() };
        let key = key.iter().map(|name| key_place(&table, &data, name)).collect::<Result<Vec<_>>>()?;
        ddl.extend(self.keep_key(&table, &mut state, key.iter().map(|&place| &data[place]))?);
        let layout = Layout {
            name: table.shown(),
            unlisted: table.column_names().map(str::to_owned).collect(),
            store: Mutex::new(Store::new(&data)?),
            columns: data,
            key,
        };
        let destination = Destination { state, exists: table.exists, notes };
        Ok(Some((Target { table, columns, ddl }, destination, layout)))
    }

    /// The key that the user, the table or an earlier import gave.
    fn named_key(&self, name: &str, existing: Option<&Existing>, state: &TableState) -> Vec<String> {
        let lists = &self.options.key_columns;
        let given = lists.named(name).or_else(|| lists.of(&state.name));
        let primary = existing.map(|existing| &existing.primary_key[..]);
        let primary = primary.filter(|key| !key.is_empty() && self.options.mode == Mode::Replica);
        given.or(primary).map_or_else(|| state.key.iter().map(|(name, _)| name.clone()).collect(), <[_]>::to_vec)
    }

    /// The kept positions are by key, so they must follow a change of its types.
    fn keep_key<'a>(
        &self,
        table: &Table,
        state: &mut TableState,
        key: impl Iterator<Item = &'a Column>,
    ) -> Result<Vec<String>> {
        let key: Vec<_> = key.map(|column| (scope(&column.name), column.ty.to_string())).collect();
        let earlier = std::mem::replace(&mut state.key, key.clone());
        let Some(positions) = &state.positions else { return Ok(Vec::new()) };
        if !earlier.iter().map(|(name, _)| name).eq(key.iter().map(|(name, _)| name)) {
            return Err(Error::new(format!("the key of {} is not the one that its last import had", table.shown()))
                .hint("Raise SOURCE_GENERATION to drop the positions that were kept by the old key."));
        }
        let positions = format!("{}.{}", self.kafka_schema, quote::identifier(&positions.table));
        let changed = key.iter().zip(&earlier).enumerate().filter(|(_, (now, before))| now != before);
        Ok(changed.map(|(place, ((_, ty), _))| format!("ALTER TABLE {positions} ALTER k{place} TYPE {ty}")).collect())
    }
}

fn new_columns(table: &Table, seen: &SourceTable, key: &[String], is_history: bool) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for (name, ty) in &seen.columns {
        // A key without fields goes to the key column, whatever that is called.
        let name = if let (true, [own]) = (name == WHOLE_KEY && seen.key == [WHOLE_KEY], key) { own } else { name };
        let is_known = table
            .column_names()
            .chain(columns.iter().map(|column: &Column| &*column.name))
            .any(|known| known.eq_ignore_ascii_case(name));
        // A column that has been null throughout has no type yet, and no value to lose.
        if is_known || (table.exists && *ty == ColumnType::Unknown) {
            continue;
        }
        if name.is_empty() || name.contains('\0') || OriginColumn::named(name).is_some() {
            return Err(Error::new(format!(
                "{} cannot have a column \"{}\" for the source's values",
                table.shown(),
                excerpt(name)
            ))
            .hint("Create the table yourself, without that column, and leave ON_NEW_FIELD out."));
        }
        columns.push(Column::new(name, ty.clone().declarable()));
    }
    if table.name.is_empty() || table.name.contains('\0') {
        return Err(
            Error::new("a source table has a name that no table can have").hint("Leave it out with SOURCE_TABLES.")
        );
    }
    if is_history { history::with_own_columns(table, columns) } else { Ok(columns) }
}

fn key_place(table: &Table, columns: &[Column], name: &str) -> Result<usize> {
    let hint = "Check KEY_COLUMNS. By default it is the primary key, then the key that the stream names.";
    match columns.iter().position(|column| column.name.eq_ignore_ascii_case(name)) {
        Some(place)
            if columns[place].ty.is_nested()
                || matches!(columns[place].ty, ColumnType::Union(_))
                || OriginColumn::named(name).is_some() =>
        {
            Err(Error::new(format!("column \"{name}\" of {} cannot be part of a key", table.shown())).hint(hint))
        }
        Some(place) => Ok(place),
        None => {
            Err(Error::new(format!("{} has no column \"{}\" for its key", table.shown(), excerpt(name))).hint(hint))
        }
    }
}
