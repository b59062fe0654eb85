//! Reads from a query's filters which partitions and offsets it can use. DuckDB still applies them all.

use std::ops::RangeInclusive;

use duckdb_neo::DuckDBType;
use duckdb_neo::connection::Context;
use duckdb_neo::expression::{Expression, ExpressionType as Type};
use duckdb_neo::logical_type::LogicalTypeID;
use duckdb_neo::table_function::PushdownData;
use kafka_import_base::Column;
use kafka_import_engine::{Narrowing, OriginColumn};

type Ranges = Vec<RangeInclusive<i64>>;

pub(crate) fn narrowing(
    context: &Context,
    filters: &PushdownData,
    columns: &[Column],
) -> duckdb_neo::Result<Narrowing> {
    let mut narrowing = Narrowing::default();
    for index in 0..filters.filter_count()? {
        let Some((place, ranges)) = allowed(context, &filters.filter(index)?) else { continue };
        match OriginColumn::named(&columns[filters.get_column_index(place)?].name) {
            Some(OriginColumn::Partition) => narrowing.partitions = both(&narrowing.partitions, &ranges),
            Some(OriginColumn::Offset) => {
                let (first, last) =
                    (ranges.iter().map(|range| *range.start()).min(), ranges.iter().map(|range| *range.end()).max());
                let known = narrowing.offsets;
                narrowing.offsets = first.unwrap_or(0).max(*known.start())..=last.unwrap_or(-1).min(*known.end());
            }
            _ => {}
        }
    }
    Ok(narrowing)
}

fn both(one: &Ranges, other: &Ranges) -> Ranges {
    let overlaps = one.iter().flat_map(|a| other.iter().map(|b| *a.start().max(b.start())..=*a.end().min(b.end())));
    overlaps.filter(|range| !range.is_empty()).collect()
}

/// The one column that a filter is about, and a superset of the values that pass it.
fn allowed(context: &Context, filter: &Expression) -> Option<(usize, Ranges)> {
    let (kind, parts) = (filter.expression_type().ok()?, filter.children().ok()?);
    if matches!(kind, Type::ConjunctionAnd | Type::ConjunctionOr) {
        let mut parts = parts.iter().map(|part| allowed(context, part));
        let (column, first) = parts.next()??;
        let combine = |ranges: Ranges, part: Option<(usize, Ranges)>| {
            let (_, more) = part.filter(|(other, _)| *other == column)?;
            Some(if kind == Type::ConjunctionOr { [ranges, more].concat() } else { both(&ranges, &more) })
        };
        return Some((column, parts.try_fold(first, combine)?));
    }
    let (column, constants) = parts.split_first()?;
    let column = column.reference_index().ok()?;
    let constants = constants.iter().map(|constant| whole_number(context, constant)).collect::<Option<Vec<_>>>()?;
    let range = match (kind, &constants[..]) {
        (Type::CompareEqual | Type::CompareIn, _) => {
            return Some((column, constants.iter().map(|&value| value..=value).collect()));
        }
        (Type::CompareBetween, &[first, last]) => first..=last,
        (Type::CompareLessThan, &[value]) => 0..=value.checked_sub(1)?,
        (Type::CompareLessThanOrEqualTo, &[value]) => 0..=value,
        (Type::CompareGreaterThan, &[value]) => value.checked_add(1)?..=i64::MAX,
        (Type::CompareGreaterThanOrEqualTo, &[value]) => value..=i64::MAX,
        _ => return None,
    };
    Some((column, vec![range]))
}

fn whole_number(context: &Context, constant: &Expression) -> Option<i64> {
    let value = constant.get_constant_value().ok()?;
    let is_whole = matches!(value.logical_type().ok()?.id().ok()?, LogicalTypeID::Integer | LogicalTypeID::BigInt);
    is_whole.then(|| value.cast(context, &i64::logical_type(context).ok()?).ok()?.get().ok()?)?
}
