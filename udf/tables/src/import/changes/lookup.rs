//! Asks the database what the fold has to know: kept positions, applied ids, and which rows there are.

use std::collections::HashSet;

use kafka_import_base::{Column, ColumnType, Result, fill, quote};
use kafka_import_changes::{Batch, Changed, Position, RowRef, TRANSACTIONS};
use kafka_import_codec::Scalar;

use super::read::ReadChanges;
use super::row_set::{RowSet, RowSets};
use crate::import::{Inspected, out_of_order};

/// A query that is under way.
pub(crate) struct Lookup {
    /// The ids that were asked for, each with its table; a transaction's has none.
    asked: Vec<(Option<u32>, String)>,
    pub row_sets: RowSets,
}

impl Lookup {
    /// With its query.
    pub(crate) fn new(
        run: &Inspected,
        ReadChanges { replicas, batch, targets, .. }: &ReadChanges,
    ) -> Result<(Self, String)> {
        let (kafka, has_books) = (run.kafka_schema(), run.stored.changes.is_some());
        let (is_filed, scope, mut row_sets) = (run.filing.filed.condition(), run.applied_scope(), RowSets::default());
        let mut selects = vec!["SELECT '' AS line WHERE false".to_owned()];
        for (place, ((table, target), wanted)) in batch.tables.iter().zip(targets).zip(batch.wanted()).enumerate() {
            let place = place.to_string();
            if let (Some(positions), Some(lowest)) = (&table.state.positions, wanted.lowest) {
                let positions = format!("{kafka}.{}", quote::identifier(&positions.table));
                let (keys, lowest) =
                    (numbered_keys(table, wanted.positions, &mut row_sets)?, quote::literal(&lowest.major.to_string()));
                let values = [
                    ("place", &*place),
                    ("keys", &keys),
                    ("positions", &positions),
                    ("key", &key_names(table)),
                    ("lowest", &lowest),
                ];
                selects.push(fill(include_str!("../../sql/changes/known_positions.sql"), &values));
            }
            let has_key = |&place: &usize| target.table.column_names().any(|name| name == table.columns[place].name);
            if !wanted.rows.is_empty() && table.key.iter().all(has_key) {
                let (keys, name) = (numbered_keys(table, wanted.rows, &mut row_sets)?, target.table.sql_name());
                let values = [("place", &*place), ("keys", &keys), ("table", &name), ("same_key", &same_key(table))];
                selects.push(fill(include_str!("../../sql/changes/known_rows.sql"), &values));
            }
        }

        let scopes = batch.scopes();
        let is_kept =
            |table: Option<u32>| !replicas.forgotten_scopes.iter().any(|name| name == scope_of(&scopes, table));
        let ids: Vec<_> = batch.ids().into_iter().filter(|(table, _)| has_books && is_kept(*table)).collect();
        if !ids.is_empty() {
            let mut row_set = id_row_set(&scopes, &ids)?;
            row_set.add("number", ColumnType::BIGINT, &Vec::from_iter(0..ids.len() as i64), |&number| {
                Some(Scalar::Int(number))
            })?;
            let values =
                [("ids", &*row_sets.add(row_set)), ("kafka", &kafka), ("is_filed", &is_filed), ("scope", &scope)];
            selects.push(fill(include_str!("../../sql/changes/known_ids.sql"), &values));
        }
        let asked = ids.into_iter().map(|(table, id)| (table, id.to_owned())).collect();
        Ok((Self { asked, row_sets }, format!("SELECT string_agg(line, ',') FROM ({})", selects.join("\nUNION ALL\n"))))
    }

    /// Tells the folds what the database answered, and returns the transactions that were applied before.
    pub(crate) fn take_answer(&self, batch: &mut Batch, answer: &str) -> Result<HashSet<String>> {
        let mut transactions = HashSet::new();
        let mut take = |line: &str| {
            let mut words = line.split(' ');
            let (kind, place, number) =
                (words.next()?, words.next()?.parse::<usize>().ok()?, words.next()?.parse::<u32>().ok()?);
            if kind == "id" {
                match self.asked.get(number as usize)? {
                    (Some(table), id) => batch.tables[*table as usize].fold.know_id(id),
                    (None, id) => drop(transactions.insert(id.clone())),
                }
                return Some(());
            }
            let fold = &mut batch.tables.get_mut(place).filter(|table| (number as usize) < table.key_rows.len())?.fold;
            if kind == "row" {
                fold.know_row(number);
            } else {
                let position = Position { major: words.next()?.parse().ok()?, minor: words.next()?.parse().ok()? };
                fold.know_position(number, position, words.next()? == "true");
            }
            Some(())
        };
        answer.split_terminator(',').try_for_each(|line| take(line).ok_or_else(out_of_order))?;
        Ok(transactions)
    }
}

fn scope_of(scopes: &[String], table: Option<u32>) -> &str {
    table.map_or(TRANSACTIONS, |table| &scopes[table as usize])
}

pub(super) fn id_row_set(scopes: &[String], ids: &[(Option<u32>, &str)]) -> Result<RowSet> {
    let mut row_set = RowSet::default();
    row_set.add_with("scope", ColumnType::Text, ids, |column, (table, _)| {
        column.push(Scalar::Text(scope_of(scopes, *table)))
    })?;
    row_set.add("id", ColumnType::Text, ids, |(_, id)| Some(Scalar::Text(id)))?;
    Ok(row_set)
}

/// A row set of these keys, with columns `k0`, `k1` and so on.
pub(super) fn key_row_set(changed: &Changed, keys: impl Iterator<Item = u32>) -> RowSet {
    let mut row_set = RowSet::default();
    add_keys(changed, &mut row_set, keys);
    row_set
}

pub(super) fn add_keys(changed: &Changed, row_set: &mut RowSet, keys: impl Iterator<Item = u32>) {
    let rows: std::sync::Arc<[RowRef]> = keys.map(|key| changed.key_rows[key as usize]).collect();
    for (number, &place) in changed.key.iter().enumerate() {
        row_set.pick(
            Column::new(format!("k{number}"), changed.columns[place].ty.clone()),
            &changed.store,
            place,
            &rows,
        );
    }
}

pub(super) fn key_names(changed: &Changed) -> String {
    (0..changed.key.len()).map(|number| format!("k{number}")).collect::<Vec<_>>().join(", ")
}

/// Joins the table, as `stored`, with a row set of keys, as `given`.
pub(super) fn same_key(changed: &Changed) -> String {
    let same = |(number, &place): (usize, &usize)| {
        format!("stored.{} = given.k{number}", quote::identifier(&changed.columns[place].name))
    };
    changed.key.iter().enumerate().map(same).collect::<Vec<_>>().join(" AND ")
}

fn numbered_keys(changed: &Changed, mut keys: Vec<u32>, row_sets: &mut RowSets) -> Result<String> {
    keys.sort_unstable();
    keys.dedup();
    let mut row_set = key_row_set(changed, keys.iter().copied());
    row_set.add("number", ColumnType::BIGINT, &keys, |&key| Some(Scalar::Int(key.into())))?;
    Ok(row_sets.add(row_set))
}
