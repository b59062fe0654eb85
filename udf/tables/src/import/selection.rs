//! The columns that a run's scan gives, and the query that makes a table's rows of them.

use kafka_import_base::{Column, ColumnType, quote};

use super::Inspected;

impl Inspected {
    /// The values, then for each column with a DEFAULT whether its field was absent. No name of a user's is among them.
    pub(super) fn scanned_columns(&self) -> Vec<Column> {
        let values = self.columns.iter().enumerate();
        let absences = values.clone().filter(|(_, column)| self.default_of(column).is_some());
        let absences = absences.map(|(number, _)| Column::new(format!("absent_{number}"), ColumnType::Boolean));
        values
            .map(|(number, column)| Column::new(format!("value_{number}"), column.ty.clone()))
            .chain(absences)
            .collect()
    }

    pub(super) fn rows_query(&self) -> String {
        let item = |(number, column): (usize, &Column)| {
            let name = quote::identifier(&column.name);
            match self.default_of(column) {
                Some(default) => {
                    format!(
                        "CASE WHEN absent_{number} THEN ({default})::{} ELSE value_{number} END AS {name}",
                        column.ty
                    )
                }
                None => format!("value_{number} AS {name}"),
            }
        };
        let items: Vec<_> = self.columns.iter().enumerate().map(item).collect();
        // The optimiser copies no scan that is volatile. It would otherwise turn some windows into self-joins.
        let once = if self.request.enclosed.is_some() { " AND random() >= 0" } else { "" };
        format!(
            "SELECT {} FROM kafka_import(RUN = {}) WHERE NOT _kafka_waiting{once}",
            items.join(", "),
            quote::literal(self.handle())
        )
    }

    /// A query that takes the scan's rows, and keeps none.
    pub(super) fn draining_query(&self) -> String {
        format!("SELECT count(*)::VARCHAR FROM kafka_import(RUN = {})", quote::literal(self.handle()))
    }

    fn default_of(&self, column: &Column) -> Option<&str> {
        let mut defaults = self.defaults().filter(|_| !self.has_changes);
        defaults.find(|(name, _)| *name == column.name).map(|(_, default)| default)
    }
}
