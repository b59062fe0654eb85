//! A column whose source has been given another type.

use kafka_import_base::{Column, ColumnType, Error, Result, quote};
use kafka_import_changes::{Mode, SourceColumn};

use super::columns::{Followed, Following};
use crate::history_columns;

/// The type of a new column. With `has_long_times`, the source's times are not always times of day.
pub(super) fn type_for(source: &SourceColumn, has_long_times: bool) -> ColumnType {
    let join = |known: ColumnType, later: &ColumnType| match (wider(&known, later), later) {
        (Some(wide), _) => wide,
        (None, ColumnType::Timestamp { .. }) if matches!(known, ColumnType::Timestamp { .. }) => later.clone(),
        (None, _) if known == ColumnType::Blob || *later == ColumnType::Blob => ColumnType::Blob,
        (None, _) => ColumnType::Text,
    };
    match source.types.iter().fold(ColumnType::Unknown, join) {
        ColumnType::Time(_) if has_long_times => ColumnType::Interval,
        ty => ty,
    }
}

/// Where the source has made a number a DOUBLE, it has rounded its own rows too.
fn wider(column: &ColumnType, later: &ColumnType) -> Option<ColumnType> {
    column
        .widened(later)
        .or_else(|| (column.is_exact_number() && *later == ColumnType::Double).then_some(ColumnType::Double))
}

/// Widens the columns that do not hold their source's new type, or refuses to go on.
///
/// Only a change at the source counts. A column that was narrower from the start is the user's choice, and is judged
/// value by value.
pub(super) fn widen(following: &Following, widens: bool, followed: &mut Followed) -> Result<()> {
    let table = following.table;
    for source in &following.seen.columns {
        let Some(column) =
            followed.columns.iter().find(|column| column.name.eq_ignore_ascii_case(&source.name)).cloned()
        else {
            continue;
        };
        let mut known = following.earlier.column(&source.name).map(|earlier| earlier.types.clone()).unwrap_or_default();
        let mut wide = column.ty.clone();
        for ty in &source.types {
            let (is_first, was_held) = (known.is_empty(), known.iter().any(|earlier| column.ty.holds(earlier)));
            if known.contains(ty) || wide.holds(ty) {
                known.push(ty.clone());
                continue;
            }
            known.push(ty.clone());
            match wider(&wide, ty) {
                Some(natural) if widens && is_first && source.is_declared && !natural.holds_documents() => {
                    wide = natural
                }
                _ if is_first || !was_held => {}
                _ if widens && !source.is_declared => wide = wide.merge(ty.clone()).declarable(),
                Some(natural) if widens => wide = natural,
                natural if source.is_declared => return Err(outgrown(following, &column, ty, natural)),
                _ => {}
            }
        }
        if wide == column.ty {
            continue;
        }
        let is_history = following.planner.options.mode == Mode::History;
        let is_meant = |own: &&mut Column| {
            own.name == column.name
                || is_history && own.name.eq_ignore_ascii_case(&history_columns::before(&column.name))
        };
        for own in followed.columns.iter_mut().filter(is_meant) {
            let name = quote::identifier(&own.name);
            let value = if source.is_declared || wide.holds(&own.ty) {
                own.ty.conversion(&name, &wide)
            } else {
                checked(own, &wide)
            };
            followed.ddl.push(format!("ALTER TABLE {} ALTER {name} TYPE {wide} USING {value}", table.sql_name()));
            own.ty = wide.clone();
        }
        followed.notes.push(format!("column {} was widened from {} to {wide}", column.name, column.ty));
    }
    Ok(())
}

/// The conversion where the values alone called for that type, so that one which would change must be an error.
fn checked(column: &Column, wide: &ColumnType) -> String {
    let (name, narrow) = (quote::identifier(&column.name), &column.ty);
    let error =
        quote::literal(&format!("column {name} has a value that {wide} does not hold: give it a type that holds all"));
    format!("if({name}::{wide}::{narrow} IS NOT DISTINCT FROM {name}, {name}::{wide}, error({error}))")
}

fn outgrown(following: &Following, column: &Column, ty: &ColumnType, natural: Option<ColumnType>) -> Error {
    let (table, name) = (following.table.shown(), quote::identifier(&column.name));
    Error::new(format!("column {name} of {table} is {}, and its source has become {ty}", column.ty)).hint(match natural
    {
        Some(wide) => {
            format!("Set WIDEN_COLUMNS = 'true', or run: {}", column.ty.alteration(&table, &column.name, &wide))
        }
        None => {
            format!("Convert its rows as the source did, with: ALTER TABLE {table} ALTER {name} TYPE {ty} USING ...")
        }
    })
}
