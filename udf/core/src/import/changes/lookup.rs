//! Asks the database what the fold has to know: kept positions, applied ids, and which rows there are.

use std::collections::{BTreeSet, HashSet};

use super::read::{Batch, Changed};
use super::sheet::{Sheet, Sheets};
use super::state::{TRANSACTIONS, scope};
use super::{Run, out_of_order};
use crate::Result;
use crate::cdc::change::{Operation, Order, Position};
use crate::cdc::store::RowRef;
use crate::format::scalar::Scalar;
use crate::sql::{fill, quote};
use crate::types::{Column, ColumnType};

/// The ids that were asked for, each with its table; a transaction's has none.
#[derive(Default)]
pub struct Asked(Vec<(Option<u32>, String)>);

#[derive(Default, Clone)]
struct Wanted {
    positions: Vec<u32>,
    lowest: Option<Position>,
    rows: Vec<u32>,
}

impl Changed {
    /// A sheet of these keys, with columns `k0`, `k1` and so on.
    pub fn key_sheet(&self, keys: impl Iterator<Item = u32>) -> Sheet {
        let mut sheet = Sheet::default();
        self.add_keys(&mut sheet, keys);
        sheet
    }

    pub fn add_keys(&self, sheet: &mut Sheet, keys: impl Iterator<Item = u32>) {
        let rows: std::sync::Arc<[RowRef]> = keys.map(|key| self.key_rows[key as usize]).collect();
        for (number, &place) in self.key.iter().enumerate() {
            sheet.pick(Column::new(format!("k{number}"), self.columns[place].ty.clone()), &self.store, place, &rows);
        }
    }

    pub fn key_names(&self) -> String {
        (0..self.key.len()).map(|number| format!("k{number}")).collect::<Vec<_>>().join(", ")
    }

    /// Joins the table, as `stored`, with a sheet of keys, as `given`.
    pub fn same_key(&self) -> String {
        let same = |(number, &place): (usize, &usize)| {
            format!("stored.{} = given.k{number}", quote::identifier(&self.columns[place].name))
        };
        self.key.iter().enumerate().map(same).collect::<Vec<_>>().join(" AND ")
    }

    fn numbered_keys(&self, mut keys: Vec<u32>, sheets: &mut Sheets) -> Result<String> {
        keys.sort_unstable();
        keys.dedup();
        let mut sheet = self.key_sheet(keys.iter().copied());
        sheet.add("number", ColumnType::BIGINT, &keys, |&key| Some(Scalar::Int(key.into())))?;
        Ok(sheets.add(sheet))
    }
}

impl Run {
    pub(super) fn keys_query(&mut self) -> Result<String> {
        let (kafka, has_books) = (self.kafka_schema(), self.stored.changes.is_some());
        let (is_filed, scope) = (self.filing.filed.condition(), self.applied_scope());
        let replication = self.replication_mut()?;
        let (batch, sheets) = (replication.batch.as_mut().ok_or_else(out_of_order)?, &mut replication.sheets);
        let mut selects = vec!["SELECT '' AS line WHERE false".to_owned()];
        for (place, (table, wanted)) in batch.tables.iter().zip(batch.wanted()).enumerate() {
            let place = place.to_string();
            if let (Some(positions), Some(lowest)) = (&table.target.state.positions, wanted.lowest) {
                let positions = format!("{kafka}.{}", quote::identifier(&positions.table));
                let (keys, lowest) =
                    (table.numbered_keys(wanted.positions, sheets)?, quote::literal(&lowest.major.to_string()));
                let values = [
                    ("place", &*place),
                    ("keys", &keys),
                    ("positions", &positions),
                    ("key", &table.key_names()),
                    ("lowest", &lowest),
                ];
                selects.push(fill(include_str!("../../sql/changes/known_positions.sql"), &values));
            }
            let has_key =
                |&place: &usize| table.target.table.column_names().any(|name| name == table.columns[place].name);
            if !wanted.rows.is_empty() && table.key.iter().all(has_key) {
                let (keys, name) = (table.numbered_keys(wanted.rows, sheets)?, table.target.table.sql_name());
                let values = [("place", &*place), ("keys", &keys), ("table", &name), ("same_key", &table.same_key())];
                selects.push(fill(include_str!("../../sql/changes/known_rows.sql"), &values));
            }
        }

        let scopes = batch.scopes();
        let is_kept =
            |table: Option<u32>| !replication.forgotten_scopes.iter().any(|name| name == scope_of(&scopes, table));
        let ids: Vec<_> = batch.ids().into_iter().filter(|(table, _)| has_books && is_kept(*table)).collect();
        if !ids.is_empty() {
            let mut sheet = id_sheet(&scopes, &ids)?;
            sheet.add("number", ColumnType::BIGINT, &Vec::from_iter(0..ids.len() as i64), |&number| {
                Some(Scalar::Int(number))
            })?;
            let values = [("ids", &*sheets.add(sheet)), ("kafka", &kafka), ("is_filed", &is_filed), ("scope", &scope)];
            selects.push(fill(include_str!("../../sql/changes/known_ids.sql"), &values));
        }
        batch.asked = Asked(ids.into_iter().map(|(table, id)| (table, id.to_owned())).collect());
        Ok(format!("SELECT string_agg(line, ',') FROM ({})", selects.join("\nUNION ALL\n")))
    }
}

