//! The columns of `CDC_MODE = 'history'`: its own, the source's after each change, and the source's before it.

use std::collections::HashSet;
use std::sync::Arc;

use kafka_import_base::{Column, ColumnType, Error, Result, TimeUnit};
use kafka_import_changes::{Changed, Operation, RowRef, TypedChange};
use kafka_import_codec::{OriginColumn, Scalar};

use super::row_set::RowSet;
use super::targets::Target;
use crate::table::Table;

const BEFORE: &str = "before_";

fn own_columns() -> [Column; 6] {
    [
        Column::new("cdc_sequence", ColumnType::BIGINT),
        Column::new("cdc_operation", ColumnType::Text),
        Column::new("cdc_time", ColumnType::Timestamp { unit: TimeUnit::Micro, zoned: true }),
        Column::new("cdc_position", ColumnType::Text),
        Column::new("cdc_transaction", ColumnType::Text),
        Column::new("cdc_unsent", ColumnType::list(ColumnType::Text)),
    ]
}

fn find(columns: &[Column], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
}

fn before_of(columns: &[Column], name: &str) -> Option<usize> {
    let (prefix, rest) = name.split_at_checked(BEFORE.len())?;
    find(columns, rest).filter(|_| prefix.eq_ignore_ascii_case(BEFORE))
}

/// What a table gets for some columns of the source.
pub(super) fn with_own_columns(table: &Table, data: Vec<Column>) -> Result<Vec<Column>> {
    let before: Vec<_> =
        data.iter().map(|column| Column::new(format!("{BEFORE}{}", column.name), column.ty.clone())).collect();
    let own = own_columns().into_iter().filter(|_| !table.exists);
    let columns: Vec<_> = own.chain(data).chain(before).collect();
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
    if find(columns, "cdc_operation").is_none() {
        return Err(Error::new(format!("{} has no column cdc_operation, which a history needs", table.shown()))
            .hint("Add cdc_sequence BIGINT and cdc_operation VARCHAR, or let CREATE_TABLE = 'true' make the table."));
    }
    let own = own_columns();
    let is_data = |column: &&Column| find(&own, &column.name).is_none() && before_of(columns, &column.name).is_none();
    Ok(columns.iter().filter(is_data).cloned().collect())
}

/// The rows for `entries`, each with its number.
pub(super) fn row_set(target: &Target, changed: &Changed, entries: &[(i64, &TypedChange)]) -> Result<RowSet> {
    let rows = |row: fn(&TypedChange) -> Option<RowRef>| -> Arc<[RowRef]> {
        entries.iter().map(|(_, entry)| row(entry).unwrap_or(RowRef::NULL)).collect()
    };
    let any = rows(|entry| Some(entry.row));
    let after = rows(|entry| entry.operation.writes_row().then_some(entry.row));
    let before = rows(|entry| match entry.operation {
        Operation::Delete | Operation::Before => Some(entry.row),
        _ => entry.other_row,
    });
    let mut row_set = RowSet::default();
    for Column { name, ty, .. } in own_columns().into_iter().filter(|own| find(&target.columns, &own.name).is_some()) {
        if name == "cdc_unsent" {
            row_set.add_with(&name, ty, entries, |list, (_, entry)| {
                let mut unsent = changed.columns.iter().zip(entry.unsent()).filter(|(_, is_unsent)| **is_unsent);
                unsent.try_for_each(|(column, _)| list.children()[0].push(Scalar::Text(&column.name)))?;
                list.end_repeated()
            })?;
            continue;
        }
        row_set.add(&name, ty, entries, |(number, entry)| match name.as_str() {
            "cdc_sequence" => Some(Scalar::Int(*number)),
            "cdc_operation" => Some(Scalar::Text(entry.operation.name())),
            "cdc_time" => entry.time.map(|ticks| Scalar::Timestamp { ticks, unit: TimeUnit::Micro, zoned: true }),
            "cdc_position" => entry.details.as_ref()?.position_text.as_deref().map(Scalar::Text),
            _ => Some(Scalar::Text(&entry.member()?.of.id)),
        })?;
    }
    for column in &target.columns {
        let (place, rows) = match (find(&changed.columns, &column.name), before_of(&changed.columns, &column.name)) {
            (Some(place), _) if changed.key.contains(&place) || OriginColumn::named(&column.name).is_some() => {
                (place, &any)
            }
            (Some(place), _) => (place, &after),
            (None, Some(place)) => (place, &before),
            (None, None) => continue,
        };
        row_set.pick(Column::new(&column.name, changed.columns[place].ty.clone()), &changed.store, place, rows);
    }
    Ok(row_set)
}
