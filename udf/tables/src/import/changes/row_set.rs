//! The row sets that a run's generated statements read, and the SQL that joins them with a table.

use std::sync::Arc;

use kafka_import_base::quote;
use kafka_import_changes::{Layout, RowSet};

#[derive(Default)]
pub(crate) struct RowSets(Vec<Arc<RowSet>>);

impl RowSets {
    /// Gives the call that reads the row set, unless that is empty.
    pub(crate) fn add(&mut self, row_set: &RowSet) -> Option<String> {
        (!row_set.is_empty()).then(|| {
            self.0.push(Arc::new(row_set.clone()));
            format!("kafka_change_rows(getvariable('kafka_run'), '{}')", self.0.len() - 1)
        })
    }

    /// The same for rows that DuckDB may insert in parallel. Only for a table that an import makes: DuckDB 2.0.0 hides
    /// such rows in one that `CREATE TABLE AS` has just made empty.
    pub(crate) fn add_unordered(&mut self, row_set: &RowSet) -> Option<String> {
        let mut row_set = row_set.clone();
        row_set.is_unordered = true;
        self.add(&row_set)
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<RowSet>> {
        self.0.get(name.parse::<usize>().ok()?).cloned()
    }
}

/// Joins a row set of keys, as `given`, with what `stored` gives for each of the key's columns, by their places in the
/// key and in the layout.
pub(super) fn same_key_as(layout: &Layout, stored: impl Fn(usize, usize) -> Option<String>) -> String {
    let equals = if layout.is_bag { "IS NOT DISTINCT FROM" } else { "=" };
    let same = |(number, &place)| Some(format!("{} {equals} given.k{number}", stored(number, place)?));
    layout.key.iter().enumerate().filter_map(same).collect::<Vec<_>>().join(" AND ")
}

/// Joins the table, as `stored`, with a row set of keys, as `given`.
pub(super) fn same_key(layout: &Layout) -> String {
    same_key_as(layout, |_, place| Some(format!("stored.{}", quote::identifier(&layout.columns[place].name))))
}

/// A query for the rows of all `selects`, which give one text each, as `record`. They are nested, since DuckDB limits
/// how many may stand in a row.
pub(super) fn union_all(mut selects: Vec<String>) -> String {
    const AT_ONCE: usize = 50;
    while selects.len() > AT_ONCE {
        selects = selects.chunks(AT_ONCE).map(|some| format!("FROM ({})", some.join("\nUNION ALL "))).collect();
    }
    selects.insert(0, "SELECT '' AS record WHERE false".to_owned());
    selects.join("\nUNION ALL ")
}

/// The same for lines that all differ. To keep their order, DuckDB would make each select wait for all before it.
pub(super) fn unordered(selects: Vec<String>) -> String {
    format!("SELECT DISTINCT record FROM ({})", union_all(selects))
}