fn scope_of(scopes: &[String], table: Option<u32>) -> &str {
    table.map_or(TRANSACTIONS, |table| &scopes[table as usize])
}

pub fn id_sheet(scopes: &[String], ids: &[(Option<u32>, &str)]) -> Result<Sheet> {
    let mut sheet = Sheet::default();
    sheet.add_with("scope", ColumnType::Text, ids, |column, (table, _)| {
        column.push(Scalar::Text(scope_of(scopes, *table)))
    })?;
    sheet.add("id", ColumnType::Text, ids, |(_, id)| Some(Scalar::Text(id)))?;
    Ok(sheet)
}

impl Batch {
    pub fn scopes(&self) -> Vec<String> {
        self.tables.iter().map(|table| scope(&table.target.table.name)).collect()
    }

    pub fn transaction_ids(&self) -> BTreeSet<&str> {
        let of_changes = self.entries.iter().filter_map(|entry| Some(entry.member()?.of.id.as_str()));
        of_changes.chain(self.commits.iter().map(|(_, commit)| commit.id.as_str())).collect()
    }

    fn ids(&self) -> Vec<(Option<u32>, &str)> {
        let of_changes = self.entries.iter().filter_map(|entry| Some((Some(entry.table?), entry.id()?)));
        let of_transactions = if self.options.whole_transactions { self.transaction_ids() } else { BTreeSet::new() };
        of_changes.chain(of_transactions.into_iter().map(|id| (None, id))).collect()
    }

    fn wanted(&self) -> Vec<Wanted> {
        let mut wanted = vec![Wanted::default(); self.tables.len()];
        for entry in self.entries.iter().filter(|entry| entry.fault().is_none()) {
            let Some(place) = entry.table else { continue };
            let (table, wanted) = (&self.tables[place as usize], &mut wanted[place as usize]);
            if entry.has_key() {
                wanted.rows.extend(table.fold.rows_needed(entry));
            }
            let highest = table.target.state.positions.as_ref().map(|positions| positions.highest);
            if entry.order == Order::Unknown || highest.is_none_or(|highest| entry.position > highest) {
                continue;
            }
            wanted.lowest = Some(wanted.lowest.map_or(entry.position, |lowest| lowest.min(entry.position)));
            if entry.operation != Operation::Truncate {
                wanted.positions.extend([Some(entry.key), entry.other_key].into_iter().flatten());
            } else if entry.position > table.fold.truncated_at {
                // Any row may be newer than a truncate that comes late.
                wanted.positions = (0..table.key_rows.len() as u32).collect();
            }
        }
        wanted
    }

    /// Tells the folds what the database answered, and returns the transactions that were applied before.
    pub fn take_answer(&mut self, answer: &str) -> Result<HashSet<String>> {
        let mut transactions = HashSet::new();
        let mut take = |line: &str| {
            let mut words = line.split(' ');
            let (kind, place, number) =
                (words.next()?, words.next()?.parse::<usize>().ok()?, words.next()?.parse::<u32>().ok()?);
            if kind == "id" {
                match self.asked.0.get(number as usize)? {
                    (Some(table), id) => self.tables[*table as usize].fold.know_id(id),
                    (None, id) => drop(transactions.insert(id.clone())),
                }
                return Some(());
            }
            let fold = &mut self.tables.get_mut(place).filter(|table| (number as usize) < table.key_rows.len())?.fold;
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
