//! Rows for a generated statement to read: cells picked from a table's changes, beside columns of their own.

use std::sync::Arc;

use arrow_array::{RecordBatch, make_array};
use arrow_data::ArrayData;
use kafka_import_base::{Column, ColumnType, Error, Result, arrow_schema};
use kafka_import_changes::{RowRef, Store, invalid};
use kafka_import_codec::{Batches, ColumnBuilder, Scalar};

/// DuckDB's own chunk size.
const BATCH_ROWS: usize = 2048;

/// Rows for a generated statement to read.
#[derive(Default)]
pub struct RowSet {
    pub columns: Vec<Column>,
    cells: Vec<Cells>,
    rows: usize,
}

enum Cells {
    Picked {
        store: Arc<Store>,
        column: usize,
        rows: Arc<[RowRef]>,
    },
    /// An array for each batch.
    Own(Vec<ArrayData>),
}

impl RowSet {
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub(super) fn pick(&mut self, column: Column, store: &Arc<Store>, place: usize, rows: &Arc<[RowRef]>) {
        self.columns.push(column);
        self.cells.push(Cells::Picked { store: store.clone(), column: place, rows: rows.clone() });
        self.rows = rows.len();
    }

    pub(super) fn add<T>(
        &mut self,
        name: &str,
        ty: ColumnType,
        items: &[T],
        cell: impl for<'a> Fn(&'a T) -> Option<Scalar<'a>>,
    ) -> Result<()> {
        self.add_with(name, ty, items, |builder, item| match cell(item) {
            Some(value) => builder.push(value),
            None => {
                builder.push_null();
                Ok(())
            }
        })
    }

    pub(super) fn add_with<T>(
        &mut self,
        name: &str,
        ty: ColumnType,
        items: &[T],
        push: impl Fn(&mut ColumnBuilder, &T) -> kafka_import_codec::Decoded,
    ) -> Result<()> {
        let (mut builder, field) = (ColumnBuilder::new(name, &ty, &Arc::default()), ty.arrow_field(name));
        let arrays = items.chunks(BATCH_ROWS).map(|items| {
            items.iter().try_for_each(|item| push(&mut builder, item)).map_err(|fault| Error::clone(fault.error()))?;
            builder.finish(field.data_type()).map_err(invalid)
        });
        self.cells.push(Cells::Own(arrays.collect::<Result<_>>()?));
        self.columns.push(Column::new(name, ty));
        self.rows = items.len();
        Ok(())
    }

    pub fn batches(self: Arc<Self>) -> Batches {
        let schema = arrow_schema(&self.columns);
        Box::new((0..self.rows.div_ceil(BATCH_ROWS)).map(move |batch| {
            let range = batch * BATCH_ROWS..self.rows.min((batch + 1) * BATCH_ROWS);
            let arrays = self.cells.iter().map(|cells| match cells {
                Cells::Picked { store, column, rows } => store.gather(*column, &rows[range.clone()]),
                Cells::Own(arrays) => Ok(make_array(arrays[batch].clone())),
            });
            RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_>>()?).map_err(invalid)
        }))
    }
}

#[derive(Default)]
pub(crate) struct RowSets(Vec<Arc<RowSet>>);

impl RowSets {
    /// Gives the call that reads the row set.
    pub(crate) fn add(&mut self, row_set: RowSet) -> String {
        self.0.push(Arc::new(row_set));
        format!("kafka_change_rows(getvariable('kafka_run'), '{}')", self.0.len() - 1)
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<RowSet>> {
        self.0.get(name.parse::<usize>().ok()?).cloned()
    }
}
