//! The columns of `CDC_MODE = 'history'`: its own, the source's after each change, and the source's before it.

use std::collections::HashSet;

use kafka_import_base::{Column, Error, Result, quote};
use kafka_import_changes::Layout;
use kafka_import_codec::OriginColumn;

use super::existing::StoredTable;
use super::targets::Target;
use crate::history_columns::{
    OPERATION, POSITION, SEQUENCE, TIME, TRANSACTION, UNSENT, before, is_own, own_columns, without_before,
};
use crate::table::Table;

fn find(columns: &[Column], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
}

fn before_of(columns: &[Column], name: &str) -> Option<usize> {
    find(columns, without_before(name)?)
}

/// What a table gets for some columns of the source.
pub(super) fn with_own_columns(table: &Table, data: Vec<Column>) -> Result<Vec<Column>> {
    let earlier: Vec<_> = data.iter().map(|column| Column::new(before(&column.name), column.ty.clone())).collect();
    let own = own_columns().into_iter().filter(|_| !table.exists);
    let columns: Vec<_> = own.chain(data).chain(earlier).collect();
    let mut names: HashSet<_> = table.column_names().map(str::to_ascii_lowercase).collect();
    match columns.iter().find(|column| !names.insert(column.name.to_ascii_lowercase())) {
        Some(column) => {
            Err(Error::new(format!("the history in {} would have two columns \"{}\"", table.shown(), column.name))
                .hint("Create the table yourself, without the source's column of that name."))
        }
        None => Ok(columns),
    }
}

/// Those that take the source's values.
pub(super) fn data_columns(table: &Table, columns: &[Column]) -> Result<Vec<Column>> {
    if find(columns, OPERATION).is_none() {
        return Err(Error::new(format!("{} has no column cdc_operation, which a history needs", table.shown()))
            .hint("Add cdc_sequence BIGINT and cdc_operation VARCHAR, or let CREATE_TABLE = 'true' make the table."));
    }
    let is_data = |column: &&Column| !is_own(&column.name) && before_of(columns, &column.name).is_none();
    Ok(columns.iter().filter(is_data).cloned().collect())
}

/// The columns that the import fills, each with the SQL for its value in a row set called `given`.
pub(super) fn values<'t>(layout: &Layout, target: &'t Target) -> Vec<(&'t Column, String)> {
    let value = |name: &str| {
        Some(match (is_own(name), find(&layout.columns, name), before_of(&layout.columns, name)) {
            (true, ..) if name.eq_ignore_ascii_case(UNSENT) => {
                let names = quote::list(layout.columns.iter().map(|column| &column.name));
                format!("list_filter({names}, lambda name, place: given.unsent[place] = '1')")
            }
            (true, ..) => format!("given.{}", name["cdc_".len()..].to_ascii_lowercase()),
            (_, Some(place), _) if layout.key.contains(&place) || OriginColumn::named(name).is_some() => {
                format!("given.c{place}")
            }
            (_, Some(place), _) => format!("if(given.operation = 'delete', NULL, given.c{place})"),
            (_, _, Some(place)) => format!("if(given.operation = 'delete', given.c{place}, given.b{place})"),
            _ => return None,
        })
    };
    target.columns.iter().filter_map(|column| Some((column, value(&column.name)?))).collect()
}

/// Joins a history, as `stored`, with the same changes in a row set. Without their positions, nothing can.
pub(super) fn same_change(layout: &Layout, target: &Target, stored: &StoredTable) -> Option<String> {
    find(&target.columns, POSITION)?;
    let is_of_change = |column: &Column| {
        OriginColumn::named(&column.name).is_none()
            && ![SEQUENCE, TIME, TRANSACTION, UNSENT].contains(&&*column.name.to_ascii_lowercase())
    };
    let same = values(layout, target).into_iter().filter(|(column, _)| is_of_change(column));
    let same =
        same.filter_map(|(column, value)| Some(format!("{} IS NOT DISTINCT FROM {value}", stored.column(column)?)));
    Some(same.collect::<Vec<_>>().join(" AND "))
}
