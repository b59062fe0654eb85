//! A table's key: the user's, or the one that the stream names, which may change.

use kafka_import_base::{Column, ColumnType, Error, Result, excerpt, quote};
use kafka_import_changes::{Layout, Mode, SourceTable, State, StreamKey, TableState, scope};
use kafka_import_codec::OriginColumn;

use super::existing::Existing;
use super::targets::Planner;
use crate::table::Table;

#[derive(Default)]
pub(super) struct Key {
    pub names: Vec<String>,
    is_bag: bool,
    /// When the stream first named it, if that is in this import and it has gained a column.
    grew_at: Option<u64>,
}

/// Whether `key` has all of `part`, and that is a key.
fn includes(key: &[String], part: &[String]) -> bool {
    !part.is_empty() && part.iter().all(|name| key.iter().any(|own| own.eq_ignore_ascii_case(name)))
}

impl Planner {
    /// `seen` is what this import has shown, which `state` has taken in.
    pub(super) fn choose_key(
        &self,
        table: &Table,
        source: &str,
        existing: Option<&Existing>,
        state: &TableState,
        seen: &SourceTable,
    ) -> Result<Key> {
        let (lists, named, is_history) =
            (&self.options.key_columns, &state.seen.keys, self.options.mode == Mode::History);
        let primary = existing.map(|existing| &existing.primary_key[..]).filter(|key| !key.is_empty() && !is_history);
        let given = lists.named(source).or_else(|| lists.of(&state.name)).or(primary);
        let kept: Vec<_> = state.key.iter().filter(|_| !state.is_bag).map(|(name, _)| name.clone()).collect();
        let first = named.first().filter(|_| kept.is_empty() && !state.is_bag).map(|key| &key.names[..]);
        let mut key = Key { names: given.or(first).unwrap_or(&kept).to_vec(), ..Key::default() };
        if is_history {
            return Ok(key);
        }
        if key.names.is_empty() {
            // A table that gains a key is a bag for as long as changes without it come.
            let gained = named.last().filter(|_| seen.keys.iter().all(|key| !key.names.is_empty()));
            key.names = gained.map(|key| key.names.clone()).unwrap_or_default();
            key.is_bag = key.names.is_empty() && (state.is_bag || !named.is_empty());
            return Ok(key);
        }
        // The table's key stays unique for as long as it includes the source's.
        let mut was_unique = given.is_none() && named.first().is_some_and(|first| includes(&first.names, &key.names));
        for StreamKey { names, first_at } in named {
            if includes(&key.names, names) {
                was_unique = true;
            } else if was_unique && given.is_none() && includes(names, &key.names) {
                key = Key { names: names.clone(), is_bag: false, grew_at: Some(first_at.0) };
            } else if was_unique
                && (given.is_none() || !names.is_empty())
                && named.last().is_some_and(|last| !includes(&key.names, &last.names))
            {
                return Err(no_longer_unique(table, &key.names, names));
            }
        }
        Ok(key)
    }

    /// Gives the layout its key. The kept positions are by key, so they follow its types, and go if it is another.
    pub(super) fn keep_key(
        &self,
        table: &Table,
        key: &Key,
        layout: &mut Layout,
        state: &mut TableState,
        whole: &mut State,
    ) -> Result<Vec<String>> {
        let columns = &layout.columns;
        if key.is_bag && !table.has_row_ids() {
            return Err(Error::new(format!(
                "{} has no key, and its column \"rowid\" hides DuckDB's own",
                table.shown()
            ))
            .hint("Name a key in KEY_COLUMNS."));
        }
        layout.key = match key.is_bag {
            true => (0..columns.len()).filter(|&place| state.seen.column(&columns[place].name).is_some()).collect(),
            false => key.names.iter().map(|name| key_place(table, columns, name)).collect::<Result<_>>()?,
        };
        (layout.is_bag, layout.key_grew_at) = (key.is_bag, key.grew_at);
        let own = layout
            .key
            .iter()
            .filter(|_| !key.is_bag)
            .map(|&place| (scope(&columns[place].name), columns[place].ty.to_string()));
        let earlier = std::mem::replace(&mut state.key, own.collect());
        state.is_bag = key.is_bag;
        let Some(positions) = state.positions.as_ref().filter(|_| self.options.mode == Mode::Replica) else {
            return Ok(Vec::new());
        };
        if !earlier.iter().map(|(name, _)| name).eq(state.key.iter().map(|(name, _)| name)) {
            whole.obsolete_positions.extend(state.positions.take().map(|positions| positions.table));
            state.snapshot = None;
            return Ok(Vec::new());
        }
        let positions = format!("{}.{}", self.kafka_schema, quote::identifier(&positions.table));
        let changed = state.key.iter().zip(&earlier).enumerate().filter(|(_, (now, before))| now != before);
        Ok(changed.map(|(place, ((_, ty), _))| format!("ALTER TABLE {positions} ALTER k{place} TYPE {ty}")).collect())
    }
}

fn no_longer_unique(table: &Table, key: &[String], now: &[String]) -> Error {
    let now =
        if now.is_empty() { "has none any more".to_owned() } else { format!("now has ({})", excerpt(&now.join(", "))) };
    Error::new(format!("the key of {} is ({}), and its source {now}", table.shown(), excerpt(&key.join(", "))))
        .detail("Two rows of the source could overwrite each other.")
        .hint("Name a key that is unique in KEY_COLUMNS, and drop a primary key that is not. Or fill the table afresh from a new snapshot.")
}

fn key_place(table: &Table, columns: &[Column], name: &str) -> Result<usize> {
    let hint = "Check KEY_COLUMNS. By default it is the primary key, then the key that the stream names.";
    let is_unfit =
        |ty: &ColumnType| ty.is_nested() || matches!(ty, ColumnType::Union(_)) || OriginColumn::named(name).is_some();
    match columns.iter().position(|column| column.name.eq_ignore_ascii_case(name)) {
        Some(place) if is_unfit(&columns[place].ty) => {
            Err(Error::new(format!("column \"{name}\" of {} cannot be part of a key", table.shown())).hint(hint))
        }
        Some(place) => Ok(place),
        None => {
            Err(Error::new(format!("{} has no column \"{}\" for its key", table.shown(), excerpt(name))).hint(hint))
        }
    }
}
