//! Types that hold less in DuckDB than the type of the same name does in Exasol.

use kafka_import_base::{Column, ColumnType, Error};
use kafka_import_codec::OriginColumn;

use super::CheckLine;

/// A warning for each such type among the data columns.
pub(crate) fn warnings(columns: &[Column]) -> Vec<CheckLine> {
    let integer = |bytes| ColumnType::Integer { bytes, signed: true };
    // The type here, its name in both, what it holds here, and the type here that holds what Exasol's does.
    let narrower = [
        (integer(1), "TINYINT", "holds -128 to 127", "DECIMAL(3, 0)"),
        (integer(2), "SMALLINT", "holds -32768 to 32767", "DECIMAL(9, 0)"),
        (integer(4), "INTEGER", "has 32 bits", "DECIMAL(18, 0)"),
        (integer(8), "BIGINT", "has 64 bits", "DECIMAL(36, 0)"),
        (ColumnType::Float, "FLOAT", "has 32 bits", "DOUBLE"),
        (ColumnType::decimal(18, 3), "DECIMAL", "without a precision is DECIMAL(18, 3)", "DECIMAL(18, 0)"),
    ];
    let warn = |(ty, name, here, in_exasol)| {
        let found = columns.iter().filter(|column| column.ty == ty && OriginColumn::named(&column.name).is_none());
        let names = found.map(|column| format!("\"{}\"", column.name)).collect::<Vec<_>>().join(", ");
        let error = Error::new(format!("{names}: {name} {here} in DuckDB, but is {in_exasol} in Exasol"))
            .hint(format!("If the table comes from Exasol and needs that range, write {in_exasol}."));
        (!names.is_empty()).then(|| CheckLine::warning("types", error))
    };
    narrower.into_iter().filter_map(warn).collect()
}
