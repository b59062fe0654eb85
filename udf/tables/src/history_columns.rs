//! The columns that a history has beside those of its source, for the import that fills it and the export that reads it.

use kafka_import_base::{Column, ColumnType, TimeUnit};
pub(crate) use kafka_import_engine::SEQUENCE;

pub(crate) const OPERATION: &str = "cdc_operation";
pub(crate) const TIME: &str = "cdc_time";
pub(crate) const POSITION: &str = "cdc_position";
pub(crate) const TRANSACTION: &str = "cdc_transaction";
pub(crate) const UNSENT: &str = "cdc_unsent";

const BEFORE: &str = "before_";

pub(crate) fn own_columns() -> [Column; 6] {
    [
        Column::new(SEQUENCE, ColumnType::BIGINT),
        Column::new(OPERATION, ColumnType::Text),
        Column::new(TIME, ColumnType::Timestamp { unit: TimeUnit::Micro, zoned: true }),
        Column::new(POSITION, ColumnType::Text),
        Column::new(TRANSACTION, ColumnType::Text),
        Column::new(UNSENT, ColumnType::list(ColumnType::Text)),
    ]
}

pub(crate) fn is_own(name: &str) -> bool {
    [SEQUENCE, OPERATION, TIME, POSITION, TRANSACTION, UNSENT].iter().any(|own| own.eq_ignore_ascii_case(name))
}

/// The column for what a column was before the change.
pub(crate) fn before(name: &str) -> String {
    format!("{BEFORE}{name}")
}

/// The name that [`before`] turns into this one.
pub(crate) fn without_before(name: &str) -> Option<&str> {
    let (prefix, rest) = name.split_at_checked(BEFORE.len())?;
    prefix.eq_ignore_ascii_case(BEFORE).then_some(rest)
}
