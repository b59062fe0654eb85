//! How a table's columns follow those of its source: new ones, their defaults, and ones that go.

use kafka_import_base::{Column, ColumnType, Error, Result, excerpt};
use kafka_import_changes::{Backfill, Flaw, Layout, Mode, Product, SourceColumn, SourceTable, TableState, WHOLE_KEY};
use kafka_import_codec::OriginColumn;
use kafka_import_request::{OnNewField, key};

use super::existing::Existing;
use super::history;
use super::targets::Planner;
use super::widening::{type_for, widen};
use crate::table::Table;

/// One table, and what the changes have shown of its source.
pub(super) struct Following<'a> {
    pub planner: &'a Planner,
    pub table: &'a Table,
    pub existing: Option<&'a Existing>,
    /// By earlier imports, and by this one.
    pub earlier: &'a SourceTable,
    pub seen: &'a SourceTable,
    pub key: &'a [String],
}

/// The columns that the import fills, and what it takes to have them.
#[derive(Default)]
pub(super) struct Followed {
    pub columns: Vec<Column>,
    pub ddl: Vec<String>,
    /// To a table that exists, after `ddl`.
    pub added: Vec<Column>,
    pub notes: Vec<String>,
}

impl Following<'_> {
    fn has(&self, name: &str) -> bool {
        self.table.column_names().any(|known| known.eq_ignore_ascii_case(name))
    }

    pub(super) fn columns(&self, state: &mut TableState) -> Result<Followed> {
        let (properties, table) = (&self.planner.settings.properties, self.table);
        // Version 1 did not keep which tables it made, but it gave none a primary key.
        state.is_made &=
            state.unrecorded_until == 0 || self.existing.is_none_or(|existing| existing.primary_key.is_empty());
        state.is_made |= self.existing.is_none();
        let on_new_field = match properties.given(key::ON_NEW_FIELD) {
            _ if self.existing.is_none() || state.is_incomplete => OnNewField::Add,
            None if state.is_made => OnNewField::Add,
            _ => self.planner.settings.on_new_field,
        };
        state.is_incomplete = (self.existing.is_none() || state.is_incomplete) && !self.seen.is_whole;

        let mut followed = Followed::default();
        if let Some(existing) = self.existing {
            followed.columns = existing.columns.clone()?;
            let widens =
                properties.given(key::WIDEN_COLUMNS).map_or(state.is_made, |_| properties.flag(key::WIDEN_COLUMNS));
            widen(self, widens, &mut followed)?;
        }
        let new = self.seen.columns.iter().filter(|column| !self.has(self.name_of(column)));
        let names = || new.clone().take(10).map(|column| excerpt(&column.name)).collect::<Vec<_>>().join(", ");
        let added = match on_new_field {
            OnNewField::Add => self.new_columns(new, &state.seen)?,
            _ if new.clone().next().is_none() => Vec::new(),
            OnNewField::Warn => {
                followed
                    .notes
                    .push(format!("new fields without a column were left out: {} (see ON_NEW_FIELD)", names()));
                Vec::new()
            }
            OnNewField::Fail => {
                return Err(Error::new(format!(
                    "the changes to {} have a new field, {}, and ON_NEW_FIELD is 'fail'",
                    table.shown(),
                    names()
                ))
                .hint("Add a column for it, or use ON_NEW_FIELD = 'add' or 'warn'."));
            }
        };
        let is_connect = self.seen.is_debezium || self.planner.options.product == Product::Dbvisit;
        let is_inferred = |column: &Column| self.seen.column(&column.name).is_some_and(|seen| !seen.is_declared);
        if is_connect && added.iter().any(is_inferred) {
            followed.notes.push(
                "the records have no schema, so new columns keep decimals as base64 and times as numbers".to_owned(),
            );
        }
        followed.columns.extend(added.iter().cloned());
        if self.existing.is_none() {
            let definitions: Vec<_> = added.iter().map(Column::definition).collect();
            followed.ddl.push(format!("CREATE TABLE {} ({})", table.sql_name(), definitions.join(", ")));
        } else if !added.is_empty() {
            let names: Vec<_> = added.iter().map(|column| format!("{} {}", column.name, column.ty)).collect();
            followed.notes.push(format!("columns were added: {}", names.join(", ")));
            followed.added = added;
        }
        self.find_replaced(state, &mut followed);
        // Fields of schemaless rows may be data, and then there is no end to them.
        let is_kept =
            |column: &SourceColumn| followed.columns.iter().any(|own| own.name.eq_ignore_ascii_case(&column.name));
        let lists_all_columns = state.seen.lists_all_columns;
        state.seen.columns.retain(|column| lists_all_columns || is_kept(column));
        Ok(followed)
    }

    /// A key without fields goes to the key column, whatever that is called.
    fn name_of<'c>(&'c self, column: &'c SourceColumn) -> &'c str {
        let is_whole_key = column.name == WHOLE_KEY && self.seen.keys.iter().any(|key| key.names == [WHOLE_KEY]);
        if let (true, [own]) = (is_whole_key, self.key) { own } else { &column.name }
    }

    fn new_columns<'c>(&self, new: impl Iterator<Item = &'c SourceColumn>, all: &SourceTable) -> Result<Vec<Column>> {
        if self.seen.has_too_many_columns {
            return Err(Error::new(format!(
                "the changes to {} have more than {} columns",
                self.table.shown(),
                self.seen.columns.len()
            )));
        }
        let mut columns: Vec<Column> = Vec::new();
        for column in new {
            let (name, ty) =
                (self.name_of(column), type_for(all.column(&column.name).unwrap_or(column), all.has_long_times));
            // A column that has been null throughout has no type yet, and no value to lose.
            if self.table.exists && ty == ColumnType::Unknown
                || columns.iter().any(|known| known.name.eq_ignore_ascii_case(name))
            {
                continue;
            }
            if name.is_empty() || name.contains('\0') || OriginColumn::named(name).is_some() {
                return Err(Error::new(format!(
                    "{} cannot have a column \"{}\" for the source's values",
                    self.table.shown(),
                    excerpt(name)
                ))
                .hint("Create the table yourself, without that column, and leave ON_NEW_FIELD out."));
            }
            columns.push(Column::new(name, ty.declarable()));
        }
        if self.planner.options.mode == Mode::History {
            history::with_own_columns(self.table, columns)
        } else {
            Ok(columns)
        }
    }

    /// Without DDL, a rename looks the same as a drop and an addition, and the rows that it did not touch tell neither.
    fn find_replaced(&self, state: &mut TableState, followed: &mut Followed) {
        let has = |name: &str| followed.columns.iter().any(|column| column.name.eq_ignore_ascii_case(name));
        state.flaws.retain(|flaw| match flaw {
            Flaw::Replaced { gone: column, .. } | Flaw::Unfilled { column } => has(column),
            Flaw::StaleRows | Flaw::Successor { .. } => true,
        });
        let (all, mut found) = (&state.seen, Vec::new());
        for came in
            all.columns.iter().filter(|column| all.lists_all_columns && self.earlier.column(&column.name).is_none())
        {
            let went = |gone: &&Column| match all.column(&gone.name) {
                Some(gone) => {
                    came.absent_at.is_some_and(|absent| absent <= gone.last_at) && Some(gone.last_at) < all.last_at
                }
                // Version 1 did not keep the source's columns, but a table that it made has them.
                None => {
                    state.is_made
                        && self.earlier.columns.is_empty()
                        && self.table.exists
                        && !self.has(&came.name)
                        && self.planner.options.mode == Mode::Replica
                        && state.unrecorded_until > 0
                }
            };
            let is_data =
                |column: &&Column| OriginColumn::named(&column.name).is_none() && !column.name.starts_with("__");
            let gone = followed
                .columns
                .iter()
                .filter(is_data)
                .filter(|gone| !gone.name.eq_ignore_ascii_case(&came.name))
                .find(went);
            found.extend(gone.map(|gone| Flaw::Replaced { gone: gone.name.clone(), came: came.name.clone() }));
        }
        match self.planner.options.mode {
            Mode::Replica => found.into_iter().for_each(|flaw| state.add_flaw(flaw)),
            Mode::History => followed.notes.extend(found.iter().map(super::report::cause)),
        }
    }

    /// Gives the layout what depends on the source's earlier columns. Says which of its backfills the table's rows get.
    pub(super) fn fill_in(&self, layout: &mut Layout, added: &[Column], state: &mut TableState) -> Vec<usize> {
        let (mut filled, is_debezium) = (Vec::new(), state.seen.is_debezium);
        for (place, column) in layout.columns.iter().enumerate() {
            let Some(source) =
                state.seen.columns.iter_mut().find(|source| source.name.eq_ignore_ascii_case(&column.name))
            else {
                continue;
            };
            if source.types.contains(&ColumnType::Float)
                && source.types.contains(&ColumnType::Double)
                && column.ty == ColumnType::Double
            {
                layout.widened_floats.push(place);
            }
            let is_added = added.iter().any(|added| added.name == column.name);
            let earlier = self.earlier.column(&column.name);
            if is_added && earlier.is_none() {
                source.absent_at.get_or_insert(source.first_at);
            }
            // Its values were left out until now, so the default is not what the rows have.
            let was_left_out = is_added && earlier.is_some_and(|earlier| earlier.types != [ColumnType::Unknown]);
            let is_computed = is_debezium
                && source.default.as_deref().is_some_and(|default| stands_for_expression(default, &column.ty));
            if let Some(default) = source.default.clone().filter(|_| source.absent_at.is_some() && !is_computed) {
                filled.extend((is_added && !was_left_out).then_some(layout.backfills.len()));
                layout.backfills.push(Backfill { column: place, default, added: source.first });
            }
            let has_come = earlier.is_none() && source.absent_at.is_some();
            let is_replacement =
                state.flaws.iter().any(|flaw| matches!(flaw, Flaw::Replaced { came, .. } if *came == source.name));
            if is_debezium
                && !is_replacement
                && (was_left_out || has_come && (is_computed || source.is_required && source.default.is_none()))
            {
                state.add_flaw(Flaw::Unfilled { column: column.name.clone() });
            }
        }
        filled
    }
}

/// For a default such as `now()` or `gen_random_uuid()`, Debezium's schema has the zero of the type.
fn stands_for_expression(default: &str, ty: &ColumnType) -> bool {
    let is_zero = |text: &str| text.chars().all(|character| "\"0:.-+TZ".contains(character));
    match ty {
        ColumnType::Date | ColumnType::Timestamp { .. } => default.strip_prefix("\"1970-01-01").is_some_and(is_zero),
        ColumnType::Uuid => is_zero(default),
        _ => false,
    }
}
